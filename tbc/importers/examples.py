"""Loosens the types where the description's own examples contradict them.

A schema often requires a field that the server leaves out, and the examples, which are
mostly real replies, show it. To believe the schema would be to lose such a reply.
"""

import re

from tbc.check.types import (
    BOOLEAN,
    DATE,
    DECIMAL,
    FLOAT,
    INT,
    JSON,
    TEXT,
    TIMESTAMP,
    ListOf,
    MapOf,
    OptionalOf,
    RecordType,
    Scalar,
    Type,
)

from .document import brief
from .model import Api, Record, Union, optional, present
from .schema import kind_of

_DAY, _NUMBER = r"\d{4}-\d\d-\d\d", r"-?\d+(\.\d+)?([eE][-+]?\d+)?"
# The handlers read a scalar by its spelling, whether or not that is in quotes.
_SPELLINGS = {
    BOOLEAN: "true|false",
    INT: r"-?\d+(\.0+)?",
    FLOAT: _NUMBER,
    DECIMAL: _NUMBER,
    DATE: _DAY,
    TIMESTAMP: _DAY + r"[Tt ]\d\d:\d\d(:\d\d(\.\d+)?)?([Zz]|[-+]\d\d(:?\d\d)?)?",
}
_RETYPED = "widened, as an example has another type"


def loosen(api: Api) -> None:
    walk = _Walk(api)
    for tool in api.tools:
        for example in tool.examples if tool.gives else ():
            assert tool.gives
            if (type := walk.widened(tool.gives, example)) != tool.gives:
                tool.notes.append("result: loosened to fit an example")
                tool.gives = type


def keep_what_is_sent(api: Api) -> None:
    """A read-only id stays in a request if an example of one has it."""
    pending = [(t.arguments, each) for t in api.tools for each in t.sent_examples]
    seen = set()
    while pending:
        type, value = pending.pop()
        if type is None or (type, id(value)) in seen:
            continue
        seen.add((type, id(value)))
        match api.drafts.get(present(type), present(type)), value:
            case ListOf(item), list(items):
                pending += ((item, each) for each in items)
            case MapOf(item), dict(entries):
                pending += ((item, each) for each in entries.values())
            case Union(members=members), _:
                pending += ((member, value) for member in members)
            case Record(fields=fields), dict(entries):
                for field in (each for each in fields if each.wire in entries):
                    field.is_spare = False
                    pending.append((field.type, entries[field.wire]))


class _Walk:
    def __init__(self, api: Api) -> None:
        self._drafts = api.drafts
        # YAML's aliases can make a small example vast, or endless.
        self._seen: dict[tuple[Type, int], Type] = {}

    def widened(self, type: Type, value: object) -> Type:
        """A type for `value` too: `type` itself, if loosening its records is enough."""
        key = type, id(value)
        if key not in self._seen:
            self._seen[key] = type
            self._seen[key] = self._widened(type, value)
        return self._seen[key]

    def _widened(self, type: Type, value: object) -> Type:
        if type is JSON or (value is None and isinstance(type, ListOf | MapOf)):
            return type
        if value is None:
            return optional(type)
        match self._drafts.get(type, type), value:
            case OptionalOf(item), _:
                return type if value == "" else OptionalOf(self.widened(item, value))
            case ListOf(item), list(items):
                return ListOf(self._for_all(item, items))
            case MapOf(item), dict(entries):
                return MapOf(self._for_all(item, list(entries.values())))
            case Record() as record, dict(entries):
                self._loosen(record, entries)
                return type
            case Union() as union, _:
                return type if self._takes(union, value) else JSON
        return _scalar_for(type, value)

    def _for_all(self, type: Type, values: list[object]) -> Type:
        for value in values:
            type = self.widened(type, value)
        return type

    def _loosen(self, record: Record, entries: dict[str, object]) -> None:
        wires = {each.wire for each in record.fields if each.role == "value"}
        for field in record.fields:
            value = entries.get(field.wire)
            if field.role == "rest":
                value = {key: entries[key] for key in entries if key not in wires}
                rest = present(field.type)
                assert isinstance(rest, MapOf)
                type = optional(MapOf(self._for_all(rest.item, [*value.values()])))
            elif field.wire in entries:
                type = self.widened(field.type, value)
            else:
                type = field.type if field.type is JSON else optional(field.type)
            if type != field.type:
                same = present(type) == present(field.type)
                why = "optional, as an example lacks it" if same else _RETYPED
                record.notes.append(f"{field.name}: {why}")
                field.type = type

    def _takes(self, union: Union, value: object) -> bool:
        """Loosens the member that `value` is meant to be, if that is plain."""
        if not isinstance(value, list | dict):
            kept = (self.widened(member, value) == member for member in union.members)
            return bool(union.unlisted) or any(kept)
        wanted = ListOf if isinstance(value, list) else MapOf | RecordType
        members = [m for m in union.members if isinstance(m, wanted)]
        fits = {m: self._fit(m, value) for m in members if m != union.unlisted}
        best = max(fits, key=fits.__getitem__, default=None)
        if best is None or (fits[best] < (0, 1) and union.unlisted):
            return bool(union.unlisted)
        union.members[union.members.index(best)] = self.widened(best, value)
        return True

    def _fit(self, member: Type, value: object) -> tuple[int, int]:
        record = self._drafts.get(member)
        if not (isinstance(record, Record) and isinstance(value, dict)):
            return 0, 1
        agree = [value[k] == tag for k, tag in record.constants().items() if k in value]
        shared = sum(each.wire in value for each in record.fields)
        return (len(agree) if all(agree) else -1), shared


def _scalar_for(type: Type, value: object) -> Type:
    kind = kind_of(value)
    if not isinstance(type, Scalar) or kind in ("array", "object"):
        return JSON
    spelled = value if isinstance(value, str) else brief(value)
    if re.fullmatch(_SPELLINGS.get(type, ".*"), spelled, re.DOTALL):
        return type
    if type is INT and kind == "number":
        return FLOAT
    return TEXT
