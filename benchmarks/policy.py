"""What terms add to a model's call, beside cedarpy's time for the same rule."""

import asyncio
import subprocess
import sys
from time import perf_counter
from typing import Any

from support import HERE, built, desk, print_table

CHOSEN = '{"customer":"c1","cents":900}'
PINNED = '{"cents":900}'
LAST_TIMED = 100  # calls, at the end of a run under a cap


async def call_times(agent: str, tool: str, arguments: str, calls: int) -> list[float]:
    """When each of one run's calls reached its handler."""
    policy, runtime = desk("policy"), desk("runtime")
    times: list[float] = []

    class Model:
        async def complete(self, request: Any) -> Any:
            if (done := len(times)) == calls:
                return {"text": "Done."}
            return {"calls": [{"id": str(done), "name": tool, "arguments": arguments}]}

    async def refund(customer: str, cents: int) -> None:
        times.append(perf_counter())

    rt = runtime.Runtime(
        handlers=[getattr(policy, tool).handler(refund)],
        provider=Model(),
        limits=runtime.Limits(max_agent_steps=calls + 1),
    )
    await getattr(policy, agent)(rt.for_run(labels={"customer": "c1"})).run()
    assert len(times) == calls
    return times


def microseconds_each(times: list[float]) -> float:
    return (times[-1] - times[0]) / (len(times) - 1) * 1e6


async def rows() -> list[list[str]]:
    free, guarded = [], []
    for _ in range(50):
        free.append(await call_times("Free", "Refund", CHOSEN, 500))
        guarded.append(await call_times("Guarded", "Refund", PINNED, 500))
    plain, terms = (min(map(microseconds_each, runs)) for runs in (free, guarded))
    cedar = [sys.executable, "-m", "uv", "run", "--quiet", HERE / "policy_cedar.py"]
    theirs = float(subprocess.check_output(cedar))
    found = [
        ["A turn and its call, with no terms", f"{plain:.1f}"],
        ["What a pin and a check add", f"{terms - plain:.2f}"],
        ["cedarpy, for the same rule", f"{theirs:.1f}"],
    ]
    for earlier in (100, 10_000):
        times = await call_times("Capped", "CappedRefund", CHOSEN, earlier + LAST_TIMED)
        each = microseconds_each(times[earlier:])
        found.append([f"With a cap over {earlier:,} earlier calls", f"{each:,.0f}"])
    return found


if __name__ == "__main__":
    with built(HERE / "policy.tb"):
        print_table(["Workload", "µs"], asyncio.run(rows()))
