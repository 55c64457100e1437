"""A stored run as the rows of a call tree.

The run arrives in its JSON form. A call and its return make one row, as do a wait and
its settlement, even where a pause and another process lie between them.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from tbc.check.meaning import Meaning
from tbc.check.program import Program

Json = Mapping[str, Any]


class Row(Struct):
    """`kind` is a declaration's for a call, and otherwise the event's."""

    position: str
    kind: str
    title: str
    node: str
    source: str | None
    start: float
    end: float
    note: str = ""
    outcome: str = ""
    tokens: int = 0
    depth: int = 0


def timeline(run: Json) -> list[Row]:
    rows: list[Row] = []
    calls: dict[str, Row] = {}
    waits: dict[str, Row] = {}
    for event in run["events"]:
        kind, row = event["kind"], None
        if kind in ("call", "return"):
            row = calls.get(event["position"])
        elif kind in ("wait", "settled"):
            row = waits.get(event["request_id"])
        if row is None:
            rows.append(row := _open(event))
        if kind in ("call", "return"):
            calls[row.position] = row
        elif kind in ("wait", "settled"):
            waits[event["request_id"]] = row
        _update(row, event)
    for row in rows:
        above = [calls[each] for each in _enclosing(row.position) if each in calls]
        row.depth = len(above)
        if row.kind == "turn":
            for call in above:
                call.tokens += row.tokens
    # Branches interleave in time. By position, each call is followed by its own rows.
    return sorted(rows, key=_place)


def _place(row: Row) -> list[str]:
    # These carry the position of the call before them, and follow all that it holds.
    follows = row.kind in ("caught", "budget", "refusal")
    return [ordinal.zfill(12) for ordinal in row.position.split(".")] + ["~"] * follows


def _open(event: Json) -> Row:
    kind, name, now = event["kind"], event["name"], event["time"]
    row = Row(event["position"], kind, kind, name, event["source"], now, now)
    match kind:
        case "call" | "return":
            row.kind, row.title = event["declared_as"], name.rpartition(".")[2]
        case "turn":
            row.title = event.get("model") or "model"
            row.start -= event["seconds"]
            read, wrote = event.get("input_tokens", 0), event.get("output_tokens", 0)
            row.tokens = read + wrote
            row.outcome = "failed" if event.get("error") else ""
            row.note = event.get("error") or f"{read:,} in, {wrote:,} out"
        case "decision":
            row.title = event["target"]
            row.note = "automatic" if event.get("automatic") else ""
        case "refusal":
            row.title, row.note = event["target"], event["reason"]
            row.outcome = "refused"
        case "wait" | "settled":
            row.kind, row.title = "wait", event.get("waits_for", "a person")
            row.note = f"role {event['role']}" if event.get("role") else ""
        case "budget":
            row.title, row.outcome = event["limit"], "spent"
        case "caught":
            row.title = f"on failure {event['family']}"
        case "show":
            row.title, row.note = "message", event["text"]
    return row


def _update(row: Row, event: Json) -> None:
    row.end = max(row.end, event["time"])
    match event["kind"]:
        case "call" | "wait":
            row.outcome = "open"
        case "return":
            row.outcome = event["outcome"]
            row.note = event.get("error", "") if row.outcome == "failed" else ""
        case "settled":
            row.outcome = event["decision"]
            by = f"by {event['by']}" if event.get("by") else ""
            row.note = ", ".join(filter(None, [row.note, by]))


def _enclosing(position: str) -> list[str]:
    return [position[:end] for end, letter in enumerate(position) if letter == "."]


def changed_since(run: Json, program: Program) -> list[str]:
    """The declarations that the run began on and that now mean something else."""
    refs = {str(ref): ref for ref in program.declarations}
    return [
        name
        for name, digest in run["pin"].get("code", {}).items()
        if (ref := refs.get(name)) is None
        or Meaning(program[ref], program.modules[ref.module].limits).digest != digest
    ]
