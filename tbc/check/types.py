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


class Scalar(Enum):
    TEXT = "Text"
    BOOLEAN = "Boolean"
    INT = "Int"
    FLOAT = "Float"
    DATE = "Date"

    def __str__(self) -> str:
        return self.value


class ListOf(Struct, frozen=True):
    item: Type

    def __str__(self) -> str:
        return f"List of {self.item}"


class OptionalOf(Struct, frozen=True):
    item: Type

    def __str__(self) -> str:
        return f"Optional of {self.item}"


class RecordType(Struct, frozen=True):
    ref: Ref

    def __str__(self) -> str:
        return self.ref.name


class EnumType(Struct, frozen=True):
    ref: Ref

    def __str__(self) -> str:
        return self.ref.name


class Unknown(Struct, frozen=True):
    """Stands for a type after an error was reported. No valid program holds one."""

    def __str__(self) -> str:
        return "?"


Type: TypeAlias = Scalar | ListOf | OptionalOf | RecordType | EnumType | Unknown

TEXT: Final = Scalar.TEXT
BOOLEAN: Final = Scalar.BOOLEAN
INT: Final = Scalar.INT
FLOAT: Final = Scalar.FLOAT
DATE: Final = Scalar.DATE
NUMBERS: Final = (INT, FLOAT)
UNKNOWN: Final = Unknown()
APPROVAL: Final = RecordType(Ref("", "Approval"))
FAILURE: Final = RecordType(Ref("", "Failure"))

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
