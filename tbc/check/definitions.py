"""The data declarations of a build, and the slots that values are given for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, TypeAlias

from msgspec import Struct

from tbc.check.conversions import Conversions
from tbc.check.index import NameKind
from tbc.check.modules import Modules
from tbc.check.program import Constant, Field
from tbc.check.types import BUILT_IN_FIELDS, CallEntry, Ref, Type, UnionType
from tbc.diagnostics import Span

# How values are given for the slots of a shape: in braces, by `with`, or in brackets.
Notation: TypeAlias = Literal["record", "long", "short"]


class Slot(Struct, frozen=True):
    """A parameter or field. One that is built in has no span."""

    type: Type
    span: Span | None = None
    field: Field | None = None


class Shape(Struct, frozen=True):
    """The parameters of something that is called, or the fields of a record."""

    owner: str
    slots: Mapping[str, Slot]
    required: tuple[str, ...]
    notation: Notation = "long"

    @property
    def noun(self) -> NameKind:
        return "field" if self.notation == "record" else "parameter"

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple(slot.field for slot in self.slots.values() if slot.field)


class Definitions:
    """The data declarations of the whole build, for looking things up by name."""

    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self.members: dict[Ref, dict[str, Span]] = {}
        self.constants: dict[Ref, Constant] = {}
        self.unions: dict[Ref, dict[Type, None]] = {}  # Ordered sets.
        self.conversions = Conversions(self.unions)
        self.records = {
            record.ref: Shape(
                record.ref.name,
                {name: Slot(type) for name, type in fields.items()},
                tuple(fields),
                "record",
            )
            for record, fields in BUILT_IN_FIELDS.items()
        }
        # These two are filled as code comes to need them.
        self.entries: dict[CallEntry, Shape] = {}
        self.shared_fields: dict[UnionType, Shape] = {}
