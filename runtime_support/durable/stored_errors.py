"""Errors as data."""

from typing import Self

import msgspec

from .. import errors
from ..errors import TbError, Transient


class StoredError(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: str
    message: str
    source: str | None = None
    positions: tuple[str, ...] = ()
    retry_after: float | None = None

    def __post_init__(self) -> None:
        kind = getattr(errors, self.kind, None)
        if not (isinstance(kind, type) and issubclass(kind, TbError)):
            raise ValueError(f"there is no error {self.kind!r}")

    @classmethod
    def of(cls, error: TbError) -> Self:
        # A host's own subclass is stored as the nearest class of ours.
        kind = next(c for c in type(error).__mro__ if c.__module__ == errors.__name__)
        retry_after = error.retry_after if isinstance(error, Transient) else None
        return cls(
            kind.__name__, error.message, error.source, error.positions, retry_after
        )

    def is_a(self, kind: type[TbError]) -> bool:
        return issubclass(getattr(errors, self.kind), kind)

    def revive(self) -> TbError:
        error: TbError = getattr(errors, self.kind)(self.message, source=self.source)
        error.positions = self.positions
        if isinstance(error, Transient):
            error.retry_after = self.retry_after
        return error
