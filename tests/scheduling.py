"""How the test files are dealt out to pytest-xdist's workers."""

import os
from collections import Counter

import pytest

# One of these at the end would leave the other workers idle.
LONGEST = [
    "tests/providers/test_llama.py",
    "tests/durable/test_behaviour.py",
    "tests/durable/test_crashes.py",
    "tests/server/test_replicas.py",
    "tests/examples/test_examples.py",
    "tests/temporal/test_workers.py",
    "tests/build/test_shipping.py",
    "tests/server/test_processes.py",
    "tests/temporal/test_limits.py",
    "tests/durable/test_sessions.py",
]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a server or a deadline."""
    return min((os.cpu_count() or 1) + 1, 8)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """The longest first. Then the folders take turns, so that waits overlap work."""
    if not hasattr(config, "workerinput"):
        return
    turns, dealt = {}, Counter()
    for file in dict.fromkeys(item.path for item in items):
        dealt[file.parent] += 1
        turns[file] = dealt[file.parent]
    for turn, name in enumerate(LONGEST, -len(LONGEST)):
        turns[config.rootpath / name] = turn
    items.sort(key=lambda item: turns[item.path])
