"""The values that a group of schemas list -> an enum's members."""

from contextlib import suppress
from typing import Any, NamedTuple

from . import names
from .document import brief
from .schema import Schema


class Listed(NamedTuple):
    value: Any
    title: str
    description: str


def listed(options: list[Schema], kind: type) -> list[Listed]:
    """The values, if each option is an enum and they are all of this kind."""
    found: dict[object, Listed] = {}
    for option in options:
        values = option.members
        if not values or any(type(value) is not kind for value in values):
            return []
        titles, about = _titles(option), ""
        # Alone, a schema's title and description are about its field.
        if len(values) == 1 and len(options) > 1:
            titles, about = [option.keywords.get("title", "")], option.description
        for value, title in zip(values, titles, strict=True):
            found.setdefault(value, Listed(value, title, about))
    return list(found.values())


def _titles(option: Schema) -> list[str]:
    """Generators have a keyword each for the names of an enum's values."""
    keywords = option.keywords
    lists = [keywords.get(key) for key in ("x-enum-varnames", "x-enumNames")]
    with suppress(LookupError, TypeError):
        lists.append([each["name"] for each in keywords["x-ms-enum"]["values"]])
    for titles in lists:
        if isinstance(titles, list) and len(titles) == len(option.members):
            return [title if isinstance(title, str) else "" for title in titles]
    return [""] * len(option.members)


def is_titled(values: list[Listed]) -> bool:
    titles = {each.title for each in values}
    return bool(values) and "" not in titles and len(titles) == len(values)


def members(values: list[Listed]) -> dict[str, str | int]:
    spelled = [str(each.value) or "empty" for each in values]
    if is_titled(values):
        spelled = [each.title for each in values]
    named = zip(names.values(spelled, "value"), values, strict=True)
    return {name: each.value for name, each in named}


def legend(values: list[Listed]) -> str:
    """What each value means, under the spelling that a model writes."""
    entries = []
    for name, (value, title, about) in zip(members(values), values, strict=True):
        is_text = isinstance(value, str)
        tells = is_text and is_titled(values) and name != names.value(value, "value")
        if said := " - ".join(filter(None, [title * tells, about])):
            entries.append(f"{brief(value) if is_text else name}: {said}")
    return "; ".join(entries)
