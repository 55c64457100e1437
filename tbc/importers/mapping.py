"""JSON Schema -> `.tb` types: the one mapping behind every importer.

What has no `.tb` type becomes Text that holds JSON, and a rule that has no constraint
goes into the field's description. Both leave a note.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

from tbc.check.types import Scalar

from . import constraints, names
from .document import Document, brief
from .model import (
    Enum,
    Field,
    JsonText,
    ListOf,
    MapOf,
    OptionalOf,
    Record,
    Type,
    Unsupported,
    present,
)
from .schema import Raw, Schema, Schemas
from .security import is_credential

_SCALARS = {
    "string": Scalar.TEXT,
    "boolean": Scalar.BOOLEAN,
    "integer": Scalar.INT,
    "number": Scalar.FLOAT,
}
_KIND_OF = {str: "string", bool: "boolean", int: "integer", float: "number"}
_MAX_NESTING = 6  # With an Optional at each level, still within the language's limit.


@dataclass
class Mapped:
    """A schema's type, and what the type alone does not say."""

    type: Type
    rules: Raw = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    hint: str = ""


class Mapper:
    """Maps schemas to the types of one module. A value is `sent`, or else received."""

    def __init__(self, document: Document, symbols: names.Scope) -> None:
        self.schemas = Schemas(document)
        self._earlier: list[Schemas] = []  # Kept, since types are known by their ids.
        self._symbols = symbols
        self._declared: dict[Hashable, Type] = {}
        # Records are filled from a queue: they may hold each other, to any depth.
        self._unfilled: deque[tuple[Record, Schema, bool]] = deque()

    def read(self, document: Document) -> None:
        """Go on with the schemas of another document."""
        self._earlier.append(self.schemas)
        self.schemas = Schemas(document)

    def record(self, name: str, description: str = "") -> Record:
        return Record(
            self._symbols.claim(names.symbol(name, "Type")), name, description
        )

    def enum(self, name: str, members: dict[str, str | int]) -> Enum:
        return Enum(self._symbols.claim(names.symbol(name, "Choice")), members)

    def result(self, raw: object, name: str, notes: list[str]) -> Type:
        """The type that a tool gives, called `name` if it has none of its own."""
        mapped = self._map(raw, name, sent=False)
        notes += [f"result: {note}" for note in _notes(mapped)]
        self._fill_pending()
        return mapped.type

    def fill(self, record: Record, schema: Schema) -> None:
        """Give `record` the properties of an object that is sent."""
        self._unfilled.append((record, schema, True))
        self._fill_pending()

    def add(self, record: Record, slot: Field, raw: object, *, in_url: bool) -> None:
        """Add a field that is sent. `in_url`: as text, so any scalar is a Text."""
        stem = record.schema_name.removesuffix("Arguments")
        mapped = self._map(raw, f"{stem} {slot.name}", sent=True)
        if in_url and mapped.type == JsonText() and self._is_scalar(raw):
            notes = [note.replace("JSON text", "any Text", 1) for note in mapped.notes]
            mapped = Mapped(Scalar.TEXT, notes=notes)
        self._place(record, slot, raw, mapped)
        self._fill_pending()

    def _fill_pending(self) -> None:
        while self._unfilled:
            record, schema, sent = self._unfilled.popleft()
            # A name may be required and not declared; then its schema is `true`.
            required = dict.fromkeys(schema.keywords.get("required", ()), True)
            declared = schema.keywords.get("properties", {})
            properties = {
                wire: raw
                for wire, raw in (declared | required | declared).items()
                if self._travels(raw, sent)
            }
            field_names = names.values(list(properties), "field")
            stem = record.schema_name.removesuffix("Arguments")
            for name, (wire, raw) in zip(field_names, properties.items(), strict=True):
                slot = Field(name, wire, JsonText(), optional=wire not in required)
                mapped = self._map(raw, f"{stem} {name}", sent=sent)
                self._place(record, slot, raw, mapped)
            for key in "additionalProperties", "patternProperties":
                if schema.keywords.get(key, False) is not False:
                    record.notes.append(f"fields allowed by {key} are left out")

    def _place(self, record: Record, slot: Field, raw: object, mapped: Mapped) -> None:
        inner = present(mapped.type)
        slot.type = OptionalOf(inner) if slot.optional else mapped.type
        slot.nullable = inner is not mapped.type
        slot.constraints = constraints.take(mapped.rules, inner)
        schema = self._readable(raw)
        # The server applies a default. Sent along, it would overwrite in an update.
        default = schema.keywords.get("default")
        told = mapped.rules | ({} if default is None else {"default": default})
        parts = [slot.description or schema.description, mapped.hint]
        parts.append(f"({constraints.spell(told)})" if told else "")
        slot.description = " ".join(filter(None, parts))
        record.fields.append(slot)
        if inner is Scalar.TEXT and is_credential("body", slot.wire):
            mapped.notes.append("it looks like a credential, and a model can see it")
        record.notes += [f"{slot.name}: {note}" for note in _notes(mapped)]

    def _readable(self, raw: object) -> Schema:
        try:
            return self.schemas[raw]
        except Unsupported:  # `_map` reports it.
            return Schema()

    def _travels(self, raw: object, sent: bool) -> bool:
        """Whether a property is part of its object in this direction."""
        barred = self._readable(raw).keywords.get("readOnly" if sent else "writeOnly")
        return raw is not False and barred is not True

    def _is_scalar(self, raw: object) -> bool:
        schema = self._readable(raw)
        options = [self._readable(variant) for variant in schema.variants] or [schema]
        return all(not o.variants and _kinds(o) <= _SCALARS.keys() for o in options)

    def _map(self, raw: object, name: str, *, sent: bool, depth: int = 0) -> Mapped:
        try:
            if depth > _MAX_NESTING:
                raise Unsupported("its lists and maps nest too deeply")
            schema = self.schemas[raw]
            mapped = self._map_present(schema, schema.name or name, sent, depth)
        except Unsupported as reason:
            outline = self._outline(raw, 3)
            sketch = outline if isinstance(outline, str) else brief(outline, 600)
            hint = f"JSON text of this shape: {sketch}."
            return Mapped(JsonText(), notes=[f"JSON text, as {reason}"], hint=hint)
        if schema.nullable:
            mapped.type = OptionalOf(mapped.type)
        return mapped

    def _map_present(self, schema: Schema, name: str, sent: bool, depth: int) -> Mapped:
        rules = constraints.rules(schema.keywords)
        kinds = _kinds(schema)
        if schema.variants:
            options = [self.schemas[variant] for variant in schema.variants]
            kinds = kinds or _common_kind(options)
            if all("enum" in option.keywords for option in options):
                merged = [m for option in options for m in option.keywords["enum"]]
                rules.setdefault("enum", merged)
            elif kinds - _SCALARS.keys() and any(map(_has_parts, options)):
                raise Unsupported("it is a union")
            elif any(
                o.variants or o.identity or constraints.rules(o.keywords)
                for o in options
            ):
                rules["anyOf"] = [self._outline(v, 2) for v in schema.variants]
        if len(kinds) != 1:
            union = kinds or schema.variants
            raise Unsupported("it is a union" if union else "it may be anything")
        [kind] = kinds
        members = [member for member in rules.get("enum", ()) if member is not None]
        if members and all(type(member) in (str, int) for member in members):
            return Mapped(self._enum(schema, name, members))
        if kind == "string" and rules.get("format") == "date":
            del rules["format"]
            return Mapped(Scalar.DATE, rules)
        if kind in _SCALARS:
            return Mapped(_SCALARS[kind], rules)
        if kind == "array":
            if "prefixItems" in schema.keywords:
                raise Unsupported("it is a tuple")
            items = schema.keywords.get("items", True)
            item = self._map(items, f"{name}Item", sent=sent, depth=depth + 1)
            notes = [f"each item: {note}" for note in _notes(item)]
            hint = item.hint or constraints.spell(item.rules)
            return Mapped(
                ListOf(item.type), rules, notes, hint and f"Each item: {hint}"
            )
        if kind != "object":
            raise Unsupported(f"`{kind}` is not a JSON type")
        return Mapped(self._object(schema, name, sent, depth), rules)

    def _enum(self, schema: Schema, name: str, members: list[str | int]) -> Type:
        # Inline enums with the same members are one type, so values pass between tools.
        members = list(dict.fromkeys(members))
        key = schema.name, *members
        if key not in self._declared:
            spelled = names.values([str(member) for member in members], "value")
            self._declared[key] = self.enum(
                name, dict(zip(spelled, members, strict=True))
            )
        return self._declared[key]

    def _object(self, schema: Schema, name: str, sent: bool, depth: int) -> Type:
        properties = schema.keywords.get("properties", {}).values()
        values = schema.keywords.get("additionalProperties")
        one_way = not schema.identity.isdisjoint(self.schemas.document.one_way)
        key = schema.identity, one_way and sent
        if one_way and sent and schema.name:
            name += "Input"
        if key not in self._declared:
            if any(self._travels(raw, sent) for raw in properties):
                self._declared[key] = record = self.record(name, schema.description)
                self._unfilled.append((record, schema, sent))
            elif isinstance(values, dict) and values:
                entry = self.record(f"{name}Entry")
                self._declared[key] = MapOf(entry)
                entry.fields.append(Field("key", "key", Scalar.TEXT))
                value = self._map(values, f"{name}Value", sent=sent, depth=depth + 1)
                self._place(entry, Field("value", "value", value.type), values, value)
            else:
                raise Unsupported("it is an object with no declared fields")
        return self._declared[key]

    def _outline(self, raw: object, depth: int) -> object:
        """A sketch of a schema for whoever has to write its JSON by hand."""
        schema = self._readable(raw)
        keywords = schema.keywords
        if "enum" in keywords:
            return {"enum": keywords["enum"]}
        if depth and schema.variants:
            return {
                "anyOf": [self._outline(v, depth - 1) for v in schema.variants[:12]]
            }
        if depth and "properties" in keywords:
            shown = list(keywords["properties"].items())[:12]
            return {name: self._outline(each, depth - 1) for name, each in shown}
        if depth and "items" in keywords:
            return [self._outline(keywords["items"], depth - 1)]
        return " or ".join(sorted(_kinds(schema))) or "any"


def _notes(mapped: Mapped) -> list[str]:
    unchecked = [f"not checked: {', '.join(mapped.rules)}"] if mapped.rules else []
    return mapped.notes + unchecked


def _has_parts(schema: Schema) -> bool:
    return bool(schema.variants or {"properties", "items"} & schema.keywords.keys())


def _kinds(schema: Schema) -> set[str]:
    """The JSON types of a schema, which may only imply them."""
    keywords = schema.keywords
    if schema.kinds:
        return schema.kinds - ({"integer"} if "number" in schema.kinds else set())
    if "enum" in keywords:
        return {
            _KIND_OF.get(type(m), "object") for m in keywords["enum"] if m is not None
        }
    if keywords.keys() & {"properties", "additionalProperties"}:
        return {"object"}
    return {"array"} if "items" in keywords else set()


def _common_kind(options: list[Schema]) -> set[str]:
    """The scalar type that all of a union's variants share, if there is one."""
    kinds = [_kinds(option) for option in options]
    if not all(kinds) or any(option.nullable for option in options):
        return set()
    common = set().union(*kinds)
    common -= {"integer"} if "number" in common else set()
    return common if common <= _SCALARS.keys() else set()
