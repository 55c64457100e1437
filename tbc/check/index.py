"""What each name in the source refers to, for the language server."""

from typing import Literal, TypeAlias

from msgspec import Struct

from tbc.check.types import Ref, Type
from tbc.diagnostics import Span

NameKind: TypeAlias = Literal[
    "module", "declaration", "parameter", "local", "field", "member"
]


class Occurrence(Struct, frozen=True):
    """One name in the source. Where a name is defined, `span` equals `definition`.

    `definition` is None for a field of a built-in record. A declaration has a `ref`,
    and a parameter, local, field or member has a `type`.
    """

    span: Span
    definition: Span | None
    kind: NameKind
    type: Type | None = None
    ref: Ref | None = None
