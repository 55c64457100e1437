"""When a schedule fires, and the loop that fires it.

Every process computes the same ticks, and a tick's run is named after it. So the store
lets just one of them in, and no process has to lead.
"""

import asyncio
import logging
from datetime import UTC, datetime

from cronsim import CronSim

from ..cli.option_types import UNITS
from ..declared.triggers import Schedule
from ..durable.driver.storage import SECONDS_A_DAY
from ..errors import RunConflict, StoreError
from .bindings import Binding
from .intake import IncomingEvent, Intake
from .principals import Principal

# A restart across a tick should not lose it. An older tick is stale, and is dropped.
_SECONDS_LATE = 300
# The wall clock can jump, as after a suspend, so no sleep is long.
_LONGEST_SLEEP = 1.0
_NAMED = {"minute": "1m", "hour": "1h", "day": "1d"}

_log = logging.getLogger(__package__)


def tick_after(when: str, moment: float) -> float:
    """The first tick later than `moment`. Intervals count from the epoch, in UTC."""
    if when.startswith("every "):
        interval = _NAMED.get(word := when.removeprefix("every "), word)
        seconds = int(interval[:-1]) * UNITS[interval[-1]]
        return (moment // seconds + 1) * seconds
    tick = next(CronSim(when, datetime.fromtimestamp(moment, UTC)), None)
    return tick.timestamp() if tick else float("inf")


async def keep_schedule(intake: Intake, binding: Binding, schedule: Schedule) -> None:
    upcoming = tick_after(schedule.when, intake.now() - _SECONDS_LATE)
    while True:
        now = intake.now()
        if upcoming <= now:
            upcoming = await _fire_latest(intake, binding, schedule, upcoming, now)
        wait = upcoming - intake.now()
        await asyncio.sleep(wait if 0 < wait < _LONGEST_SLEEP else _LONGEST_SLEEP)


async def _fire_latest(
    intake: Intake, binding: Binding, schedule: Schedule, first: float, now: float
) -> float:
    """Fire the last tick from `first` to `now`, and return the one to fire next."""
    tick, upcoming = None, max(first, tick_after(schedule.when, now - _SECONDS_LATE))
    while upcoming <= now:
        tick, upcoming = upcoming, tick_after(schedule.when, upcoming)
    if tick is None:
        return upcoming
    name = binding.name
    run_id = f"{name}@{datetime.fromtimestamp(tick, UTC):%Y%m%dT%H%M%SZ}"
    try:
        event = IncomingEvent(
            run_id, Principal(f"schedule:{name}"), binding.arguments({})
        )
        if await intake.admit(binding, event) == "over_limit":
            _log.warning("max_runs_per_day is spent: no tick from %s today", run_id)
            midnight = (now // SECONDS_A_DAY + 1) * SECONDS_A_DAY
            return max(upcoming, tick_after(schedule.when, midnight - 1))
    except RunConflict:
        pass  # a process on other code has fired it, with other arguments
    except StoreError as error:
        _log.error("%s is not stored yet: %s", run_id, error)
        return tick
    return upcoming
