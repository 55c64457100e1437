"""One OpenAPI operation -> one tool: its parameters, body, credentials and result."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from . import media, names, replies
from . import openapi_nodes as nodes
from .fields import Fields
from .mapping import Use, rest_of
from .model import Credential, Field, Operation, Parameter, Record, Tool, Unsupported
from .routes import PLACEHOLDER, Routes
from .schema import Schema
from .security import TOKEN, Security, is_credential, is_transport_header, url_fault

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "QUERY")
_DELIMITED = ("spaceDelimited", "pipeDelimited", "tabDelimited")
_STYLES = {
    "path": ("simple", *_DELIMITED),
    "header": ("simple", *_DELIMITED),
    "cookie": ("form", "cookie"),
    "query": ("form", *_DELIMITED, "deepObject"),
}
_TEXT = {"type": "string"}
_FILE = {"type": "string", "format": "binary"}


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """An operation, with what it inherits. `server` is None for the API's main one."""

    id: str
    title: str
    method: str
    path: str
    query: str
    server: str | None
    operation: nodes.Operation


class ToolBuilder:
    """Raises `Unsupported` if the operation cannot work, and notes any lesser loss."""

    def __init__(
        self,
        name: str,
        endpoint: Endpoint,
        fields: Fields,
        security: Security,
        routes: Routes,
    ) -> None:
        self._name = name
        self._endpoint = endpoint
        self._operation = endpoint.operation
        self._fields = fields
        self._schemas = fields.schemas
        self._follow = fields.schemas.document.follow
        self._security = security
        self._routes = routes
        self._notes: list[str] = []
        self._examples: list[object] = []
        self._credentials: list[Credential] = []
        self._idempotency_header: str | None = None

    def tool(self) -> Tool:
        method, path = self._endpoint.method, self._endpoint.path
        operation = self._operation
        if method == "TRACE":
            raise Unsupported("a TRACE request echoes its credentials")
        fixed = PLACEHOLDER.sub("x", path)
        if "{" in self._endpoint.query:
            raise Unsupported("its path has a placeholder in its query")
        target = f"{path}?{self._endpoint.query}".removesuffix("?")
        if not re.fullmatch(r"/[^?{}\\]*", fixed) or ".." in unquote(fixed).split("/"):
            raise Unsupported(f"`{path}` is not a plain path")
        self._credentials = self._security.required(operation.security, self._notes)
        result = replies.result(
            self._fields, method, operation, self._name, self._notes
        )
        arguments, parameters = self._arguments(result.streams)
        spanning = [each.name for each in parameters if each.style == "segments"]
        rivals = self._routes.rivals(method, path, spanning) if fixed != path else ()
        self._notes += [f"the callback `{c}` is left out" for c in operation.callbacks]
        texts = ["Deprecated." if operation.deprecated else None]
        texts += [operation.summary, operation.description]
        told = dict.fromkeys(text.strip() for text in texts if text)
        return Tool(
            name=self._name,
            wire=f"{method} {target}",
            description="\n\n".join(filter(None, told)) or f"{method} {path}",
            arguments=arguments.type if arguments.fields else None,
            gives=result.gives,
            found_in=result.found_in,
            credentials=self._credentials,
            read_only=method in _SAFE_METHODS,
            idempotent=False,
            notes=self._notes,
            operation=Operation(
                method,
                target,
                tuple(parameters),
                tuple(self._credentials),
                result.accept,
                self._idempotency_header,
                rivals,
                self._server(),
            ),
            examples=list(result.examples),
            sent_examples=self._examples,
        )

    def _server(self) -> str | None:
        if (server := self._endpoint.server) is None:
            return None
        if "@" in server or "?" in server:
            raise Unsupported("the address of its server holds a user or a query")
        how = ", whose address the client must be given" if url_fault(server) else ""
        self._notes.append(f"it goes to another server, `{server}`{how}")
        return server

    def _arguments(self, streams: bool) -> tuple[Record, list[Parameter]]:
        # The operation's own come last, and replace those of its path.
        declared = {}
        for node in self._operation.parameters:
            each = self._follow(node, nodes.Parameter)
            key = each.name.lower() if each.place == "header" else each.name
            declared[each.place, key] = each
        holes = PLACEHOLDER.findall(self._endpoint.path)
        for hole in holes:
            # `{+name}` and `{name+}` span segments, and are declared as `name`.
            implied = nodes.Parameter(name=hole, place="path", schema=_TEXT)
            each = (
                declared.pop(("path", hole.strip("+")), implied)
                if "+" in hole
                else implied
            )
            each.name, each.multi_segment = hole, "+" in hole
            declared.setdefault(("path", hole), each)
        offered = [each for each in declared.values() if self._is_argument(each, holes)]
        body_name, *field_names = names.values(
            ["body", *(each.name.strip("+") or each.name for each in offered)], "field"
        )
        arguments = self._fields.api.declare(Record(wanted=f"{self._name}Arguments"))
        parameters = []
        for name, each in zip(field_names, offered, strict=True):
            try:
                parameters.append(self._parameter(arguments, name, each))
            except Unsupported as reason:
                self._leave_out(
                    each, f"the {each.place} parameter `{each.name}`", reason
                )
        if self._operation.request_body is not None:
            parameters += self._body(arguments, body_name, streams)
        return arguments, parameters

    def _leave_out(self, part: nodes.Payload, what: str, reason: object) -> None:
        if part.required:
            raise Unsupported(f"it needs {what}, and {reason}")
        self._notes.append(f"{what} is left out, as {reason}")

    def _is_argument(self, parameter: nodes.Parameter, holes: list[str]) -> bool:
        """Whether the caller supplies it. If not, it is dealt with here."""
        place, name = parameter.place, parameter.name
        what, about = f"the {place} parameter `{name}`", parameter.description or ""
        sent = {(c.place, c.name.lower()) for c in self._credentials}
        if sent & {("bearer", ""), ("basic", "")}:
            sent.add(("header", "authorization"))
        if place == "path":
            parameter.required = True
            if name in holes:
                return True
            self._notes.append(f"{what} is left out, as the path has no place for it")
        elif (place, name.lower()) in sent:
            pass
        elif place == "header" and name.lower() in ("accept", "content-type"):
            pass  # The standard has these ignored: the media types say it all.
        elif place == "header" and is_transport_header(name):
            self._notes.append(f"{what} is left out, as only the host may set it")
        elif place == "header" and name.lower().removeprefix("x-") == "idempotency-key":
            self._idempotency_header = name
        elif not is_credential(place, name, about, required=parameter.required):
            return True
        else:
            self._take_credential(place, name, required=parameter.required)
        return False

    def _take_credential(self, place: str, name: str, *, required: bool) -> None:
        what = f"the {place} parameter `{name}`"
        if self._credentials and not required:
            self._notes.append(f"{what} is left out, as it looks like a credential")
        else:
            self._credentials.append(self._security.parameter(place, name))
            self._notes.append(f"{what} looks like a credential, so it is a secret")

    def _parameter(
        self, arguments: Record, name: str, node: nodes.Parameter
    ) -> Parameter:
        place, styles = node.place, _STYLES.get(node.place)
        if styles is None:
            raise Unsupported(f"`in: {place}` is not supported")
        style = node.style or styles[0]
        if style not in styles:
            raise Unsupported(f"its style is `{style}`")
        if place in ("header", "cookie") and not TOKEN.fullmatch(node.name):
            raise Unsupported("HTTP does not allow its name")
        schema = node.schema
        if node.content:
            form, _, content = media.choose(node.content, self._schemas)
            if form not in ("json", "text"):
                raise Unsupported(f"it is {' or '.join(node.content)}")
            schema, style = (
                (content.schema, form) if form == "json" else (_TEXT, "simple")
            )
        elif place == "query":
            style = _style(style, node.explode)
        elif place == "path" and (
            node.multi_segment or node.allow_reserved or node.unescaped
        ):
            style = "segments"
        nests = style == "json" or (
            place == "query" and style in ("form", "deepObject")
        )
        if style != "json" and not self._kinds(schema):
            schema = {"allOf": [schema, _TEXT]}
        if not nests and not self._is_flat(schema):
            raise Unsupported("it is neither a scalar nor a list of them")
        use: Use = "json" if style == "json" else "form"
        self._fields.add(arguments, _slot(name, node), schema, use)
        return Parameter(name, place, node.name, style)

    def _kinds(self, raw: object) -> set[str]:
        return {kind for option in self._schemas.of(raw) for kind in option.kinds}

    def _is_flat(self, raw: object) -> bool:
        items = (option.keywords.get("items", True) for option in self._schemas.of(raw))
        inner = {kind for item in items for kind in self._kinds(item)}
        return "object" not in self._kinds(raw) and not inner & {"object", "array"}

    def _body(self, arguments: Record, name: str, streams: bool) -> list[Parameter]:
        body = self._follow(self._operation.request_body, nodes.Payload)
        if not body.content:
            # Even if it is optional: descriptions often forget `required`.
            raise Unsupported("its body is of no stated type")
        form, media_type, content = media.choose(body.content, self._schemas)
        slot = _slot(name, body)
        if form in ("text", "file", "stream"):
            slot.optional &= form == "text"
            self._fields.add(
                arguments, slot, _TEXT if form == "text" else _FILE, "multipart"
            )
            return [
                Parameter(
                    name, "body", media_type, "simple" if form == "text" else "file"
                )
            ]

        self._examples += (
            {name: x} for x in replies.examples_of(self._fields, content)
        )
        schema = self._schemas.readable(content.schema)
        barred = dict.fromkeys(self._not_arguments(schema, form, streams), False)
        raw = (
            {"allOf": [content.schema, {"properties": barred}]}
            if barred
            else content.schema
        )
        is_object = schema.kinds == {"object"} and not schema.choices
        is_empty = (
            is_object
            and not schema.properties.keys() - barred.keys()
            and rest_of(schema) is False
        )
        if not (is_empty and (form != "json" or slot.optional)):
            self._fields.add(arguments, slot, raw, form)
        elif not any(each.place == "body" for each in self._credentials):
            return []
        parts = {
            field: (
                how.content_type.partition(",")[0]
                if form == "multipart" and how.content_type
                else _style(how.style, how.explode)
            )
            for field, how in content.encoding.items()
        }
        unusual = tuple(part for part in parts.items() if part[1] != "form")
        return [Parameter(name, "body", media_type, form, unusual * (form != "json"))]

    def _not_arguments(self, body: Schema, form: str, streams: bool) -> Iterator[str]:
        """The fields of a body that the caller does not supply."""
        if streams and self._schemas.readable(body.properties.get("stream")).kinds == {
            "boolean"
        }:
            self._notes.append("`stream` is left out, as a tool gives one whole reply")
            yield "stream"
        if form != "json" and "token" in body.properties:
            about = self._schemas.readable(body.properties["token"]).description
            required = "token" in body.keywords.get("required", ())
            if is_credential("body", "token", about, required=required):
                self._take_credential("body", "token", required=required)
                yield "token"


def _slot(name: str, part: nodes.Payload) -> Field:
    # A `Parameter` has the wire name, as a path and a query may both use one.
    about = (part.description or "").strip()
    return Field(name, name, optional=not part.required, description=about)


def _style(style: str, explode: bool | None) -> str:
    """In a query or a form, "form" repeats a list's name and "simple" joins it."""
    if style == "deepObject":
        return style
    explode = style == "form" if explode is None else explode
    return "form" if explode else style.replace("form", "simple")
