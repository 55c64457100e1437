"""The server's OpenAPI 3.1 description."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

import msgspec

from ..cli.shapes import is_file
from ..durable.code import fingerprint
from ..sources import PACKAGE
from ..values import UNKNOWN_TYPE, json_schema
from . import views
from .bindings import Binding
from .endpoints import EVENT_ID_HEADER
from .forms import FORM
from .operations import Operation
from .sessions import SESSION_HEADER
from .webhooks import Webhook
from .wire import JSON, Problem

Object: TypeAlias = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}
_HEADERS = {
    EVENT_ID_HEADER: "An event that repeats this id starts no second run.",
    SESSION_HEADER: "The caller's own session that the run is part of.",
}


def describe(
    bindings: Sequence[Binding],
    webhooks: Mapping[str, Webhook],
    operations: Sequence[Operation],
    prefix: str,
) -> Object:
    """`bindings` are those that have a route."""
    typed = (op.gives for op in operations if not isinstance(op.gives, str))
    kinds = [views.Accepted, Problem, *typed]
    found, schemas = msgspec.json.schema_components(
        kinds, ref_template=f"{_SCHEMAS}{{name}}"
    )
    writer = _Writer(dict(zip(kinds, found, strict=True)), schemas)
    for operation in operations:
        writer.add_operation(operation, prefix)
    for binding in bindings:
        writer.add_binding(binding, webhooks.get(binding.name))
    return {
        "openapi": "3.1.0",
        "info": {"title": PACKAGE, "version": _version(bindings)},
        "paths": writer.paths,
        "components": {"schemas": schemas, "securitySchemes": writer.schemes},
        "security": [{"bearer": []}],
    }


def _version(bindings: Sequence[Binding]) -> str:
    """It changes when a trigger does, or anything that one can reach."""
    digests = [sorted(fingerprint(b.name).items()) for b in bindings]
    return sha256(repr(digests).encode()).hexdigest()[:12]


class _Writer:
    def __init__(self, replies: Mapping[object, Object], schemas: Object) -> None:
        self.replies = replies
        self.schemas = schemas
        self.paths: Object = {}
        self.schemes: Object = {"bearer": {"type": "http", "scheme": "bearer"}}

    def add_binding(self, binding: Binding, webhook: Webhook | None) -> None:
        name, route = binding.name, binding.route
        entry = self._entry(name, f"Run {binding.entry.name}")
        entry["responses"] |= {
            "202": self._reply("The event is stored", views.Accepted),
            "200": self._reply("The event was accepted before", views.Accepted),
        }
        if binding.entry.description:
            entry["description"] = binding.entry.description
        if binding.places:
            body = _rehomed(binding.body_schema, name)
            for key, shared in body.pop("$defs", {}).items():
                self.schemas[f"{name}.{key}"] = shared
            entry["requestBody"] = {"required": "required" in body, **_json(body)}
            if webhook is None and binding.takes_files:
                entry["requestBody"]["content"][FORM] = {"schema": _as_form(body)}
        if webhook is None:
            entry["parameters"] = [
                _parameter(h, "header", d) for h, d in _HEADERS.items()
            ]
        else:
            entry["security"] = [{name: []}]
            self.schemes[name] = {
                "type": "apiKey",
                "in": "header",
                "name": webhook.scheme.header,
                "description": webhook.scheme.description,
            }
        # A trigger's braces are plain text, and here they would be a parameter.
        path = quote(unquote(route.path), safe="/:@!$&'()*+,;=")
        self.paths.setdefault(path, {})[route.method.lower()] = entry

    def add_operation(self, operation: Operation, prefix: str) -> None:
        entry = self._entry(operation.serve.__name__, operation.summary)
        entry["responses"]["200"] = (
            {"description": "Done", "content": {operation.gives: {"schema": _TEXT}}}
            if isinstance(operation.gives, str)
            else self._reply("Done", operation.gives)
        )
        parameters = [_parameter(n, "query", d) for n, d in operation.query.items()]
        if "{id}" in operation.path:
            parameters.append(_parameter("id", "path", "Its id."))
        entry["parameters"] = parameters
        if operation.takes is not None:
            body = json_schema(operation.takes)
            entry["requestBody"] = {"required": True, **_json(body)}
        path = prefix + operation.path
        self.paths.setdefault(path, {})[operation.method.lower()] = entry

    def _entry(self, name: str, summary: str) -> Object:
        refused = self._reply("The request is refused", Problem)
        return {"operationId": name, "summary": summary, "responses": {"4XX": refused}}

    def _reply(self, description: str, kind: object) -> Object:
        return {"description": description, **_json(self.replies[kind])}


def _as_form(body: Object) -> Object:
    """A File, alone or in a List or Optional, is a part of its own."""

    def as_part(schema: Object) -> Object:
        if is_file(schema):
            return {"type": "string", "contentMediaType": UNKNOWN_TYPE}
        if "items" in schema:
            return {**schema, "items": as_part(schema["items"])}
        if "anyOf" in schema:
            return {**schema, "anyOf": list(map(as_part, schema["anyOf"]))}
        return schema

    parts = {name: as_part(schema) for name, schema in body["properties"].items()}
    return {**body, "properties": parts}


def _rehomed(schema: Any, owner: str) -> Any:
    """In OpenAPI a reference starts at the document's root, not at the schema's."""
    if isinstance(schema, list):
        return [_rehomed(item, owner) for item in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {key: _rehomed(value, owner) for key, value in schema.items()}
    if isinstance(moved.get("$ref"), str):
        moved["$ref"] = moved["$ref"].replace("#/$defs/", f"{_SCHEMAS}{owner}.")
    return moved


def _json(schema: Object) -> Object:
    return {"content": {JSON: {"schema": schema}}}


def _parameter(name: str, place: str, description: str) -> Object:
    return {
        "name": name,
        "in": place,
        "required": place == "path",
        "description": description,
        "schema": _TEXT,
    }
