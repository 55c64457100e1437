"""Values as a model meets them: with no hidden field, no pinned argument, and each
File beside the text."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from typing import Any, cast, overload

from ..provider import Json
from .codec import FROM_MODEL, Codec, Definitions, Writing
from .codecs import Fields, Slot, split_paths
from .files import File
from .json_form import ANY
from .json_syntax import json_bytes, json_text
from .mismatch import Mismatch


def shown_data(value: object, codec: Codec | None = None) -> tuple[Json, list[File]]:
    writing = Writing("model")
    data = (codec or ANY).write_all(value, writing)
    return data, list(dict.fromkeys(cast(list[File], writing.files)))


def shower_of(
    codec: Codec, from_host: bool = False
) -> Callable[[object], tuple[str, Sequence[File]]]:
    """What the host made has the size that it chose, and needs no weighing."""
    as_it_is = from_host and codec.is_native()

    def show(value: object) -> tuple[str, Sequence[File]]:
        if as_it_is:
            try:
                return json_bytes(value).decode(), ()
            except ValueError:  # an Int too large to print, which the codec will name
                pass
        data, files = shown_data(value, codec)
        return json_text(data), files

    return show


def model_schema(codec: Codec, pinned: Collection[str] = ()) -> dict[str, Json]:
    if pinned:
        codec = _unpinned(cast(Fields, codec), dict.fromkeys(pinned))
    definitions = Definitions(for_model=True)
    return definitions.closed(codec.schema(definitions))


@overload
def decode_reply(
    codec: Fields, data: object, pinned: Mapping[str, object] | None = None
) -> dict[str, object]: ...
@overload
def decode_reply(codec: Codec, data: object) -> object: ...
def decode_reply(
    codec: Any, data: object, pinned: Mapping[str, object] | None = None
) -> object:
    if not pinned:
        return codec.read_all(data, FROM_MODEL)
    fields: Fields = codec
    chosen = _unpinned(fields, pinned).read_all(data, FROM_MODEL)
    return _with_pins(fields, cast(dict[str, object], chosen), pinned)


# Reading a reply must not build these again for each call.
_views: dict[tuple[Fields, tuple[str, ...]], Fields] = {}


def _unpinned(fields: Fields, pinned: Mapping[str, object]) -> Fields:
    """What is left for the model. A record with a pinned field is read in parts."""
    if (key := (fields, tuple(pinned))) not in _views:
        whole, within = split_paths(pinned)
        slots = [
            _partly_pinned(slot, within[slot.name]) if slot.name in within else slot
            for slot in fields.slots
            if slot.name not in whole
        ]
        _views[key] = Fields(slots, fields.name)
    return _views[key]


def _partly_pinned(slot: Slot, pinned: Mapping[str, object]) -> Slot:
    rest = _unpinned(slot.record.fields, pinned)
    view = copy(slot)
    view.codec = rest
    view.required = any(each.required for each in rest.slots)
    view.default = {each.python: each.default for each in rest.slots}
    return view


def _with_pins(
    fields: Fields, chosen: Mapping[str, object], pinned: Mapping[str, object]
) -> dict[str, object]:
    whole, within = split_paths(pinned)
    values = fields.replace(chosen, whole)
    for name, inner in within.items():
        slot = fields.by_name[name]
        parts = cast(Mapping[str, object], chosen[slot.python])
        try:
            filled = _with_pins(slot.record.fields, parts, inner)
        except Mismatch as mismatch:
            raise mismatch.under(f".{name}") from None
        values[slot.python] = slot.record.make(filled)
    return values
