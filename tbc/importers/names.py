"""Turning any wire name into a valid `.tb` name that no other in its scope has."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

from tbc.check.types import BUILT_IN_FIELDS, Scalar
from tbc.diagnostics import closest

from .model import Unsupported

# Providers allow a tool's name 64 characters; this leaves room for a number.
_LONGEST = 58
_LONGEST_TYPE = 72
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z0-9]+")
_SIGNS = {"+": "plus", "-": "minus", "<": "lt", ">": "gt", "=": "eq", "!": "not"}
_SIGNS |= {"*": "all"}

BUILT_IN_TYPES = {*map(str, [*Scalar, *BUILT_IN_FIELDS]), "List", "Optional", "Map"}
LITERALS = ("true", "false")


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return _WORD.findall(plain)


def symbol(text: str, fallback: str) -> str:
    """`list-orders` -> `ListOrders`"""
    name = "".join(word[0].upper() + word[1:] for word in _words(text))
    return (name if name[:1].isalpha() else fallback + name)[:_LONGEST]


def type_name(text: str) -> str:
    """A long one is a path to an inner type, and loses words from its middle."""
    words = [word[0].upper() + word[1:] for word in _words(text)[:200]]
    while sum(map(len, words)) > _LONGEST_TYPE and len(words) > 2:
        del words[len(words) // 3]
    name = "".join(words)[:_LONGEST_TYPE]
    return name if name[:1].isalpha() else f"Type{name}"


def value(text: str, fallback: str) -> str:
    """`orderID` -> `order_id`, `-1` -> `minus_1`, `created<` -> `created_lt`"""
    # A sign inside a name only parts its words; at either end it carries meaning.
    core = text.strip("".join(_SIGNS))
    before, _, after = text.partition(core) if core else (text, "", "")
    words = [*map(_SIGNS.__getitem__, before), *_words(core)]
    words += map(_SIGNS.__getitem__, after)
    if not words or words[0][0].isdigit():
        words.insert(0, fallback)
    return "_".join(words).lower()[:_LONGEST]


def secret(text: str) -> str:
    """`X-API-Key` -> `X_API_KEY`"""
    return value(text, "secret").upper()


class Scope:
    """Hands out each name once; a repeat gets a number."""

    def __init__(self, reserved: Iterable[str], separator: str = "") -> None:
        self._taken = set(reserved)
        self._repeats: Counter[str] = Counter()
        self._separator = separator

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._repeats[wanted] += 1
            name = f"{wanted}{self._separator}{self._repeats[wanted] + 1}"
        self._taken.add(name)
        return name


def values(wire_names: list[str], fallback: str) -> list[str]:
    """A name for each of a record's fields or an enum's members.

    One that is valid as it stands keeps it, whatever comes before it.
    """
    scope = Scope(LITERALS, "_")
    wanted = [value(wire, fallback) for wire in wire_names]
    wanted = [f"{name}_" if name in LITERALS else name for name in wanted]
    order = sorted(range(len(wanted)), key=lambda i: wanted[i] != wire_names[i])
    names = {i: scope.claim(wanted[i]) for i in order}
    return [names[i] for i in range(len(wanted))]


def require(chosen: Iterable[str], known: Collection[str], what: str) -> None:
    """Refuse a name that the user chose and the description does not have."""
    for name in chosen:
        if name not in known:
            near = closest(name, known)
            hint = f"; did you mean `{near}`?" if near else ""
            raise Unsupported(f"it has no {what} `{name}`{hint}")
