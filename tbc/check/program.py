"""The resolved program: what the checker gives to emit, audit and the language server.

    program = check(modules).program
    program[Ref("shop.refunds", "Refund")].uses

Its parts are in `types`, `expressions` and `statements`. After errors the program is
partial: what could not be resolved is left out, or is `Unknown` or `Invalid`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar, Literal, TypeAlias

from msgspec import Struct

from tbc.check.expressions import Argument, Expression, Local
from tbc.check.statements import Block, CallableKind, Gate
from tbc.check.types import Ref, Type
from tbc.diagnostics import Span

Access: TypeAlias = Literal["read", "write"]
Family: TypeAlias = Literal["business", "authority", "provider", "handler"]


class Declared(Struct, frozen=True, kw_only=True):
    """`span` is the whole declaration, and `kind` (on each class) is its keyword."""

    ref: Ref
    span: Span


class Constant(Declared, frozen=True, kw_only=True):
    """`value` is a Literal or an EnumMember."""

    kind: ClassVar[Literal["define"]] = "define"
    type: Type
    value: Expression


class Field(Struct, frozen=True, kw_only=True):
    """`default` is a Literal, an EnumMember, Absent or an empty ListLiteral."""

    name: str
    type: Type
    span: Span
    format: Literal["digits"] | None = None
    length: tuple[int, int] | None = None
    min: int | float | None = None
    max: int | float | None = None
    description: str | None = None
    default: Expression | None = None


class Record(Declared, frozen=True, kw_only=True):
    kind: ClassVar[Literal["type"]] = "type"
    fields: tuple[Field, ...]


class Enum(Declared, frozen=True, kw_only=True):
    kind: ClassVar[Literal["enum"]] = "enum"
    members: tuple[str, ...]


class Memory(Declared, frozen=True, kw_only=True):
    kind: ClassVar[Literal["memory"]] = "memory"


class Use(Struct, frozen=True):
    """One entry of `uses`."""

    target: Ref
    kind: CallableKind
    span: Span


class Caller(Struct, frozen=True):
    """One entry of `callable_by`. Its module may be outside the build."""

    ref: Ref
    kind: Literal["strategy", "agent"]
    span: Span


class Scope(Struct, frozen=True):
    """Access to a memory: needed by a tool, or declared by what calls it."""

    memory: Ref
    access: Access
    span: Span


class Signed(Declared, frozen=True, kw_only=True):
    """What every callable declaration has."""

    description: str | None
    parameters: tuple[Local, ...]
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
    memory: tuple[Scope, ...]
    approval: Gate | None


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
    """The `Bind`s that open `body` are not guarded by `on_failure`."""

    kind: ClassVar[Literal["skill"]] = "skill"
    uses: tuple[Use, ...]
    memory: tuple[Scope, ...]
    body: Block
    on_failure: tuple[Recovery, ...]


class Strategy(Signed, frozen=True, kw_only=True):
    kind: ClassVar[Literal["strategy"]] = "strategy"
    uses: tuple[Use, ...]
    memory: tuple[Scope, ...]
    body: Block


class Agent(Signed, frozen=True, kw_only=True):
    """One without a signature has no parameters and no `gives`."""

    kind: ClassVar[Literal["agent"]] = "agent"
    responsibility: str
    uses: tuple[Use, ...]
    callable_by: tuple[Caller, ...]
    memory: tuple[Scope, ...]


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
    """An Argument is a Literal, an EnumMember or a (perhaps widened) ConstantValue."""

    kind: ClassVar[Literal["trigger"]] = "trigger"
    on: Schedule | Route
    runs: Ref
    arguments: tuple[Argument | Payload, ...]
    max_runs_per_day: int
    timeout_ms: int


Executable: TypeAlias = Function | Tool | Skill | Strategy | Agent
Declaration: TypeAlias = Constant | Record | Enum | Memory | Executable | Trigger


class Module(Struct, frozen=True, kw_only=True):
    """`span` is the `module` line; `limits` and `declarations` are in source order."""

    name: str
    span: Span
    imports: tuple[Ref, ...]
    limits: Mapping[str, int]
    declarations: tuple[Declaration, ...]


class Program(Struct, frozen=True):
    """`modules` is ordered by name. The built-in records are not in `declarations`."""

    modules: Mapping[str, Module]
    declarations: Mapping[Ref, Declaration]

    def __getitem__(self, ref: Ref) -> Declaration:
        return self.declarations[ref]
