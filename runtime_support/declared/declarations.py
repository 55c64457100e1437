"""What the runtime knows of each function, tool, skill, strategy and agent."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import msgspec

from .. import sources
from ..provider import Json
from ..values import (
    NOTHING,
    Codec,
    Fields,
    Mismatch,
    annotations_of,
    codec_for,
    description_of,
)
from ..values.straight import quick_checker
from .limits import Limits
from .terms import Conditions, Gate, Term, Terms, conditions

Kind = Literal["function", "tool", "skill", "strategy", "agent"]
Arguments = dict[str, object]  # by Python name

# The attribute by which a generated function, tool or class leads to its declaration.
MARK = "__tb__"


class _Declared(msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """Annotations and later definitions are resolved on first use."""

    kind: Kind
    module: str
    name: str
    defined: object  # the generated definition
    signed: Callable[..., Any]  # the function that has its signature
    limits: Limits
    used: Sequence[object] = ()
    memory: Sequence[str] = ()
    callable_by: Sequence[str] | None = None  # None lets in any that `uses` it
    terms: Terms | None = None
    terms_under_uses: Mapping[Any, Terms] = {}
    # Of its body and of the terms written in it.
    asks_a_person: bool = False
    reads_initiator: bool = False
    reads_labels: Sequence[str] = ()
    reads_calls: Sequence[str] = ()
    reads_results: Sequence[str] = ()  # those of them that it reads as `completed`

    def __repr__(self) -> str:
        return self.title

    @cached_property
    def title(self) -> str:
        return f"{self.kind} {self.qualified}"

    @cached_property
    def qualified(self) -> str:
        return f"{self.module}.{self.name}"

    @property
    def python(self) -> str:
        return getattr(self.defined, "__name__", self.name)

    def resolve(self, reference: object) -> Declaration:
        """A string refers to something that the same module defines further down."""
        if isinstance(reference, str):
            reference = getattr(sys.modules[self.defined.__module__], reference)
        return declaration_of(reference)

    @cached_property
    def uses(self) -> Mapping[Declaration, Conditions]:
        """What it may call, in order, each with all the terms of that call."""
        under = {self.resolve(x): terms for x, terms in self.terms_under_uses.items()}
        targets = map(self.resolve, self.used)
        return {x: conditions(under.get(x), x.terms) for x in targets}

    @cached_property
    def is_restricted(self) -> bool:
        """Whether it asks more of a caller than to stand in its `uses`."""
        scoped = isinstance(self, ToolDeclaration) and (self.memory or self.secrets)
        return self.callable_by is not None or bool(scoped)

    @cached_property
    def own_conditions(self) -> Conditions:
        return conditions(self.terms)

    @cached_property
    def gates(self) -> Sequence[Gate]:
        """All that are written in it."""
        return conditions(self.terms, *self.terms_under_uses.values()).gates

    @cached_property
    def parameters(self) -> Fields:
        return Fields.of(self.signed)

    @property
    def result_type(self) -> object:
        return annotations_of(self.signed)["return"]

    @cached_property
    def result(self) -> Codec:
        return codec_for(self.result_type)

    @property
    def description(self) -> str:
        return description_of(self.defined)

    @cached_property
    def source(self) -> str | None:
        return sources.declared_at(self.defined.__module__, self.python)

    def named(self, arguments: Mapping[str, object]) -> dict[str, object]:
        """The arguments under their `.tb` names."""
        return {slot.name: arguments[slot.python] for slot in self.parameters.slots}

    @cached_property
    def _quickly_checked(self) -> Callable[[Any], Arguments | None]:
        return quick_checker(self.parameters.slots)

    def checked(self, arguments: Mapping[str, object]) -> Arguments:
        """With defaults filled in, or `InvalidValue`."""
        try:
            return self.parameters.check(arguments)
        except Mismatch as mismatch:
            raise mismatch.invalid(self.name, self.source) from None

    def from_host(self, arguments: Mapping[str, object]) -> Arguments:
        """As `checked`, for a call that no meter counts the work of."""
        return self._quickly_checked(arguments) or self.checked(arguments)

    def within_bounds(self, arguments: Arguments) -> Arguments:
        """A body's arguments are proved well typed, but not to meet constraints."""
        return self.checked(arguments) if self.parameters.constrained else arguments

    def arguments_json(self, arguments: Mapping[str, object]) -> dict[str, Json]:
        return self.parameters.encode(arguments)


class Function(_Declared, frozen=True, kw_only=True):
    """A pure function, as a model's capability or the target of a `parallel`."""


class ToolDeclaration(_Declared, frozen=True, kw_only=True):
    requires: Sequence[str]
    secrets: Sequence[str]
    read_only: bool


class Routine(_Declared, frozen=True, kw_only=True):
    """A skill or a strategy."""

    lends: Mapping[object, Sequence[str]] = {}

    @cached_property
    def lent(self) -> Mapping[Declaration, frozenset[str]]:
        """The locals that every call of an agent without a signature passes it."""
        return {self.resolve(to): frozenset(names) for to, names in self.lends.items()}


class AgentDeclaration(_Declared, frozen=True, kw_only=True):
    responsibility: str
    answer_check: Term | None

    @cached_property
    def has_signature(self) -> bool:
        return self.result is not NOTHING  # `takes` requires `gives`


Declaration: TypeAlias = Function | ToolDeclaration | Routine | AgentDeclaration


def declaration_of(target: object) -> Declaration:
    declaration = getattr(target, MARK, None)
    if not isinstance(declaration, Declaration):
        raise TypeError(f"{target!r} is not declared in the package {sources.PACKAGE}")
    return declaration


def passes_inputs_on(declaration: Declaration) -> bool:
    """An agent without a signature works on its caller's inputs."""
    return isinstance(declaration, AgentDeclaration) and not declaration.has_signature
