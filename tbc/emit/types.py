"""Constants, enums, unions, records and parameters, to Python."""

from collections.abc import Container, Iterable
from functools import reduce

import libcst as cst

from tbc.check.expressions import Expression
from tbc.check.program import Constant, Enum, Field, Signed, Tool, Union
from tbc.check.types import CallEntry, OptionalOf, RecordType, Ref
from tbc.emit import python as py
from tbc.emit.expressions import Expressions
from tbc.emit.inference import has_one_shape
from tbc.emit.locals import LocalScope
from tbc.emit.python import Code, Line
from tbc.emit.scope import ModuleScope


def fixed_value(scope: ModuleScope, node: Expression) -> Code:
    """A value that reads no local."""
    return Expressions(LocalScope(scope)).value(node)


def constant(scope: ModuleScope, node: Constant) -> Line:
    final = scope.ours("Final")
    if not has_one_shape(node.type):
        final = py.subscript(final, scope.annotation(node.type))
    name, value = scope.name_of(node.ref), fixed_value(scope, node.value)
    return py.assign(node.span.line, name, value, final)


def enum(scope: ModuleScope, node: Enum) -> Line:
    line, members = node.span.line, []
    for member, name in scope.linker.inner_names(node.ref).items():
        value = py.constant(member)
        if member in node.json_names:
            value = py.tuple_of([py.constant(node.json_names[member]), value])
        members.append(py.assign(line, name, value))
    base = scope.ours("tb.Enum" if node.json_names else "StrEnum")
    return py.class_def(line, scope.name_of(node.ref), base, members)


def union(scope: ModuleScope, node: Union, defined: Container[Ref]) -> Line:
    """`defined` holds the module's declarations that stand above it."""

    def named(ref: Ref) -> Code:
        if ref.module != scope.module.name or ref in defined:
            return scope.refer(ref)
        later = scope.call("tb.Later", py.name("__name__"))
        return scope.annotated(py.constant(scope.name_of(ref)), later)

    value = reduce(py.either, (scope.spelled(m.type, named) for m in node.members))
    tagged = [
        (m.type.ref, m.tag)
        for m in node.members
        if m.tag is not None and isinstance(m.type, RecordType)
    ]
    # By default, two or more records are told apart by their classes' names.
    tags = [
        (scope.refer(ref), py.constant(tag))
        for ref, tag in tagged
        if tag != scope.linker.class_name(ref)
    ]
    key = None if node.key == "_type" and len(tagged) > 1 else node.key
    if tags or key:
        given = [py.dict_of(tags)] if tags else []
        details = scope.call("tb.Tags", *given, **py.constants({"key": key}))
        value = scope.annotated(value, details)
    name = scope.name_of(node.ref)
    return py.assign(node.span.line, name, value, scope.ours("TypeAlias"))


def record(scope: ModuleScope, of: RecordType | CallEntry, line: int) -> Line:
    """A declared record, or the items of `calls(X)` or `completed(X)`."""
    fields, about = [], None
    if isinstance(of, CallEntry):
        about = f"A {of}."
    for node in scope.program.fields(of):
        name = scope.linker.inner_name(of.ref, node.name)
        default = _default(scope, node) if not about else None
        if not default and hasattr(type, name):
            default = scope.call("field")  # Or dataclass finds a default on the class.
        annotation = _annotated(scope, node, name)
        at = line if about else node.span.line
        assigned = cst.AnnAssign(py.name(name), cst.Annotation(annotation), default)
        fields.append(py.simple(at, assigned))
    options = dict.fromkeys(("frozen", "slots", "kw_only"), True)
    return py.class_def(
        line,
        py.text_of(scope.annotation(of)),
        scope.ours("tb.Record"),
        py.paragraphs(py.docstring(about), fields),
        [scope.call("dataclass", **py.constants(options))],
    )


def parameters(scope: ModuleScope, node: Signed) -> Iterable[cst.Param]:
    for field in node.takes:
        name = scope.linker.inner_name(node.ref, field.name)
        if not isinstance(node, Tool):
            default = _default(scope, field)
            yield py.parameter(name, _annotated(scope, field, name), default)
            continue
        # A handler gets every argument, so mypy must not ask it for a default.
        more = {"default": fixed_value(scope, field.default)} if field.default else {}
        yield py.parameter(name, _annotated(scope, field, name, **more))


def _default(scope: ModuleScope, node: Field) -> Code | None:
    """Python may leave an Optional out, as JSON may."""
    if node.default:
        return fixed_value(scope, node.default)
    return py.constant(None) if isinstance(node.type, OptionalOf) else None


def _annotated(scope: ModuleScope, node: Field, python: str, **more: Code) -> Code:
    """The annotation of a field or parameter, with what the runtime must know of it."""
    given = {
        "name": node.name if node.name != python else None,
        "format": node.format,
        "pattern": node.pattern,
        "length": node.length,
        "places": node.places,
        "min": node.min,
        "max": node.max,
        "hidden": node.hidden or None,
        "description": node.description,
    }
    rules = {
        rule: (
            py.tuple_of(map(py.constant, value))
            if isinstance(value, tuple)
            else scope.literal(value)
        )
        for rule, value in given.items()
        if value is not None
    } | more
    plain = scope.annotation(node.type)
    return scope.annotated(plain, scope.call("tb.Field", **rules)) if rules else plain
