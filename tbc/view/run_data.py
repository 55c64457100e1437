"""What the page gets of an exported run. Its script works out the rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tbc.check.meaning import Meaning
from tbc.check.program import Program
from tbc.check.walk import calls_in

Json = Mapping[str, Any]

_EVENT_FIELDS = (
    *("kind", "sequence", "time", "position", "name", "source", "declared_as", "undo"),
    *("outcome", "seconds", "error", "model", "input_tokens", "output_tokens"),
    *("summary", "target", "automatic", "reason", "request_id", "waits_for", "role"),
    *("decision", "by", "limit", "family", "text"),
)


def without_values(run: Json) -> Json:
    """Only what is listed here goes on the page: no argument, result or answer."""
    return {
        **_only(run, "id", "status", "reason", "entry", "usage", "error", "failures"),
        "events": [_only(event, *_EVENT_FIELDS) for event in run["events"]],
        "records": {
            position: _only(record, "kind", "ended", "error")
            for position, record in run["records"].items()
            if record.get("error") or not record.get("ended")
        },
        "retried": run["retried"],
        "owed": {at: _only(undo, "tool") for at, undo in run["owed"].items()},
        "requests": list(map(_request, run["requests"])),
    }


def _request(stored: Json) -> Json:
    request, settlement = stored["request"], stored.get("settlement")
    return {
        **_only(stored, "state", "closed"),
        "request": {
            **_only(request, "id", "deadline", "approvers"),
            "approvals": list(map(_decision, request.get("approvals", ()))),
        },
        "settlement": settlement and _decision(settlement),
    }


def _decision(settlement: Json) -> Json:
    comment = () if settlement["decision"] == "answered" else ("text",)
    return _only(settlement, "decision", "at", "by", *comment)


def _only(source: Json, *names: str) -> Json:
    return {name: source[name] for name in names if source.get(name) is not None}


def changed_since(run: Json, program: Program, names: Mapping[str, str]) -> list[str]:
    """The declarations of the run that now mean something else, or stand elsewhere.

    `names` gives each source path's name in a build.
    """
    refs = {str(ref): ref for ref in program.declarations}
    changed = [
        name
        for name, digest in run["pin"].get("code", {}).items()
        if (ref := refs.get(name)) is None
        or Meaning(program[ref], program.modules[ref.module].limits).digest != digest
    ]
    # A call is recorded at the statement that made it, or else at its declaration.
    places = {
        (str(callee), f"{names[span.path]}:{span.line}")
        for ref, own in program.declarations.items()
        for callee, span in [(ref, own.span), *calls_in(own)]
    }
    calls = (x for x in run["events"] if x["kind"] == "call" and not x.get("undo"))
    moved = (x["name"] for x in calls if (x["name"], x.get("source")) not in places)
    return [*dict.fromkeys([*changed, *moved])]
