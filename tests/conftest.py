"""Fixtures for every test folder."""

import gc
import os
import re
import signal
import sys

import pytest

from tests import scratch

scratch.begin()

# Container images often set this, and then each process that a test starts would
# compile tbc, or a package's support library, all over again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# A shell's background job ignores Ctrl-C, and so would the processes that we interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The default has the collector walk all that the tests import, again and again.
gc.set_threshold(50_000)

_VENDOR_SETTING = re.compile(
    r"(OPENAI|ANTHROPIC|AZURE_OPENAI|GEMINI|OLLAMA|OTEL|TEMPORAL)_.*"
    r"|.*_API_KEY|(HTTPS?|WSS?|ALL|NO)_PROXY",
    re.IGNORECASE,
)


def pytest_collection_finish():
    """What exists by now stays to the end, so no collection need look at it."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def outside_settings():
    """Hide real keys, endpoints and proxies, so that no test can reach a vendor.

    Gives what was hidden: a test that installs packages needs its proxies back.
    """
    hidden = {k: v for k, v in os.environ.items() if _VENDOR_SETTING.fullmatch(k)}
    with pytest.MonkeyPatch.context() as patch:
        for name in hidden:
            patch.delenv(name)
        yield hidden


@pytest.fixture(scope="session", autouse=True)
def warm_tools():
    """What the tools that tests start need not do again."""
    from tbc.build.typecheck import TypeChecker
    from tests.warm import warm_cache

    prepare = TypeChecker.prepare

    def prepare_warm(checker, cache):
        warm_cache(cache)
        prepare(checker, cache)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TypeChecker, "prepare", prepare_warm)
        patch.setenv("MYPY_CACHE_DIR", str(scratch.shared("mypy")))
        # A user's tests must pass without our plugins, which are slow to load.
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        yield


@pytest.fixture(scope="session")
def compile_tb():
    """See `tests.packages`."""
    from tests.packages import compile_tb

    return compile_tb


@pytest.fixture(scope="session", autouse=True)
def same_examples_every_run():
    """Hypothesis mixes in literals from whichever modules are imported, even when
    derandomized. That would make its examples depend on the order of the tests."""
    from hypothesis.internal.conjecture import providers

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            providers, "_get_local_constants", lambda: providers._local_constants
        )
        yield
