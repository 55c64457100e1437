"""The resolved program: what the checker gives to emit, audit and the language server.

    program = check(modules).program
    program[Ref("shop.refunds", "Refund")].uses

Its parts are in `types`, `expressions` and `statements`. After errors the program is
partial: what could not be resolved is left out, or is `Unknown` or `Invalid`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import ClassVar, Literal, TypeAlias

from msgspec import Struct

from tbc.check.expressions import Argument, Expression, Local
from tbc.check.statements import Block, CallableKind, Check, Fail, Gate
from tbc.check.types import (
    BUILT_IN_FIELDS,
    TIMESTAMP,
    CallEntry,
    Named,
    RecordType,
    Ref,
    Scalar,
    Type,
    UnionType,
)
from tbc.diagnostics import Span

Access: TypeAlias = Literal["read", "write"]
Family: TypeAlias = Literal["business", "authority", "provider", "handler"]
CallerKind: TypeAlias = Literal["skill", "strategy", "agent"]
Path: TypeAlias = tuple[str, ...]  # `order.id` is ("order", "id").


class Declared(Struct, frozen=True, kw_only=True):
    """`span` is the whole declaration, and `kind` (on each class) is its keyword."""

    ref: Ref
    span: Span


class Constant(Declared, frozen=True, kw_only=True):
    """`value` is made of literals, as a field's default is."""

    kind: ClassVar[Literal["define"]] = "define"
    type: Type
    value: Expression


class Field(Struct, frozen=True, kw_only=True):
    """A record's field, or a parameter. A `length` may have no upper end.

    `default` is a Literal, an EnumMember or Absent, or a ListLiteral, MapLiteral,
    `some`, Widen or Include of those.
    """

    name: str
    type: Type
    span: Span
    format: Literal["digits"] | None = None
    length: tuple[int, int | None] | None = None
    min: int | float | Decimal | None = None
    max: int | float | Decimal | None = None
    places: int | None = None
    pattern: str | None = None
    hidden: bool = False
    description: str | None = None
    default: Expression | None = None

    @property
    def is_constrained(self) -> bool:
        rules = self.format, self.length, self.min, self.max, self.places, self.pattern
        return any(rule is not None for rule in rules)


class Record(Declared, frozen=True, kw_only=True):
    kind: ClassVar[Literal["type"]] = "type"
    fields: tuple[Field, ...]


class Enum(Declared, frozen=True, kw_only=True):
    """`json_names` has the members that name their JSON form."""

    kind: ClassVar[Literal["enum"]] = "enum"
    members: tuple[str, ...]
    json_names: Mapping[str, str] = {}


class Member(Struct, frozen=True):
    """`tag` is a record's value for its union's `key`."""

    type: Type
    tag: str | None
    span: Span


class Union(Declared, frozen=True, kw_only=True):
    """`key` tells its records apart in JSON. It is None if nothing needs to."""

    kind: ClassVar[Literal["union"]] = "union"
    members: tuple[Member, ...]
    key: str | None


class Memory(Declared, frozen=True, kw_only=True):
    kind: ClassVar[Literal["memory"]] = "memory"


class Pin(Struct, frozen=True):
    """`with order.id as value`"""

    path: Path
    value: Expression
    span: Span


class GateTerm(Struct, frozen=True, kw_only=True):
    """`human.approve` on a call's arguments. The two `Fail`s may read `approval`."""

    gate: Gate
    when: Expression | None
    context: Expression | None
    editable: tuple[Path, ...]
    approval: Local
    on_rejected: Fail | None
    on_expired: Fail | None
    span: Span


class Terms(Struct, frozen=True):
    """What a call of X must pass. It is false when there is nothing.

    They read X's own `parameters` and, under `uses`, the agent's. Of a name that is
    both, a pin reads the agent's and the others X's. What a check names with `present`
    is for the later checks, and for the gates.
    """

    pins: tuple[Pin, ...] = ()
    checks: tuple[Check, ...] = ()
    gates: tuple[GateTerm, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.pins or self.checks or self.gates)


class Use(Struct, frozen=True):
    """One entry of `uses`. Only an agent's has terms."""

    target: Ref
    kind: CallableKind
    span: Span
    terms: Terms = Terms()


class Caller(Struct, frozen=True):
    """One entry of `callable_by`. Its module may be outside the build."""

    ref: Ref
    kind: CallerKind
    span: Span


class MemoryAccess(Struct, frozen=True):
    """Access to a memory: needed by a tool, or declared by what calls it."""

    memory: Ref
    access: Access
    span: Span


class Signed(Declared, frozen=True, kw_only=True):
    """What every callable declaration has. `takes` holds the parameters' rules."""

    description: str | None
    parameters: tuple[Local, ...]
    takes: tuple[Field, ...]
    gives: Type | None


class Function(Signed, frozen=True, kw_only=True):
    """`recursive`: it is on a cycle of calls."""

    kind: ClassVar[Literal["function"]] = "function"
    body: Block
    recursive: bool = False


class Tool(Signed, frozen=True, kw_only=True):
    kind: ClassVar[Literal["tool"]] = "tool"
    requires: tuple[str, ...]
    secrets: tuple[str, ...]
    memory: tuple[MemoryAccess, ...]
    read_only: bool = False
    callable_by: tuple[Caller, ...] = ()
    terms: Terms = Terms()


class Fallback(Struct, frozen=True):
    """`arguments` read the skill's parameters and opening binds.

    Each parameter named in `failure_parameters` receives the `Failure`.
    """

    target: Ref
    kind: CallableKind
    arguments: tuple[Argument, ...]
    failure_parameters: tuple[str, ...]
    span: Span


class Recovery(Struct, frozen=True):
    """`on failure FAMILY`. Without a fallback, it holds `stop`."""

    family: Family
    fallback: Fallback | None
    span: Span


class Skill(Signed, frozen=True, kw_only=True):
    """`body[:opening]` is the `bind`s that open it, which `on_failure` leaves out."""

    kind: ClassVar[Literal["skill"]] = "skill"
    uses: tuple[Use, ...]
    memory: tuple[MemoryAccess, ...]
    body: Block
    opening: int
    on_failure: tuple[Recovery, ...]
    callable_by: tuple[Caller, ...] = ()
    terms: Terms = Terms()


class Strategy(Signed, frozen=True, kw_only=True):
    kind: ClassVar[Literal["strategy"]] = "strategy"
    uses: tuple[Use, ...]
    memory: tuple[MemoryAccess, ...]
    body: Block


class Agent(Signed, frozen=True, kw_only=True):
    """One without a signature has no parameters and no `gives`.

    `checks` are of its answer, which they read as `result`.
    """

    kind: ClassVar[Literal["agent"]] = "agent"
    responsibility: str
    uses: tuple[Use, ...]
    callable_by: tuple[Caller, ...]
    memory: tuple[MemoryAccess, ...]
    result: Local | None = None
    checks: tuple[Check, ...] = ()


class Schedule(Struct, frozen=True):
    """The text as written: `every 30s`, `every hour` or five-field cron."""

    text: str


class Route(Struct, frozen=True):
    method: str
    path: str


class Payload(Struct, frozen=True):
    """`with name as payload.a.b` has the path ("a", "b")."""

    name: str
    path: tuple[str, ...]
    span: Span


class Trigger(Declared, frozen=True, kw_only=True):
    """An Argument is as a field's default, or a (perhaps converted) ConstantValue."""

    kind: ClassVar[Literal["trigger"]] = "trigger"
    on: Schedule | Route
    runs: Ref
    arguments: tuple[Argument | Payload, ...]
    max_runs_per_day: int
    timeout_ms: int


Executable: TypeAlias = Function | Tool | Skill | Strategy | Agent
Declaration: TypeAlias = (
    Constant | Record | Enum | Union | Memory | Executable | Trigger
)


class OfType(Struct, frozen=True):
    """Any value of a type, or of the field at `path` in one."""

    type: Named | Scalar
    path: Path

    def __str__(self) -> str:
        return ".".join((str(self.type), *self.path))


class ResultOf(Struct, frozen=True):
    """A tool's result, and its failure's message."""

    tool: Ref

    def __str__(self) -> str:
        return self.tool.name


class ParameterOf(Struct, frozen=True):
    owner: Ref
    name: str

    def __str__(self) -> str:
        return f"{self.owner.name}.{self.name}"


class Model(Struct, frozen=True):
    """What an agent's model writes or is shown. With no `agent`, any one's."""

    agent: Ref | None

    def __str__(self) -> str:
        return self.agent.name if self.agent else "model"


class ArgumentsOf(Struct, frozen=True):
    """A tool's arguments: all of them, or the parameter and its fields in `path`."""

    tool: Ref
    path: Path

    def __str__(self) -> str:
        return ".".join((self.tool.name, *self.path))


class Requiring(Struct, frozen=True):
    """The arguments of each tool that requires `label`."""

    label: str

    def __str__(self) -> str:
        return self.label


Source: TypeAlias = OfType | ResultOf | ParameterOf | Model
Sink: TypeAlias = ArgumentsOf | Requiring | Model


class Never(Struct, frozen=True):
    """`trusted` is what `except through` names. `span` includes those lines."""

    source: Source
    sink: Sink
    trusted: tuple[Ref, ...]
    span: Span

    def __str__(self) -> str:
        return f"never {self.source} reaches {self.sink}"

    @property
    def promise(self) -> str:
        """With what it trusts, without which it would claim too much."""
        trusted = ", ".join(ref.name for ref in self.trusted)
        return f"{self}, except through {trusted}" if trusted else str(self)


class Module(Struct, frozen=True, kw_only=True):
    """`span` is the `module` line; `limits` and `declarations` are in source order."""

    name: str
    span: Span
    imports: tuple[Ref, ...]
    limits: Mapping[str, int]
    declarations: tuple[Declaration, ...]
    nevers: tuple[Never, ...] = ()


class CallGraph(Struct, frozen=True):
    """Who runs whom, among all executables and triggers.

    `calls` has each one's callees, with the first place that runs each. `order` has
    each group that call each other after all that they call. `lowest_limits` are those
    of all the modules that one reaches, and `limited_by` says which module set each.
    """

    calls: Mapping[Ref, Mapping[Ref, Span]]
    order: list[list[Ref]]
    lowest_limits: Mapping[Ref, Mapping[str, int]]
    limited_by: Mapping[Ref, Mapping[str, str]]

    def reaching(self, ends: Iterable[Ref]) -> set[Ref]:
        """These, and all that may run one of them."""
        found = set(ends)
        for component in self.order:
            if any(not found.isdisjoint(self.calls[ref]) for ref in component):
                found.update(component)
        return found


class Program(Struct, frozen=True):
    """`modules` is ordered by name. The built-in records are not in `declarations`."""

    modules: Mapping[str, Module]
    declarations: Mapping[Ref, Declaration]
    graph: CallGraph

    def __getitem__(self, ref: Ref) -> Declaration:
        return self.declarations[ref]

    def members(self, of: Type) -> list[Type]:
        """Those of a union. Any other type has none."""
        union = self[of.ref] if isinstance(of, UnionType) else None
        return [each.type for each in union.members] if isinstance(union, Union) else []

    def fields(self, of: RecordType | CallEntry) -> tuple[Field, ...]:
        """Also those of a built-in record, which are nowhere in the source."""
        if isinstance(of, RecordType) and of in BUILT_IN_FIELDS:
            types, span = BUILT_IN_FIELDS[of], Span("", 1, 1, 1, 1)
        elif isinstance(owner := self[of.ref], Record):
            return owner.fields
        else:
            assert isinstance(of, CallEntry) and isinstance(owner, Signed)
            types, span = entry_fields(of, owner.parameters, owner.gives), owner.span
        return tuple(Field(name=n, type=type, span=span) for n, type in types.items())


def parts_of(node: Declaration) -> Sequence[Field | Member]:
    """What a value of a record or a union holds."""
    if isinstance(node, Record):
        return node.fields
    return node.members if isinstance(node, Union) else ()


def entry_fields(
    entry: CallEntry, parameters: tuple[Local, ...], gives: Type | None
) -> dict[str, Type]:
    """What an item of `calls` or `completed` holds, given its callee's signature."""
    fields = {each.name: each.type for each in parameters} | {"at": TIMESTAMP}
    return fields | {"result": gives} if gives and entry.completed else fields
