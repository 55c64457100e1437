"""One OpenAPI operation -> one tool: its parameters, body, credentials and result."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from tbc.check.types import Scalar

from . import names
from . import openapi_nodes as nodes
from .document import brief
from .mapping import Mapper
from .media import ANY, FORM, JSON, TEXT, first_media
from .model import (
    Credential,
    Enum,
    Field,
    HttpCall,
    JsonText,
    ListOf,
    OptionalOf,
    Parameter,
    Record,
    Tool,
    Type,
    Unsupported,
    present,
)
from .routes import PLACEHOLDER, Routes
from .security import TOKEN, Security, is_credential, is_transport_header

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_STYLES = {
    "path": ("simple",),
    "header": ("simple",),
    "cookie": ("form",),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
}


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """An operation, with what it inherits from its path and the description."""

    id: str
    title: str
    method: str
    path: str
    query: str
    server: str
    operation: nodes.Operation


class ToolBuilder:
    """Raises `Unsupported` if the operation cannot work, and notes any lesser loss."""

    def __init__(
        self,
        name: str,
        endpoint: Endpoint,
        mapper: Mapper,
        security: Security,
        routes: Routes,
    ) -> None:
        self._name = name
        self._endpoint = endpoint
        self._operation = endpoint.operation
        self._mapper = mapper
        self._follow = mapper.schemas.document.follow
        self._security = security
        self._routes = routes
        self._notes: list[str] = []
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
        arguments, parameters = self._arguments()
        gives, accept = self._result()
        rivals = self._routes.rivals(method, path) if fixed != path else ()
        self._notes += [f"the callback `{c}` is left out" for c in operation.callbacks]
        texts = ["Deprecated." if operation.deprecated else None]
        texts += [operation.summary, operation.description]
        told = dict.fromkeys(text.strip() for text in texts if text)
        return Tool(
            name=self._name,
            wire=f"{method} {target}",
            description="\n\n".join(filter(None, told)) or f"{method} {path}",
            arguments=arguments if arguments.fields else None,
            gives=gives,
            call=HttpCall(
                method, target, parameters, accept, self._idempotency_header, rivals
            ),
            credentials=self._credentials,
            read_only=method in _SAFE_METHODS,
            idempotent=method in _SAFE_METHODS,
            notes=self._notes,
        )

    def _arguments(self) -> tuple[Record, list[Parameter]]:
        # The operation's own come last, and replace those of its path.
        declared = {}
        for node in self._operation.parameters:
            each = self._follow(node, nodes.Parameter)
            key = each.name.lower() if each.place == "header" else each.name
            declared[each.place, key] = each
        holes = PLACEHOLDER.findall(self._endpoint.path)
        for hole in holes:
            implied = nodes.Parameter(
                name=hole, place="path", schema={"type": "string"}
            )
            declared.setdefault(("path", hole), implied)
        offered = [each for each in declared.values() if self._is_argument(each, holes)]
        body_name, *field_names = names.values(
            ["body", *(each.name for each in offered)], "field"
        )
        arguments = self._mapper.record(f"{self._name}Arguments")
        parameters = []
        for name, each in zip(field_names, offered, strict=True):
            try:
                parameters.append(self._parameter(arguments, name, each))
            except Unsupported as reason:
                self._leave_out(
                    each, f"the {each.place} parameter `{each.name}`", reason
                )
        if self._operation.request_body is not None:
            parameters += self._body(arguments, body_name)
        return arguments, parameters

    def _leave_out(self, part: nodes.Payload, what: str, reason: object) -> None:
        if part.required:
            raise Unsupported(f"it needs {what}, and {reason}")
        self._notes.append(f"{what} is left out, as {reason}")

    def _is_argument(self, parameter: nodes.Parameter, holes: list[str]) -> bool:
        """Whether the caller supplies it. If not, it is dealt with here."""
        place, name = parameter.place, parameter.name
        what = f"the {place} parameter `{name}`"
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
        elif place == "header" and is_transport_header(name):
            self._notes.append(f"{what} is left out, as only the host may set it")
        elif place == "header" and name.lower().removeprefix("x-") == "idempotency-key":
            self._idempotency_header = name
        elif not is_credential(place, name):
            return True
        elif sent and not parameter.required:
            self._notes.append(f"{what} is left out, as it looks like a credential")
        else:
            self._credentials.append(self._security.parameter(place, name))
            self._notes.append(f"{what} looks like a credential, so it is a secret")
        return False

    def _parameter(
        self, arguments: Record, name: str, node: nodes.Parameter
    ) -> Parameter:
        place, styles = node.place, _STYLES.get(node.place)
        if styles is None:
            raise Unsupported("a request has no such place")
        style = node.style or styles[0]
        if style not in styles:
            raise Unsupported(f"its style is `{style}`")
        if place in ("header", "cookie") and not TOKEN.fullmatch(node.name):
            raise Unsupported("HTTP does not allow its name")
        schema = node.schema
        if node.content:
            schema, style = first_media(node.content, JSON)[1].schema, "json"
        elif style != "deepObject" and place == "query":
            explode = style == "form" if node.explode is None else node.explode
            style = "form" if explode else style.replace("form", "simple")
        slot = self._slot(name, node)
        notes = len(arguments.notes)
        self._mapper.add(arguments, slot, schema, in_url=style != "json")
        nests = style == "json" or (
            place == "query" and style in ("form", "deepObject")
        )
        if not nests and not _is_flat(slot.type):
            del arguments.fields[-1], arguments.notes[notes:]
            raise Unsupported("it is neither a scalar nor a list of them")
        return Parameter(name, place, node.name, style)

    def _body(self, arguments: Record, name: str) -> list[Parameter]:
        body = self._follow(self._operation.request_body, nodes.Payload)
        try:
            media_type, media = first_media(body.content, JSON, FORM, TEXT, ANY)
        except Unsupported as reason:
            # Even if it is optional: descriptions often forget `required`.
            raise Unsupported(f"its body cannot be sent: {reason}") from None
        schema, style = media.schema, "form" if FORM.fullmatch(media_type) else "json"
        deep = tuple(
            n for n, how in media.encoding.items() if how.style == "deepObject"
        )
        self._notes += [
            f"the encoding of `{field}` is not followed: a list repeats its name"
            for field, how in media.encoding.items()
            if field not in deep and (how.style != "form" or not how.explode)
        ]
        if TEXT.fullmatch(media_type):
            schema, style = {"type": "string"}, "simple"
        slot = self._slot(name, body)
        self._mapper.add(arguments, slot, schema, in_url=False)
        parameters = [Parameter(name, "body", media_type, style, deep=deep)]
        if self._endpoint.method == "PATCH" and style == "json":
            parameters += self._clear(arguments, slot, media_type)
        return parameters

    def _clear(
        self, arguments: Record, body: Field, media_type: str
    ) -> list[Parameter]:
        """In an update, null differs from leaving a field out. `.tb` has one `none`."""
        record = present(body.type)
        fields = record.fields if isinstance(record, Record) else []
        members: dict[str, str | int] = {
            each.name: each.wire for each in fields if each.optional and each.nullable
        }
        if not members:
            return []
        name = names.Scope((each.name for each in arguments.fields), "_").claim("clear")
        choice = self._mapper.enum(f"{self._name}Field", members)
        about = "The fields of the body to set to null."
        arguments.fields.append(
            Field(name, name, OptionalOf(ListOf(choice)), True, description=about)
        )
        return [Parameter(name, "nulls", media_type)]

    def _slot(self, name: str, part: nodes.Payload) -> Field:
        # A `Parameter` has the wire name, as a path and a query may both use one.
        described = (part.description or "").strip()
        return Field(name, name, JsonText(), not part.required, description=described)

    def _result(self) -> tuple[Type | None, str | None]:
        responses = self._operation.responses
        statuses = [status for status in responses if status.startswith("2")]
        if not statuses and any(status.startswith("3") for status in responses):
            raise Unsupported("it answers with a redirect, which is never followed")
        statuses = statuses or [status for status in responses if status == "default"]
        replies = [
            self._follow(responses[status], nodes.Payload) for status in statuses
        ]
        try:
            full = [
                first_media(r.content, JSON, ANY, TEXT) for r in replies if r.content
            ]
        except Unsupported as reason:
            raise Unsupported(f"its reply cannot be read: {reason}") from None
        if not full or self._endpoint.method == "HEAD":
            return None, None
        accept, schema = full[0][0], full[0][1].schema
        gives: Type = Scalar.TEXT
        if JSON.fullmatch(accept):
            distinct = {brief(m.schema, 10_000): m.schema for _, m in full}
            if len(distinct) > 1:
                schema = {"anyOf": list(distinct.values())}
            gives = self._mapper.result(schema, f"{self._name}Result", self._notes)
        if len(full) < len(replies) and not isinstance(gives, OptionalOf):
            gives = OptionalOf(gives)
        return gives, accept


def _is_flat(type: Type) -> bool:
    type = present(type)
    return isinstance(type.item if isinstance(type, ListOf) else type, Scalar | Enum)
