"""Where each of a strategy's arguments comes from when a trigger fires."""

from collections.abc import Sequence

from ..declared.declarations import Arguments, declaration_of
from ..declared.triggers import Payload, Route, Trigger
from ..values import Mismatch, OptionalCodec, Slot, describe
from .wire import bad_field, refuse_unknown

_MISSING = object()


def at_path(data: object, path: Sequence[str]) -> object:
    """What is at this place in a body, or a marker if nothing is."""
    for depth, step in enumerate(path):
        if data is None or data is _MISSING:
            return _MISSING
        if not isinstance(data, dict):
            mismatch = Mismatch(f"expected an object, got {describe(data)}")
            raise bad_field(mismatch.under(".".join(path[:depth])))
        data = data.get(step, _MISSING)
    return data


def is_optional(slot: Slot) -> bool:
    return isinstance(slot.codec, OptionalCodec)


class Binding:
    """A trigger's arguments: those that the source fixes, and those in the body."""

    def __init__(self, trigger: Trigger, *, signed: bool = False) -> None:
        self.trigger = trigger
        self.entry = declaration_of(trigger.runs)
        self.fixed: Arguments = {}
        self.places: list[tuple[Slot, tuple[str, ...]]] = []
        for slot in self.entry.parameters.slots:
            given = trigger.arguments.get(slot.name, Payload(slot.name))
            if isinstance(given, Payload):
                self.places.append((slot, given.path))
            else:
                self.fixed[slot.python] = given
        # A body in another system's format holds more than the strategy takes.
        picks = any(isinstance(given, Payload) for given in trigger.arguments.values())
        self.closed = not (signed or picks)

    @property
    def route(self) -> Route:
        assert isinstance(self.trigger.on, Route)
        return self.trigger.on

    def arguments(self, body: dict[str, object]) -> Arguments:
        if self.closed:
            refuse_unknown(body, [slot.name for slot, _ in self.places])
        arguments = dict(self.fixed)
        for slot, path in self.places:
            found = at_path(body, path)
            try:
                if found is not _MISSING:
                    arguments[slot.python] = slot.codec.decode(found)
                elif is_optional(slot):
                    arguments[slot.python] = None
                else:
                    raise Mismatch(f"expected {slot.codec.name}, but it is missing")
            except Mismatch as mismatch:
                raise bad_field(mismatch.under(".".join(path))) from None
        return arguments
