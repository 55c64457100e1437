"""The quick reading of a model's arguments gives just what the general one does."""

import json
import random
from dataclasses import dataclass
from typing import Annotated

from runtime_support.deciding.arguments import ArgumentReader
from runtime_support.values import Fields, Mismatch, Slot, decode_reply, parse
from runtime_support.values import generated as tb


class Tier(tb.Enum):
    GOLD = "gold"
    PLAIN = "plain tier", "plain"


@dataclass(frozen=True, slots=True, kw_only=True)
class Line(tb.Record):
    count: Annotated[int, tb.Field(min=1)]
    note: str | None = None


KINDS = [
    *(str, int, float, bool, Tier, Line, Tier | None, int | None),
    Annotated[int, tb.Field(min=0, max=2)],
    Annotated[int, tb.Field(max=2**70)],
    Annotated[float, tb.Field(min=0.5, max=2)],
    Annotated[str, tb.Field(length=(1, 2))],
    Annotated[str | None, tb.Field(length=(2, None), default="ab")],
    Annotated[int, tb.Field(default=7)],
]
DATA = [
    *(None, True, -1, 0, 1, 2, 3, 2**70 + 1, 0.25, 0.5, 2.0, 2.5, 1e300),
    *("", "1", "é😀", "abc", "gold", "GOLD", "plain", "plain tier", [], {}),
    *({"count": 0}, {"count": 1}, {"count": 1, "note": "x"}, '{"count": 2}'),
]


def outcome(read, *arguments):
    try:
        return repr(sorted(read(*arguments).items()))
    except Mismatch as mismatch:
        return mismatch.invalid()


def test_both_readings_agree():
    chance, accepted = random.Random(1), 0
    for _ in range(150):
        fields = Fields([Slot(name, chance.choice(KINDS)) for name in "ab"])
        pinned = chance.choice([{}, {"tenant": "acme"}])
        fields = Fields([*fields.slots, *(Slot(name, str) for name in pinned)])
        reader = ArgumentReader(fields, pinned)
        for _ in range(60):
            names = chance.choice(["a", "b", *["ab"] * 6, "abc", ["a", "b", "tenant"]])
            text = json.dumps({name: chance.choice(DATA) for name in names})
            quick = outcome(reader.read, text, pinned)
            general = outcome(decode_reply, fields, parse(text), pinned)
            assert repr(quick) == repr(general), text
            accepted += isinstance(quick, str)
    assert accepted > 200
