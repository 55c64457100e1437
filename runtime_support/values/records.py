"""The base of every generated record."""

from collections.abc import Sequence
from functools import partial
from inspect import get_annotations, unwrap
from typing import Any

from .. import sources
from .codecs import RecordCodec, Slot, codec_for
from .mismatch import Mismatch
from .straight import checking_init


class Record:
    """Checks its fields against their annotations when it is made."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        # A host's subclass may check more. With fields, it gets its own `__init__`.
        if "__post_init__" in vars(cls) and not get_annotations(cls):
            type.__setattr__(cls, "__init__", unwrap(cls.__init__))

    def __post_init__(self) -> None:
        # Runs once for each class, so a record costs nothing until it is used.
        record: Any = next(c for c in type(self).__mro__ if Record in c.__bases__)
        slots = slots_of(record)
        if not hasattr(record.__init__, "__wrapped__"):  # a subclass may come again
            record.__init__ = checking_init(record, slots, partial(_checked, record))
        record.__init__(self, **{s.python: getattr(self, s.python) for s in slots})


def slots_of(record: type) -> Sequence[Slot]:
    codec = codec_for(record)
    assert isinstance(codec, RecordCodec)
    return codec.fields.slots


def _checked(record: type, index: int, value: object) -> object:
    slot = slots_of(record)[index]
    try:
        return slot.codec.check(value)
    except Mismatch as mismatch:
        declared_at = sources.declared_at(record.__module__, record.__name__)
        raise slot.blamed(mismatch).invalid(record.__name__, declared_at) from None
