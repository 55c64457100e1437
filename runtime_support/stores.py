"""What `Runtime(store=...)` asks of a durable back end.

A store drives a run with its own `Effects`, in this process or in another.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from .declared.declarations import Declaration
    from .requests import HumanRequest, Response
    from .running.setup import Launch, Setup


class Store(Protocol):
    async def start(self, setup: Setup, launch: Launch) -> object:
        """Begin the run, or continue or repeat the one that has its id."""

    async def resume(
        self,
        setup: Setup,
        entry: Declaration,
        run_id: str,
        *,
        retry: bool,
        accept_changes: bool,
    ) -> object: ...

    async def decide(
        self, setup: Setup, request_id: str, response: Response
    ) -> None: ...

    async def requests(
        self, setup: Setup, labels: Mapping[str, str], run_id: str | None
    ) -> Sequence[HumanRequest]:
        """The open requests, oldest first, of the runs that have all these labels."""

    async def request(self, setup: Setup, request_id: str) -> HumanRequest: ...

    async def supply(
        self, setup: Setup, run_id: str, position: str, result: object
    ) -> None:
        """Record the JSON-shaped result of a tool call whose outcome is unknown."""

    async def cancel(self, setup: Setup, run_id: str) -> None: ...

    async def aclose(self) -> None: ...
