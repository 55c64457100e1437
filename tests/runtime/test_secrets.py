"""A planted secret is searched for in everything that leaves a run."""

import json
import traceback
from urllib.parse import quote

import pytest

from tests.runtime.support import program

m, rt, kit = program("""
    module m
    type Page
        lines is List of Text
    tool Fetch
        description "Fetch."
        gives Page
        requires secret_read
        secrets TOKEN
    tool Other
        description "Other."
        gives Page
        requires secret_read
        secrets OTHER
    agent Reader
        responsibility "Read."
        uses Fetch
        uses Other
    """)
SECRET = 'MARKER/"é\\9'


def token():
    return rt.current_call().secret("TOKEN")


def raises(make):
    def fetch():
        raise make(token())

    return fetch


def chains():
    try:
        raise ValueError(token())
    except ValueError:
        raise OSError("unrelated") from None


def notes():
    error = OSError("unrelated")
    error.add_note(token())
    raise error


def runtime_for(fetch, **options):
    return rt.Runtime(
        handlers=[m.Fetch.handler(fetch), m.Other.handler(fetch)],
        grants=["secret_read"],
        agent_secrets={m.Reader: ["TOKEN", "OTHER"]},
        **{"secrets": {"TOKEN": SECRET, "OTHER": "other-value"}} | options,
    )


@pytest.mark.parametrize(
    "fetch",
    [
        lambda: m.Page(lines=["ok", f"Bearer {token()}"]),
        lambda: m.Page(lines=[json.dumps({"key": token()})]),
        lambda: m.Page(lines=token()),
        token,
        raises(OSError),
        raises(KeyError),
        raises(lambda value: OSError(value.encode())),
        raises(lambda value: OSError(f"GET /?key={quote(value, safe='')}")),
        raises(lambda value: OSError(f"GET /?key={quote(value)}")),
        raises(lambda value: ExceptionGroup("several", [OSError(value)])),
        raises(rt.BusinessError),
        raises(rt.OutcomeUnknown),
        chains,
        notes,
    ],
)
async def test_a_secret_reaches_no_provider_trace_error_or_traceback(fetch):
    events = []
    model = kit.Scripted([kit.Call("Fetch"), kit.GiveUp()])
    runtime = runtime_for(
        fetch, provider=model, trace=events.append, trace_payloads=True
    )
    with pytest.raises(rt.TbError) as caught:
        await m.Reader(runtime).run()
    seen = [model.requests, events, runtime, vars(runtime)]
    error = caught.value
    while error:
        seen += [error, vars(error), traceback.format_exception(error)]
        error = error.__cause__ or error.__context__
    assert "MARKER" not in repr(seen)


async def test_an_exception_without_a_secret_stays_chained():
    model = kit.Scripted([kit.Call("Fetch")])
    with pytest.raises(rt.HandlerError) as caught:
        await m.Reader(runtime_for(lambda: 1 // 0, provider=model)).run()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


async def test_a_handler_reads_only_what_its_tool_declares(monkeypatch):
    monkeypatch.setenv("TOKEN", "from-the-environment")
    monkeypatch.setenv("OTHER", "other-value")
    read = []
    model = kit.Scripted([kit.Call("Fetch"), kit.Call("Other")])
    runtime = runtime_for(
        lambda: read.append(token()) or m.Page(lines=[]), provider=model, secrets=None
    )
    with pytest.raises(rt.AuthorityError, match="does not declare `secrets TOKEN`"):
        await m.Reader(runtime).run()
    assert read == ["from-the-environment"]
