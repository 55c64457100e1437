"""The public names. To lose one breaks programs, and to gain one is a promise."""

import inspect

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
    assert PUBLIC.split() == sorted(
        name
        for name, value in vars(runtime).items()
        if not name.startswith("_") and not inspect.ismodule(value)
    )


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
