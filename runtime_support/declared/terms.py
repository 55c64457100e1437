"""The conditions under which a call may start."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import msgspec

DistinctFrom: TypeAlias = Literal["initiator", "previous", "initiator_and_previous"]


class Gate(msgspec.Struct, frozen=True, kw_only=True):
    """Who may decide, and for how long. A callable role takes a tool's arguments."""

    role: str | Callable[..., str] | None = None
    timeout_ms: int | None = None
    distinct_from: DistinctFrom | None = None

    @property
    def checks_initiator(self) -> bool:
        return self.distinct_from in ("initiator", "initiator_and_previous")
