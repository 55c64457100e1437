"""Whether what a run recorded is what today's code makes, and if not, where.

The order of an object's keys is no difference, and nor is a new key that is empty: that
is how a field with such a default appears.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from .encoding import encode

_LONGEST_QUOTE = 300
_EMPTY: tuple[object, ...] = (None, "", [], {})
_EMPTY_FIELD = re.compile(rb'":(?:null|""|\[]|{})')
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def quote(data: object) -> str:
    text = encode(data)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def difference(then: object, now: object) -> str | None:
    """The first, such as "order.cents was 5, and is now 5000"."""
    # `==` alone would take `true` for `1`.
    if then == now and encode(then) == encode(now):
        return None
    return next(_differences(then, now, ""), None)


def _differences(then: object, now: object, path: str) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            inner = f"{path}.{key}" if path else key
            if key not in now:
                yield f"{inner} was {quote(then[key])}, and is now missing"
            elif key in then:
                yield from _differences(then[key], now[key], inner)
            elif now[key] not in _EMPTY:
                yield f"{inner} was missing, and is now {quote(now[key])}"
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif encode(then) != encode(now):
        yield f"{path or 'it'} was {quote(then)}, and is now {quote(now)}"


def essence_text(data: object) -> bytes:
    """The same for two values with no difference: keys sorted, empty ones left out."""
    try:
        text = _encode_sorted(data)
        if not _EMPTY_FIELD.search(text):
            return text
    except UnicodeEncodeError:
        pass
    return encode(_essence(data)).encode()


def _essence(data: Any) -> object:
    if type(data) is dict:
        return {k: _essence(v) for k, v in sorted(data.items()) if v not in _EMPTY}
    return [_essence(item) for item in data] if type(data) is list else data
