"""Makes a case of a stored run: what it was given, what it was told, what it did."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from ..declared.reach import reach_of
from ..durable.code import declaration_named
from ..durable.records import StoredEffect, StoredRun, around
from ..errors import BusinessError, SetupError
from ..requests import Settlement
from ..running.ledger import Moment
from ..values import FILE, Mismatch
from .expectations import FAILURES

# No live model words a longer text the same way twice.
_MOST_WORDS = 5


def unfit(run: StoredRun) -> str | None:
    """Why the run shows nothing to expect, if so."""
    if run.status not in ("done", "failed", "stopped", "paused"):
        return f"it is {run.status}"
    if any(record.kind == "turn" and record.error for record in _last(run)):
        return "its provider failed"
    return None


def _last(run: StoredRun) -> list[StoredEffect]:
    positions = run.error.positions if run.error else ()
    return [run.records[position] for position in positions if position in run.records]


def case_of(*runs: StoredRun, exact: bool = False) -> dict[str, Any]:
    """Several runs, oldest first, are the turns of one conversation.

    Unless it is `exact`, the case expects no particular wording of any prose.
    """
    for run in runs:
        if why := unfit(run):
            raise SetupError(f"run {run.id} cannot be a case: {why}")
    pin, turns = runs[0].pin, [_turn(run, exact) for run in runs]
    case = {
        "id": pin.session if runs[1:] else pin.id,
        "labels": pin.labels,
        "initiator": pin.initiator,
        "history": {agent: said for agent, said in pin.history.items() if said},
        "facts": pin.facts,
    }
    whole: dict[str, Any] = msgspec.to_builtins(
        _given(case) | ({"turns": turns} if runs[1:] else turns[0])
    )
    return whole


def _given(parts: dict[str, Any]) -> dict[str, Any]:
    return {key: part for key, part in parts.items() if part not in (None, [], {}, ())}


def _turn(run: StoredRun, exact: bool) -> dict[str, Any]:
    def loose(data: object) -> object:
        return data if exact else _without_prose(data)

    in_order = sorted(run.records, key=lambda p: [int(n) for n in p.split(".")])
    records = [run.records[position] for position in in_order]
    calls = {
        p: r
        for p, r in zip(in_order, records, strict=True)
        if r.kind == "tool" and r.ended
    }
    # A call counts as it was made, before any approver corrected it.
    unedited = {
        around(stored.request.position): stored.request.context
        for stored in reversed(run.requests)
        if stored.request.tool
    }
    acting = {p: (c.name, c.asked) for p, c in calls.items() if not c.read_only} | {
        around(request.position): (request.tool, request.context)
        for request in run.open_requests
        if request.tool
    }
    asked = {call.name for call in calls.values()} | {
        s.request.tool for s in run.requests
    }
    expect = _given(
        {
            "calls": [
                {"tool": tool, "arguments": loose(unedited.get(position, arguments))}
                for position, (tool, arguments) in acting.items()
            ],
            "no_calls": [
                tool.qualified
                for tool in reach_of(declaration_named(run.entry)).tools
                if not (tool.read_only or tool.qualified in asked or run.requests)
            ],
        }
    )
    if run.status == "done":
        expect["result"] = loose(run.result)
    elif run.status == "paused":
        expect["failure"] = "paused"
    else:
        error = run.error
        kinds = (name for name, kind in FAILURES.items() if error and error.is_a(kind))
        expect["failure"] = next(kinds, True)
    moments = (msgspec.convert(r.result, Moment) for r in records if r.kind == "moment")
    moment = next(moments, None)
    turn = {
        "inputs_shown": run.pin.inputs_shown,
        "now": moment and datetime.fromtimestamp(moment.time, UTC),
        "tools": [
            {"tool": call.name, "arguments": loose(call.asked), **_ending(call)}
            for call in calls.values()
        ],
        "decisions": list(_decisions(run, records, exact)),
        "reference": run.result,
    }
    given = run.pin.inputs | run.pin.arguments
    return {"input": given, "expect": expect, **_given(turn)}


def _ending(call: StoredEffect) -> dict[str, object]:
    if call.error is None:
        return {"result": call.result}
    return {"error" if call.error.is_a(BusinessError) else "fault": call.error.message}


def _decisions(
    run: StoredRun, records: list[StoredEffect], exact: bool
) -> Iterator[dict[str, Any]]:
    gated = {
        id(run.records.get(stored.request.position)): stored.request.tool
        for stored in run.requests
    }
    for record in records:
        if record.kind != "human" or not record.ended or record.error:
            continue
        settled, context = (
            msgspec.convert(record.result, Settlement),
            record.asked["context"],
        )
        decision = _given(
            {"decision": settled.decision, "by": settled.by, "roles": settled.roles}
        )
        if tool := gated.get(id(record)):
            arguments = context if exact else _without_prose(context)
            decision |= {"tool": tool, "arguments": arguments}
        else:
            decision["context"] = context
        if settled.decision == "answered":
            decision["value"] = settled.value if settled.text is None else settled.text
        else:
            decision |= _given({"comment": settled.text, "edits": settled.value})
        yield decision


def _without_prose(data: object) -> object:
    """Each long text becomes `{}`, which stands for anything."""
    if isinstance(data, str):
        return {} if len(data.split()) > _MOST_WORDS else data
    if isinstance(data, list):
        return list(map(_without_prose, data))
    if not isinstance(data, dict):
        return data
    try:
        FILE.decode(data)
    except Mismatch:
        return {key: _without_prose(part) for key, part in data.items()}
    return data
