"""Each topic's bulletins, on a board: a log that no worker is given.

A board times out after its first bulletin, and can still be read. The next post begins
another with what still stands, as it does when one is full.
"""

from datetime import timedelta

from temporalio.common import WorkflowIDReusePolicy

from ..durable.records import Bulletin
from . import wire
from .connection import Connection
from .log import Log
from .logs import Logs
from .wire import Entry, ServerLimits, Standing

_SPARE_SECONDS = 600


class Board(Log[list[Bulletin]]):
    update_type = list[Bulletin]

    def __init__(
        self, server: Connection, workflow_id: str, limits: ServerLimits
    ) -> None:
        super().__init__(server, workflow_id, limits)
        self._posted: dict[int, Bulletin] = {}

    def apply(self, update: list[Bulletin]) -> None:
        self._posted |= {bulletin.number: bulletin for bulletin in update}

    async def entry(self, update: list[Bulletin], standing: Standing) -> Entry:
        """Never in parts, since nothing would close those."""
        return self.inline_entry(update, standing)

    def standing_at(self, now: float, after: int = -1) -> list[Bulletin]:
        posted = self._posted.values()
        return sorted(b for b in posted if b.until > now and b.number > after)


def board_id(logs: Logs, topic: str) -> str:
    return logs.shared_id(wire.BOARD, topic)


async def read(logs: Logs, topic: str, now: float, after: int) -> list[Bulletin]:
    board = await logs.read(Board, board_id(logs, topic))
    return board.standing_at(now, after) if board else []


async def post(logs: Logs, bulletin: Bulletin, now: float) -> None:
    workflow_id = board_id(logs, bulletin.topic)
    while True:
        board = await logs.read(Board, workflow_id)
        if board is None or board.closed:
            standing = [*(board.standing_at(now) if board else ()), bulletin]
            seconds = max(now, *(each.until for each in standing)) - now
            board = logs.blank(Board, workflow_id)
            if await board.create(
                wire.BOARD,
                await board.entry(standing, Standing()),
                task_queue=wire.BOARD,
                execution_timeout=timedelta(seconds=seconds + _SPARE_SECONDS),
                id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE,
            ):
                return
        elif board.is_full:
            await logs.server.terminate(board.execution, "it is full")
        else:
            async with board.writing:
                if await board.append([bulletin], Standing()):
                    return
