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
from typing import ClassVar, Literal

from msgspec import Struct, structs

from tbc.diagnostics import Span

Container = Literal["List", "Optional", "Map"]
RunnableKind = Literal["function", "tool", "skill", "strategy", "agent"]
DeclarationKind = Literal[
    "define", "type", "enum", "union", "memory", "trigger", RunnableKind
]
BinaryOperator = Literal[
    "or", "and", "==", "!=", "<", "<=", ">", ">=", "in", "not in",
    "+", "-", "++", "*", "/", "//", "%",
]  # fmt: skip


class Node(Struct, frozen=True, gc=False):
    """Trees hold no cycles, so the garbage collector need not walk them.

    Nodes that chain without brackets opt back in: CPython frees only such objects
    without recursing, and a chain is built before it is refused as too long.
    """

    span: Span


class Name(Node, frozen=True):
    """One word, or a whole dotted module path such as `a.b`."""

    text: str


class Path(Node, frozen=True):
    """A name, and the fields after it: `order.id`."""

    names: tuple[Name, ...]


# Types


class NamedType(Node, frozen=True):
    name: Name


class ContainerType(Node, frozen=True, gc=True):
    container: Container
    item: Type


Type = NamedType | ContainerType


# Expressions. Parentheses leave no node, and only widen a span.


class IntLiteral(Node, frozen=True):
    """A minus sign before a number is part of the literal, here and for Floats."""

    value: int


class FloatLiteral(Node, frozen=True):
    digits: str  # As written, for a Decimal's sake. As a Float, it is finite.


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


class Loop(Node, frozen=True):
    variable: Name
    source: Expression
    condition: Expression | None


class Comprehension(Node, frozen=True):
    element: Expression
    loops: tuple[Loop, ...]


class Pair(Node, frozen=True):
    key: Expression
    value: Expression


class MapLiteral(Node, frozen=True):
    pairs: tuple[Pair, ...]


class MapComprehension(Node, frozen=True):
    pair: Pair
    loops: tuple[Loop, ...]


class Index(Node, frozen=True, gc=True):
    value: Expression
    index: Expression


class Conditional(Node, frozen=True, gc=True):
    then: Expression
    condition: Expression
    otherwise: Expression


class IsMember(Node, frozen=True, gc=True):
    value: Expression
    member: Type


class ShortCall(Node, frozen=True):
    """`Name(a, p as b)`"""

    target: Name
    arguments: tuple[Expression | FieldValue, ...]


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
    | MapLiteral
    | MapComprehension
    | Index
    | Conditional
    | IsMember
    | ShortCall
)


# The lines indented under a call, `parallel`, `show`, `ask` or a human step


class With(Node, frozen=True):
    """`with name as value`; also a clause of a trigger. Only a pin's path is longer."""

    path: Path
    value: Expression

    @property
    def name(self) -> Name:
        return self.path.names[0]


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


class Gives(Node, frozen=True):
    """Also a clause of a declaration."""

    type: Type


class Editable(Node, frozen=True):
    paths: tuple[Path, ...]


class Undo(Node, frozen=True):
    call: ShortCall


StepClause = With | Into | Each | Bound | OnOutcome | Gives | Editable | Undo


# Statements


class Call(Node, frozen=True):
    target: Name
    clauses: tuple[StepClause, ...]


class CallStatement(Node, frozen=True):
    call: ShortCall
    clauses: tuple[Undo, ...]


class Parallel(Node, frozen=True):
    target: Name
    clauses: tuple[StepClause, ...]


class Show(Node, frozen=True):
    clauses: tuple[StepClause, ...]


class Ask(Node, frozen=True):
    clauses: tuple[StepClause, ...]


class Human(Node, frozen=True):
    """`human.approve` or `human.review`; also a term."""

    kind: Literal["approve", "review"]
    when: Expression | None
    clauses: tuple[StepClause, ...]


class Bind(Node, frozen=True):
    name: Name
    type: Type | None
    value: Expression
    clauses: tuple[Undo, ...]


class Give(Node, frozen=True):
    value: Expression | None
    clauses: tuple[Undo, ...]


class Fail(Node, frozen=True):
    message: Expression


class Check(Node, frozen=True):
    """Also a term. With a `binding`, it is `check present condition as x`."""

    condition: Expression
    binding: Name | None
    message: Expression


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
    pattern: EnumMember | Type
    binding: Name | None
    body: Block


class Match(Node, frozen=True):
    subject: Expression
    cases: tuple[Case, ...]
    otherwise: Block | None


class For(Node, frozen=True):
    variable: Name
    source: Expression
    body: Block


class While(Node, frozen=True):
    condition: Expression
    body: Block


Step = Call | CallStatement | Parallel | Show | Ask | Human
Statement = Step | Bind | Give | Stop | Fail | Check | If | Match | For | While
Block = tuple[Statement, ...]  # Never empty.


# Clauses of declarations


class Description(Node, frozen=True):
    """Also a constraint of a field."""

    text: TextLiteral


class Responsibility(Node, frozen=True):
    text: Expression


class Takes(Node, frozen=True):
    parameters: tuple[Field, ...]


class Requires(Node, frozen=True):
    labels: tuple[Name, ...]


class Secrets(Node, frozen=True):
    names: tuple[Name, ...]  # In any case; the checker asks for capitals.


class Uses(Node, frozen=True):
    targets: tuple[Name, ...]
    terms: tuple[With | Check | Human, ...]


class UsesMemory(Node, frozen=True):
    """A tool's `uses memory M read`."""

    memory: Name
    access: Literal["read", "write"]


class MemoryScope(Node, frozen=True):
    """A caller's `memory M read`."""

    memory: Name
    access: Literal["read", "write"]


class Caller(Node, frozen=True):
    kind: Name | None  # Any word. Without one, it is that of the caller before.
    module: Name | None
    name: Name


class CallableBy(Node, frozen=True):
    callers: tuple[Caller, ...]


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
    """`max_steps as 200`, or `max_run_ms as minutes(5)`"""

    name: Name
    value: IntLiteral | BuiltinCall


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
    | Check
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
    """`length 0..5`, or with no `high`, `length 3` or the range `length 1..`."""

    low: IntLiteral
    is_range: bool
    high: IntLiteral | None


class Pattern(Node, frozen=True):
    pattern: TextLiteral


class Places(Node, frozen=True):
    count: IntLiteral


class Hidden(Node, frozen=True):
    pass


class Min(Node, frozen=True):
    value: IntLiteral | FloatLiteral


class Max(Node, frozen=True):
    value: IntLiteral | FloatLiteral


Constraint = Format | Pattern | Length | Min | Max | Places | Description | Hidden


class Field(Node, frozen=True):
    """Also a parameter."""

    name: Name
    type: Type
    constraints: tuple[Constraint, ...]
    default: Expression | None


# Declarations


class Define(Node, frozen=True):
    kind: ClassVar[DeclarationKind] = "define"
    name: Name
    type: Type
    value: Expression


class Record(Node, frozen=True):
    """`type Name`, perhaps with no fields."""

    kind: ClassVar[DeclarationKind] = "type"
    name: Name
    fields: tuple[Field, ...]


class Member(Node, frozen=True):
    name: Name
    json_name: TextLiteral | None


class Enum(Node, frozen=True):
    kind: ClassVar[DeclarationKind] = "enum"
    name: Name
    members: tuple[Member, ...]  # Never empty.


class Variant(Node, frozen=True):
    """A member of a union."""

    type: Type
    tag: TextLiteral | None


class Union(Node, frozen=True):
    kind: ClassVar[DeclarationKind] = "union"
    name: Name
    key: Name | TextLiteral | None
    members: tuple[Variant, ...]  # Never empty.


class Memory(Node, frozen=True):
    kind: ClassVar[DeclarationKind] = "memory"
    name: Name


class Runnable(Node, frozen=True):
    """A function, tool, skill, strategy or agent."""

    kind: RunnableKind
    name: Name
    clauses: tuple[Clause, ...]


class Trigger(Node, frozen=True):
    kind: ClassVar[DeclarationKind] = "trigger"
    name: Name
    clauses: tuple[Clause, ...]


class Broken(Node, frozen=True):
    """A declaration or import that did not parse, and has been reported.

    Its name exists, and nothing else is known about it. `mended` is the declaration
    without its faulty lines, for an editor to look names up in.
    """

    kind: DeclarationKind | None  # None if the opening word was itself the fault.
    name: Name
    mended: Declaration | None = None


Declaration = Define | Record | Enum | Union | Memory | Runnable | Trigger | Broken


class Except(Node, frozen=True):
    """`except through A, B`"""

    names: tuple[Name, ...]


class Never(Node, frozen=True):
    source: Path
    sink: Path
    exceptions: tuple[Except, ...]


class Import(Node, frozen=True):
    kind: Literal["type", "define", "memory", RunnableKind]
    names: tuple[Name, ...]
    module: Name


class Module(Node, frozen=True):
    """One file. The parser reports a header, import or `limits run` out of place."""

    name: Name | None  # None if the `module` line is missing or broken; reported.
    imports: tuple[Import, ...]
    limits: Limits | None
    declarations: tuple[Declaration, ...]
    nevers: tuple[Never, ...] = ()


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
