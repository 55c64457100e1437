"""An `Api` and its checked module -> the files of its Python handlers package.

`__init__.py` has a typed method for each tool, and `_shapes.py` the wire names. The
rest is copied from `templates/importers/support`, so the package never needs tbc.
"""

import re
from importlib.resources import files
from typing import NamedTuple

import jinja2

from tbc.check.program import Program
from tbc.check.types import Scalar
from tbc.emit import literals, printing
from tbc.emit.linker import Linker
from tbc.emit.names import Namespace, snake_case
from tbc.resources import TEMPLATES

from .model import (
    Api,
    Credential,
    Enum,
    Field,
    HttpCall,
    JsonText,
    ListOf,
    MapOf,
    McpCall,
    OptionalOf,
    Parameter,
    Tool,
    Type,
)

_FOLDER = TEMPLATES / "importers"
_SUPPORT = {
    "openapi": ("_wire.py", "_client.py", "_request.py", "_http.py"),
    "mcp": ("_wire.py", "_client.py", "_mcp.py"),
}
_SCALARS = {
    Scalar.TEXT: "str",
    Scalar.BOOLEAN: "bool",
    Scalar.INT: "int",
    Scalar.FLOAT: "float",
    Scalar.DATE: "datetime.date",
}
# A method of such a name would hide what the class's annotations or its users need.
_NOT_A_METHOD = ("aclose", "handlers", "tools", "datetime", "list", *_SCALARS.values())


class _Method(NamedTuple):
    binding: str
    signature: str
    docstring: str
    body: list[str]


def package_files(
    api: Api, program: Program, module: str, package: str, own_name: str
) -> dict[str, str]:
    """The files by name. `package` is the built package that will hold `module`."""
    texts = {
        name: (_FOLDER / "support" / name)
        .read_text("utf-8")
        .replace("from runtime_support import", f"from {package}.runtime import")
        for name in _SUPPORT[api.kind]
    }
    if api.kind == "mcp":
        texts["_connect.py"] = (files(__package__) / "mcp_connect.py").read_text(
            "utf-8"
        )
    texts["__init__.py"] = _Client(api, program, module).text(package, own_name)
    return {**texts, "_shapes.py": _shapes(api), "py.typed": ""}


class _Client:
    """Writes `__init__.py`, and imports only what it used."""

    def __init__(self, api: Api, program: Program, module: str) -> None:
        linker = Linker.of(program)
        self._api = api
        self._module = module
        self._parts = linker.layout.public(module)
        self._python = linker.public_names(module)
        self._methods = Namespace(_NOT_A_METHOD)
        self._used: set[str] = set()

    def text(self, package: str, own_name: str) -> str:
        api, used = self._api, self._used
        methods = [self._method(tool) for tool in api.tools]
        attributes = ["_shapes = SHAPES"]
        if api.kind == "mcp":
            base, home = "McpClient", "_mcp"
            attributes.append(f"_server = {self._literal(api.address)}")
            if credentials := api.tools[0].credentials:
                attributes.append(f"_credentials = {self._literal(credentials)}")
        else:
            base, home = "HttpClient", "_http"
            attributes.append(f"_base_url = {self._literal(api.address)}")
        *parents, leaf = package, *self._parts
        address = "" if api.address else '"https://..."'
        return _render(
            "handlers.py.jinja",
            docstring=literals.docstring(
                f"Handlers for the module {self._module}. Written by `tbc import`.\n\n"
                f"from {own_name} import Client\n\n"
                f"rt = Runtime(handlers=Client({address}).handlers(), grants=[...])",
                "",
            ),
            imports=[
                ["import datetime"] * ("datetime.date" in used)
                + _imports("collections.abc", used & {"Sequence"}),
                [
                    f"from {'.'.join(parents)} import {leaf} as tools",
                    f"from {package}.runtime import Handler",
                ],
                sorted(
                    _imports("._client", used & {"Credential"})
                    + _imports(f".{home}", {base})
                    + _imports("._request", used & {"Operation", "Parameter"})
                    + _imports("._shapes", {"SHAPES"})
                    + _imports("._wire", used & {"Entries", "Items", "JsonText"})
                ),
            ],
            bindings=f"return [{', '.join(method.binding for method in methods)}]",
            base=base,
            attributes=attributes,
            methods=methods,
        )

    def _method(self, tool: Tool) -> _Method:
        name = self._methods.claim(snake_case(tool.name))
        parameter, arguments = "", []
        if tool.arguments:
            parameter = f", arguments: {self._annotation(tool.arguments)}"
            arguments = ["arguments", _shape(tool.arguments, self._used)]
        if isinstance(tool.call, McpCall):
            arguments.insert(0, literals.string(tool.wire))
            arguments += [f'reply="{tool.call.reply}"'] * (tool.call.reply != "text")
            body, call = [], f"await self._call({', '.join(arguments)})"
        else:
            body = [f"operation = {self._operation(tool, tool.call)}"]
            call = f"await self._send({', '.join(['operation', *arguments])})"

        gives = self._annotation(tool.gives) if tool.gives else "None"
        body += [f"reply = {call}", self._return(tool.gives)] if tool.gives else [call]
        options = "timeout=timeout" + ", idempotent=True" * tool.idempotent
        return _Method(
            f"tools.{self._python[tool.name]}.handler(self.{name}, {options})",
            f"{name}(self{parameter}) -> {gives}:",
            literals.docstring(tool.wire if tool.wire.strip() else name, " " * 8),
            body,
        )

    def _operation(self, tool: Tool, call: HttpCall) -> str:
        self._used.add("Operation")
        options = {
            "parameters": call.parameters,
            "credentials": tool.credentials,
            "accept": call.accept,
            "idempotency_header": call.idempotency_header,
            "rivals": call.rivals,
        }
        parts = [literals.string(call.method), literals.string(call.path)]
        parts += [f"{key}={self._literal(v)}" for key, v in options.items() if v]
        return f"Operation({', '.join(parts)})"

    def _return(self, gives: Type) -> str:
        if isinstance(gives, OptionalOf):
            return f"{self._return(gives.item)} if reply is not None else None"
        # mypy takes `list[...]` as a class to read into, and `Sequence[...]` not.
        kind = re.sub(r"^Sequence\[", "list[", self._annotation(gives))
        return f"return self._read({kind}, {_shape(gives, self._used)}, reply)"

    def _annotation(self, type: Type) -> str:
        match type:
            case Scalar():
                self._used.add(_SCALARS[type])
                return _SCALARS[type]
            case JsonText():
                return "str"
            case ListOf(item) | MapOf(item):
                self._used.add("Sequence")
                return f"Sequence[{self._annotation(item)}]"
            case OptionalOf(item):
                return f"{self._annotation(item)} | None"
            case _:
                return f"tools.{self._python[type.name]}"

    def _literal(self, value: object) -> str:
        match value:
            case Parameter() | Credential():
                self._used.add(kind := type(value).__name__)
                defaults = value._field_defaults
                parts = [
                    f"{key}=" * (key in defaults) + self._literal(item)
                    for key, item in value._asdict().items()
                    if key not in defaults or item != defaults[key]
                ]
                return f"{kind}({', '.join(parts)})"
            case list() | tuple():
                items = ", ".join(map(self._literal, value))
                return f"({items}{',' * (len(value) == 1)})"
            case str():
                return literals.string(value)
            case _:
                return repr(value)


def _shape(type: Type, used: set[str]) -> str:
    """The expression for how a type's JSON form differs from the wire's."""
    match type:
        case Scalar():
            return "None"
        case JsonText():
            used.add("JsonText")
            return "JsonText()"
        case OptionalOf(item):
            return _shape(item, used)
        case ListOf(item):
            if (inner := _shape(item, used)) == "None":
                return inner
            used.add("Items")
            return f"Items({inner})"
        case MapOf(entry):
            used.add("Entries")
            return f"Entries({literals.string(entry.name)})"
        case _:
            return literals.string(type.name)


def _shapes(api: Api) -> str:
    used, lines = {"Shapes"}, []
    for each in api.types():
        name = literals.string(each.name)
        if isinstance(each, Enum):
            members = ", ".join(
                f"{literals.string(member)}: "
                + (literals.string(wire) if isinstance(wire, str) else str(wire))
                for member, wire in each.members.items()
            )
            lines.append(f"SHAPES.enum({name}, {{{members}}})")
        else:
            fields = [_field(field, used) for field in each.fields]
            lines.append(f"SHAPES.record({', '.join([name, *fields])})")
    [imports] = _imports("._wire", used)
    return _render("shapes.py.jinja", imports=imports, lines=lines)


def _field(field: Field, used: set[str]) -> str:
    used.add("Field")
    parts = [literals.string(field.name), literals.string(field.wire)]
    if (shape := _shape(field.type, used)) != "None":
        parts.append(shape)
    return f"Field({', '.join(parts)}{', optional=True' * field.optional})"


def _imports(source: str, names: set[str]) -> list[str]:
    return [f"from {source} import {', '.join(sorted(names))}"] if names else []


def _render(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    # The emitter folds marked statements as black would, in far less time.
    environment.filters["statement"] = lambda code: f"{code}{printing.MARK}1"
    return printing.finish(environment.get_template(template).render(values))[0]
