"""An object's properties, or an operation's parameters -> the fields of a record."""

from __future__ import annotations

from tbc.check.types import JSON, TEXT, EnumType, ListOf, MapOf, OptionalOf, Type

from . import names, rules
from .document import Document
from .mapping import Findings, Mapper, Place, Use, rest_of
from .model import Api, Field, Record, optional, present
from .schema import Schema
from .security import is_credential

_IDENTIFIERS = {"id", "uuid", "sid", "gid", "type"}


class Fields:
    """Makes the types for the schemas of one document."""

    def __init__(self, api: Api, document: Document) -> None:
        self._mapper = Mapper(api, document, self._fill)
        self.api = api
        self.schemas = self._mapper.schemas

    def result(self, raw: object, name: str, notes: list[str]) -> Type:
        """The type that a tool gives, called `name` if it has none of its own."""
        found = Findings()
        type = self._mapper.type_of(raw, Place(name, "reply", found))
        notes += [f"result: {note}" for note in found.notes]
        self._mapper.finish()
        return type

    def fill(self, record: Record, schema: Schema) -> None:
        """Give `record` the properties of an object that is sent as JSON."""
        self._fill(record, schema, "json")
        self._mapper.finish()

    def add(self, record: Record, slot: Field, raw: object, use: Use) -> None:
        """Give `record` one more field, which is sent."""
        self._add(record, slot, raw, use)
        self._mapper.finish()

    def _fill(self, record: Record, schema: Schema, use: Use) -> None:
        # A name may be required and not declared; then it is one of the rest.
        rest = rest_of(schema)
        required = dict.fromkeys(schema.keywords.get("required", ()), rest or True)
        declared = schema.properties | required | schema.properties
        properties, spare = {}, set()
        for wire, raw in declared.items():
            inner = self.schemas.readable(raw)
            barred = inner.keywords.get("writeOnly" if use == "reply" else "readOnly")
            if raw is False or (barred is True and use == "reply"):
                continue
            # A request that refers to something needs its id, whatever that is marked.
            refers = wire.lower() in _IDENTIFIERS
            if barred is not True or (wire in required and len(inner.members) == 1):
                properties[wire] = raw
            elif wire in required:
                del required[wire]  # The standard requires it only of a reply.
                kept = refers or not schema.name
                properties |= {wire: raw} if kept else {}
                record.notes.append(
                    f"`{wire}` is both required and read-only, and is "
                    + ("optional" if kept else "left out")
                )
            elif refers:
                properties[wire] = raw
                spare.add(wire)
        field_names = names.values(list(properties), "field")
        for name, (wire, raw) in zip(field_names, properties.items(), strict=True):
            slot = Field(name, wire, optional=wire not in required)
            slot.is_spare = wire in spare
            self._add(record, slot, raw, use)
        scope = names.Scope(field_names, "_")
        if rest is not False:
            self._add_rest(record, scope.claim("extra"), rest, use)
        if use == "json":
            self._add_nulls(record, scope.claim("clear"))

    def _add(self, record: Record, slot: Field, raw: object, use: Use) -> None:
        found, schema = Findings(), self.schemas.readable(raw)
        type = self._mapper.type_of(raw, _place(record, slot.name, use, found))
        inner = present(type)
        slot.nullable = inner is not type or inner is JSON
        slot.type = optional(type) if slot.optional else type
        slot.decimals_are_numbers = found.decimals_are_numbers
        if len(schema.members) == 1 and isinstance(schema.members[0], str):
            slot.constant = schema.members[0]
        told = {} if use == "reply" else self._constrain(slot, raw, found)
        # The server applies a default. Sent along, it would overwrite in an update.
        if "default" in schema.keywords and slot.constant is None:
            told["default"] = schema.keywords["default"]
        asides = "; ".join(
            dict.fromkeys(filter(None, [*found.hints, rules.spell(told)]))
        )
        about = slot.description or schema.description
        slot.description = f"{about} ({asides})".strip() if asides else about
        if inner is TEXT and use == "reply" and is_credential("body", slot.wire, about):
            slot.constraints.append("hidden")
            found.notes.append("hidden from models, as it looks like a credential")
        elif inner is TEXT and is_credential(
            "body", slot.wire, required=not slot.optional
        ):
            found.notes.append("it looks like a credential, and a model can see it")
        # A model cannot write a File, but may make the call without one.
        if found.holds_file and slot.optional:
            slot.constraints.append("hidden")
        record.notes += [f"{slot.name}: {note}" for note in dict.fromkeys(found.notes)]
        record.fields.append(slot)

    def _constrain(
        self, slot: Field, raw: object, found: Findings
    ) -> dict[str, object]:
        """Gives the rules that a model learns only from the description."""
        asked = rules.Rules(self.schemas, raw)
        slot.rules = asked.checked
        slot.constraints = rules.take(slot.rules, present(slot.type))
        if asked.unchecked:
            found.notes.append(f"not checked: {', '.join(asked.unchecked)}")
        told = slot.rules | asked.unchecked
        told.pop("anyOf", None)
        if isinstance(present(slot.type), EnumType):
            told.pop("enum", None)
        return told

    def _add_rest(self, record: Record, name: str, raw: object, use: Use) -> None:
        found = Findings()
        values = self._mapper.type_of(raw, _place(record, name, use, found))
        about = "The object's other fields, by their own names."
        slot = Field(name, name, OptionalOf(MapOf(values)), True, about, "rest")
        if use != "reply" and (asked := rules.Rules(self.schemas, raw).checked):
            slot.rules = {"additionalProperties": asked}
        slot.decimals_are_numbers = found.decimals_are_numbers
        slot.constraints = ["hidden"] * found.holds_file
        record.notes += [f"{name}: {note}" for note in found.notes]
        record.fields.append(slot)

    def _add_nulls(self, record: Record, name: str) -> None:
        """Null differs from leaving a field out, and `.tb` has only one `none`."""
        members: dict[str, str | int] = {
            each.name: each.name
            for each in record.fields
            if each.optional and each.nullable and not each.is_spare
        }
        if members:
            choice = self._mapper.enum(f"{record.wanted} Field", members)
            about = "The fields to send as null. Any other that is none is left out."
            type = OptionalOf(ListOf(choice))
            record.fields.append(Field(name, name, type, True, about, "nulls"))


def _place(record: Record, name: str, use: Use, found: Findings) -> Place:
    return Place(f"{record.wanted.removesuffix('Arguments')} {name}", use, found)
