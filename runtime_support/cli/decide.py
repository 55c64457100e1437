"""`approve`, `reject` and `answer`: respond to one open request."""

import asyncio
from argparse import ArgumentParser, Namespace

from ..errors import DecisionRefused, SetupError, UnknownRun
from ..hosting.runtime import Runtime
from ..requests import Answer, Approve, HumanRequest, Reject, Response
from ..running.terminal import one_line
from . import prompts
from .app import add_runtime_options
from .guidance import Commands, approvals_so_far
from .inputs import read_json
from .option_types import add_pairs, text
from .output import DONE, print_result, say
from .stored import open_store, store_of
from .typed_values import typed_answer, typed_edit


def configure(parser: ArgumentParser) -> None:
    add, command = parser.add_argument, parser.get_default("command")
    add("request_id", metavar="REQUEST", type=text, help="the request's id")
    add("--by", metavar="NAME", type=text, help="who you are (default: your login)")
    add("--role", action="append", default=[], help="a role that you hold")
    if command == "answer":
        add = parser.add_mutually_exclusive_group().add_argument
        add("text", metavar="TEXT", nargs="?", help="default: read standard input")
        add("--value", metavar="JSON|@FILE", help="the answer, as JSON")
    else:
        add("--comment", metavar="TEXT")
    if command == "approve":
        add_pairs(parser, "--edit", "correct an editable argument")
    add_runtime_options(parser, model=False)


def run(options: Namespace) -> int:
    rt = open_store(options)
    with asyncio.Runner() as runner:
        try:
            request = runner.run(_request(rt, options.request_id))
            response = _response(request, options)
            decided = runner.run(store_of(rt).decide(rt.setup, request.id, response))
        finally:
            runner.run(rt.aclose())
    commands = Commands(options)
    if settlement := decided.settlement:
        decision = settlement.decision
        app = "" if options.app else ", adding the --app and --model that it began with"
        say(one_line(f"{decision} by {response.by}."))
        say(f"If no server or worker drives this store, resume the run{app}:")
        say(commands.resume(request.run_id))
    else:
        decision = "approved"
        say(one_line(f"{approvals_so_far(decided.request)}. Someone else must decide:"))
        say("\n".join(commands.settling(request)))
    print_result(
        {
            "request_id": request.id,
            "run_id": request.run_id,
            "decision": decision,
            "by": response.by,
            "state": decided.state,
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
    by, roles = prompts.who(options), options.role
    if answering:
        return Answer(_answer(request, options), by, roles)
    if options.command == "reject":
        return Reject(by=by, roles=roles, comment=options.comment)
    edits = {path: typed_edit(request, path, new) for path, new in options.edit.items()}
    return Approve(by=by, roles=roles, comment=options.comment, edits=edits or None)


def _answer(request: HumanRequest, options: Namespace) -> object:
    if options.value is not None:
        return read_json("--value", options.value)
    if options.text is not None:
        return typed_answer(request, options.text)
    try:
        if prompts.at_terminal():
            return prompts.ask_question(request)
        if piped := list(prompts.piped_lines()):
            return typed_answer(request, "\n".join(piped))
    except EOFError:
        say()
    raise SetupError("no answer was given: add it after the request's id")
