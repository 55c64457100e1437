"""The names of each module: what it declares, and what it imports from the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, pairwise

from msgspec import Struct

from tbc.check.graphs import cycles
from tbc.check.phrases import MOST_LISTED, a, trail
from tbc.check.report import Report, insert_line, remark, remove_names
from tbc.check.types import Ref
from tbc.diagnostics import Edit, Remark, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

# Any other built-in type gives way to a declaration of its name.
RESERVED_TYPES = ("Text", "Boolean", "Int", "Float", "Date")


class Imported(Struct, frozen=True):
    """One name of an `import` line."""

    line: nodes.Import
    name: nodes.Name

    @property
    def module(self) -> nodes.Name:
        return self.line.module


class Symbol(Struct, frozen=True):
    ref: Ref
    kind: nodes.DeclarationKind
    span: Span

    @property
    def import_kind(self) -> str:
        return "type" if self.kind in ("enum", "union") else self.kind

    @property
    def import_line(self) -> str:
        return f"import {self.import_kind} {self.ref.name} from {self.ref.module}"

    @property
    def noun(self) -> str:
        return a("constant" if self.kind == "define" else self.kind)

    @property
    def remark(self) -> Remark:
        return Remark(self.span, "declared here")


class Namespace:
    """One file's names.

    A name that maps to None has had its error (it is broken, declared twice or badly
    imported), so nothing more is said about its uses.
    """

    def __init__(self, node: nodes.Module, name: str) -> None:
        self.node = node
        self.name = name
        self.span = node.name.span if node.name else node.span
        self.declared: dict[str, Symbol | None] = {}
        self.visible: dict[str, Symbol | None] = {}
        self.imported = [Imported(x, name) for x in node.imports for name in x.names]
        self.imports = {each.name.text: each for each in reversed(self.imported)}
        self.used: set[str] = set()

    @property
    def is_misnamed(self) -> bool:
        """Its `module` line is broken or taken, so `name` is a stand-in."""
        return self.node.name is None or self.node.name.text != self.name

    def add_import(self, line: str) -> Edit | None:
        path = self.span.path
        if self.node.imports:
            return insert_line(path, self.node.imports[0].span.line, line)
        if self.node.name:
            return insert_line(path, self.span.line + 1, f"\n{line}")
        return None


class Modules:
    """Every namespace of the build, with imports resolved and checked."""

    def __init__(self, parsed: Iterable[nodes.Module], report: Report) -> None:
        self.report = report
        self.by_name: dict[str, Namespace] = {}
        self.namesakes: defaultdict[str, list[Symbol]] = defaultdict(list)
        # Names that a misnamed file declares: whoever misses one may have meant that.
        self.strays: set[str] = set()
        # A file with no `module` line could be any module that seems to be missing.
        self.has_nameless = False
        for node in sorted(parsed, key=lambda module: module.span.path):
            self._declare_all(self._add(node))
        self.by_name = dict(sorted(self.by_name.items()))
        for namespace in self.by_name.values():
            for each in namespace.imported:
                self._import(namespace, each)
        self._refuse_cycles()

    @property
    def are_whole(self) -> bool:
        """Whether every name parsed. A use of one that did not gets no error here."""
        written = (each.node.declarations for each in self.by_name.values())
        is_broken = any(isinstance(node, nodes.Broken) for node in chain(*written))
        return not (is_broken or self.has_nameless)

    def member(self, module: nodes.Name, name: nodes.Name) -> Symbol | None:
        """What `module`, which is in the build, declares as `name`."""
        source = self.by_name[module.text]
        self.report.refer(module.span, source.span, "module")
        if name.text in source.declared:
            symbol = source.declared[name.text]
            if symbol:
                self.report.refer(name.span, symbol.span, "declaration", ref=symbol.ref)
            return symbol
        if name.text in self.strays:
            return None
        message = f"The module `{module.text}` does not declare `{name.text}`"
        owner = module.text
        passed_on = source.imports.get(name.text)
        if passed_on:
            owner = passed_on.module.text
        elif name.text in self.namesakes:
            owner = self.namesakes[name.text][0].ref.module
        if owner == module.text:
            meant = self.report.closest(name.text, source.declared)
            self.report.misspelt(Code.NOT_IN_MODULE, name, message, meant)
        else:
            self.report.add(
                Code.NOT_IN_MODULE,
                name.span,
                message,
                remark(
                    passed_on.line.span if passed_on else None,
                    "imported, not passed on",
                ),
                hint=f"It is declared in `{owner}`: name that module.",
                edit=Edit(module.span, owner),
            )
        return None

    def warn_of_unused_imports(self) -> None:
        failed = {d.span.path for d in self.report.diagnostics if d.severity == "error"}
        for namespace in self.by_name.values():
            unused = namespace.imports.keys() - namespace.used
            if unused and namespace.span.path in failed:
                unused -= _mentioned(namespace.node)
            declarations = namespace.node.declarations
            if not unused or any(isinstance(d, nodes.Broken) for d in declarations):
                continue
            unused = {name for name in unused if namespace.visible[name]}
            for line in namespace.node.imports:
                edit = remove_names(line.span, line.names, unused)
                for name in line.names:
                    if (
                        name.text in unused
                        and namespace.imports[name.text].name is name
                    ):
                        self.report.add(
                            Code.UNUSED_IMPORT,
                            name.span,
                            f"`{name.text}` is imported but never used",
                            hint="Remove this import.",
                            edit=edit,
                        )

    def _add(self, node: nodes.Module) -> Namespace:
        name = node.name.text if node.name else ""
        if node.name is None:
            self.has_nameless = True
        elif name in self.by_name:
            self.report.add(
                Code.MODULE_TAKEN,
                node.name.span,
                f"Two files declare the module `{name}`",
                Remark(self.by_name[name].span, "the other one"),
                hint="A module is one file. Rename one of them, or merge them.",
            )
        else:
            self.report.refer(node.name.span, node.name.span, "module")
        while not name or name in self.by_name:
            name += f"({node.span.path})"
        self.by_name[name] = Namespace(node, name)
        return self.by_name[name]

    def _declare_all(self, namespace: Namespace) -> None:
        declared, first = namespace.declared, dict[str, Span]()
        for node in namespace.node.declarations:
            name, span = node.name.text, node.name.span
            if isinstance(node, nodes.Broken):
                declared[name] = None
                continue
            symbol = Symbol(Ref(namespace.name, name), node.kind, span)
            self.report.refer(span, span, "declaration", ref=symbol.ref)
            if name in first:
                self._clash(node.name, first[name], "declared")
            elif name in RESERVED_TYPES and symbol.import_kind == "type":
                message = f"`{name}` is a built-in type"
                self.report.add(Code.NAME_TAKEN, span, message, hint="Rename this one.")
                declared[name] = None
            first.setdefault(name, span)
            declared[name] = None if name in declared else symbol
            if namespace.is_misnamed:
                self.strays.add(name)
            else:
                self.namesakes[name].append(symbol)
        namespace.visible = dict(declared)

    def _clash(self, name: nodes.Name, other: Span, verb: str) -> None:
        self.report.add(
            Code.NAME_TAKEN,
            name.span,
            f"`{name.text}` is already {verb} in this module",
            Remark(other, f"{verb} here"),
            hint="A name has one meaning in a module. Rename or remove one of them.",
        )

    def _import(self, namespace: Namespace, entry: Imported) -> None:
        name = entry.name.text
        if entry.module.text == namespace.name:
            namespace.visible.setdefault(name, None)
            namespace.used.add(name)
            return  # Reported as a cycle.
        symbol = self._imported(entry)
        source = self.by_name.get(entry.module.text)
        if source and name not in source.declared:
            # The code below may spell the name correctly.
            meant = self.report.closest(name, source.declared)
            if meant and meant not in namespace.imports:
                namespace.visible.setdefault(meant, None)
        if namespace.imports[name] is not entry:
            self._clash(entry.name, namespace.imports[name].name.span, "imported")
        elif local := namespace.declared.get(name):
            self._clash(entry.name, local.span, "declared")
        if namespace.visible.setdefault(name, symbol) != symbol:
            namespace.visible[name] = None

    def _imported(self, entry: Imported) -> Symbol | None:
        module, name = entry.module, entry.name
        if module.text not in self.by_name:
            if not self.has_nameless:
                self.report.misspelt(
                    Code.UNKNOWN_MODULE,
                    module,
                    f"No module named `{module.text}` is in the build",
                    self.meant_module(module, name),
                    otherwise="Add its file, or its folder, to the sources.",
                )
            return None
        symbol = self.member(module, name)
        if symbol is None or symbol.import_kind == entry.line.kind:
            return symbol
        importable = symbol.kind != "trigger"
        self.report.add(
            Code.WRONG_KIND,
            name.span,
            f"`{name.text}` is {symbol.noun}, but is imported as `{entry.line.kind}`",
            symbol.remark,
            hint=(
                f"Write `{symbol.import_line}`."
                if importable
                else "A trigger cannot be imported."
            ),
            edit=(
                Edit(entry.line.span, symbol.import_line)
                if importable and len(entry.line.names) == 1
                else None
            ),
        )
        return None

    def meant_module(self, module: nodes.Name, name: nodes.Name) -> str | None:
        """A module that is spelt like `module` and declares `name`."""
        owners = self.namesakes.get(name.text, [])
        candidates = (symbol.ref.module for symbol in owners)
        return self.report.closest(module.text, candidates, among=len(owners))

    def _refuse_cycles(self) -> None:
        graph = {
            name: {line.module.text: line for line in reversed(each.node.imports)}
            for name, each in self.by_name.items()
        }
        for cycle in cycles(graph):
            steps = pairwise(cycle[:MOST_LISTED])
            first, *others = (graph[start][end].module for start, end in steps)
            self.report.add(
                Code.IMPORT_CYCLE,
                first.span,
                f"Imports go round in a circle: {trail(cycle)}",
                *(Remark(name.span, "part of the circle") for name in others),
                hint=(
                    "Move what the modules share into one that imports none of them.\n"
                    "`callable_by` needs no import: write the caller as `module.Name`."
                    if others
                    else "A module sees its own names. Remove this import."
                ),
            )


def _mentioned(module: nodes.Module) -> set[str]:
    """Every word in the declarations, even where an error kept the checker out."""
    return {
        node.text
        for declaration in (*module.declarations, *module.nevers)
        for node in nodes.walk(declaration)
        if isinstance(node, nodes.Name)
    }
