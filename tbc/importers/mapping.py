"""JSON Schema -> `.tb` types: the one mapping behind every importer.

What is sent gets the narrowest type that its schema allows. What is received gets no
constraints, and an enum or a union there has room for what the server adds later.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeAlias

from tbc.check.types import (
    BOOLEAN,
    DATE,
    DECIMAL,
    FILE,
    FLOAT,
    INT,
    JSON,
    TEXT,
    TIMESTAMP,
    EnumType,
    ListOf,
    MapOf,
    RecordType,
    Type,
)

from . import enums
from .document import Document, brief
from .model import Api, Enum, Field, Record, Union, Unsupported, optional
from .options import Options
from .schema import Schema

# How a value travels. Only JSON has a null, and only multipart has files.
Use: TypeAlias = Literal["reply", "json", "form", "multipart"]
Groups: TypeAlias = dict[str, list[Schema]]

_FORMATS = {"date": DATE, "date-time": TIMESTAMP, "decimal": DECIMAL}
_WHOLE = {"int32", "int64", "integer"}
_MAX_NESTING = 6  # With an Optional at each level, still within the language's limit.


@dataclass
class Findings:
    """What a type alone does not say of its schema, or of any inside it."""

    notes: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    holds_file: bool = False
    decimals_are_numbers: bool = False


@dataclass(frozen=True)
class Place:
    """Where a schema stands. `name` is for a type that has none of its own."""

    name: str
    use: Use
    found: Findings
    depth: int = 0

    def inside(self, word: str) -> Place:
        return Place(f"{self.name} {word}", self.use, self.found, self.depth + 1)


class Mapper:
    """`fill` gives a record the fields of an object."""

    def __init__(
        self, api: Api, document: Document, fill: Callable[[Record, Schema, Use], None]
    ) -> None:
        self.api = api
        self.schemas = Options(document)
        self._fill = fill
        self._declared: dict[Hashable, Type] = {}
        # Types are filled from a queue: they may hold each other, to any depth.
        self._unfilled: deque[Callable[[], None]] = deque()

    def finish(self) -> None:
        while self._unfilled:
            self._unfilled.popleft()()

    def type_of(self, raw: object, place: Place) -> Type:
        try:
            if place.depth > _MAX_NESTING:
                raise Unsupported("its lists and maps nest too deeply")
            schema, options = self.schemas[raw], self.schemas.of(raw)
        except Unsupported as reason:
            place.found.notes.append(f"any Json, as {reason}")
            return JSON
        groups = _grouped(options, place.use)
        if not groups or "any" in groups:
            return JSON
        type = self._present(schema, groups, place)
        nullable = any(option.nullable for option in options)
        return optional(type) if nullable else type

    def _present(self, schema: Schema, groups: Groups, place: Place) -> Type:
        place.found.holds_file |= "file" in groups
        if schema.name:
            place = Place(schema.name, place.use, place.found, place.depth)
        records = {each.identity for each in groups.get("object", ())}
        if len(groups) == 1 and (len(records) <= 1 or _are_maps(groups)):
            [only] = set(self._members(groups, place))
            is_open = place.use == "reply" and isinstance(only, EnumType)
            return self._open_enum(only) if is_open else only
        key = place.use, schema.name, *(each.substance for each in _all(groups))
        if key not in self._declared:
            union = Union(wanted=place.name, suffix=_suffix(place.use))
            union.is_inline, union.description = not schema.name, schema.description
            self._declared[key] = self.api.declare(union).type
            self._unfilled.append(partial(self._fill_union, union, groups, place))
        place.found.hints += filter(None, [_text_hint(groups.get("string", []))])
        return self._declared[key]

    def _fill_union(self, union: Union, groups: Groups, at: Place) -> None:
        place = Place(f"{at.name} Option", at.use, Findings(notes=union.notes))
        union.members = list(dict.fromkeys(self._members(groups, place)))
        records = sum(isinstance(each, RecordType) for each in union.members)
        grows = records > 1 or any(isinstance(m, EnumType) for m in union.members)
        if place.use == "reply" and grows:
            self._leave_open(union)

    def _open_enum(self, enum: Type) -> Type:
        if enum not in self._declared:
            union = Union(wanted=self.api.drafts[enum].wanted, members=[enum])
            self._leave_open(union)
            self._declared[enum] = self.api.declare(union).type
        return self._declared[enum]

    def _leave_open(self, union: Union) -> None:
        if "unlisted" not in self._declared:
            about = "A value that the description does not list, as the server sent it."
            record = Record(wanted="Unlisted", description=about)
            record.fields.append(Field("unlisted", "unlisted"))
            self._declared["unlisted"] = self.api.declare(record).type
        union.unlisted = self._declared["unlisted"]
        union.members.append(union.unlisted)

    def _members(self, groups: Groups, place: Place) -> list[Type]:
        """The language tells a union's members apart by their kind of JSON value."""
        found: list[Type] = []
        for kind, options in groups.items():
            if kind == "string":
                found.append(self._text(options, place, groups))
            elif kind == "number":
                found.append(self._number(options, place, groups))
            elif kind == "array":
                found.append(ListOf(self._item(options, place)))
            elif kind == "file" and "object" in groups:
                found.append(self._upload())
            elif kind != "object":
                found.append(FILE if kind == "file" else BOOLEAN)
            elif _are_maps(groups):
                values = self.schemas.any_of([rest_of(each) for each in options])
                found.append(MapOf(self.type_of(values, place.inside("Value"))))
            else:
                found += [self._record(option, place) for option in options]
        return found

    def _upload(self) -> Type:
        """A File is an object in JSON, so beside a record it has to be in one."""
        if "upload" not in self._declared:
            record = Record(
                wanted="Upload", fields=[Field("file", "file", FILE, role="whole")]
            )
            self._declared["upload"] = self.api.declare(record).type
        return self._declared["upload"]

    def _text(self, options: list[Schema], place: Place, groups: Groups) -> Type:
        values = enums.listed(options, str)
        # A reply's lone constant has no other value to be told from.
        if len(values) > (place.use == "reply") and _may_list(groups, place):
            return self._enum(options, values, place)
        formats = {option.keywords.get("format", "") for option in options}
        type = _FORMATS.get(formats.pop(), TEXT) if len(formats) == 1 else TEXT
        # A pattern may ask for another spelling than the one that the type has.
        spelled = place.use != "reply" and any("pattern" in o.keywords for o in options)
        if type is TEXT or spelled or (type is DECIMAL and "number" in groups):
            place.found.hints += filter(None, [_text_hint(options)])
            return TEXT
        return type

    def _number(self, options: list[Schema], place: Place, groups: Groups) -> Type:
        values = enums.listed(options, int)
        if (
            enums.is_titled(values)
            and "string" not in groups
            and _may_list(groups, place)
        ):
            return self._enum(options, values, place)
        formats = [option.keywords.get("format") for option in options]
        if all(
            option.kinds == {"integer"} or format in _WHOLE
            for option, format in zip(options, formats, strict=True)
        ):
            return INT
        if formats == ["decimal"]:
            place.found.decimals_are_numbers = len(groups) == 1
            return DECIMAL if len(groups) == 1 else FLOAT
        return FLOAT

    def _item(self, options: list[Schema], place: Place) -> Type:
        items = [
            item
            for option in options
            for item in (
                *option.keywords.get("prefixItems", ()),
                option.keywords.get("items", "prefixItems" not in option.keywords),
            )
            if item is not False
        ]
        return self.type_of(self.schemas.any_of(items or [True]), place.inside("Item"))

    def _enum(
        self, options: list[Schema], values: list[enums.Listed], place: Place
    ) -> Type:
        place.found.hints += filter(None, [enums.legend(values)])
        name = options[0].name if len(options) == 1 else ""
        members = enums.members(values)
        wanted = "Empty" if [*members.values()] == [""] else name or place.name
        return self.enum(wanted, members, is_inline=not name)

    def enum(
        self, name: str, members: dict[str, str | int], *, is_inline: bool = True
    ) -> Type:
        # Inline enums with the same members are one type, so values pass between tools.
        key = is_inline or name, *members.items()
        if key not in self._declared:
            draft = self.api.declare(Enum(wanted=name, members=members))
            self._declared[key] = draft.type
        return self._declared[key]

    def _record(self, schema: Schema, place: Place) -> Type:
        key = schema.identity, place.use
        if key not in self._declared:
            name = schema.name or schema.keywords.get("title") or place.name
            record = Record(wanted=name, suffix=_suffix(place.use))
            record.description = schema.description
            self._declared[key] = self.api.declare(record).type
            self._unfilled.append(partial(self._fill, record, schema, place.use))
        return self._declared[key]


def rest_of(schema: Schema) -> object:
    """The schema of the keys that an object has besides its properties, or False."""
    keywords = schema.keywords
    patterned = list(keywords.get("patternProperties", {}).values())
    # Most who list an object's properties mean that these are all.
    others = keywords.get("additionalProperties", not (schema.properties or patterned))
    if not patterned:
        return others
    return patterned[0] if len(patterned) == 1 and others is False else True


def _grouped(options: list[Schema], use: Use) -> Groups:
    groups: Groups = defaultdict(list)
    for option in options:
        kind = min(option.kinds, default="any").replace("integer", "number")
        if use == "multipart" and option.is_binary and kind in ("string", "any"):
            kind = "file"
        # Without a `type`, `items` rules out nothing, and servers make use of that.
        if use == "reply" and kind == "array" and not option.stated:
            kind = "any"
        if kind != "null":
            groups[kind].append(option)
    return dict(groups)


def _all(groups: Groups) -> list[Schema]:
    return [option for options in groups.values() for option in options]


def _are_maps(groups: Groups) -> bool:
    return "file" not in groups and not any(
        each.properties or each.keywords.get("required") or rest_of(each) is False
        for each in groups.get("object", ())
    )


def _may_list(groups: Groups, place: Place) -> bool:
    """A reply's enum needs `Unlisted` beside it, which cannot be told from a Map."""
    return not (place.use == "reply" and "object" in groups and _are_maps(groups))


def _suffix(use: Use) -> str:
    return "" if use == "reply" else "Input"


def _text_hint(options: list[Schema]) -> str:
    """What the options say of a value that is a plain Text."""
    if enums.listed(options, str):
        return ""
    formats = {option.keywords.get("format") for option in options} - {None, ""}
    known = [member for option in options for member in option.members if member != ""]
    parts = [f"format {format}" for format in sorted(map(str, formats))]
    return ", ".join(parts + [f"such as {brief(known)}"] * bool(known))
