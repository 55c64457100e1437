"""Black's way of breaking the commonest long lines, without the cost of black.

It knows calls, signatures, imports, displays and comprehensions, and declines whatever
else black might treat specially. Tests compare the two on random programs.
"""

import re
from typing import Final

WIDTH: Final = 88
_INDENT: Final = "    "

_STRING: Final = r"""f?"(?:[^"\\]|\\.)*+"|f?'(?:[^'\\]|\\.)*+'"""
_STRING_OR_BRACKET: Final = re.compile(rf"{_STRING}|[][(){{}}]")
# The patterns below read an outline: see `_outline`.
_TARGET: Final = r"(?:\w+(?:: [\w.]+)? = |return |raise )"
_BRACKETED: Final = r"(?:await )?(?:[\w.]+|\w+\(~+\)\.run|\$+\.join)?[(\[{](~+)[)\]}]"
_STATEMENT: Final = re.compile(rf"(?:{_TARGET}|@|\w+: (?=Annotated))?{_BRACKETED}")
_ITEM: Final = re.compile(rf"(?:\w+=|\w+: |\$+: |for \w+ in )?{_BRACKETED},?")
_SIGNATURE: Final = re.compile(r"(?:async )?def \w+\((~+)\) -> .*:")
_ATOM: Final = re.compile(r"(?:\w+=)?\$+,?")
_TEXT: Final = re.compile(rf"({_TARGET})\$+")
_IMPORT: Final = re.compile(r"(from \S+ import )(.*)")
# Where a line inside brackets is cut, from the loosest joint to the tightest.
_CLAUSES: Final = re.compile(r" (?=for |if )")
_COMMAS: Final = re.compile(r"(?<=,) ")
_LOGIC: Final = re.compile(r" (?=and |or )")
_SUMS: Final = re.compile(r" (?=[-+] )")
_LOOSER_THAN_SUMS: Final = re.compile(r" (?:[=!<>]=|[<>|]|is|in) |\bnot ")


class _Declined(Exception):
    pass


def fold(line: str) -> list[str] | None:
    """The lines that black would make of a statement, or None to leave it to black."""
    if (
        not line.isascii() and max(line) >= "\u0300"
    ):  # These may be 0 or 2 columns wide.
        return [line] if 2 * len(line) <= WIDTH else None
    if len(line) <= WIDTH:
        return [line]
    code = line.lstrip()
    try:
        return _statement(line[: -len(code)], code)
    except _Declined:
        return None


def _statement(margin: str, code: str) -> list[str]:
    outline = _outline(code)
    if match := _STATEMENT.fullmatch(outline) or _SIGNATURE.fullmatch(outline):
        return _open_up(margin, code, match, is_signature=match.re is _SIGNATURE)
    if match := _IMPORT.fullmatch(code):
        names = [f"{margin}{_INDENT}{name}," for name in match[2].split(", ")]
        return [f"{margin}{match[1]}(", *names, f"{margin})"]
    if (match := _TEXT.fullmatch(outline)) and len(margin + match[1]) < WIDTH:
        text = margin + _INDENT + code[match.end(1) :]
        if len(text) > WIDTH:
            return [margin + code]
        return [f"{margin}{match[1]}(", text, f"{margin})"]
    raise _Declined


def _open_up(
    margin: str, code: str, match: re.Match[str], is_signature: bool = False
) -> list[str]:
    """Put what is in the matched brackets on lines of its own."""
    start, end = match.span(1)
    head, body, tail = margin + code[:start], code[start:end], margin + code[end:]
    if len(head) > WIDTH or len(tail) > WIDTH:
        raise _Declined
    inner = margin + _INDENT
    items = _cut(body, _COMMAS)
    is_display = start == 1 or code[start - 2] in " ="
    if len(items) == 1 and not is_signature:
        return [head, *_inside(inner, body), tail]
    if len(items) > 1 and not is_display and len(inner + body) <= WIDTH:
        return [head, inner + body, tail]
    items[-1] += ","
    return [head, *(line for item in items for line in _inside(inner, item)), tail]


def _inside(margin: str, code: str) -> list[str]:
    """Fold one item that stands inside brackets."""
    if len(margin + code) <= WIDTH:
        return [margin + code]
    outline = _outline(code)
    if match := _ITEM.fullmatch(outline):
        return _open_up(margin, code, match)
    if _ATOM.fullmatch(outline):
        return [margin + code]
    if " else " in outline or ": " in outline:
        raise _Declined
    if " for " in outline:
        joints = _CLAUSES
    elif (" and " in outline) != (" or " in outline):
        joints = _LOGIC
    elif _SUMS.search(outline) and not (
        _LOGIC.search(outline) or _LOOSER_THAN_SUMS.search(outline)
    ):
        joints = _SUMS
    else:
        raise _Declined
    return [line for part in _cut(code, joints) for line in _inside(margin, part)]


def _cut(code: str, joints: re.Pattern[str]) -> list[str]:
    """Split at the joints that are outside all brackets and strings."""
    cuts = [-1, *(each.start() for each in joints.finditer(_outline(code))), len(code)]
    return [code[cuts[i] + 1 : cuts[i + 1]] for i in range(len(cuts) - 1)]


def _outline(code: str) -> str:
    """`f(a, b) + "x"` gives `f(~~~~) + $$$`: the same length, with insides blanked."""
    pieces: list[str] = []
    depth = done = 0
    for match in _STRING_OR_BRACKET.finditer(code):
        token = match[0]
        if token in ")]}":
            depth -= 1
            if depth == 0:
                pieces.append("~" * (match.start() - done))
                done = match.start()
        elif token in "([{":
            depth += 1
            if depth == 1:
                pieces.append(code[done : match.end()])
                done = match.end()
        elif depth == 0:
            pieces += code[done : match.start()], "$" * len(token)
            done = match.end()
    return "".join(pieces) + code[done:]
