"""A checked value's JSON form -> what the server wants, refusing what it would not."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from runtime_support import BusinessError, File

from ._rules import broken
from ._shapes import Enum, Field, Record, Union, kind_for, kind_of, shapes

EXACT_BELOW = 2**53
METHOD_OVERRIDE = "_method"  # as Rails and Laravel read it


def readings(key: str) -> set[str]:
    """Some servers ignore case and spaces, and some read `key[]` as `key`."""
    plain = key.strip().lower()
    return {plain, plain.partition("[")[0]}


def _refuse_taken(keys: Iterable[str], declared: Iterable[str], path: str) -> None:
    taken = {*map(str.lower, declared), METHOD_OVERRIDE}
    for key in keys:
        if readings(key) & taken:
            raise BusinessError(f"{path} may not have the key {key}")


def to_wire(data: Any, type: str, path: str, field: Field | None = None) -> object:
    """`field` is the nearest one that holds the value."""
    if data is None:
        return None
    head, _, item = type.partition(" of ")
    match shapes().get(head, head):
        case Record() as record:
            return _object(data, record, path)
        case Enum(members):
            return members[data]
        case Union() as union:
            return to_wire(data, _member(data, union), path, field)
        case "Optional":
            return to_wire(data, item, path, field)
        case "List":
            return [
                to_wire(each, item, f"{path}[{at}]", field)
                for at, each in enumerate(data)
            ]
        case "Map":
            if path == "arguments.body":
                _refuse_taken(data, (), path)
            return {k: to_wire(v, item, f"{path}.{k}", field) for k, v in data.items()}
        case "File":
            return File(**data | {"data": b64decode(data["data"])})
        case "Decimal" if field and field.decimals_are_numbers:
            return Decimal(data)
        # JSON has one kind of number, and many servers refuse `42.0` for a count.
        case "Float" if float(data).is_integer() and abs(data) < EXACT_BELOW:
            return int(data)
    return data


def _member(data: Any, union: Union) -> str:
    kind = kind_of(data)
    if kind == "object" and union.key in data:
        return next(m for m, tag in union.tags.items() if tag == data[union.key])
    return next(each for each in union.members if kind_for(each) == kind)


def _object(data: dict[str, Any], record: Record, path: str) -> object:
    sent: dict[str, object] = {}
    for field in record.fields:
        value, at = data.get(field.name), f"{path}.{field.name}"
        if field.role == "tag":
            sent[field.wire] = field.constant
        elif field.role == "nulls":
            cleared = set(value or ())
            for each in record.fields:
                if each.name in cleared and data[each.name] is not None:
                    raise BusinessError(f"{path}.{each.name} is both set and cleared")
            sent |= {each.wire: None for each in record.fields if each.name in cleared}
        elif value is not None or not field.optional:
            wire: Any = to_wire(value, field.type, at, field)
            if problem := broken(field.rules, wire, at):
                raise BusinessError(problem)
            if field.role == "whole":
                return wire
            if field.role != "rest":
                sent[field.wire] = wire
            else:
                _refuse_taken(wire, record.declared(), at)
                sent |= wire
    return sent
