"""Holds a whole evaluation to one limit on cost, however many trials run at once."""

import asyncio
from math import inf


class Spending:
    """A reply's cost is known only once it is in. So each turn under way is reckoned at
    the dearest so far, and near the limit they go one at a time."""

    def __init__(self, limit: float | None, spent: float) -> None:
        self.limit = limit
        self.spent = spent
        self._dearest: float | None = None
        self._under_way = 0
        self._changed = asyncio.Event()

    @property
    def is_spent(self) -> bool:
        return self.spent >= (self.limit or inf)

    @property
    def is_crowded(self) -> bool:
        if self.limit is None or not self._under_way:
            return False
        dearest = inf if self._dearest is None else self._dearest
        return self.spent + self._under_way * dearest >= self.limit

    async def change(self) -> None:
        await self._changed.wait()

    def begin(self) -> None:
        self._under_way += 1

    def end(self, cost: float | None) -> None:
        self._under_way -= 1
        if cost is not None:
            self.spent += cost
            self._dearest = max(cost, self._dearest or 0.0)
        self._changed.set()
        self._changed = asyncio.Event()
