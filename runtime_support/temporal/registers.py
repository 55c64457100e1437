"""Ordered sets of names that all processes share: builds, and a trigger's runs."""

from collections.abc import Collection
from datetime import timedelta
from sys import maxsize

from . import wire
from .logs import Logs
from .shared_logs import Register


class Registers:
    def __init__(self, logs: Logs) -> None:
        self._logs = logs
        self._waiting: list[tuple[str, str]] = []  # these go in together

    async def add(
        self,
        register: str,
        name: str | None,
        most: int = maxsize,
        lasts: timedelta | None = None,
    ) -> Collection[str]:
        """The register's names, with this one unless it had `most` already."""

        def plan(log: Register) -> list[str] | None:
            if name is None or name in log.names:
                return None
            wanted = (each for place, each in [*self._waiting] if place == register)
            new = [each for each in dict.fromkeys(wanted) if each not in log.names]
            return new[: max(most - len(log.names), 0)] or None

        own = [] if name is None else [(register, name)]
        self._waiting += own
        try:
            workflow_id = self._logs.shared_id(wire.REGISTER, register)
            log = await self._logs.amend(
                Register, workflow_id, plan, execution_timeout=lasts
            )
            return log.names
        finally:
            for each in own:
                self._waiting.remove(each)
