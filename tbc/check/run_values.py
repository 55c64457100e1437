"""The built-ins that read the run: its clock, whom it is for, and its calls so far."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tbc.check import expressions as e
from tbc.check.definitions import Shape, Slot
from tbc.check.program import entry_fields
from tbc.check.types import TEXT, TIMESTAMP, UNKNOWN, CallEntry, ListOf, Type
from tbc.diagnostics import Edit, Remark
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

if TYPE_CHECKING:
    from tbc.check.values import Values

_HAVE_HISTORY = ("tool", "skill", "strategy")


def now(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
    _refuse_in_function(values, node)
    return e.Now(TIMESTAMP, node.span)


def initiator(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
    _refuse_in_function(values, node)
    return e.Initiator(TEXT, node.span)


def label(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
    name = node.arguments[0]
    if not isinstance(name, nodes.TextLiteral):
        message = 'A label is named by a literal, as in `label("tenant")`'
        values.report.add(Code.NOT_CONSTANT, name.span, message)
    elif not name.value.strip():
        values.report.add(Code.BLANK, name.span, "A label's name cannot be blank")
    elif not _refuse_in_function(values, node):
        read = e.RunLabel(TEXT, node.span, name.value)
        values.calls.caller.labels.append(read)
        return read
    return e.Invalid(TEXT, node.span)


def past_calls(values: Values, node: nodes.BuiltinCall, _: Type | None) -> e.Expression:
    report, word, name = values.report, node.function.text, node.arguments[0]
    wanted = "a tool, skill or strategy"
    if not isinstance(name, nodes.Constant):
        report.add(Code.WRONG_KIND, name.span, f"`{word}` takes the name of {wanted}")
        return e.Invalid(UNKNOWN, node.span)
    symbol = values.scope.find(name.name, _HAVE_HISTORY, wanted)
    if symbol is None or _refuse_in_function(values, node):
        return e.Invalid(UNKNOWN, node.span)
    if word == "calls" and not values.calls.in_terms:
        report.add(
            Code.MISPLACED_VALUE,
            node.function.span,
            "`calls` stands only in the terms of a call",
            hint="Move this to a `check` on the tool or skill, where no call can\n"
            "slip past. Or read `completed`, for the calls that have succeeded.",
            edit=Edit(node.function.span, "completed"),
        )
    target = values.calls.headers[symbol.ref]
    for taken in filter(None, map(target.shape.slots.get, ("at", "result"))):
        assert taken.field
        report.add(
            Code.NAME_TAKEN,
            name.span,
            f"Each entry of `{word}` keeps the name `{taken.field.name}` for itself",
            Remark(taken.field.span, "but a parameter has it"),
            hint="Rename the parameter.",
        )
    entry = CallEntry(symbol.ref, completed=word == "completed")
    fields = entry_fields(entry, target.parameters, target.gives)
    slots = {name: Slot(type) for name, type in fields.items()}
    slots |= {each.name: Slot(each.type, each.span) for each in target.parameters}
    values.scope.definitions.entries[entry] = Shape(str(entry), slots, (), "record")
    return e.PastCalls(ListOf(entry), node.span, entry)


def _refuse_in_function(values: Values, node: nodes.BuiltinCall) -> bool:
    is_function = values.calls.caller.kind == "function"
    if is_function:
        values.report.add(
            Code.IMPURE,
            node.span,
            f"A function only computes, so it cannot read `{node.function.text}`",
            hint="Pass the value in as a parameter.",
        )
    return is_function
