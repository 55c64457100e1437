"""Takes a run as far as it can go, and says how it ended and what to do next."""

import asyncio
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from ..errors import (
    CodeChanged,
    DecisionRefused,
    Diverged,
    HandlerError,
    OutcomeUnknown,
    Paused,
    ProviderError,
    SetupError,
    TbError,
)
from ..events import Event
from ..hosting.runtime import Run, Runtime
from ..requests import Approve, HumanRequest
from ..running.judging import judge
from ..sinks import JsonLines, Tree
from ..values import to_json
from . import prompts
from .guidance import Commands, explain_pause
from .option_types import text
from .output import (
    DONE,
    INTERRUPTED,
    print_result,
    prints_to_stderr,
    report,
    say,
)

# The runtime's advice is for Python. This says what stands for it here.
_OPTIONS_FOR = {
    "handlers=": "handlers, grants and secrets come from the Runtime that --app names",
    "provider=": "--model VENDOR:NAME gives the agents a provider",
    "inputs=": "inputs are keys of --input",
    "initiator=": "--initiator NAME says who started the run",
}


def add_driving_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("watching").add_argument
    add("--trace", metavar="FILE", help="append each event to FILE, as JSON Lines")
    add("--payloads", action="store_true", help="trace arguments and results too")
    add(
        "--tree",
        action=BooleanOptionalAction,
        help="draw the call tree as it grows (default: on a terminal)",
    )
    add(
        "--prompt",
        action=BooleanOptionalAction,
        default=True,
        help="on a terminal, ask for approvals and answers instead of pausing",
    )
    add("--by", metavar="NAME", type=text, help="who you are (default: your login)")


@contextmanager
def watched(rt: Runtime, options: Namespace) -> Iterator[Runtime]:
    """`rt` with the sinks that the options ask for."""
    with ExitStack() as stack:
        sinks: list[Callable[[Event], object]] = []
        if options.trace is not None:
            try:
                sinks.append(stack.enter_context(JsonLines(options.trace)))
            except OSError as error:
                raise SetupError(f"--trace {options.trace}: {error.strerror}") from None
        if sys.stderr.isatty() if options.tree is None else options.tree:
            sinks.append(Tree())
        if options.payloads:
            rt = rt.changed(trace_payloads=True)
        for sink in sinks:
            rt = rt.for_run(trace=sink)
        yield rt


class Driver:
    """Prompts happen while the run is paused and no event loop is running.

    So they come one at a time, and leaving at one, in any way, loses nothing.
    """

    def __init__(self, run: Run, entry: Any, options: Namespace) -> None:
        self._run = run
        self._entry = entry
        self._options = options
        self._stored = run.store is not None
        self._asks = options.prompt and prompts.at_terminal()
        self._left_open: set[str] = set()
        self._runner = asyncio.Runner()

    def drive(self, begin: Callable[[], Awaitable[object]]) -> int:
        try:
            with prints_to_stderr(), self._runner:
                try:
                    result = self._until_nobody_is_here(begin)
                finally:
                    self._wait(self._run.aclose)
        except TbError as error:
            if "handlers=" in error.message and not self._options.app:
                say("No --app was given, so no tool has a handler or a grant.")
            status = report(error)
            self._advise(error)
            return status
        except KeyboardInterrupt:
            say("interrupted")
            if self._stored:
                say(f"To continue:\n{Commands(self._options).resume(self._run.id)}")
            return INTERRUPTED
        print_result(to_json(result))
        return DONE

    def _wait(self, step: Callable[[], Awaitable[object]]) -> object:
        async def awaited() -> object:
            return await step()

        return self._runner.run(awaited())

    def _until_nobody_is_here(self, step: Callable[[], Awaitable[object]]) -> object:
        while True:
            try:
                return self._wait(step)
            except Paused as paused:
                if not self._settle_one(paused.requests):
                    raise
            step = partial(self._run.resume, self._entry, self._run.id)

    def _settle_one(self, requests: Sequence[HumanRequest]) -> bool:
        """Just one, since its outcome may withdraw the others."""
        for request in requests if self._asks else ():
            if request.id in self._left_open:
                continue
            self._left_open.add(request.id)
            by = prompts.who(self._options)
            if not self._may_decide(request, by):
                continue
            try:
                response = prompts.ask(request, by)
            except (KeyboardInterrupt, EOFError):
                say()
                return False
            if response is not None:
                try:
                    self._wait(partial(self._run.decide, request.id, response))
                except DecisionRefused as refused:  # too late, or settled elsewhere
                    say(f"refused: {refused.message}")
                return True
        return False

    def _may_decide(self, request: HumanRequest, by: str) -> bool:
        if request.kind == "ask":
            return True
        try:
            judge(request, Approve(by=by, roles=[request.role or ""]), now=0)
        except DecisionRefused as refused:
            say(f"{request.id}: {refused.message}")
            return False
        return True

    def _advise(self, error: TbError) -> None:
        run_id, commands = self._run.id, Commands(self._options)
        if isinstance(error, SetupError):
            for keyword, advice in _OPTIONS_FOR.items():
                if keyword in error.message:
                    say(f"On the command line, {advice}.")
        elif not self._stored:
            return
        elif isinstance(error, Paused):
            explain_pause(run_id, error.requests, commands)
            print_result(
                {"status": "paused", "run_id": run_id, "requests": error.requests}
            )
        elif isinstance(error, OutcomeUnknown):
            say("Find out whether it acted. If it did, save its result and supply it:")
            for position in error.positions:
                say(commands.supply(run_id, position))
            say(commands.resume(run_id))
            say(f"If it did not:\n{commands.resume(run_id, '--retry')}")
        elif isinstance(error, ProviderError) and error.positions:
            say(f"To ask the model again:\n{commands.resume(run_id)}")
        elif isinstance(error, HandlerError):
            say(f"To call the tool again:\n{commands.resume(run_id, '--retry')}")
        elif isinstance(error, CodeChanged) and not isinstance(error, Diverged):
            say(commands.resume(run_id, "--accept-changes"))
