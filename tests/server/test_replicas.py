"""A small form of `benchmarks/replicas.py`."""

import asyncio
import os

import pytest

from tests.server.replicas import Trial

EVENTS = 200


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
async def test_replicas_lose_and_repeat_nothing_and_pass_no_cap(tmp_path):
    trial = Trial(tmp_path, EVENTS, seed=17)
    async with asyncio.timeout(300):
        assert await trial.run() == {}
    assert trial.tally["accepted"] > EVENTS
    assert trial.tally["supplied"], "no fault cut a payment short"
    assert trial.tally["rationed"] and trial.tally["ticks"]
