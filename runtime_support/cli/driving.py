"""Takes a run as far as it can go, and says how it ended and what to do next."""

import asyncio
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, TypeVar

from ..declared.declarations import declaration_of
from ..durable.deploys import is_from_a_later_build
from ..errors import CodeChanged, DecisionRefused, Paused, SetupError, TbError
from ..events import Event
from ..hosting.runtime import Run, Runtime
from ..requests import HumanRequest
from ..running.judging import barred, same_person
from ..sinks import JsonLines, Tree
from . import prompts
from .advice import next_steps, set_up_advice
from .exits import contain_exits
from .guidance import Commands, explain_pause
from .option_types import output, text
from .output import DONE, INTERRUPTED, print_result, prints_to_stderr, report, say
from .stored import store_of
from .streaming import StreamPrinter

T = TypeVar("T")


def add_driving_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("watching").add_argument
    add("--trace", metavar="FILE", type=output, help="append each event, as JSON Lines")
    add("--payloads", action="store_true", help="trace arguments and results too")
    for flag, about in {
        "--tree": "draw the call tree as it grows",
        "--stream": "show the models' text and reasoning as they write",
        "--prompt": "on a terminal, ask for approvals and answers instead of pausing",
    }.items():
        add(flag, action=BooleanOptionalAction, help=about)
    add("--by", metavar="NAME", type=text, help="who you are (default: your login)")
    parser.set_defaults(tree=sys.stderr.isatty(), stream=False, prompt=True)


class Driver:
    """One event loop for a command's runs. `rt` has the sinks that the options ask for.

    Prompts happen while the run is paused and the loop is not running. So they come one
    at a time, and leaving at one, in any way, loses nothing.
    """

    def __init__(self, rt: Runtime, options: Namespace) -> None:
        self.rt = rt.changed(trace_payloads=True) if options.payloads else rt
        self.printer = StreamPrinter()
        self.commands = Commands(options)
        self._options = options
        self._asks = options.prompt and prompts.at_terminal()
        self._left_open: set[str] = set()
        self._runner = asyncio.Runner()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        options = self._options
        sinks: list[Callable[[Event], object]] = [self.printer] * options.stream
        if options.trace is not None:
            try:
                sinks.append(self._stack.enter_context(JsonLines(options.trace)))
            except OSError as error:
                raise SetupError(f"--trace {options.trace}: {error.strerror}") from None
        if options.tree:
            sinks.append(Tree())
        for sink in sinks:
            self.rt = self.rt.for_run(trace=sink, stream=options.stream)
        self._stack.enter_context(self._runner)
        self._stack.callback(self.wait, self.rt.aclose)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def wait(self, step: Callable[[], Awaitable[T]]) -> T:
        async def awaited() -> T:
            contain_exits()
            return await step()

        with prints_to_stderr():
            return self._runner.run(awaited())

    def drive(
        self,
        run: Run,
        entry: Any,
        begin: Callable[[], Awaitable[object]],
        show: Callable[[object], None] = print_result,
    ) -> int:
        """`show` gets the result's JSON form. Gives the exit status."""
        try:
            result = self._until_nobody_is_here(run, entry, begin)
        except TbError as error:
            status = report(error)
            self._advise(run, entry, error)
            return status
        except KeyboardInterrupt:
            say("interrupted")
            if run.store:
                say(f"To continue:\n{self.commands.resume(run.id)}")
            return INTERRUPTED
        show(declaration_of(entry).result.encode(result))
        return DONE

    def _until_nobody_is_here(
        self, run: Run, entry: Any, step: Callable[[], Awaitable[object]]
    ) -> object:
        while True:
            try:
                return self.wait(step)
            except Paused as paused:
                if not self._settle_one(paused.requests):
                    raise
            step = partial(run.resume, entry, run.id)

    def _settle_one(self, requests: Sequence[HumanRequest]) -> bool:
        """Just one, since its outcome may withdraw the others."""
        for request in requests if self._asks else ():
            if request.id in self._left_open:
                continue
            self._left_open.add(request.id)
            by = prompts.who(self._options)
            if reason := _not_for(request, by):
                say(f"{request.id}: {reason}")
                continue
            try:
                response = prompts.ask(request, by)
            except (KeyboardInterrupt, EOFError):
                say()
                return False
            if response is not None:
                try:
                    self.wait(partial(self.rt.decide, request.id, response))
                except DecisionRefused as refused:
                    say(f"refused: {refused.message}")
                    self._left_open.remove(request.id)  # if it is open still, ask again
                return True
        return False

    def _advise(self, run: Run, entry: Any, error: TbError) -> None:
        if isinstance(error, Paused):
            explain_pause(run.id, error.requests, self.commands)
            print_result(
                {"status": "paused", "run_id": run.id, "requests": error.requests}
            )
            return
        lines: list[str] = []
        if isinstance(error, SetupError) and not error.positions:
            lines += set_up_advice(run, declaration_of(entry), self._options)
        elif run.store:
            later = isinstance(error, CodeChanged) and self.wait(
                partial(_is_on_a_later_build, run)
            )
            lines += next_steps(error, run.id, self.commands, on_later_build=later)
        for line in lines:
            say(line)


def _not_for(request: HumanRequest, by: str) -> str | None:
    """Why this person is not asked, if they are not."""
    if any(same_person(by, approval.by or "") for approval in request.approvals):
        return f"{by!r} has approved, and someone else must too"
    return barred(request, by, prompts.roles_for(request))


async def _is_on_a_later_build(run: Run) -> bool:
    store = store_of(run)
    stored = await store.run(run.id, events=False)
    return is_from_a_later_build(stored, await store.builds())
