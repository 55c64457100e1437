"""A JSON Schema pattern, which is ECMAScript's and is searched for, as `.tb`'s."""

import re
import warnings

_ANYTHING = r"[\s\S]*"
_PIECE = re.compile(r"\\.|\[(?:\\.|[^\\\]])*\]|\(\?<(?![=!])|.", re.DOTALL)
_ESCAPE = re.compile(r"\\.")
# In ECMAScript these are ASCII.
_RANGES = {r"\d": "0-9", r"\w": "A-Za-z0-9_"}
_OTHERWISE = {"(?<": "(?P<", "[^]": r"[\s\S]", r"\D": "[^0-9]", r"\W": "[^A-Za-z0-9_]"}
_OTHERWISE |= {escape: f"[{members}]" for escape, members in _RANGES.items()}


def whole(pattern: str) -> str | None:
    """A Python pattern that the same texts match in full, or None if none is known.

    `^a\\d$` gives `a[0-9]`, and `^a` gives `a[\\s\\S]*`.
    """
    if literal := re.fullmatch(r"/(\^.*\$)/", pattern):  # as JavaScript writes one
        pattern = literal[1]
    branches: list[list[str]] = [[]]
    depth = 0
    for piece in _PIECE.findall(pattern):
        depth += piece.startswith("(") - (piece == ")")
        if piece == "|" and not depth:
            branches.append([])
        elif piece.startswith("[") and piece not in _OTHERWISE:
            branches[-1].append(_ESCAPE.sub(lambda m: _RANGES.get(m[0], m[0]), piece))
        else:
            branches[-1].append(_OTHERWISE.get(piece, piece))
    translated = "|".join(map(_anchored, branches))
    try:
        with warnings.catch_warnings(action="error"):  # `[[:alpha:]]` only warns.
            re.compile(translated)
    except (re.error, Warning, OverflowError, RecursionError):
        return None
    return translated


def _anchored(pieces: list[str]) -> str:
    starts, ends = pieces[:1] in (["^"], [r"\A"]), pieces[-1:] in (["$"], [r"\z"])
    inside = "".join(pieces[starts : len(pieces) - ends])
    return _ANYTHING * (not starts) + inside + _ANYTHING * (not ends)
