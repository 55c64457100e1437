"""Checks the few keywords of JSON Schema that `shapes.json` holds as `rules`."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Annotated, Any

import msgspec

from runtime_support import File, InvalidValue, from_json, tb

from ._shapes import json_text, kind_of

_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "maximum": (operator.le, "at most"),
    "exclusiveMinimum": (operator.gt, "above"),
    "exclusiveMaximum": (operator.lt, "below"),
}


def broken(rules: Mapping[str, Any], value: object, path: str) -> str | None:
    """The first of the rules that `value` breaks, in words."""
    if not rules or value is None or isinstance(value, File):
        return None
    for wanted in _unmet(rules, value):
        return f"{path} must {wanted}"
    problems = (broken(*part) for part in _parts(rules, value, path))
    if problem := next(filter(None, problems), None):
        return problem
    refusals = [broken(each, value, path) for each in rules.get("anyOf", ())]
    return ", or ".join(dict.fromkeys(map(str, refusals))) if all(refusals) else None


def _parts(
    rules: Mapping[str, Any], value: object, path: str
) -> Iterator[tuple[Mapping[str, Any], object, str]]:
    yield from ((each, value, path) for each in rules.get("allOf", ()))
    if isinstance(value, list):
        places = dict(enumerate(rules.get("prefixItems", ())))
        for at, item in enumerate(value):
            yield places.get(at, rules.get("items", {})), item, f"{path}[{at}]"
    elif isinstance(value, dict):
        others = rules.get("additionalProperties", {})
        for key, item in value.items():
            yield rules.get("properties", {}).get(key, others), item, f"{path}.{key}"


def _compared(value: object) -> object:
    """A number by its digits, and `true` apart from 1."""
    kind = kind_of(value)
    return kind, Fraction(str(value)) if kind == "number" else value


def _unmet(rules: Mapping[str, Any], value: Any) -> Iterator[str]:
    kind = kind_of(value)
    is_whole = kind == "number" and value == int(value)
    if rules.get("type", kind) not in (kind, "integer" * is_whole):
        yield f"be of the type {rules['type']}"
    if "enum" in rules and _compared(value) not in map(_compared, rules["enum"]):
        yield f"be one of {json_text(rules['enum'])}"
    if unit := _SIZES.get(kind):
        if len(value) < rules.get(f"min{unit}", 0):
            yield f"have a length of at least {rules[f'min{unit}']}"
        if len(value) > rules.get(f"max{unit}", len(value)):
            yield f"have a length of at most {rules[f'max{unit}']}"
    if kind == "number":
        # By their digits: in binary, 0.07 is no multiple of 0.01.
        exact = Fraction(str(value))
        for key, (holds, words) in _BOUNDS.items():
            if key in rules and not holds(exact, Fraction(str(rules[key]))):
                yield f"be {words} {rules[key]}"
        if "multipleOf" in rules and exact % Fraction(str(rules["multipleOf"])):
            yield f"be a multiple of {rules['multipleOf']}"
    elif kind == "string" and "pattern" in rules:
        try:  # The language's own check, which no text can make slow.
            from_json(Annotated[str, tb.Field(pattern=rules["pattern"])], value)
        except InvalidValue:
            yield f"match {rules['pattern']}"
    elif kind == "array" and rules.get("uniqueItems"):
        spelled = {msgspec.json.encode(each, order="sorted") for each in value}
        if len(spelled) < len(value):
            yield "have no item twice"
    elif kind == "object":
        yield from (
            f"have {key}" for key in rules.get("required", ()) if key not in value
        )
