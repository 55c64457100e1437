"""One `.tb` module to its Python file and its entry in the source table."""

import json
from collections.abc import Container
from typing import assert_never

import libcst as cst

from tbc.check import program as p
from tbc.check.meaning import Meaning
from tbc.check.types import RecordType, Ref
from tbc.emit import EmittedModule, literals, types
from tbc.emit import python as py
from tbc.emit.executables import Executables
from tbc.emit.inference import has_foregone_comparison
from tbc.emit.linker import Linker
from tbc.emit.ordering import in_import_order
from tbc.emit.package import render
from tbc.emit.printing import finish
from tbc.emit.python import Line
from tbc.emit.scope import ModuleScope

_SUPPRESSION = """\
# The source compares values that mypy may already know.
# mypy: disable-error-code="comparison-overlap"
"""


def emit_module(program: p.Program, name: str, file: str) -> EmittedModule:
    linker = Linker.of(program)
    module = program.modules[name]
    scope = ModuleScope(linker, module)
    line = module.span.line

    registry = scope.call("tb.Module", py.constant(name), **py.constants(module.limits))
    opening = py.text_of(py.assign(line, py.text_of(scope.ours("module")), registry))
    body = _declarations(scope)
    imports = [[py.simple(line, each) for each in group] for group in scope.imports()]
    origin = {"file": literals.escaped(file).replace('"', '\\"'), "module": name}
    is_foregone = any(has_foregone_comparison(program, d) for d in module.declarations)
    text, lines = finish(
        render(
            "module.py",
            imports="\n".join([_SUPPRESSION] * is_foregone + [*map(_text, imports)]),
            body="\n\n".join([opening, *body]),
            **origin,
        )
    )

    *folders, stem = linker.layout.code(name)
    path = "/".join([*folders, f"{stem}.py"])
    files = {path: text}
    if linker.layout.submodules(name):
        files["/".join([*folders, "__init__.py"])] = _front(scope, origin)
    entry = {
        "module": name,
        "file": file,
        "lines": lines,
        "declarations": {d.ref.name: _listing(scope, d) for d in module.declarations},
    }
    tools = [each for each in module.declarations if isinstance(each, p.Tool)]
    secrets = [secret for tool in tools for secret in tool.secrets]
    row = json.dumps(entry, separators=(",", ":"))
    return EmittedModule(path, files, row, secrets, sorted(scope.used))


def _declarations(scope: ModuleScope) -> list[str]:
    """The text of each top-level paragraph."""
    built: dict[Ref, list[Line]] = {}
    executables = Executables(scope, defined=built)
    for node in in_import_order(scope.module):
        known = len(scope.entries)
        definitions = _definitions(scope, executables, node, built)
        entries = list(scope.entries)[known:]
        records = [types.record(scope, each, node.span.line) for each in entries]
        built[node.ref] = [*records, *definitions]

    paragraphs: list[list[str]] = []
    previous = None
    for ref, definitions in built.items():
        node = scope.program[ref]
        if ref in scope.aliases and ref.module == scope.module.name:
            definitions.append(_alias(scope, ref, node.span.line))
        texts = [py.text_of(each) for each in definitions]
        if node.kind == "memory":
            texts = [f"# The memory {ref} has no code: tools and callers name it.\n"]
        if node.kind == previous and node.kind in ("define", "memory"):
            paragraphs[-1].append(texts.pop())
        paragraphs += [[text] for text in texts]
        previous = node.kind
    foreign = [ref for ref in scope.aliases if ref not in built]
    line = scope.module.span.line
    aliases = [py.text_of(_alias(scope, ref, line)) for ref in foreign]
    if nevers := scope.module.nevers:
        promises = (f"# - {each.promise}\n" for each in nevers)
        paragraphs.append(["# Proved when compiling:\n", *promises])
    return [*aliases, *map("".join, paragraphs)]


def _definitions(
    scope: ModuleScope,
    executables: Executables,
    node: p.Declaration,
    defined: Container[Ref],
) -> list[Line]:
    match node:
        case p.Constant():
            return [types.constant(scope, node)]
        case p.Enum():
            return [types.enum(scope, node)]
        case p.Union():
            return [types.union(scope, node, defined)]
        case p.Record():
            return [types.record(scope, RecordType(node.ref), node.span.line)]
        case p.Function():
            return executables.function(node)
        case p.Tool():
            return executables.tool(node)
        case p.Skill() | p.Strategy():
            return executables.routine(node)
        case p.Agent():
            return executables.agent(node)
        case p.Trigger():
            return executables.trigger(node)
        case p.Memory():
            return []
        case _:
            assert_never(node)


def _alias(scope: ModuleScope, ref: Ref, line: int) -> Line:
    note = cst.Comment("# For places where a parameter or attribute hides that name.")
    alias = py.assign(line, scope.aliases[ref], scope.refer(ref))
    return alias.with_changes(leading_lines=[cst.EmptyLine(comment=note)])


def _front(scope: ModuleScope, origin: dict[str, str]) -> str:
    """The `__init__.py` of a module that is also a folder: see `layout`."""
    names = sorted(scope.public.values())
    if not names:
        return render("folder.py")
    aliases = [cst.ImportAlias(py.name(name)) for name in names]
    imported = cst.ImportFrom(py.name("_module"), aliases, [cst.Dot()])
    text = render(
        "front.py",
        exports=py.text_of(py.assign(1, "__all__", py.list_of(py.strings(names)))),
        imports=py.text_of(py.simple(1, imported)),
        **origin,
    )
    return finish(text)[0]


def _listing(scope: ModuleScope, node: p.Declaration) -> dict[str, object]:
    meaning = Meaning(node, scope.module.limits)
    return {
        "kind": node.kind,
        "python": scope.public.get(node.ref.name),
        "line": node.span.line,
        "digest": meaning.digest,
        "needs": meaning.needs,
    }


def _text(lines: list[Line]) -> str:
    return "".join(map(py.text_of, lines))
