"""The server's OpenAPI 3.1 description."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

import msgspec

from ..durable.code import fingerprint
from ..sources import PACKAGE
from ..values import Fields, json_schema
from . import views
from .bindings import Binding, is_optional
from .intake import EVENT_ID_HEADER
from .operations import Operation
from .streams import EVENT_STREAM
from .webhooks import Webhook
from .wire import JSON

Object: TypeAlias = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}


def describe(
    bindings: Sequence[Binding],
    webhooks: Mapping[str, Webhook],
    operations: Sequence[Operation],
    prefix: str,
) -> Object:
    """`bindings` are those of the `on request` triggers."""
    kinds = [views.Accepted, views.Problem, *(op.gives for op in operations)]
    found, schemas = msgspec.json.schema_components(
        kinds, ref_template=f"{_SCHEMAS}{{name}}"
    )
    writer = _Writer(dict(zip(kinds, found, strict=True)), schemas)
    for binding in bindings:
        writer.add_trigger(binding, webhooks.get(binding.trigger.name))
    for operation in operations:
        writer.add_operation(operation, prefix)
    return {
        "openapi": "3.1.0",
        "info": {"title": PACKAGE, "version": _version(bindings)},
        "paths": writer.paths,
        "components": {"schemas": schemas, "securitySchemes": writer.schemes},
        "security": [{"bearer": []}],
    }


def _version(bindings: Sequence[Binding]) -> str:
    """It changes when a trigger does, or anything that one can reach."""
    digests = [sorted(fingerprint(b.trigger.name).items()) for b in bindings]
    return sha256(repr(digests).encode()).hexdigest()[:12]


class _Writer:
    def __init__(self, replies: Mapping[object, Object], schemas: Object) -> None:
        self.replies = replies
        self.schemas = schemas
        self.paths: Object = {}
        self.schemes: Object = {"bearer": {"type": "http", "scheme": "bearer"}}

    def add_trigger(self, binding: Binding, webhook: Webhook | None) -> None:
        trigger, route = binding.trigger, binding.route
        entry = self._entry(trigger.name, f"Run {binding.entry.name}")
        entry["responses"] |= {
            "202": self._reply("The event is stored", views.Accepted),
            "200": self._reply("The event was accepted before", views.Accepted),
        }
        if binding.entry.description:
            entry["description"] = binding.entry.description
        if binding.places:
            body = self._body(binding)
            entry["requestBody"] = {"required": "required" in body, **_json(body)}
        if webhook is None:
            about = "An event that repeats this id starts no second run."
            entry["parameters"] = [_parameter(EVENT_ID_HEADER, "header", about)]
        else:
            entry["security"] = [{trigger.name: []}]
            stamp = webhook.timestamp_header
            signed = f"{stamp}, a dot and the body" if stamp else "the body"
            self.schemes[trigger.name] = {
                "type": "apiKey",
                "in": "header",
                "name": webhook.header,
                "description": f"The HMAC-SHA256 of {signed}, in hex or base64.",
            }
        # A trigger's braces are plain text, and here they would be a parameter.
        path = quote(unquote(route.path), safe="/:@!$&'()*+,;=")
        self.paths.setdefault(path, {})[route.method.lower()] = entry

    def add_operation(self, operation: Operation, prefix: str) -> None:
        entry = self._entry(operation.serve.__name__, operation.summary)
        entry["responses"]["200"] = (
            self._reply("Done", operation.gives)
            if operation.gives
            else {"description": "Events", "content": {EVENT_STREAM: {"schema": _TEXT}}}
        )
        parameters = [_parameter(n, "query", d) for n, d in operation.query.items()]
        if "{id}" in operation.path:
            parameters.append(_parameter("id", "path", "The run's or request's id."))
        entry["parameters"] = parameters
        if operation.takes:
            body = json_schema(operation.takes)
            entry["requestBody"] = {"required": True, **_json(body)}
        path = prefix + operation.path
        self.paths.setdefault(path, {})[operation.method.lower()] = entry

    def _entry(self, name: str, summary: str) -> Object:
        refused = self._reply("The request is refused", views.Problem)
        return {"operationId": name, "summary": summary, "responses": {"4XX": refused}}

    def _reply(self, description: str, kind: object) -> Object:
        return {"description": description, **_json(self.replies[kind])}

    def _body(self, binding: Binding) -> Object:
        """Each argument's schema, at its place in the body."""
        owner = binding.trigger.name
        flat = _rehomed(json_schema(Fields([s for s, _ in binding.places])), owner)
        for name, shared in flat.get("$defs", {}).items():
            self.schemas[f"{owner}.{name}"] = shared
        body: Object = {"type": "object"}
        if binding.closed:
            body["additionalProperties"] = False
        for slot, path in binding.places:
            place = body
            for step in path:
                if not is_optional(slot) and step not in place.get("required", ()):
                    place.setdefault("required", []).append(step)
                place = place.setdefault("properties", {}).setdefault(step, {})
            # Two arguments may read one place, or one a part of the other's.
            schema = flat["properties"][slot.name]
            if place:
                place.setdefault("allOf", []).append(schema)
            else:
                place |= schema
        return body


def _rehomed(schema: Any, owner: str) -> Any:
    """In OpenAPI a reference starts at the document's root, not at the schema's."""
    if isinstance(schema, list):
        return [_rehomed(item, owner) for item in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {key: _rehomed(value, owner) for key, value in schema.items()}
    if "$ref" in moved:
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
