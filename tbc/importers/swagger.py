"""The parts of a Swagger 2.0 description, spelled as OpenAPI 3 spells them.

Schemas need nothing here: `schema` reads every dialect.
"""

from typing import Any

from msgspec import Struct

from .document import Document, shaped
from .media import FORM, MULTIPART, plain
from .model import Raw

# `multi` is the only one that repeats a parameter's name.
_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_NOT_ITS_SCHEMA = {"name", "in", "required", "description", "collectionFormat"}


class _Root(Struct, rename="camel"):
    host: str = ""
    base_path: str = ""
    schemes: list[str] = []
    security_definitions: dict[str, Any] = {}


class _Operation(Struct):
    consumes: list[str] = []
    produces: list[str] = []
    parameters: list[Any] = []
    responses: dict[str, Any] = {}


def root(data: Raw) -> Raw:
    old = shaped(data, _Root)
    scheme = "http" if "http" in old.schemes and "https" not in old.schemes else "https"
    origin = f"{scheme}://{old.host}" if old.host else ""
    schemes = {
        name: {"type": "http", "scheme": "basic"} if _is_basic(each) else each
        for name, each in old.security_definitions.items()
    }
    return data | {
        "servers": [{"url": origin + old.base_path}],
        "components": {"securitySchemes": schemes},
    }


def _is_basic(scheme: object) -> bool:
    return isinstance(scheme, dict) and scheme.get("type") == "basic"


def operation(document: Document, raw: Raw, inherited: list[Any]) -> Raw:
    """`inherited` are the parameters of its path."""
    whole = shaped(document.root, Raw)
    defaults = {key: whole[key] for key in ("consumes", "produces") if key in whole}
    old = shaped(defaults | raw, _Operation)
    listed = (document.follow(each, Raw) for each in inherited + old.parameters)
    parameters = {(str(p.get("in")), str(p.get("name"))): p for p in listed}.values()
    new = raw | {
        "parameters": [
            {**each, "schema": _schema(each), **_style(each)}
            for each in parameters
            if each.get("in") not in ("body", "formData")
        ],
        "responses": {
            status: _payload(document.follow(each, Raw), old.produces)
            for status, each in old.responses.items()
            if status.startswith(("2", "3", "default"))
        },
    }
    if fields := [each for each in parameters if each.get("in") == "formData"]:
        new["requestBody"] = _form(fields, old.consumes)
    for each in parameters:
        if each.get("in") == "body":
            new["requestBody"] = _payload(each, old.consumes)
    return new


def _schema(parameter: Raw) -> object:
    own = {key: item for key, item in parameter.items() if key not in _NOT_ITS_SCHEMA}
    return parameter.get("schema", own)


def _style(parameter: Raw) -> Raw:
    format = str(parameter.get("collectionFormat", "csv"))
    explode = format == "multi" or parameter.get("type") != "array"
    return {"explode": explode} | (
        {"style": _STYLES[format]} if format in _STYLES else {}
    )


def _payload(old: Raw, media_types: list[str]) -> Raw:
    examples = old.get("examples")
    named = examples.items() if isinstance(examples, dict) else ()
    shown = {kind: {"value": each} for kind, each in named if "json" in kind}
    media = {"schema": old.get("schema", True), "examples": shown}
    content = dict.fromkeys(media_types or ["application/json"], media)
    return old | {"content": content if "schema" in old or shown else {}}


def _form(fields: list[Raw], media_types: list[str]) -> Raw:
    offered = set(map(plain, media_types))
    has_file = any(each.get("type") == "file" for each in fields)
    multipart = has_file or (MULTIPART in offered and FORM not in offered)
    named = {str(each.get("name")): each for each in fields}
    required = [name for name, each in named.items() if each.get("required") is True]
    properties = {
        name: {"allOf": [_schema(each)], "description": each.get("description")}
        for name, each in named.items()
    }
    media = {
        "schema": {"type": "object", "properties": properties, "required": required},
        "encoding": {name: _style(each) for name, each in named.items()},
    }
    content = {MULTIPART if multipart else FORM: media}
    return {"required": bool(required), "content": content}
