"""Makes each node as the parser completes its rule, with a method for each rule.

A method gets the rule's parts in a list: tokens, and the nodes made before.
"""

from collections.abc import Callable
from typing import Any, get_args

from msgspec.structs import replace

from tbc.diagnostics import Edit, Span, closest
from tbc.diagnostics.syntax_codes import SyntaxCode
from tbc.syntax import literals
from tbc.syntax import nodes as n
from tbc.syntax.tokens import Fault, Token

Parts = list[Any]

_CONTAINERS = get_args(n.Container)


def _span(parts: Parts) -> Span:
    """From the first part to the last one that is there."""
    last = next(filter(None, reversed(parts)))
    span: Span = parts[0].span.to((last[-1] if type(last) is tuple else last).span)
    return span


def _node(kind: Callable[..., n.Node], *fields: int) -> Callable[[Parts], n.Node]:
    """A rule whose node's fields are the parts at these places, tokens as text."""

    def build(parts: Parts) -> n.Node:
        values = [parts[field] for field in fields]
        return kind(_span(parts), *[v.text if type(v) is Token else v for v in values])

    return staticmethod(build)


class Builder:
    indented = body = commas = items = constraints = loops = cases = tuple

    # Top-level items

    import_ = _node(n.Import, 1, 2, 4)
    define = _node(n.Define, 1, 3, 5)
    memory = _node(n.Memory, 1)
    limits = _node(n.Limits, -1)
    limit = _node(n.Limit, 0, 1)
    record = _node(n.Record, 1, 2)
    enum = _node(n.Enum, 1, 2)
    member = _node(n.Member, 0, 1)
    union = _node(n.Union, 1, -2, -1)
    variant = _node(n.Variant, 0, 1)
    never = _node(n.Never, 1, 3, 4)
    exception = _node(n.Except, 2)
    runnable = _node(n.Runnable, 0, 1, 2)
    trigger = _node(n.Trigger, 1, 2)

    def duration(self, parts: Parts) -> n.BuiltinCall:
        return n.BuiltinCall(_span(parts), parts[0], (parts[2],))

    def header(self, parts: Parts) -> Any:
        return parts[1]

    def module_path(self, names: Parts) -> n.Name:
        return n.Name(_span(names), ".".join(name.text for name in names))

    def path(self, names: Parts) -> n.Path:
        return n.Path(_span(names), tuple(names))

    # Fields and types

    pattern = _node(n.Pattern, 1)
    places = _node(n.Places, 1)
    hidden = _node(n.Hidden)
    format = _node(n.Format, 1)
    min = _node(n.Min, 1)
    max = _node(n.Max, 1)

    def field(self, parts: Parts) -> n.Field:
        name, type, constraints, default, hidden = parts
        constraints += (hidden,) if hidden else ()
        return n.Field(_span(parts), name, type, constraints, default)

    def length(self, parts: Parts) -> n.Length:
        return n.Length(_span(parts), parts[1], parts[2] is not None, parts[-1])

    def named_type(self, parts: Parts) -> n.NamedType:
        return n.NamedType(parts[0].span, parts[0])

    def container_type(self, parts: Parts) -> n.Node:
        name, item = parts
        if name.text in _CONTAINERS:
            return n.ContainerType(_span(parts), name.text, item)
        meant = closest(name.text, _CONTAINERS)
        raise Fault(
            SyntaxCode.UNEXPECTED.at(
                name.span,
                f"Expected `List`, `Optional` or `Map` before `of`, "
                f"but found `{name.text}`",
                hint=f"Did you mean `{meant}`?" if meant else None,
                edits=[Edit(name.span, meant)] if meant else [],
            )
        )

    # Clauses

    description = _node(n.Description, 1)
    responsibility = _node(n.Responsibility, 1)
    takes = _node(n.Takes, 1)
    gives = _node(n.Gives, 1)
    requires = _node(n.Requires, 1)
    secrets = _node(n.Secrets, 1)
    uses = _node(n.Uses, 1, 2)
    uses_memory = _node(n.UsesMemory, 2, 3)
    memory_scope = _node(n.MemoryScope, 1, 2)
    on_schedule = _node(n.OnSchedule, 2)
    on_request = _node(n.OnRequest, 2, 3)
    runs = _node(n.Runs, 1, 2)
    read_only = _node(n.ReadOnly)
    do = _node(n.Do, 1)
    on_failure = _node(n.OnFailure, 2, 3)
    fallback = _node(n.Fallback, 1)

    def callable_by(self, parts: Parts) -> n.CallableBy:
        return n.CallableBy(_span(parts), tuple(parts[1::2]))

    def caller(self, parts: Parts) -> n.Caller:
        kind, *path, name = parts
        module = self.module_path(path) if path else None
        return n.Caller((kind or module or name).span.to(name.span), kind, module, name)

    # Statements

    bind = _node(n.Bind, 1, -4, -2, -1)
    give = _node(n.Give, 1, 2)
    fail = _node(n.Fail, 1)
    present_check = _node(n.Check, 2, 4, 5)
    call_statement = _node(n.CallStatement, 0, 1)
    undo = _node(n.Undo, 1)
    editable = _node(n.Editable, 1)
    stop = _node(n.Stop)
    call = _node(n.Call, 0, 1)
    parallel = _node(n.Parallel, 1, 2)
    show = _node(n.Show, 1)
    ask = _node(n.Ask, 1)
    human = _node(n.Human, 2, -2, -1)
    type_case = _node(n.Case, 1, -2, -1)
    for_ = _node(n.For, 1, 3, 4)
    while_ = _node(n.While, 1, 2)
    present_branch = _node(n.Branch, 2, 4, 5)
    argument = _node(n.With, 1, 3)
    into = _node(n.Into, 1)
    each = _node(n.Each, 1, 3)
    bound = _node(n.Bound, 0, 1)
    on_outcome = _node(n.OnOutcome, 1, 2)

    def check(self, parts: Parts) -> n.Check:
        return n.Check(_span(parts), parts[1], None, parts[2])

    def match(self, parts: Parts) -> n.Match:
        keyword, subject, (*cases, otherwise) = parts
        return n.Match(
            _span([keyword, *cases, otherwise]), subject, tuple(cases), otherwise
        )

    def case(self, parts: Parts) -> n.Case:
        return n.Case(_span(parts), parts[1], None, parts[2])

    def branch(self, parts: Parts) -> n.Branch:
        return n.Branch(_span(parts), parts[1], None, parts[2])

    def if_(self, parts: Parts) -> n.If:
        *branches, otherwise = parts
        return n.If(_span(parts), tuple(branches), otherwise)

    # Expressions

    builtin_call = _node(n.BuiltinCall, 0, 2)
    none = _node(n.NoneLiteral, 2)
    record_literal = _node(n.RecordLiteral, 1, 3)
    copy = _node(n.Copy, 1, 3)
    field_value = _node(n.FieldValue, 0, 1)
    list_literal = _node(n.ListLiteral, 1)
    comprehension = _node(n.Comprehension, 1, 2)
    map_literal = _node(n.MapLiteral, 1)
    map_comprehension = _node(n.MapComprehension, 1, 2)
    pair = _node(n.Pair, 0, 1)
    loop = _node(n.Loop, 1, 3, -1)
    index = _node(n.Index, 0, 2)
    conditional = _node(n.Conditional, 0, 1, 2)
    is_member = _node(n.IsMember, 0, 2)
    short_call = _node(n.ShortCall, 0, 2)
    enum_member = _node(n.EnumMember, 0, 1)

    def binary(self, parts: Parts) -> n.Binary:
        left, operator, right = parts
        span = left.span.to(right.span)
        return n.Binary(span, left, operator.text, operator.span, right)

    def not_in(self, parts: Parts) -> n.Binary:
        return n.Binary(_span(parts), parts[0], "not in", _span(parts[1:3]), parts[3])

    def unary(self, parts: Parts) -> n.Node:
        operator, operand = parts
        if operator.text == "-" and isinstance(operand, n.IntLiteral):
            return n.IntLiteral(_span(parts), -operand.value)
        if operator.text == "-" and isinstance(operand, n.FloatLiteral):
            return n.FloatLiteral(_span(parts), f"-{operand.digits}".removeprefix("--"))
        return n.Unary(_span(parts), operator.text, operand)

    def parenthesized(self, parts: Parts) -> Any:
        return replace(parts[1], span=_span(parts))

    def variable(self, parts: Parts) -> n.Variable:
        return n.Variable(parts[0].span, parts[0])

    def constant(self, parts: Parts) -> n.Constant:
        return n.Constant(parts[0].span, parts[0])

    def field_access(self, parts: Parts) -> n.Node:
        record, _, field = parts
        span = record.span.to(field.span)
        if isinstance(record, n.Constant):  # No constant has fields.
            return n.EnumMember(span, record.name, field)
        return n.FieldAccess(span, record, field)

    # Words and literals

    def name(self, parts: Parts) -> n.Name:
        return n.Name(parts[0].span, parts[0].text)

    symbol = name

    def boolean(self, parts: Parts) -> n.BooleanLiteral:
        return n.BooleanLiteral(parts[0].span, parts[0].text == "true")

    def digits(self, parts: Parts) -> n.Node:
        span, value = parts[0].span, literals.number_value(parts[0])
        if isinstance(value, int):
            return n.IntLiteral(span, value)
        return n.FloatLiteral(span, parts[0].text)

    def negative(self, parts: Parts) -> n.Node:
        return self.unary([parts[0], self.digits(parts[1:])])

    def text(self, parts: Parts) -> n.TextLiteral:
        return n.TextLiteral(parts[0].span, literals.text_value(parts[0]))

    def interpolation(self, parts: Parts) -> n.Interpolation:
        opening, *inside, _ = parts
        first, *pieces = literals.piece_values(opening, inside)
        holes = [part for part in inside if isinstance(part, n.Node)]
        mixed: Parts = [first]
        for hole, piece in zip(holes, pieces, strict=True):
            mixed += hole, piece
        return n.Interpolation(_span(parts), tuple(filter(None, mixed)))
