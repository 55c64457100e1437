"""The parts of an OpenAPI 3 description that the importer reads.

`Any` stands where a `$ref` may, or where a fault should cost only one operation.
"""

import re
from typing import Any

from msgspec import Struct, field


class Variable(Struct):
    default: str | int


class Server(Struct):
    url: str
    variables: dict[str, Variable] = {}

    def address(self) -> str:
        defaults = {f"{{{n}}}": str(v.default) for n, v in self.variables.items()}
        url = re.sub(r"\{[^{}]*\}", lambda m: defaults.get(m[0], m[0]), self.url)
        return url.rstrip("/")


class Encoding(Struct, rename="camel"):
    style: str = "form"
    explode: bool | None = None
    content_type: str = ""


class Media(Struct):
    schema: Any = True
    encoding: dict[str, Encoding] = {}
    example: Any = None
    examples: Any = None


class Payload(Struct):
    """A request's body, or a response."""

    description: str | None = None
    required: bool = False
    content: dict[str, Any] = {}


class Parameter(Payload, kw_only=True):
    name: str
    place: str = field(name="in")
    schema: Any = True
    style: str | None = None
    explode: bool | None = None
    # Three ways to say that a value in a path may span segments.
    allow_reserved: bool = field(name="allowReserved", default=False)
    multi_segment: bool = field(name="x-multi-segment", default=False)
    unescaped: bool = field(name="x-ms-skip-url-encoding", default=False)


class Operation(Struct, rename="camel"):
    summary: str | None = None
    description: str | None = None
    deprecated: bool = False
    parameters: list[Any] = []
    request_body: Any = None
    responses: dict[str, Any] = {}
    callbacks: dict[str, Any] = {}
    security: Any = None
    servers: list[Server] = []
    openai_notes: Any = field(name="x-oaiMeta", default=None)


class PathItem(Struct, rename="camel"):
    parameters: list[Any] = []
    servers: list[Server] = []
    get: Any = None
    head: Any = None
    options: Any = None
    post: Any = None
    put: Any = None
    patch: Any = None
    delete: Any = None
    trace: Any = None
    query: Any = None
    additional_operations: dict[str, Any] = {}


class Info(Struct):
    title: str = ""


class Components(Struct, rename="camel"):
    security_schemes: dict[str, Any] = {}


class Root(Struct):
    info: Info = field(default_factory=Info)
    servers: list[Server] = []
    paths: dict[str, Any] = {}
    webhooks: dict[str, Any] = {}
    components: Components = field(default_factory=Components)
    security: Any = []
