"""A script in place of the model: python -m desk chat --app demo:scripted"""

import json

from app import make_runtime
from desk.runtime import Runtime
from desk.runtime.providers import Request
from desk.runtime.testing import Call, Give, Scripted


def next_move(request: Request) -> Call | Give:
    """Searches for the user's words, and opens a ticket if nothing is found."""
    last, message = request.messages[-1], request.inputs["message"]
    if last["role"] != "tool":
        return Call("SearchHelp", {"keywords": message})
    if last["error"]:
        return Give(last["text"])
    match json.loads(last["text"]):
        case []:
            return Call("OpenTicket", {"summary": message})
        case [article, *_]:
            return Give(article["body"])
        case ticket:
            return Give(f"Your ticket is number {ticket}.")


def scripted() -> Runtime:
    return make_runtime(Scripted(next_move))
