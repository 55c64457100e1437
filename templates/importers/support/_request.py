"""An operation and its arguments -> the parts of an HTTP request.

An argument fills the one place that was declared for it, and can reach no other.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

import aiohttp

from runtime_support import BusinessError, File

from ._client import Credential
from ._sending import EXACT_BELOW, METHOD_OVERRIDE, readings
from ._shapes import json_text

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
# Servers decode a path before they route it, so escaping a slash is not enough.
_FORBIDDEN = {
    "path": (re.compile(r"[/\\\x00-\x1f\x7f]"), "a slash or a control character"),
    "segments": (
        re.compile(r"[\\\x00-\x1f\x7f]"),
        "a backslash or a control character",
    ),
    "header": (re.compile(r"[^ -~]"), "anything but printable ASCII"),
    "cookie": (
        re.compile(r'[^!-~]|[",;\\]'),
        "spaces, quotes, commas, semicolons, backslashes or non-ASCII",
    ),
}


class Parameter(NamedTuple):
    """Where a field of the arguments goes.

    A body's `name` is its media type. Its `parts` are the fields of a form that have
    a style, or in multipart a media type, of their own.
    """

    field: str
    place: str
    name: str
    style: str = "form"
    parts: tuple[tuple[str, str], ...] = ()


class Operation(NamedTuple):
    """`rivals` are patterns for the other operations that its path could spell.

    `server` is its own, if it is not on the API's main one.
    """

    method: str
    path: str
    parameters: Sequence[Parameter] = ()
    credentials: Sequence[Credential] = ()
    accept: str | None = None
    idempotency_header: str | None = None
    rivals: Sequence[str] = ()
    server: str | None = None


@dataclass
class Request:
    """Header names are in lower case, so that setting one again replaces it."""

    path: str = ""
    query: list[tuple[str, str]] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    cookies: dict[str, str] = field(default_factory=dict)
    body: bytes | aiohttp.MultipartWriter | None = None

    def target(self) -> str:
        query = urlencode(self.query, quote_via=quote)
        return f"{self.path}?{query}" if query else self.path


def build(
    operation: Operation, arguments: Mapping[str, object], signed: Mapping[str, str]
) -> Request:
    """`signed` are the credentials that go in a form."""
    template, _, fixed = operation.path.partition("?")
    request, holes = Request(query=parse_qsl(fixed, keep_blank_values=True)), {}
    taken = {each.name for each in operation.parameters if each.place == "query"}
    taken |= {each.name for each in operation.credentials if each.place == "query"}
    taken = set(map(str.lower, [*taken, *dict(request.query), METHOD_OVERRIDE]))
    for parameter in operation.parameters:
        name, place = parameter.name, parameter.place
        value = arguments.get(parameter.field)
        if place == "body":
            if parameter.field in arguments or signed:
                request.headers["content-type"], request.body = _body(
                    parameter, value, signed
                )
        elif place == "path":
            holes[name] = _hole(parameter, value)
        elif value is None:
            continue
        elif place == "query":
            pairs = list(_query(parameter, value))
            others = taken - {name.lower()}
            for key, _ in pairs:
                if key != name and readings(key) & others:
                    raise BusinessError(f"{parameter.field} may not have the key {key}")
            request.query += pairs
            # A later parameter may not repeat what this one has put in the query.
            taken.update(each for key, _ in pairs for each in readings(key))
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


def _hole(parameter: Parameter, value: object) -> str:
    spans = parameter.style == "segments"
    text = "" if value is None else _checked(parameter, value)
    # A server behind a proxy may decode a path twice.
    segments = re.split(r"[/\\]", unquote(text)) if spans else [text]
    if not all(each.partition(";")[0].strip(". ") for each in segments):
        raise BusinessError(
            f"{parameter.field} may not be {text!r}: it is part of a path"
        )
    return quote(text, safe="/" * spans + "," * isinstance(value, list))


def _checked(parameter: Parameter, value: object) -> str:
    text = _joined(parameter, value)
    forbidden, what = _FORBIDDEN.get(parameter.style) or _FORBIDDEN[parameter.place]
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
        for name, item in value.items():
            yield from _pairs(name, item, False)
    elif parameter.style in ("form", "deepObject"):
        yield from _pairs(parameter.name, value, parameter.style == "deepObject")
    else:
        yield parameter.name, _joined(parameter, value)


def _body(
    parameter: Parameter, value: object, signed: Mapping[str, str]
) -> tuple[str, bytes | aiohttp.MultipartWriter]:
    """Its media type and its content."""
    media_type = parameter.name
    if isinstance(value, File):
        is_vague = "*" in media_type or media_type == "application/octet-stream"
        return value.media_type if is_vague else media_type, value.data
    if parameter.style not in ("form", "multipart"):
        return media_type, _joined(parameter, value).encode()
    fields = {} if value is None else value
    if not isinstance(fields, dict):
        raise BusinessError(f"{parameter.field} must be an object")
    fields, styles = {**fields, **signed}, dict(parameter.parts)
    if parameter.style == "form":
        pairs = (_field(name, item, styles.get(name)) for name, item in fields.items())
        return media_type, urlencode([pair for each in pairs for pair in each]).encode()
    writer = aiohttp.MultipartWriter("form-data")
    for name, item in fields.items():
        _add_parts(writer, name, item, styles.get(name, "form"))
    return writer.content_type, writer


def _field(name: str, value: object, style: str | None) -> Iterator[tuple[str, str]]:
    if style in (None, "form", "deepObject") or value is None:
        yield from _pairs(name, value, style == "deepObject")
    elif "/" in style:  # a part's media type
        yield from (
            [(name, json_text(value))]
            if "json" in style
            else _pairs(name, value, False)
        )
    else:
        yield name, _joined(Parameter(name, "body", name, style), value)


def _add_parts(
    writer: aiohttp.MultipartWriter, name: str, value: object, style: str
) -> None:
    def add(content: bytes, media_type: str, **names: str) -> None:
        if not all(map(str.isprintable, names.values())):
            raise BusinessError(f"a name in {name!r} may not hold a control character")
        part = aiohttp.BytesPayload(content, content_type=media_type)
        # Servers take a name as it stands, and would not undo its escapes.
        part.set_content_disposition("form-data", False, "utf-8", **names)
        writer.append_payload(part)

    items = value if isinstance(value, list) else [value]
    files = [each for each in items if isinstance(each, File)]
    for file in files:
        add(file.data, file.media_type, name=name, filename=file.name or "file")
    if files:
        value = items = [each for each in items if not isinstance(each, File)]
    is_json = style == "form" and any(isinstance(each, dict) for each in items)
    media_type = "application/json" if is_json else "text/plain; charset=utf-8"
    if re.fullmatch(r"[\w.+-]+/[\w.+-]+", style, re.ASCII):
        media_type = style
    for key, text in _field(name, value, style) if items else ():
        add(text.encode(), media_type, name=key)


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
    # It may have been rounded, and as an id would then name something else.
    if isinstance(value, float) and abs(value) >= EXACT_BELOW:
        raise BusinessError(f"{value} is too large to be exact")
    if isinstance(value, float | Decimal):
        return format(Decimal(str(value)), "f")  # Never with an exponent.
    return value if isinstance(value, str) else json_text(value)
