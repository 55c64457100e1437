"""Keeps a `sys.exit` in a task that a handler started from ending the process.

asyncio lets a task's `SystemExit` and `KeyboardInterrupt` out through the event loop
itself, past every `except` of whoever awaits that task.
"""

import asyncio
from collections.abc import Coroutine
from typing import Any
from weakref import WeakSet

from ..running.callables import is_interruption, said_by
from ..running.current import serving

_contained = WeakSet[asyncio.AbstractEventLoop]()


def contain_exits() -> None:
    """For the running loop. Tasks that no handler started stay as they are."""
    if (running := asyncio.get_running_loop()) in _contained:
        return
    _contained.add(running)
    earlier: Any = running.get_task_factory()

    def make_task(loop: Any, work: Any, /, **options: Any) -> Any:
        wrapped = work if serving.get(None) is None else _without_exit(work)
        if earlier:
            task = earlier(loop, wrapped, **options)
        else:
            task = asyncio.Task(wrapped, loop=loop, **options)
        if wrapped is not work:
            # If it is cancelled before its first step, nothing awaits `work`.
            task.add_done_callback(lambda _: work.close())
        return task

    running.set_task_factory(make_task)


async def _without_exit(work: Coroutine[Any, Any, object]) -> object:
    try:
        return await work
    except (SystemExit, KeyboardInterrupt) as error:
        if is_interruption(error):
            raise
        raise RuntimeError(f"a task ended with {said_by(error)}") from error
