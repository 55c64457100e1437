"""The public names. To lose one breaks programs, and to gain one is a promise."""

import inspect
import sys

from tests.packages import compile_tb
from tests.runtime.support import desk, runtime

PUBLIC = """
    Answer AnyEvent Approval Approve AuthorityError BudgetExceeded BusinessError
    CallerNotAllowed CapabilityNotAllowed CodeChanged ContextTooLong CurrentCall Decider
    DecisionRefused Diverged Event Failure File Handler HandlerError HumanRequest
    InvalidValue Json Limits OutcomeUnknown Paused ProviderError Reject Run
    RunBudgetSpent RunCancelled RunConflict RunFailed Runtime SecretNotAllowed
    SetupError Some Stopped StoreError TbError Unavailable UndoFailed UnknownRun
    UnreadableFile Usage current_call from_json run_sync to_json
"""


def test_the_runtime_exports_exactly_these():
    assert sorted(runtime.__all__) == PUBLIC.split()
    assert all(hasattr(runtime, name) for name in runtime.__all__)
    assert {*PUBLIC.split(), "TYPE_CHECKING"} >= {
        name
        for name, value in vars(runtime).items()
        if not name.startswith("_") and not inspect.ismodule(value)
    }


def test_a_run_loads_only_what_its_program_uses():
    built = compile_tb("""
        module m
        agent Clerk
            gives Text
            responsibility "Answer."
        """)
    model = built.module("runtime.testing").Scripted(["Hello."])
    rt = built.runtime.Runtime(provider=model)
    assert built.runtime.run_sync(built.module("m").Clerk(rt).run()) == "Hello."
    loaded = {
        part
        for name in sys.modules
        if name.startswith(f"{built.name}.runtime.")
        for part in name.split(".")
    }
    unused = "branching durable gates outcomes providers triggers undoing waits"
    assert "decisions" in loaded and loaded.isdisjoint(unused.split())


def test_the_documented_import_paths_hold_their_names():
    documented = {
        "events": "Call Return Turn Decision Refusal Wait Settled Text",
        "provider": "Prices Provider Reply Request",
        "providers": "Anthropic Fallback OpenAI named",
        "sinks": "JsonLines Tree",
        "sqlite": "RunSummary SqliteStore StoredRun",
        "testing": "Call Fail FakeClock Give GiveUp Scripted replay",
    }
    for path, names in documented.items():
        module = desk.module(f"runtime.{path}")
        assert [name for name in names.split() if not hasattr(module, name)] == []
