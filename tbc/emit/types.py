"""Constants, enums and records, to Python."""

import libcst as cst

from tbc.check.program import Constant, Enum, Field, Record
from tbc.check.types import Type
from tbc.emit import python as py
from tbc.emit.expressions import Expressions
from tbc.emit.frame import Frame
from tbc.emit.python import Code, Line
from tbc.emit.scope import ModuleScope


def constant(scope: ModuleScope, node: Constant) -> Line:
    value = Expressions(Frame(scope)).value(node.value)
    name = scope.name_of(node.ref)
    return py.assign(node.span.line, name, value, scope.ours("Final"))


def enum(scope: ModuleScope, node: Enum) -> Line:
    line = node.span.line
    members = [
        py.assign(line, name, py.constant(member))
        for member, name in scope.linker.inner_names(node.ref).items()
    ]
    return py.class_def(line, scope.name_of(node.ref), scope.ours("StrEnum"), members)


def record(scope: ModuleScope, node: Record) -> Line:
    names = scope.linker.inner_names(node.ref)
    described = [
        f"{names[each.name]}: {each.description.strip()}".replace("\n", "\n        ")
        for each in node.fields
        if each.description and not each.description.isspace()
    ]
    attributes = "\n    ".join(["Attributes:", *described]) if described else None
    fields = [_field(scope, each, names[each.name]) for each in node.fields]
    yes = py.constant(True)
    return py.class_def(
        node.span.line,
        scope.name_of(node.ref),
        scope.ours("tb.Record"),
        py.paragraphs(py.docstring(attributes), fields),
        scope.call("dataclass", frozen=yes, slots=yes, kw_only=yes),
    )


def annotated(
    scope: ModuleScope, of: Type, written: str, python: str, **rules: Code
) -> Code:
    """The annotation of a field or parameter, with what the runtime must know of it."""
    if written != python:
        rules = {"name": py.constant(written), **rules}
    if not rules:
        return scope.annotation(of)
    details = scope.call("tb.Field", **rules)
    return py.subscript(scope.ours("Annotated"), scope.annotation(of), details)


def _field(scope: ModuleScope, node: Field, name: str) -> Line:
    given = {
        "format": node.format,
        "length": node.length,
        "min": node.min,
        "max": node.max,
        "description": node.description,
    }
    rules = {
        rule: (
            py.tuple_of(map(py.constant, value))
            if isinstance(value, tuple)
            else py.constant(value)
        )
        for rule, value in given.items()
        if value is not None
    }
    annotation = cst.Annotation(annotated(scope, node.type, node.name, name, **rules))
    default = Expressions(Frame(scope)).value(node.default) if node.default else None
    if default is None and name == "mro":
        default = scope.call("field")  # Or dataclass takes `type.mro` for the default.
    return py.simple(node.span.line, cst.AnnAssign(py.name(name), annotation, default))
