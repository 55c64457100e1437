"""What the runtime knows of each function, tool, skill, strategy and agent."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from .. import sources
from ..limits import NO_LIMITS, Limits
from ..provider import Json
from ..running.budget import STEP
from ..values.codecs import Fields, Slot, annotations_of, codec_for, description_of
from ..values.json_form import to_json
from ..values.scalars import Codec

if TYPE_CHECKING:
    from ..running.frames import Frame

Kind = Literal["function", "tool", "skill", "strategy", "agent"]
Arguments = dict[str, object]  # by Python name

# The attribute by which a generated function, tool or class leads to its declaration.
MARK = "__tb__"


def declaration_of(target: object) -> Declaration:
    declaration = getattr(target, MARK, None)
    if not isinstance(declaration, Declaration):
        raise TypeError(f"{target!r} is not declared in the package {sources.PACKAGE}")
    return declaration


class Declaration:
    kind: Kind
    # What one call costs, reserved before it starts.
    units: tuple[int, ...] = (STEP,)
    waits = False
    checks_initiator = False

    def __init__(
        self,
        module: str,
        name: str,
        declared: object,
        signed: Callable[..., object],
        *,
        uses: Sequence[object] = (),
        memory: Sequence[str] = (),
        limits: Limits = NO_LIMITS,
    ) -> None:
        """`declared` is the generated definition, and `signed` has its signature."""
        self.name = name
        self.qualified = f"{module}.{name}"
        self.declared = declared
        self.signed = signed
        self.python: str = getattr(declared, "__name__", name)
        self.memory = frozenset(memory)
        self.limits = limits
        self._uses = uses

    def __repr__(self) -> str:
        return f"{self.kind} {self.qualified}"

    def resolve(self, reference: object) -> Declaration:
        """A string refers to something that the same module defines further down."""
        if isinstance(reference, str):
            reference = getattr(sys.modules[self.declared.__module__], reference)
        return declaration_of(reference)

    @cached_property
    def uses(self) -> dict[Declaration, None]:
        """An ordered set."""
        return dict.fromkeys(map(self.resolve, self._uses))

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
        return description_of(self.declared)

    @cached_property
    def source(self) -> str | None:
        return sources.declared_at(self.declared.__module__, self.python)

    def named(self, arguments: Mapping[str, object]) -> dict[str, object]:
        """The arguments under their `.tb` names."""
        return {slot.name: arguments[slot.python] for slot in self.parameters.slots}

    def arguments_json(self, arguments: Mapping[str, object]) -> dict[str, Json]:
        return {name: to_json(v) for name, v in self.named(arguments).items()}

    def lent_to(self, agent: Declaration) -> frozenset[str]:
        """The locals that every call of an agent without a signature passes it."""
        return frozenset()

    def admit(self, caller: Frame) -> None:
        """Raise unless this may run on behalf of `caller`, whose `uses` names it."""

    def perform(self, frame: Frame) -> Awaitable[object]:
        raise NotImplementedError


class Function(Declaration):
    """A pure function, as a model's capability or the target of a `parallel`."""

    kind = "function"
    units = ()

    async def perform(self, frame: Frame) -> object:
        return self.signed(**frame.arguments)


class Routine(Declaration):
    """A skill or a strategy."""

    signed: Callable[..., Awaitable[object]]
    lends: Sequence[tuple[object, Sequence[str]]] = ()

    def lent_to(self, agent: Declaration) -> frozenset[str]:
        lent = (names for to, names in self.lends if self.resolve(to) is agent)
        return frozenset(next(lent, ()))

    def perform(self, frame: Frame) -> Awaitable[object]:
        return self.signed(frame, **frame.arguments)
