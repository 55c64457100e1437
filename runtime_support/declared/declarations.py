"""What the runtime knows of each function, tool, skill, strategy and agent."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import msgspec

from .. import sources
from ..provider import Json
from ..values.codecs import Fields, Slot, annotations_of, codec_for, description_of
from ..values.json_form import to_json
from ..values.scalars import NOTHING, Codec
from .limits import Limits
from .terms import Gate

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
    memory: frozenset[str] = frozenset()
    callable_by: Sequence[str] | None = None  # None lets in any that `uses` it
    asks_a_person: bool = False
    reads_initiator: bool = False

    def __repr__(self) -> str:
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
    def uses(self) -> dict[Declaration, None]:
        """An ordered set."""
        return dict.fromkeys(map(self.resolve, self.used))

    @cached_property
    def parameters(self) -> Fields:
        hints = annotations_of(self.signed)
        takes = [name for name in hints if name not in ("rt", "return")]
        return Fields([Slot(name, hints[name]) for name in takes])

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

    def arguments_json(self, arguments: Mapping[str, object]) -> dict[str, Json]:
        return {name: to_json(v) for name, v in self.named(arguments).items()}


class Function(_Declared, frozen=True, kw_only=True):
    """A pure function, as a model's capability or the target of a `parallel`."""


class ToolDeclaration(_Declared, frozen=True, kw_only=True):
    requires: Sequence[str]
    secrets: Sequence[str]
    read_only: bool
    gate: Gate | None


class Routine(_Declared, frozen=True, kw_only=True):
    """A skill or a strategy."""

    lent: Mapping[object, Sequence[str]]

    @cached_property
    def lends(self) -> Mapping[Declaration, frozenset[str]]:
        """The locals that every call of an agent without a signature passes it."""
        return {self.resolve(to): frozenset(names) for to, names in self.lent.items()}


class AgentDeclaration(_Declared, frozen=True, kw_only=True):
    responsibility: str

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
