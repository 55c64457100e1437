"""The types of the language, and references to declarations.

All are hashable values; `str()` spells a type as the source does.
"""

from __future__ import annotations

from enum import Enum
from typing import Final, TypeAlias

from msgspec import Struct


class Ref(Struct, frozen=True, order=True, gc=False):
    """Names a declaration. The built-in records have the module ""."""

    module: str
    name: str

    def __str__(self) -> str:
        return f"{self.module}.{self.name}" if self.module else self.name


class Traits(Struct, frozen=True):
    """`python` is the module and name of its class; `tb` is the support library.

    `json_kinds` is what it is read from. It is empty for the one that may be anything.
    """

    name: str
    python: tuple[str, str]
    json_kinds: tuple[str, ...]
    is_number: bool = False
    is_ordered: bool = False
    has_text: bool = True


_TEXT, _NUMBER = ("text",), ("a number",)


class Scalar(Enum):
    """The built-in types that hold no other type. Each one's value is its name."""

    TEXT = Traits("Text", ("", "str"), _TEXT)
    BOOLEAN = Traits("Boolean", ("", "bool"), ("a Boolean",))
    INT = Traits("Int", ("", "int"), _NUMBER, is_number=True, is_ordered=True)
    FLOAT = Traits("Float", ("", "float"), _NUMBER, is_number=True, is_ordered=True)
    DECIMAL = Traits(
        "Decimal",
        ("decimal", "Decimal"),
        (*_TEXT, *_NUMBER),
        is_number=True,
        is_ordered=True,
    )
    DATE = Traits("Date", ("datetime", "date"), _TEXT, is_ordered=True)
    TIMESTAMP = Traits("Timestamp", ("datetime", "datetime"), _TEXT, is_ordered=True)
    DURATION = Traits("Duration", ("datetime", "timedelta"), _TEXT, is_ordered=True)
    JSON = Traits("Json", ("tb", "Json"), ())
    FILE = Traits("File", ("tb", "File"), ("an object",), has_text=False)

    def __new__(cls, traits: Traits) -> Scalar:
        scalar = object.__new__(cls)
        scalar._value_ = traits.name
        return scalar

    def __init__(self, traits: Traits) -> None:
        self.python = traits.python
        self.json_kinds = traits.json_kinds
        self.is_number = traits.is_number
        self.is_ordered = traits.is_ordered
        self.has_text = traits.has_text

    def __str__(self) -> str:
        return str(self.value)


class ListOf(Struct, frozen=True):
    item: Type

    def __str__(self) -> str:
        return f"List of {self.item}"


class OptionalOf(Struct, frozen=True):
    item: Type

    def __str__(self) -> str:
        return f"Optional of {self.item}"


class MapOf(Struct, frozen=True):
    """Its keys are Text."""

    item: Type

    def __str__(self) -> str:
        return f"Map of {self.item}"


class RecordType(Struct, frozen=True):
    ref: Ref

    def __str__(self) -> str:
        return self.ref.name


class EnumType(Struct, frozen=True):
    ref: Ref

    def __str__(self) -> str:
        return self.ref.name


class UnionType(Struct, frozen=True):
    ref: Ref

    def __str__(self) -> str:
        return self.ref.name


class CallEntry(Struct, frozen=True):
    """An item of `calls(X)` or `completed(X)`: a record that no source can name."""

    ref: Ref
    completed: bool

    def __str__(self) -> str:
        return f"{'completed ' * self.completed}call of {self.ref.name}"


class Unknown(Struct, frozen=True):
    """Stands for a type after an error was reported. No valid program holds one."""

    def __str__(self) -> str:
        return "?"


Container: TypeAlias = ListOf | OptionalOf | MapOf
Named: TypeAlias = RecordType | EnumType | UnionType
Type: TypeAlias = Scalar | Container | Named | CallEntry | Unknown

TEXT: Final = Scalar.TEXT
BOOLEAN: Final = Scalar.BOOLEAN
INT: Final = Scalar.INT
FLOAT: Final = Scalar.FLOAT
DATE: Final = Scalar.DATE
DECIMAL: Final = Scalar.DECIMAL
TIMESTAMP: Final = Scalar.TIMESTAMP
DURATION: Final = Scalar.DURATION
JSON: Final = Scalar.JSON
FILE: Final = Scalar.FILE
NUMBERS: Final = tuple(scalar for scalar in Scalar if scalar.is_number)
UNKNOWN: Final = Unknown()
APPROVAL: Final = RecordType(Ref("", "Approval"))
FAILURE: Final = RecordType(Ref("", "Failure"))

FILE_FIELDS: Final[dict[str, Type]] = {"name": TEXT, "media_type": TEXT}
BUILT_IN_FIELDS: Final[dict[RecordType, dict[str, Type]]] = {
    APPROVAL: {
        "decision": TEXT,
        "request_id": TEXT,
        "run_id": TEXT,
        "accepted_at": TEXT,
        "subject_ref": OptionalOf(TEXT),
        "comment": OptionalOf(TEXT),
        "attested_roles": ListOf(TEXT),
    },
    FAILURE: {"family": TEXT, "message": TEXT},
}


def innermost(type: Type) -> Scalar | Named | CallEntry | Unknown:
    """`Int` for `List of Optional of Int`."""
    while isinstance(type, Container):
        type = type.item
    return type
