"""Part of a value, as a case expects it: checked against the type, then compared.

    differences = pattern_for(order, {"paid": "12.5", "note": {"contains": "late"}})
    list(differences({"id": "7", "paid": "12.50", "note": "ok"}, "result"))
    # ['result.note: expected it to contain "late", got "ok"']

An object stands for some of a record's fields. Where no value can be an object, it
holds conditions, so the two never clash. `{}` is anything.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias
from unicodedata import normalize

from ..cli.files import without_file_data
from ..cli.shapes import Shape
from ..durable.comparing import quote
from ..values import (
    TEXT,
    Codec,
    Fields,
    Mismatch,
    OptionalCodec,
    RecordCodec,
    json_schema,
    to_json,
)
from ..values.containers import JSON, ListCodec, MapCodec
from ..values.decimals import DECIMAL
from ..values.scalars import FLOAT, INT
from ..values.times import DATE, DURATION, TIMESTAMP
from ..values.unions import UnionCodec
from .reading import each, only_keys, under

# From a value's JSON form and its path, to each way in which it differs.
Pattern: TypeAlias = Callable[[Any, str], Iterator[str]]

_ORDERED = (INT, FLOAT, DECIMAL, DATE, TIMESTAMP, DURATION)
_BOUNDS = {"min": (operator.ge, "at least"), "max": (operator.le, "at most")}


def fits(pattern: Pattern, data: object) -> bool:
    return next(pattern(data, ""), None) is None


def shown(data: object) -> str:
    return quote(without_file_data(data))


def pattern_for(codec: Codec, expected: Any) -> Pattern:
    """Raises `Mismatch` if no value of the type could be so."""
    plain = codec.unconstrained
    if isinstance(plain, OptionalCodec) and expected is not None:
        return pattern_for(plain.inner, expected)
    if isinstance(plain, UnionCodec) and isinstance(expected, dict | list):
        return _of_a_member(plain, expected)
    if isinstance(expected, list) and (isinstance(plain, ListCodec) or plain is JSON):
        return _items(getattr(plain, "inner", JSON), expected)
    if not isinstance(expected, dict):
        return _equal(codec, expected)
    fields = plain.fields if isinstance(plain, RecordCodec) else plain
    if isinstance(fields, Fields):
        only_keys(expected, fields.by_name)
        return _parts({key: fields.by_name[key].codec for key in expected}, expected)
    if isinstance(plain, MapCodec) or plain is JSON:
        return _parts(dict.fromkeys(expected, getattr(plain, "inner", JSON)), expected)
    if expected and getattr(plain, "json_type", "object") == "object":
        return _equal(codec, expected)
    return _conditions(plain, expected)


def _test(wanted: str, holds: Callable[[Any], object]) -> Pattern:
    def differences(actual: Any, path: str) -> Iterator[str]:
        try:
            if holds(actual):
                return
        except Mismatch:  # it is none, or another member of a union
            pass
        yield f"{path}: expected {wanted}, got {shown(actual)}"

    return differences


def _all(patterns: list[Pattern]) -> Pattern:
    return lambda actual, path: (d for each in patterns for d in each(actual, path))


def _equal(codec: Codec, expected: object) -> Pattern:
    """As values, so that 12.5 is "12.50", and a time is the same in any zone."""
    value = codec.decode(expected)
    data = codec.encode(value)
    return _test(
        shown(data),
        lambda actual: isinstance(actual, bool) == isinstance(data, bool)
        and codec.decode(actual) == value,
    )


def _parts(codecs: Mapping[str, Codec], expected: Mapping[str, object]) -> Pattern:
    parts = {}
    for key, codec in codecs.items():
        with under(f".{key}"):
            parts[key] = pattern_for(codec, expected[key])

    def differences(actual: Any, path: str) -> Iterator[str]:
        if parts and not isinstance(actual, dict):
            yield f"{path}: expected an object, got {shown(actual)}"
            return
        for key, part in parts.items():
            place = f"{path}.{key}".lstrip(".")
            yield from (
                part(actual[key], place) if key in actual else [f"{place}: is missing"]
            )

    return differences


def _items(item: Codec, expected: list[object]) -> Pattern:
    items = each("", expected, lambda data: pattern_for(item, data))

    def differences(actual: Any, path: str) -> Iterator[str]:
        if isinstance(actual, list) and len(actual) == len(items):
            for index, pattern in enumerate(items):
                yield from pattern(actual[index], f"{path}[{index}]")
        else:
            yield f"{path}: expected a list of {len(items)}, got {shown(actual)}"

    return differences


def _of_a_member(union: UnionCodec, expected: Any) -> Pattern:
    tags: dict[str, object] = {}
    if isinstance(expected, dict):
        shape = Shape.of(json_schema(union))
        records = [m.fields for m in union.members if isinstance(m, RecordCodec)]
        for key in expected:
            names = [n for c in shape.at([key]).choices for n in c.get("enum", ())]
            if names and not any(key in fields.by_name for fields in records):
                if expected[key] not in names:
                    problem = f"expected one of {', '.join(names)}"
                    raise Mismatch(problem).under(f".{key}")
                tags[key] = expected[key]
        expected = {key: part for key, part in expected.items() if key not in tags}
    options, problems = [], []
    for member in union.members:
        try:
            options.append(pattern_for(member, expected))
        except Mismatch as mismatch:
            problems.append(mismatch.invalid(member.name).message)
    if not options:
        raise Mismatch(f"it fits no member of the union: {'; '.join(problems)}")

    def nearest(actual: Any, path: str) -> Iterator[str]:
        found = [list(option(actual, path)) for option in options]
        yield from min(found, key=len)

    return _all([_parts(dict.fromkeys(tags, TEXT), tags), nearest])


def _conditions(codec: Codec, expected: Mapping[str, Any]) -> Pattern:
    allowed = ["one_of"]
    if codec is TEXT or isinstance(codec, ListCodec):
        allowed += ["contains", "not_contains"]
    allowed += ["matches"] if codec is TEXT else _BOUNDS if codec in _ORDERED else []
    only_keys(expected, allowed)
    patterns = []
    for name, operand in expected.items():
        with under(f".{name}"):
            patterns.append(_condition(codec, name, operand))
    return _all(patterns)


def _condition(codec: Codec, name: str, operand: Any) -> Pattern:
    if name in _BOUNDS:
        (compare, words), bound = _BOUNDS[name], codec.decode(operand)
        within: Callable[[Any, Any], object] = compare
        wanted = f"{words} {shown(codec.encode(bound))}"
        return _test(wanted, lambda actual: within(codec.decode(actual), bound))
    if name == "matches":
        try:
            search = re.compile(TEXT.check(operand)).search
        except re.error as error:
            raise Mismatch(f"not a regular expression: {error}") from None
        wanted = f"it to match {shown(operand)}"
        return _test(wanted, lambda actual: search(TEXT.check(actual)))
    operands = operand if isinstance(operand, list) else [operand]
    if name != "one_of":
        present = name == "contains"
        return _all(each("", operands, lambda part: _holding(codec, part, present)))
    options = each("", operands, lambda option: pattern_for(codec, option))
    wanted = f"one of {shown(to_json(operands))}"
    return _test(wanted, lambda actual: any(fits(one, actual) for one in options))


def _holding(codec: Codec, part: object, present: bool) -> Pattern:
    wanted = f"it {'' if present else 'not '}to contain {shown(to_json(part))}"
    if isinstance(codec, ListCodec):
        item = pattern_for(codec.inner, part)
        return _test(
            wanted,
            lambda actual: isinstance(actual, list)
            and any(fits(item, one) for one in actual) == present,
        )
    text = _folded(part)
    return _test(wanted, lambda actual: (text in _folded(actual)) == present)


def _folded(text: object) -> str:
    return normalize("NFKC", TEXT.check(text)).casefold()
