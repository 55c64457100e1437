"""Reads cases, and checks each against the entry's types before anything runs."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

import msgspec

from ..cli.inputs import read_json, split_input
from ..deciding.history import checked_history
from ..deciding.showing import Shown
from ..declared.declarations import Declaration
from ..errors import InvalidValue, SetupError
from ..provider import KeptMessage
from ..running.ledger import Fact
from ..running.preflight import Plan
from ..running.setup import RunOptions
from ..values import NOTHING, TOO_DEEP, Mismatch, to_json
from ..values.times import TIMESTAMP
from .expectations import Expectation
from .reading import each, named, shaped, under
from .recordings import RecordedCall, RecordedDecision, recorded_calls
from .scorers import Question, Scorer, scorer_for
from .tools import Tools

Cases: TypeAlias = str | os.PathLike[str] | Iterable[Mapping[str, object]]

_MOST_PROBLEMS = 20


class _Turn(msgspec.Struct):
    input: Any = {}
    expect: Any = {}
    reference: Any = None
    tools: list[Any] | dict[str, Any] = []
    decisions: list[Any] = []
    now: Any = None
    inputs_shown: Shown | None = None


class _Case(_Turn):
    id: str | int | None = None
    note: str = ""
    labels: dict[str, str] = {}
    initiator: str | None = None
    turns: list[Any] | None = None
    history: dict[str, Any] = {}
    facts: list[Fact] = []


class Turn(NamedTuple):
    question: Question
    inputs: Mapping[str, Any]
    inputs_shown: Shown | None
    now: float | None
    calls: Sequence[RecordedCall]
    decisions: Sequence[RecordedDecision]
    expectation: Expectation
    scorers: Sequence[Scorer]


class Case(NamedTuple):
    id: str
    key: str  # a digest of all that it says, by which two reports pair their cases
    line: int
    initiator: str | None
    history: Mapping[str, Sequence[KeptMessage]]
    facts: Sequence[Fact]
    turns: Sequence[Turn]


class CaseReader:
    def __init__(
        self,
        entry: Declaration,
        plan: Plan,
        tools: Tools,
        scorers: Sequence[Scorer],
        defaults: RunOptions,
    ) -> None:
        """The labels and initiator of `defaults` are for cases that give none."""
        self._entry, self._plan, self._tools = entry, plan, tools
        self._defaults = defaults
        self._for_all = scorers
        self.own_scorers: dict[str, Scorer] = {}  # those that cases name
        self._folder = Path()
        self._lines: dict[str, int] = {}  # by id
        self._alike = Counter[str]()

    def read(self, cases: Cases) -> list[Case]:
        """Raises one `SetupError` that names the bad lines."""
        found, problems = [], []
        where = "cases"
        lines: Iterable[tuple[int, object]]
        if isinstance(cases, str | os.PathLike):
            where, self._folder = os.fspath(cases), Path(cases).parent
            lines = _lines_of(where)
        else:
            lines = enumerate(cases, 1)
        for number, line in lines:
            try:
                if isinstance(line, _Line):
                    # The space, since `@` names no file here.
                    text = f" {line}" if line.startswith("@") else line
                    data = read_json("one case a line", text, first_line=number)
                else:
                    data = to_json(line)
                found.append(self._case(number, data))
            except Mismatch as mismatch:
                problems.append(f"{where}:{number}: {mismatch.invalid().message}")
            except (SetupError, InvalidValue) as error:
                problems.append(f"{where}:{number}: {error.message}")
            except RecursionError:
                problems.append(f"{where}:{number}: {TOO_DEEP}")
        if problems:
            more = len(problems) - _MOST_PROBLEMS
            rest = [f"and {more} more lines"] * (more > 0)
            raise SetupError(*problems[:_MOST_PROBLEMS], *rest)
        if not found:
            raise SetupError(f"{where}: there is no case in it")
        return found

    def _case(self, line: int, data: Any) -> Case:
        given = shaped(data, _Case)
        given.labels = {**self._defaults.labels, **given.labels}
        given.initiator = given.initiator or self._defaults.initiator
        self._check_identity(given)
        if given.turns is None:
            turns = [self._turn(given, given)]
        elif misplaced := [key for key in data if key in _Turn.__struct_fields__]:
            raise Mismatch(f"with `turns`, `{misplaced[0]}` belongs in a turn")
        elif not given.turns:
            raise Mismatch("it is empty").under(".turns")
        else:
            turns = each(
                ".turns", given.turns, lambda t: self._turn(shaped(t, _Turn), given)
            )
        with under(".history"):
            history = {
                named(name, self._plan.reach.agents, "agent").qualified: (
                    checked_history(name, messages)
                )
                for name, messages in given.history.items()
            }
        for index, fact in enumerate(given.facts):
            if fact.of is not None and not (
                0 <= fact.of < index and given.facts[fact.of].kind == "joined"
            ):
                raise Mismatch("it is `of` no earlier call").under(f".facts[{index}]")
        name = f"line {line}" if given.id is None else str(given.id)
        if (first := self._lines.setdefault(name, line)) != line:
            raise Mismatch(f"line {first} has the id {name!r} too")
        key = self._key(data, turns)
        return Case(name, key, line, given.initiator, history, given.facts, turns)

    def _key(self, data: dict[str, object], turns: Sequence[Turn]) -> str:
        said = {key: part for key, part in data.items() if key not in ("id", "note")}
        # The arguments too, since a File may be given by its path.
        read = [self._entry.arguments_json(turn.question.arguments) for turn in turns]
        text = json.dumps([said, _files_in(read)], sort_keys=True)
        digest = sha256(text.encode()).hexdigest()[:16]
        self._alike[digest] += 1
        return f"{digest}-{self._alike[digest]}"

    def _check_identity(self, given: _Case) -> None:
        reach = self._plan.reach
        to_json([given.id, given.labels, given.initiator])
        for name, reader in reach.reads_label.items():
            if name not in given.labels:
                raise Mismatch(f"{reader!r} reads the label {name}").under(".labels")
        if reach.reads_initiator and not given.initiator:
            raise Mismatch(f"{reach.reads_initiator!r} needs an `initiator`")

    def _turn(self, given: _Turn, case: _Case) -> Turn:
        entry = self._entry
        arguments, inputs = split_input(
            given.input, entry, self._plan, self._folder, "input"
        )
        with under(".expect"):
            expectation = Expectation(entry, given.expect)
        calls = recorded_calls(entry, given.tools)
        decisions = each(
            ".decisions", given.decisions, lambda d: RecordedDecision(entry, d)
        )
        recorded = {call.pattern.target for call in calls}
        # A gate may turn the call down, and then it needs no result.
        may_not_run = expectation.failure or any(d.turns_down for d in decisions)
        for tool in (call.target for call in expectation.calls):
            answered = (
                tool in recorded or tool in self._tools.live or tool.result is NOTHING
            )
            if tool.kind == "tool" and not (answered or may_not_run):
                raise Mismatch(
                    f"it expects a call of {tool.name}, {self._tools.why_not_run(tool)}"
                )
        scorers = [*self._for_all, *map(self._scorer, expectation.scorers)]
        scorers = [] if expectation.failure else scorers
        for scorer in scorers:
            scorer.check(given.reference)
        with under(".now"):
            now = given.now and cast(datetime, TIMESTAMP.decode(given.now)).timestamp()
        question = Question(entry, arguments, case.labels, given.reference)
        return Turn(
            question,
            cast(dict[str, Any], to_json(inputs)) if inputs else {},
            given.inputs_shown,
            now or None,
            calls,
            decisions,
            expectation,
            scorers,
        )

    def _scorer(self, name: str) -> Scorer:
        if name not in self.own_scorers:
            self.own_scorers[name] = scorer_for(name, self._entry)
        return self.own_scorers[name]


def _files_in(data: object) -> list[object]:
    """Their contents only, so that a new parameter with a default changes no key."""
    if isinstance(data, dict) and data.keys() == {"name", "media_type", "data"}:
        return [data["data"]]
    if isinstance(data, dict):
        data = list(data.values())
    parts = data if isinstance(data, list) else ()
    return [found for part in parts for found in _files_in(part)]


class _Line(str):
    """Of a file, and so yet to be parsed."""


def _lines_of(path: str) -> Iterator[tuple[int, _Line]]:
    try:
        content = Path(path).read_bytes()
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        problem = f"byte {error.start} is not {error.encoding}: save the file as UTF-8"
        raise SetupError(f"{path}: {problem}") from None
    if text.lstrip().startswith("["):
        raise SetupError(f"{path}: expected one case a line, with no list around them")
    # Not `splitlines`: JSON text may hold U+2028 as it is.
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return ((n, _Line(line)) for n, line in enumerate(lines, 1) if line.strip())
