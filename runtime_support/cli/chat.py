"""`chat`: each line is a run of one agent, in a session that keeps the conversation."""

import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..declared.declarations import Declaration
from ..durable.code import entry_of
from ..durable.records import ENDED, RunSummary
from ..errors import SetupError, UnknownRun
from ..running.preflight import plan_for
from ..running.terminal import plain
from ..values import TEXT, Mismatch, Slot, json_schema
from . import prompts
from .advice import require_identity
from .app import add_runtime_options, load_runtime
from .driving import Driver, add_driving_options
from .entries import Definition, find_entry, obvious_entry
from .files import read_file
from .inputs import folder_of, read_json, split_input
from .launching import add_entry_options, identified
from .output import DONE, FAILED, STOPPED, print_result, print_text, say
from .shapes import Shape
from .stored import store_of

_ATTACH = "/attach "


def configure(parser: ArgumentParser) -> None:
    add_entry_options(parser)
    add_runtime_options(parser)
    add_driving_options(parser)
    parser.set_defaults(tree=False, stream=sys.stderr.isatty())


def run(options: Namespace) -> int:
    fixed = read_json("--input", options.input)
    if not isinstance(fixed, dict):
        raise SetupError("--input: expected an object of the arguments of every turn")
    with Driver(load_runtime(options, need_store=True), options) as driver:
        name, kinds = options.entry, ["agent"]
        agent = obvious_entry(kinds) if name is None else find_entry(name, kinds)
        return _Chat(driver, agent, fixed, options).talk()


class _Chat:
    def __init__(
        self,
        driver: Driver,
        agent: Definition,
        fixed: dict[str, object],
        options: Namespace,
    ) -> None:
        self._driver = driver
        self._store = store_of(driver.rt)
        self._agent = agent
        self._entry = agent.declaration()
        self._fixed = fixed
        self._folder = folder_of(options.input)
        self._message = _message_slot(self._entry, fixed)
        self._attached: dict[str, object] = {}
        self._session: str = options.session or f"chat-{os.urandom(6).hex()}"
        self._identify(options)
        self._rt = identified(driver.rt, options).for_run(session=self._session)
        require_identity(self._rt, self._entry)

    def _identify(self, options: Namespace) -> None:
        """A session goes on for whoever began it, and a new one is for this person."""
        with suppress(UnknownRun):
            session = self._driver.wait(partial(self._store.session, self._session))
            options.label = options.label or session.labels
            options.initiator = options.initiator or session.initiator
            options.by = options.by or options.initiator
            return
        options.initiator = options.initiator or prompts.who(options)
        options.by = options.by or options.initiator

    def talk(self) -> int:
        say(f"Chatting with {self._agent.name} in the session {self._session}.")
        status = DONE
        if unfinished := self._unfinished():
            entry = entry_of(unfinished.entry)
            this = self._driver.rt.for_run(id=unfinished.id)
            begin = partial(this.resume, entry, this.id)
            status = self._driver.drive(this, entry, begin, self._show)
        lines = _lines()
        while self._can_go_on(status) and (line := next(lines, None)) is not None:
            try:
                if line.startswith(_ATTACH):
                    self._attach(line.removeprefix(_ATTACH).strip())
                elif line.strip():
                    status = self._turn(line)
            except SetupError as slip:
                if not prompts.at_terminal():
                    raise
                say(slip.message)
        again = self._driver.commands.chat(self._agent.qualified, self._session)
        say(f"To go on with this chat:\n{again}")
        return status

    def _unfinished(self) -> RunSummary | None:
        last = partial(self._store.runs, session=self._session, limit=1)
        return next((r for r in self._driver.wait(last) if r.status not in ENDED), None)

    def _can_go_on(self, status: int) -> bool:
        """Only a person can tell whether the next line makes sense after a failure."""
        if status in (FAILED, STOPPED):
            return prompts.at_terminal() and not self._unfinished()
        return status == DONE

    def _turn(self, line: str) -> int:
        data = {**self._fixed, **self._attached, self._message.name: line}
        plan = plan_for(self._rt.setup.config, self._entry)
        arguments, _ = split_input(data, self._entry, plan, self._folder)
        self._attached = {}
        this = self._rt.for_run()
        begin = partial(this.call, self._entry, arguments)
        return self._driver.drive(this, self._agent.load(), begin, self._show)

    def _attach(self, path: str) -> None:
        try:
            file = read_file(_unquoted(path), Path())
        except Mismatch as mismatch:
            raise SetupError(mismatch.problem) from None
        for slot in self._entry.parameters.slots:
            shape = Shape.of(json_schema(slot.codec))
            earlier = self._attached.get(slot.name)
            if shape.item.is_file:
                files = earlier if isinstance(earlier, list) else []
                self._attached[slot.name] = [*files, file]
                return
            if shape.is_file and earlier is None:
                self._attached[slot.name] = file
                return
        raise SetupError(f"{self._entry!r} has no free parameter that takes a File")

    def _show(self, answer: object) -> None:
        if not isinstance(answer, str):
            print_result(answer)
        elif not (sys.stdout.isatty() and self._driver.printer.last_passage == answer):
            print_text(plain(answer))


def _message_slot(agent: Declaration, fixed: dict[str, object]) -> Slot:
    texts = [
        slot
        for slot in agent.parameters.slots
        if slot.codec.unconstrained is TEXT and slot.name not in fixed
    ]
    wanted = [slot for slot in texts if slot.required] or texts
    if len(wanted) != 1:
        names = " and ".join(slot.name for slot in wanted)
        has = f"{names}: give the others in --input" if wanted else "none"
        raise SetupError(f"a chat's lines need one Text parameter. {agent!r} has {has}")
    return wanted[0]


def _unquoted(path: str) -> str:
    """A terminal quotes or escapes the path of a file that is dragged into it."""
    with suppress(ValueError):
        if not os.path.exists(path) and len(words := shlex.split(path)) == 1:
            return words[0]
    return path


def _lines() -> Iterator[str]:
    if not prompts.at_terminal():
        yield from prompts.piped_lines()
        return
    say("Ctrl-D leaves, and `/attach PATH` adds a file to your next message.")
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            yield prompts.read_line("> ")
    say()
