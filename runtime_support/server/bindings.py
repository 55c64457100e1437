"""A way to begin runs, and where each argument of its entry comes from."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from ..cli.shapes import Shape
from ..declared.declarations import Arguments, Declaration, declaration_of
from ..declared.triggers import Payload, Route, Schedule, Trigger
from ..values import Fields, Mismatch, Slot, describe, json_schema
from .bodies import bad_field, refuse_unknown
from .principals import Principal

_MISSING = object()


def part_of(data: object, path: Sequence[str]) -> object:
    """What is at this place in a body, or a marker if nothing is."""
    for depth, step in enumerate(path):
        if data is None or data is _MISSING:
            return _MISSING
        if not isinstance(data, dict):
            mismatch = Mismatch(f"expected an object, got {describe(data)}")
            raise bad_field(mismatch.under(".".join(path[:depth])))
        data = data.get(step, _MISSING)
    return data


class Binding:
    """A trigger, or an agent that callers chat with."""

    def __init__(
        self,
        entry: Declaration,
        on: Route | Schedule,
        trigger: Trigger | None = None,
        *,
        signed: bool = False,
        runs_a_day: int | None = None,
    ) -> None:
        """An agent's `runs_a_day` are for each caller, and a trigger's for all."""
        self.runs_a_day = trigger.max_runs_per_day if trigger else runs_a_day
        self.entry, self.on, self.trigger = entry, on, trigger
        self.name = trigger.name if trigger else entry.qualified
        self.title = f"trigger {self.name}" if trigger else entry.title
        self.fixed: Arguments = {}  # by the source
        self.places: list[tuple[Slot, tuple[str, ...]]] = []  # in the body
        stated = trigger.arguments if trigger else {}
        for slot in entry.parameters.slots:
            given = stated.get(slot.name, Payload(slot.name))
            if isinstance(given, Payload):
                self.places.append((slot, given.path))
            else:
                self.fixed[slot.python] = given
        # A body in another system's format holds more than the strategy takes.
        picks = any(isinstance(given, Payload) for given in stated.values())
        self.closed = not (signed or picks)

    @classmethod
    def of(cls, trigger: Trigger, *, signed: bool) -> Self:
        return cls(declaration_of(trigger.runs), trigger.on, trigger, signed=signed)

    @property
    def route(self) -> Route:
        assert isinstance(self.on, Route)
        return self.on

    def counted_as(self, sender: Principal) -> str:
        """The `trigger` of the stored run, which is what the store counts by."""
        return self.name if self.trigger else f"chat:{sender.private_id('chat', '')}"

    def spent(self, sender: Principal) -> str:
        who, limit = repr(sender.id), "max_chats_per_day"
        if self.trigger:
            who, limit = self.name, "max_runs_per_day"
        return f"{who} has had its {limit} of {self.runs_a_day} on this UTC day"

    def arguments(self, body: dict[str, object]) -> Arguments:
        if self.closed:
            refuse_unknown(body, [slot.name for slot, _ in self.places])
        arguments = dict(self.fixed)
        for slot, path in self.places:
            found = part_of(body, path)
            try:
                if found is not _MISSING:
                    arguments[slot.python] = slot.codec.decode(found)
                elif slot.required:
                    raise Mismatch(f"expected {slot.codec.name}, but it is missing")
                else:
                    arguments[slot.python] = slot.default
            except Mismatch as mismatch:
                raise bad_field(mismatch.under(".".join(path))) from None
        return arguments

    @cached_property
    def body_schema(self) -> dict[str, Any]:
        """Each argument's schema, at its place in the body."""
        flat: Any = json_schema(Fields([slot for slot, _ in self.places]))
        body: dict[str, Any] = {"type": "object"}
        if self.closed:
            body["additionalProperties"] = False
        for slot, path in self.places:
            place = body
            for step in path:
                if slot.required and step not in place.get("required", ()):
                    place.setdefault("required", []).append(step)
                place = place.setdefault("properties", {}).setdefault(step, {})
            schema = flat["properties"][slot.name]
            if slot.has_default:
                schema = {**schema, "default": slot.codec.encode(slot.default)}
            # Two arguments may read one place, or one a part of the other's.
            if place:
                place.setdefault("allOf", []).append(schema)
            else:
                place |= schema
        return {**body, "$defs": flat["$defs"]} if "$defs" in flat else body

    @cached_property
    def body_shape(self) -> Shape:
        return Shape.of(self.body_schema)

    @cached_property
    def takes_files(self) -> bool:
        return self.body_shape.holds_files
