"""What generated code can read of its run: who it is for, the time, and its calls."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from ..errors import SetupError
from ..values import Mismatch, RecordCodec, codec_for
from .frames import Caller, Frame, running
from .ledger import Ledger, LoggedCall

Entry = TypeVar("Entry")


def label(rt: Caller, name: str) -> str:
    assert isinstance(rt, Frame)
    return rt.run.launch.labels[name]


def initiator(rt: Caller) -> str:
    return running(rt).run.launch.initiator or ""


def now(rt: Caller) -> datetime:
    return datetime.fromtimestamp(running(rt).moment().time, UTC)


def calls(rt: Caller, name: str, entry: type[Entry]) -> Sequence[Entry]:
    frame = running(rt)
    found = _ledger(frame).calls(name, frame.moment(), but_for=frame.position)
    return [
        call.decoded.get(entry) or _decode(call, entry, call.fact.at) for call in found
    ]


def completed(rt: Caller, name: str, entry: type[Entry]) -> Sequence[Entry]:
    frame = running(rt)
    return [
        call.decoded.get(entry) or _decode(call, entry, end.at, end.result)
        for call, end in _ledger(frame).completed(name, frame.moment())
    ]


def _ledger(frame: Frame) -> Ledger:
    assert frame.run.ledger, "the declaration says `reads_calls`"
    return frame.run.ledger


def _decode(call: LoggedCall, entry: type, at: float, result: object = None) -> Any:
    codec, fact = codec_for(entry), call.fact
    assert isinstance(codec, RecordCodec)
    data = {**fact.arguments, "at": datetime.fromtimestamp(at, UTC).isoformat()}
    if "result" in codec.fields.by_name:
        data["result"] = result
    try:
        call.decoded[entry] = decoded = codec.decode(data)
    except Mismatch as mismatch:
        # To skip it would let a cap start again.
        raise SetupError(
            f"a call of {fact.name} that run {fact.run} made no longer fits its types: "
            f"{mismatch.invalid().message}"
        ) from None
    return decoded
