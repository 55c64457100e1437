"""The user's own judges of a result: a `.tb` function or agent, or Python."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

from ..cli.entries import find_entry
from ..declared.declarations import MARK, Arguments, Declaration, declaration_of
from ..errors import SetupError
from ..running.callables import as_async
from ..values import (
    NOTHING,
    TEXT,
    Codec,
    Mismatch,
    RecordCodec,
    Slot,
    describe,
    json_text,
    shown_data,
)
from ..values.containers import JSON
from ..values.decimals import DECIMAL
from ..values.scalars import BOOLEAN, FLOAT, INT
from .expectations import Outcome
from .reading import under

PASS_MARK = 0.5
_VERDICTS = (
    f"a Boolean, a number from 0 to 1 ({PASS_MARK} passes), or a record with `passed` "
    "or `score`, and perhaps `reason`"
)
_NUMBERS = (INT, FLOAT, DECIMAL)


class Score(NamedTuple):
    passed: bool
    value: float
    reason: str = ""

    @classmethod
    def of(cls, given: object) -> "Score":
        if isinstance(given, bool | Real | Decimal):
            return cls.of({"passed" if isinstance(given, bool) else "score": given})
        parts: Any = given if isinstance(given, Mapping) else {}
        passed, value, reason = (
            parts.get(name, getattr(given, name, None))
            for name in ("passed", "score", "reason")
        )
        value = passed if value is None else value
        if not (
            isinstance(passed, bool | None)
            and isinstance(value, Real | Decimal)
            and 0 <= float(value) <= 1
        ):
            raise ValueError(f"it must give {_VERDICTS}, and gave {describe(given)}")
        passed = float(value) >= PASS_MARK if passed is None else passed
        return cls(passed, float(value), str(reason or ""))


class Question(NamedTuple):
    """What a scorer may take of a turn, besides how it ended."""

    entry: Declaration
    arguments: Arguments
    labels: Mapping[str, str]
    reference: Any


class DeclaredScorer:
    def __init__(self, declaration: Declaration, entry: Declaration) -> None:
        self.declaration, self.name = declaration, declaration.name
        self._offered = offered = {s.name: s.codec for s in entry.parameters.slots}
        if entry.result is not NOTHING:
            offered["result"] = entry.result
        problems = [
            f"{declaration!r} takes `{slot.name}` as {slot.codec.name}, and a scorer "
            f"of {entry!r} may take: reference"
            + "".join(f", {name} as {codec.name}" for name, codec in offered.items())
            for slot in declaration.parameters.slots
            if slot.name != "reference"
            and not _can_take(slot.codec, offered.get(slot.name))
        ]
        if not _is_a_verdict(declaration.result):
            problems.append(f"to score, {declaration!r} must give {_VERDICTS}")
        if problems:
            raise SetupError(*problems, source=declaration.source)

    def check(self, reference: object) -> None:
        if slot := self.declaration.parameters.by_name.get("reference"):
            if reference is None and slot.required:
                raise Mismatch(f"the scorer {self.name} needs a `reference`")
            if reference is not None:
                with under(".reference"):
                    slot.codec.decode(self._data_for(slot, reference))

    def arguments(self, question: Question, outcome: Outcome) -> Arguments:
        parameters = self.declaration.parameters
        offered = {
            **question.entry.arguments_json(question.arguments),
            "result": outcome.data,
            "reference": question.reference,
        }
        return parameters.decode(
            {
                slot.name: self._data_for(slot, offered[slot.name])
                for slot in parameters.slots
                if slot.name != "reference" or question.reference is not None
            }
        )

    def _data_for(self, slot: Slot, data: object) -> object:
        """In a Text or Json no field is hidden any more, and a model may read it."""
        wanted = slot.codec.unconstrained
        source = self._offered.get("result" if slot.name == "reference" else slot.name)
        if source and wanted in (TEXT, JSON) and self.declaration.kind != "function":
            with suppress(Mismatch):  # a reference need not be of the result's type
                data, _ = shown_data(source.decode(data), source)
        return json_text(data) if wanted is TEXT and not isinstance(data, str) else data


def _can_take(wanted: Codec, offered: Codec | None) -> bool:
    return offered is not None and (wanted is TEXT or wanted.accepts(offered))


def _is_a_verdict(codec: Codec) -> bool:
    if not isinstance(codec, RecordCodec):
        return codec.unconstrained in (BOOLEAN, *_NUMBERS)
    fields = {name: s.codec.unconstrained for name, s in codec.fields.by_name.items()}
    return fields.get("passed") is BOOLEAN or fields.get("score") in _NUMBERS


class PythonScorer:
    def __init__(self, function: Callable[..., object], entry: Declaration) -> None:
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self._invoke = as_async(function)
        offered = ["result", "reference", "input", "labels", "calls"]
        offered += [slot.python for slot in entry.parameters.slots]
        self._takes: set[str] = set()
        self._needs_reference = False
        for name, each in inspect.signature(function).parameters.items():
            required = each.default is each.empty and each.kind != each.VAR_POSITIONAL
            if each.kind == each.VAR_KEYWORD:
                self._takes.update(offered)
            elif name in offered and each.kind != each.POSITIONAL_ONLY:
                self._takes.add(name)
                self._needs_reference |= name == "reference" and required
            elif required:
                raise SetupError(
                    f"the scorer {self.name} takes `{name}`, and a scorer of {entry!r} "
                    f"may take, by name: {', '.join(offered)}"
                )

    def check(self, reference: object) -> None:
        if self._needs_reference and reference is None:
            raise Mismatch(f"the scorer {self.name} needs a `reference`")

    async def score(self, question: Question, outcome: Outcome) -> Score:
        offered = {
            "input": question.entry.named(question.arguments),
            "labels": dict(question.labels),
            "calls": [
                {"tool": call.target.name, "arguments": call.arguments}
                for call in outcome.calls
            ],
            **question.arguments,
            "result": outcome.result,
            "reference": question.reference,
        }
        try:
            return Score.of(await self._invoke(**{n: offered[n] for n in self._takes}))
        except AssertionError as error:
            return Score(False, 0.0, str(error))


Scorer = DeclaredScorer | PythonScorer


def scorer_for(given: object, entry: Declaration) -> Scorer:
    if isinstance(given, str):
        given = find_entry(given).load()
    if hasattr(given, MARK):
        if (declaration := declaration_of(given)).kind != "tool":
            return DeclaredScorer(declaration, entry)
    elif callable(given):
        return PythonScorer(given, entry)
    raise SetupError(f"a scorer is a function, an agent or a callable, not {given!r}")
