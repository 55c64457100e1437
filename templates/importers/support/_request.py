"""An operation and its arguments -> the parts of an HTTP request.

An argument fills the one place that was declared for it, and can reach no other.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

from runtime_support import BusinessError

from ._client import Credential
from ._wire import json_text

_METHOD_OVERRIDE = "_method"  # as Rails and Laravel read it
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}
# Servers decode a path before they route it, so escaping a slash is not enough.
_FORBIDDEN = {
    "path": (re.compile(r"[/\\\x00-\x1f\x7f]"), "a slash or a control character"),
    "header": (re.compile(r"[^ -~]"), "anything but printable ASCII"),
    "cookie": (
        re.compile(r'[^!-~]|[",;\\]'),
        "spaces, quotes, commas, semicolons, backslashes or non-ASCII",
    ),
}


class Parameter(NamedTuple):
    """Where a field of the arguments goes.

    A body's `name` is its media type, and a form's `deep` fields have the style
    `deepObject`. The place `nulls` lists fields of the body to send as null.
    """

    field: str
    place: str
    name: str
    style: str = "form"
    deep: tuple[str, ...] = ()


class Operation(NamedTuple):
    """`rivals` are patterns for the other operations that its path could spell."""

    method: str
    path: str
    parameters: Sequence[Parameter] = ()
    credentials: Sequence[Credential] = ()
    accept: str | None = None
    idempotency_header: str | None = None
    rivals: Sequence[str] = ()


@dataclass
class Request:
    """Header names are in lower case, so that setting one again replaces it."""

    path: str = ""
    query: list[tuple[str, str]] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    cookies: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None

    def target(self) -> str:
        query = urlencode(self.query, quote_via=quote)
        return f"{self.path}?{query}" if query else self.path


def build(operation: Operation, arguments: Mapping[str, object]) -> Request:
    template, _, fixed = operation.path.partition("?")
    request, holes = Request(query=parse_qsl(fixed, keep_blank_values=True)), {}
    taken = {each.name for each in operation.parameters if each.place == "query"}
    taken |= {each.name for each in operation.credentials if each.place == "query"}
    taken = set(map(str.lower, [*taken, *dict(request.query), _METHOD_OVERRIDE]))
    body: object = None
    for parameter in operation.parameters:
        name, place = parameter.name, parameter.place
        value = arguments.get(parameter.field)
        if place == "body" and parameter.field in arguments:
            request.headers["content-type"] = name
            request.body = _body(parameter, body := value).encode()
        elif place == "nulls":
            if value and isinstance(value, list):
                request.headers["content-type"] = name
                request.body = json_text(_with_nulls(body, value)).encode()
        elif place == "path":
            holes[name] = _hole(parameter, value)
        elif value is None:
            continue
        elif place == "query":
            for key, text in _query(parameter, value):
                if key != name and _readings(key) & (taken - {name.lower()}):
                    raise BusinessError(f"{parameter.field} may not have the key {key}")
                request.query.append((key, text))
        elif place == "header":
            request.headers[name.lower()] = _checked(parameter, value)
        else:
            request.cookies[name] = _checked(parameter, value)
    # Splitting leaves the template's own text at the even places.
    pieces = re.split(r"\{([^{}]*)\}", template)
    request.path = "".join(
        holes[piece] if at % 2 else quote(piece, safe="/%:@!$&'()*+,;=")
        for at, piece in enumerate(pieces)
    )
    # Some servers drop what follows a `;`, and some route without regard to case.
    sent = unquote(request.path).lower().rstrip("/")
    routed = sent, re.sub(r";[^/]*", "", sent)
    if any(fnmatchcase(path, rival) for path in routed for rival in operation.rivals):
        raise BusinessError(
            f"the path may not be {request.path}: that is another operation"
        )
    return request


def _readings(key: str) -> set[str]:
    """Some servers ignore case and spaces, and some read `key[]` as `key`."""
    plain = key.strip().lower()
    return {plain, plain.partition("[")[0]}


def _with_nulls(body: object, names: list[str]) -> dict[str, object]:
    fields = body if isinstance(body, dict) else {}
    if both := fields.keys() & names:
        raise BusinessError(f"{min(both)} may not be both set and cleared")
    return fields | dict.fromkeys(names)


def _hole(parameter: Parameter, value: object) -> str:
    text = "" if value is None else _checked(parameter, value)
    if not text.partition(";")[0].strip(". "):
        raise BusinessError(
            f"{parameter.field} may not be {text!r}: it is part of a path"
        )
    return quote(text, safe="," if isinstance(value, list) else "")


def _checked(parameter: Parameter, value: object) -> str:
    text = _joined(parameter, value)
    forbidden, what = _FORBIDDEN[parameter.place]
    if forbidden.search(text):
        raise BusinessError(f"{parameter.field} may not hold {what}")
    return text


def _joined(parameter: Parameter, value: object) -> str:
    if parameter.style == "json":
        return json_text(value)
    if not isinstance(value, list):
        return _text(value)
    delimiter = _DELIMITERS.get(parameter.style, ",")
    items = [_text(item) for item in value]
    if any(delimiter in item for item in items):
        raise BusinessError(f"an item of {parameter.field} may not hold {delimiter!r}")
    return delimiter.join(items)


def _query(parameter: Parameter, value: object) -> Iterator[tuple[str, str]]:
    if parameter.style == "form" and isinstance(value, dict):
        yield from _form(value)
    elif parameter.style in ("form", "deepObject"):
        yield from _pairs(parameter.name, value, parameter.style == "deepObject")
    else:
        yield parameter.name, _joined(parameter, value)


def _body(parameter: Parameter, value: object) -> str:
    if parameter.style != "form":
        return _joined(parameter, value)
    if not isinstance(value, dict):
        raise BusinessError(f"{parameter.field} must be an object")
    return urlencode(list(_form(value, parameter.deep)))


def _form(
    fields: Mapping[str, object], deep: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        yield from _pairs(name, value, name in deep)


def _pairs(name: str, value: object, deep: bool) -> Iterator[tuple[str, str]]:
    """`deep` spells out what nests, as `a[b][0]=1`; else a list repeats its name."""
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from _pairs(f"{name}[{at}]" if deep else name, item, deep)
    elif isinstance(value, dict) and deep:
        for key, item in value.items():
            if "[" in key or "]" in key:
                raise BusinessError(f"a key of {name} may not hold a bracket")
            yield from _pairs(f"{name}[{key}]", item, deep)
    elif value is not None:
        yield name, _text(value)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json_text(value)
