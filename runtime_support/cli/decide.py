"""`approve`, `reject` and `answer`: settle one open request."""

import asyncio
import sys
from argparse import ArgumentParser, Namespace

from ..errors import DecisionRefused, SetupError, UnknownRun
from ..hosting.runtime import Runtime
from ..requests import Answer, Approve, HumanRequest, Reject, Response
from . import prompts
from .app import add_runtime_options
from .guidance import Commands
from .option_types import text
from .output import DONE, print_result, say
from .stored import open_store

_DECISIONS = {"approve": "approved", "reject": "rejected", "answer": "answered"}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("request_id", metavar="REQUEST", type=text, help="the request's id")
    add("--by", metavar="NAME", type=text, help="who you are (default: your login)")
    if parser.get_default("command") == "answer":
        add("text", metavar="TEXT", nargs="?", help="default: read standard input")
    else:
        add("--role", action="append", default=[], help="a role that you hold")
        add("--comment", metavar="TEXT")
    add_runtime_options(parser, model=False)


def run(options: Namespace) -> int:
    rt = open_store(options)
    with asyncio.Runner() as runner:
        try:
            request = runner.run(_request(rt, options.request_id))
            response = _response(request, options)
            runner.run(rt.decide(request.id, response))
        finally:
            runner.run(rt.aclose())
    decision = _DECISIONS[options.command]
    app = "" if options.app else ", adding the --app and --model that it began with"
    say(f"{decision} by {response.by}. Now resume the run{app}:")
    say(Commands(options).resume(request.run_id))
    print_result(
        {
            "request_id": request.id,
            "run_id": request.run_id,
            "decision": decision,
            "by": response.by,
        }
    )
    return DONE


async def _request(rt: Runtime, given: str) -> HumanRequest:
    try:
        return await rt.request(given)
    except DecisionRefused as unknown:
        try:
            waiting = ", ".join(each.id for each in await rt.requests(run_id=given))
        except UnknownRun:
            raise unknown from None
    raise SetupError(
        f"{given} is a run, not a request. Its open requests are: {waiting or 'none'}"
    )


def _response(request: HumanRequest, options: Namespace) -> Response:
    answering = options.command == "answer"
    if answering != (request.kind == "ask"):
        verbs = "`approve` or `reject`" if answering else "`answer`"
        raise DecisionRefused(f"request {request.id} is settled with {verbs}")
    by = prompts.who(options)
    if answering:
        return Answer(_typed(request) if options.text is None else options.text, by)
    kind = Approve if options.command == "approve" else Reject
    return kind(by=by, roles=options.role, comment=options.comment)


def _typed(request: HumanRequest) -> str:
    try:
        if prompts.at_terminal():
            return prompts.ask_question(request)
        if piped := sys.stdin.read():
            return piped.removesuffix("\n").removesuffix("\r")
    except EOFError:
        say()
    except UnicodeDecodeError as error:
        raise SetupError(f"the answer is not valid text: {error}") from None
    raise SetupError("no answer was given: add it after the request's id")
