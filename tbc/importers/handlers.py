"""An `Api` and its checked module -> the files of its Python handlers package.

`__init__.py` has a typed method for each tool, and `shapes.json` the wire's names. The
rest is copied from `templates/importers/support`, so the package never needs tbc.
"""

from collections import defaultdict
from importlib.resources import files

import libcst as cst

from tbc.check import program as checked
from tbc.check.types import Ref, Scalar
from tbc.emit import literals, printing
from tbc.emit import python as py
from tbc.emit.annotations import Annotations
from tbc.emit.linker import Linker
from tbc.emit.names import Namespace, snake_case
from tbc.emit.python import Code, Line
from tbc.resources import TEMPLATES

from . import wire
from .model import Api, Credential, Operation, Parameter, Tool

_SHARED = ("_shapes.py", "_rules.py", "_sending.py", "_reading.py", "_client.py")
_SUPPORT = {"openapi": ("_request.py", "_http.py"), "mcp": ("_mcp.py",)}
# Where each name comes from. "" means `import NAME`, and {} is the built package.
_HOMES = {
    "annotations": "__future__",
    "datetime": "",
    **dict.fromkeys(("Mapping", "Sequence"), "collections.abc"),
    "Decimal": "decimal",
    **dict.fromkeys(("File", "Handler", "Json"), "{}.runtime"),
    **dict.fromkeys(("NOTHING", "Credential", "Reply"), "._client"),
    "HttpClient": "._http",
    "McpClient": "._mcp",
    **dict.fromkeys(("Operation", "Parameter"), "._request"),
}
# A method of such a name would hide what the class's annotations or its users need.
_NOT_A_METHOD = {"aclose", "handlers", "tools", "datetime", "list"}
_NOT_A_METHOD |= {name for home, name in (s.python for s in Scalar) if not home}
_LINE = 1  # Every statement carries a `.tb` line, which nothing reads here.
_SELF = cst.Param(cst.Name("self"))


def package_files(
    api: Api, program: checked.Program, module: str, package: str, own_name: str
) -> dict[str, str]:
    """The files by name. `package` is the built package that will hold `module`."""
    texts = {
        name: (TEMPLATES / "importers" / "support" / name)
        .read_text("utf-8")
        .replace("from runtime_support import", f"from {package}.runtime import")
        for name in (*_SHARED, *_SUPPORT[api.kind])
    }
    copied = {"_credential_names.py": "credential_names.py"}
    if api.kind == "mcp":
        copied["_connect.py"] = "mcp_connect.py"
    for name, source in copied.items():
        texts[name] = (files(__package__) / source).read_text("utf-8")
    texts["__init__.py"] = _Client(api, program, module, package).text(own_name)
    return {**texts, "shapes.json": wire.table(api, program, module), "py.typed": ""}


class _Client(Annotations):
    """Writes `__init__.py`, and imports only what it used."""

    def __init__(
        self, api: Api, program: checked.Program, module: str, package: str
    ) -> None:
        linker = Linker.of(program)
        self._api = api
        self._program = program
        self._module = module
        self._package = package
        self._parts = linker.layout.public(module)
        self._python = linker.public_names(module)
        self._used = {"annotations"}

    def ours(self, dotted: str) -> Code:
        name = dotted.removeprefix("tb.")
        self._used.add(name.partition(".")[0])
        return py.name(name)

    def refer(self, ref: Ref) -> Code:
        return py.name(f"tools.{self._python[ref.name]}")

    def text(self, own_name: str) -> str:
        client = py.text_of(self._class())
        address = "" if self._api.address else '"https://..."'
        about = (
            f"Handlers for the module {self._module}. Written by `tbc import`.\n\n"
            f"from {own_name} import Client\n\n"
            f"rt = Runtime(handlers=Client({address}).handlers(), grants=[...])"
        )
        head = "\n".join([literals.docstring(about, "") + "\n", *self._imports()])
        return printing.finish(f"{head}\n\n{client}")[0]

    def _imports(self) -> list[str]:
        """In isort's groups and order."""
        names: defaultdict[str, list[str]] = defaultdict(list)
        for name, home in _HOMES.items():
            names[home] += [name] * (name in self._used)
        *parents, leaf = self._package, *self._parts
        groups = [[], [], [f"from {'.'.join(parents)} import {leaf} as tools"], []]
        for home, used in names.items():
            group = {"_": 0, "{": 2, ".": 3}.get(home[:1], 1)
            origin = home and f"from {home.format(self._package)} "
            groups[group] += [f"{origin}import {', '.join(used)}"] * bool(used)
        return [
            "".join(f"{line}{printing.MARK}{_LINE}\n" for line in group)
            for group in groups
            if group
        ]

    def _class(self) -> Line:
        api, methods = self._api, Namespace(_NOT_A_METHOD)
        named = [(methods.claim(snake_case(tool.name)), tool) for tool in api.tools]
        settings: dict[str, object] = {"_base_url": api.address}
        if api.described_address:
            settings["_described_url"] = api.described_address
        if api.kind == "mcp":
            settings = {
                "_server": api.address,
                "_credentials": api.tools[0].credentials,
            }
        body = py.paragraphs(
            py.docstring(
                "Each method is one tool's handler. "
                "To change one, override it in a subclass."
            ),
            [py.assign(_LINE, key, self._literal(v)) for key, v in settings.items()],
            [self._handlers(named)],
            *([self._method(name, tool)] for name, tool in named),
        )
        base = self.ours("McpClient" if api.kind == "mcp" else "HttpClient")
        return py.class_def(_LINE, "Client", base, body)

    def _handlers(self, named: list[tuple[str, Tool]]) -> Line:
        bound = [
            py.call(
                py.attribute(self.refer(Ref(self._module, tool.name)), "handler"),
                py.name(f"self.{name}"),
                keywords={"timeout": py.name("timeout")}
                | ({"idempotent": py.constant(True)} if tool.idempotent else {}),
            )
            for name, tool in named
        ]
        body = [
            _docstring("The bound tools, for `Runtime(handlers=...)`."),
            py.assign(_LINE, "timeout", py.name("self._timeout")),
            py.simple(_LINE, cst.Return(py.list_of(bound))),
        ]
        gives = py.subscript(py.name("list"), self.ours("Handler"))
        return py.function_def(_LINE, "handlers", cst.Parameters([_SELF]), gives, body)

    def _method(self, name: str, tool: Tool) -> Line:
        declared = self._program[Ref(self._module, tool.name)]
        assert isinstance(declared, checked.Tool)
        gives, reply = self.annotation(declared.gives), None
        body = [_docstring(tool.wire if tool.wire.strip() else name)]
        target = py.constant(tool.wire)
        if tool.operation:
            body.append(py.assign(_LINE, "operation", self._literal(tool.operation)))
            target = py.name("operation")
        if declared.gives:
            kind = py.subscript(self.ours("Reply"), gives)
            reply = py.call(kind, *py.strings([str(declared.gives), tool.found_in]))
        passed, parameters = [target, reply or self.ours("NOTHING")], [_SELF]
        for each in declared.parameters:
            parameters.append(py.parameter(each.name, self.annotation(each.type)))
            passed += py.name(each.name), py.constant(str(each.type))
        sending = cst.Await(py.call(py.name("self._send"), *passed))
        body.append(py.simple(_LINE, cst.Return(sending)))
        method = py.function_def(_LINE, name, cst.Parameters(parameters), gives, body)
        return method.with_changes(asynchronous=cst.Asynchronous())

    def _literal(self, value: object) -> Code:
        if isinstance(value, Operation | Parameter | Credential):
            defaults, given = value._field_defaults, value._asdict().items()
            return py.call(
                self.ours(type(value).__name__),
                *(self._literal(item) for key, item in given if key not in defaults),
                keywords={
                    key: self._literal(item)
                    for key, item in given
                    if item != defaults.get(key, item)
                },
            )
        if isinstance(value, list | tuple):
            return py.tuple_of(map(self._literal, value))
        assert isinstance(value, str | None)
        return py.constant(value)


def _docstring(text: str) -> Line:
    quoted = cst.SimpleString(literals.docstring(text, " " * 8))
    return cst.SimpleStatementLine([cst.Expr(quoted)])
