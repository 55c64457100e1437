"""What generated code can read of its run: who it is for, the time, and its calls."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from ..errors import SetupError
from ..values import Mismatch, RecordCodec, codec_for
from .frames import Caller, Frame, running
from .ledger import LoggedCall

Entry = TypeVar("Entry")


def label(rt: Caller, name: str) -> str:
    assert type(rt) is Frame
    return rt.run.launch.labels[name]


def initiator(rt: Caller) -> str:
    return running(rt).run.launch.initiator or ""


def now(rt: Caller) -> datetime:
    return datetime.fromtimestamp(running(rt).moment().time, UTC)


def calls(rt: Caller, name: str, entry: type[Entry]) -> Sequence[Entry]:
    assert type(rt) is Frame and rt.run.ledger, "the declaration says `reads_calls`"
    if not (found := rt.run.ledger.calls(name, rt.moment(), rt.position)):
        return ()
    return [c.decoded.get(entry) or _entry(c, entry, c.at) for c in found]


def completed(rt: Caller, name: str, entry: type[Entry]) -> Sequence[Entry]:
    assert type(rt) is Frame and rt.run.ledger, "the declaration says `reads_calls`"
    return [
        c.decoded.get(entry) or _entry(c, entry, c.ending.at, c.ending.result)
        for c in rt.run.ledger.completed(name, rt.moment())
        if c.ending
    ]


def _entry(call: LoggedCall, entry: type, at: float, result: object = None) -> Any:
    codec, target = codec_for(entry), call.target
    assert isinstance(codec, RecordCodec)
    when, slots = datetime.fromtimestamp(at, UTC), codec.fields.by_name
    more = {"result": result} if "result" in slots else {}
    if target:
        parts = {**target.named(call.arguments), **more, "at": when}
        made = codec.make({slot.python: parts[name] for name, slot in slots.items()})
    else:
        made = _decoded(codec, call, {**more, "at": when.isoformat()})
    call.decoded = {**call.decoded, entry: made}
    return made


def _decoded(
    codec: RecordCodec, call: LoggedCall, more: Mapping[str, object]
) -> object:
    try:
        return codec.decode({**call.arguments, **more})
    except Mismatch as mismatch:
        # To skip it would let a cap start again.
        raise SetupError(
            f"a call of {call.name} that run {call.run} made no longer fits its types: "
            f"{mismatch.invalid().message}"
        ) from None
