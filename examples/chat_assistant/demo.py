"""Serve the assistant on this machine."""

import argparse
import json
import re
import sys
from secrets import token_urlsafe

import uvicorn
from app import make_app
from desk.runtime import TbError
from desk.runtime.providers import Request, named
from desk.runtime.testing import Call, Give, Scripted


def next_move(request: Request) -> Call | Give:
    """Searches for the user's words, then streams the best article word by word."""
    last = request.messages[-1]
    if last["role"] == "user":
        return Call("SearchHelp", {"keywords": request.inputs["message"]})
    articles = json.loads(last["text"])
    text = articles[0]["body"] if articles else "No article covers that."
    if request.on_text:
        for word in re.findall(r"\S+\s*", text):
            request.on_text(word)
    return Give(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="openai:NAME or anthropic:NAME")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    try:
        model = named(options.model) if options.model else Scripted(next_move)
    except TbError as error:
        sys.exit(f"error: {error}")
    tenants = {token_urlsafe(): tenant for tenant in ("teashop", "bikeshop")}
    for key, tenant in tenants.items():
        print(f"Ask as {tenant}:")
        print(f"  curl -N http://127.0.0.1:{options.port}/chats/1", end=" ")
        print(
            f"""-H 'Authorization: Bearer {key}' --json '{{"message": "Returns?"}}'"""
        )
    sys.stdout.flush()
    uvicorn.run(make_app(model, tenants), host="127.0.0.1", port=options.port)
