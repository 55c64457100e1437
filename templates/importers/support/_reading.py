"""A server's JSON -> the language's JSON form, bending wherever no meaning is lost."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec

from ._credential_names import HIDDEN, is_credential_name
from ._shapes import Enum, Record, Union, json_text, kind_for, kind_of, shapes

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d.*")

# A number keeps its digits until its type is known.
parse = msgspec.json.Decoder(float_hook=Decimal).decode


class Misfit(Exception):
    """A value cannot be read as its type."""


class Reading(NamedTuple):
    """`lost` counts what was dropped or bent, to choose among a union's members."""

    data: Any
    lost: int = 0


class Reader:
    """Reads one reply. `files` came with it, in the language's JSON form."""

    def __init__(self, files: Sequence[object] = ()) -> None:
        self._files = files
        # Without this, unions within unions would be tried in every combination.
        self._tried: dict[tuple[int, str], Reading | None] = {}

    def read(self, data: object, type: str, path: str = "reply") -> Reading:
        head, _, item = type.partition(" of ")
        match shapes().get(head, head), data:
            case "Optional", _:
                # Some servers have an empty text for no date or no number.
                if data is None or (data == "" and not _takes_any_text(item)):
                    return Reading(None)
                return self.read(data, item, path)
            case "Json", _:
                return Reading(_plain(data))
            case "List" | "Map", None:  # as Go writes an empty one
                return Reading([] if head == "List" else {}, 1)
            case "List", list(items):
                read = [self.read(v, item, f"{path}[{i}]") for i, v in enumerate(items)]
                return Reading([r.data for r in read], sum(r.lost for r in read))
            case "Map", dict(entries):
                named = {
                    k: self.read(v, item, f"{path}.{k}") for k, v in entries.items()
                }
                lost = sum(each.lost for each in named.values())
                return Reading({k: each.data for k, each in named.items()}, lost)
            case Record() as record, dict(entries):
                return self._record(entries, record, path)
            case Union() as union, _:
                if reading := self._union(data, union, path):
                    return reading
            case Enum(members), str() | int() if not isinstance(data, bool):
                for member, wire in members.items():
                    if wire == data:
                        return Reading(member)
            case str(scalar), str() | int() | float() | Decimal():
                with suppress(ValueError, ArithmeticError):
                    bent = kind_of(data) != kind_for(scalar)
                    return Reading(_scalar(data, scalar), bent)
        raise Misfit(f"{path} should be {type}, and is {_brief(data)}")

    def _record(self, data: dict[str, object], record: Record, path: str) -> Reading:
        declared = record.declared()
        rest = {key: item for key, item in data.items() if key not in declared}
        fields: dict[str, object] = {}
        lost = 0
        for field in record.fields:
            value = data.get(field.wire)
            if field.role == "files":
                fields[field.name] = list(self._files)
                continue
            if field.role == "rest":
                value, rest = rest or None, {}
            elif field.role == "tag":
                continue
            elif field.wire not in data and not field.type.startswith("Optional "):
                if field.type != "Json":
                    raise Misfit(f"{path}.{field.wire} is missing")
                lost += 1
            reading = self.read(value, field.type, f"{path}.{field.wire}")
            fields[field.name], lost = reading.data, lost + reading.lost
        return Reading(fields, lost + len(rest))

    def _union(self, data: object, union: Union, path: str) -> Reading | None:
        members = [each for each in union.members if each != union.unlisted]
        if isinstance(data, dict) and union.unlisted:
            agreement = {each: _agreement(data, each) for each in members}
            most = max(0, *agreement.values())
            members = [each for each in members if agreement[each] == most]
        if len(members) == 1 and not union.unlisted:
            return self.read(data, members[0], path)
        fitting = {m: r for m in members if (r := self._try(data, m, path))}
        best = min(fitting, key=lambda member: fitting[member].lost, default=None)
        if union.unlisted and (best is None or _loses_some(data, best, list(fitting))):
            best = union.unlisted
            fitting[best] = Reading({"unlisted": _plain(data, hiding=True)}, 1)
        if best is None or union.key is None or best not in union.tags:
            return fitting[best] if best else None
        chosen = fitting[best]
        return Reading({union.key: union.tags[best], **chosen.data}, chosen.lost)

    def _try(self, data: object, member: str, path: str) -> Reading | None:
        key = id(data), member
        if key not in self._tried:
            try:
                self._tried[key] = self.read(data, member, path)
            except Misfit:
                self._tried[key] = None
        return self._tried[key]


def _agreement(data: dict[str, object], member: str) -> int:
    """How many of a record's constants `data` has, or -1 if it contradicts one."""
    record = shapes().get(member)
    fields = record.fields if isinstance(record, Record) else []
    same = [
        data[each.wire] == each.constant
        for each in fields
        if each.constant is not None and data.get(each.wire) is not None
    ]
    return len(same) if all(same) else -1


def _loses_some(data: object, best: str, fitting: list[str]) -> bool:
    """Whether `data` is more than the best of the records that it fits can hold."""
    record = shapes().get(best)
    if not (isinstance(data, dict) and isinstance(record, Record)):
        return False
    if any(each.role == "rest" for each in record.fields):
        return False
    dropped = data.keys() - record.declared()
    others = (shapes().get(each) for each in fitting)
    return len(dropped) == len(data) > 0 or any(
        isinstance(other, Record) and dropped & other.declared() for other in others
    )


def _takes_any_text(type: str) -> bool:
    union = shapes().get(type)
    if isinstance(union, Union):
        return bool(union.unlisted) or "Text" in union.members
    return type in ("Text", "Json")


def _scalar(data: str | int | float | Decimal, type: str) -> object:
    """Goes by a value's spelling, whether or not that is in quotes."""
    text = data if isinstance(data, str) else json_text(data)
    number = Decimal(text) if _NUMBER.fullmatch(text) else None
    match type:
        case "Text":
            return text
        case "Boolean" if text in ("true", "false"):
            return text == "true"
        case "Int" if number is not None and number == int(number):
            return int(number)
        case "Float" if number is not None:
            return float(number)
        case "Decimal" if number is not None:
            # Only the MCP SDK gives a float, and it may have rounded a long number.
            if (
                isinstance(data, float)
                and len(number.normalize().as_tuple().digits) > sys.float_info.dig
            ):
                raise ValueError(text)
            return format(number, "f")
        case "Date" if isinstance(data, str):
            return date.fromisoformat(text).isoformat()
        case "Timestamp" if _TIME.fullmatch(text):
            moment = datetime.fromisoformat(text.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
    raise ValueError(text)


def _plain(data: object, hiding: bool = False) -> object:
    """`hiding` is for what may be a record whose type has hidden fields."""
    if isinstance(data, list):
        return [_plain(item, hiding) for item in data]
    if isinstance(data, dict):
        return {
            key: (
                HIDDEN
                if hiding and isinstance(item, str) and is_credential_name(key)
                else _plain(item, hiding)
            )
            for key, item in data.items()
        }
    return float(data) if isinstance(data, Decimal) else data


def _brief(data: object) -> str:
    """No text is quoted: cutting it could leave half a secret, which no one finds."""
    kind = kind_of(data)
    return f"a JSON {kind}" if kind in ("string", "array", "object") else str(data)
