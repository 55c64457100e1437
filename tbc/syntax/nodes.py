"""The syntax tree: a `.tb` file as it was written, in frozen nodes with spans.

The parser settles shape alone. Imports, clauses and arguments are kept in order and
with duplicates, and any clause may stand in any declaration or step: whether it
belongs there, is missing or is repeated is for the checker to say. Words from a fixed
list (limits, labels, failure families, methods, built-in functions) are plain `Name`s
for the same reason.

The span of a node with a block runs to the end of that block. Trees are no deeper than
`tbc.syntax.limits` allows, so a pass may recurse over them.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, structs

from tbc.diagnostics import Span

RunnableKind = Literal["function", "tool", "skill", "strategy", "agent"]
DeclarationKind = Literal["define", "type", "enum", "memory", "trigger", RunnableKind]
BinaryOperator = Literal[
    "or", "and", "==", "!=", "<", "<=", ">", ">=", "+", "-", "++", "*", "/", "//", "%"
]


class Node(Struct, frozen=True, gc=False):
    """Trees hold no cycles, so the garbage collector need not walk them.

    Nodes that chain without brackets opt back in: CPython frees only such objects
    without recursing, and a chain is built before it is refused as too long.
    """

    span: Span


class Name(Node, frozen=True):
    """One word, or a whole dotted module path such as `a.b`."""

    text: str


# Types


class NamedType(Node, frozen=True):
    name: Name


class ListType(Node, frozen=True, gc=True):
    item: Type


class OptionalType(Node, frozen=True, gc=True):
    item: Type


Type = NamedType | ListType | OptionalType


# Expressions. Parentheses leave no node, and only widen a span.


class IntLiteral(Node, frozen=True):
    """A minus sign before a number is part of the literal, here and for Floats."""

    value: int


class FloatLiteral(Node, frozen=True):
    value: float  # Always finite.


class BooleanLiteral(Node, frozen=True):
    value: bool


class TextLiteral(Node, frozen=True):
    value: str  # Unescaped and dedented; never holds a lone surrogate.


class Interpolation(Node, frozen=True):
    """`f"n = {text(n)}"`: plain pieces and the expressions in the holes."""

    parts: tuple[str | Expression, ...]


class Variable(Node, frozen=True):
    """A lower-case name."""

    name: Name


class Constant(Node, frozen=True):
    """A capitalised name used as a value."""

    name: Name


class EnumMember(Node, frozen=True):
    enum: Name
    member: Name


class FieldAccess(Node, frozen=True, gc=True):
    record: Expression
    field: Name


class Unary(Node, frozen=True, gc=True):
    operator: Literal["not", "-"]
    operand: Expression


class Binary(Node, frozen=True, gc=True):
    left: Expression
    operator: BinaryOperator
    operator_span: Span
    right: Expression


class BuiltinCall(Node, frozen=True):
    """`text(e)`, `some(e)`, `concat(a, b)`: any lower-case name, any arguments."""

    function: Name
    arguments: tuple[Expression, ...]


class NoneLiteral(Node, frozen=True):
    """`none(T)`"""

    type: Type


class FieldValue(Node, frozen=True):
    name: Name
    value: Expression


class RecordLiteral(Node, frozen=True):
    type: Name
    fields: tuple[FieldValue, ...]


class Copy(Node, frozen=True):
    record: Expression
    fields: tuple[FieldValue, ...]


class ListLiteral(Node, frozen=True):
    items: tuple[Expression, ...]


class Comprehension(Node, frozen=True):
    element: Expression
    variable: Name
    source: Expression
    condition: Expression | None


Expression = (
    IntLiteral
    | FloatLiteral
    | BooleanLiteral
    | TextLiteral
    | Interpolation
    | Variable
    | Constant
    | EnumMember
    | FieldAccess
    | Unary
    | Binary
    | BuiltinCall
    | NoneLiteral
    | RecordLiteral
    | Copy
    | ListLiteral
    | Comprehension
)


# The lines indented under a call, `parallel`, `show`, `ask` or a human step


class With(Node, frozen=True):
    """`with name as value`; also a clause of a trigger."""

    name: Name
    value: Expression


class Into(Node, frozen=True):
    name: Name


class Each(Node, frozen=True):
    variable: Name
    source: Expression


class Bound(Node, frozen=True):
    """`max_concurrency N` or `max_items M`"""

    kind: Literal["max_concurrency", "max_items"]
    value: IntLiteral


class OnOutcome(Node, frozen=True):
    outcome: Literal["rejected", "expired"]
    body: Block


StepClause = With | Into | Each | Bound | OnOutcome


# Statements


class Call(Node, frozen=True):
    target: Name
    clauses: tuple[StepClause, ...]


class Parallel(Node, frozen=True):
    target: Name
    clauses: tuple[StepClause, ...]


class Show(Node, frozen=True):
    clauses: tuple[StepClause, ...]


class Ask(Node, frozen=True):
    clauses: tuple[StepClause, ...]


class Human(Node, frozen=True):
    """`human.approve` or `human.review`; also a clause of a tool."""

    kind: Literal["approve", "review"]
    clauses: tuple[StepClause, ...]


class Bind(Node, frozen=True):
    name: Name
    type: Type
    value: Expression


class Give(Node, frozen=True):
    value: Expression | None


class Stop(Node, frozen=True):
    pass


class Branch(Node, frozen=True):
    """One `if` or `else if`. With a `binding`, it is `if present condition as x`."""

    condition: Expression
    binding: Name | None
    body: Block


class If(Node, frozen=True):
    branches: tuple[Branch, ...]
    otherwise: Block | None


class Case(Node, frozen=True):
    pattern: EnumMember
    body: Block


class Match(Node, frozen=True):
    subject: Expression
    cases: tuple[Case, ...]


class For(Node, frozen=True):
    variable: Name
    source: Expression
    body: Block


class While(Node, frozen=True):
    condition: Expression
    body: Block


Step = Call | Parallel | Show | Ask | Human
Statement = Step | Bind | Give | Stop | If | Match | For | While
Block = tuple[Statement, ...]  # Never empty.


# Clauses of declarations


class Description(Node, frozen=True):
    """Also a constraint of a field."""

    text: TextLiteral


class Responsibility(Node, frozen=True):
    text: TextLiteral


class Parameter(Node, frozen=True):
    name: Name
    type: Type


class Takes(Node, frozen=True):
    parameters: tuple[Parameter, ...]


class Gives(Node, frozen=True):
    type: Type


class Requires(Node, frozen=True):
    labels: tuple[Name, ...]


class Secrets(Node, frozen=True):
    names: tuple[Name, ...]  # In any case; the checker asks for capitals.


class Uses(Node, frozen=True):
    target: Name


class UsesMemory(Node, frozen=True):
    """A tool's `uses memory M read`."""

    memory: Name
    access: Literal["read", "write"]


class MemoryScope(Node, frozen=True):
    """A caller's `memory M read`."""

    memory: Name
    access: Literal["read", "write"]


class CallableBy(Node, frozen=True):
    kind: Name  # Any word; only `strategy` and `agent` are right.
    module: Name | None
    name: Name


class ReadOnly(Node, frozen=True):
    pass


class Do(Node, frozen=True):
    body: Block


class Fallback(Node, frozen=True):
    target: Name


class OnFailure(Node, frozen=True):
    family: Name
    action: Fallback | Stop


class OnSchedule(Node, frozen=True):
    schedule: TextLiteral


class OnRequest(Node, frozen=True):
    method: Name
    path: TextLiteral


class Runs(Node, frozen=True):
    kind: Name  # Any word; only `strategy` is right.
    target: Name


class Limit(Node, frozen=True):
    name: Name
    value: IntLiteral


class Limits(Node, frozen=True):
    """A module's `limits run`, or a trigger's `limits`."""

    entries: tuple[Limit, ...]


Clause = (
    Description
    | Responsibility
    | Takes
    | Gives
    | Requires
    | Secrets
    | Uses
    | UsesMemory
    | MemoryScope
    | CallableBy
    | Human
    | ReadOnly
    | Do
    | OnFailure
    | OnSchedule
    | OnRequest
    | Runs
    | With
    | Limits
)


# Fields


class Format(Node, frozen=True):
    format: TextLiteral


class Length(Node, frozen=True):
    """`length 0..5`, or `length 3` with no `high`."""

    low: IntLiteral
    high: IntLiteral | None


class Min(Node, frozen=True):
    value: IntLiteral | FloatLiteral


class Max(Node, frozen=True):
    value: IntLiteral | FloatLiteral


Constraint = Format | Length | Min | Max | Description


class Field(Node, frozen=True):
    name: Name
    type: Type
    constraints: tuple[Constraint, ...]
    default: Expression | None


# Declarations


class Define(Node, frozen=True):
    name: Name
    type: Type
    value: Expression


class Record(Node, frozen=True):
    """`type Name`, perhaps with no fields."""

    name: Name
    fields: tuple[Field, ...]


class Enum(Node, frozen=True):
    name: Name
    members: tuple[Name, ...]  # Never empty.


class Memory(Node, frozen=True):
    name: Name


class Runnable(Node, frozen=True):
    """A function, tool, skill, strategy or agent."""

    kind: RunnableKind
    name: Name
    clauses: tuple[Clause, ...]


class Trigger(Node, frozen=True):
    name: Name
    clauses: tuple[Clause, ...]


class Broken(Node, frozen=True):
    """A declaration or import that did not parse, and has been reported.

    Its name exists, and nothing else is known about it.
    """

    kind: DeclarationKind | None  # None if the opening word was itself the fault.
    name: Name


Declaration = Define | Record | Enum | Memory | Runnable | Trigger | Broken


class Import(Node, frozen=True):
    kind: Literal["type", "define", "memory", RunnableKind]
    name: Name
    module: Name


class Module(Node, frozen=True):
    """One file. The parser reports a header, import or `limits run` out of place."""

    name: Name | None  # None if the `module` line is missing or broken; reported.
    imports: tuple[Import, ...]
    limits: Limits | None
    declarations: tuple[Declaration, ...]


def children(node: Node) -> Iterator[Node]:
    """The nodes directly inside `node`, in source order."""
    for value in structs.astuple(node):
        if isinstance(value, Node):
            yield value
        elif isinstance(value, tuple):
            yield from (item for item in value if isinstance(item, Node))


def walk(node: Node) -> Iterator[Node]:
    """`node` and everything inside it, parents first, in source order."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed([*children(node)]))
