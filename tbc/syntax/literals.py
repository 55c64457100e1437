"""From the spelling of a text or number to its value."""

import json
import math
import re
import textwrap
from collections.abc import Sequence

from tbc.diagnostics import Edit, Span
from tbc.diagnostics.syntax_codes import SyntaxCode
from tbc.syntax.limits import MAX_DIGITS, past_limit
from tbc.syntax.tokens import Fault, Token

TRIPLE_QUOTE = '"""'

_HOLE = "\0"  # Stands for a hole while text is dedented; no source text holds it.
_ESCAPE = re.compile(
    r"""\\["\\/bfnrt]
    | \\u[dD][89abAB][0-9a-fA-F]{2} \\u[dD][c-fC-F][0-9a-fA-F]{2}
    | \\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}
    | (?P<wrong> \\u[0-9a-fA-F]{0,4} | \\.? )
    | (?P<control> [\x00-\x08\x0b-\x1f\ud800-\udfff] )""",
    re.VERBOSE,
)


def number_value(token: Token) -> int | float:
    if len(token.text) > MAX_DIGITS:
        hint = "Write it as text, if it is an identifier."
        what = "This number has too many digits"
        raise past_limit(token.span, what, MAX_DIGITS, hint)
    if token.type == "INT":
        return int(token.text)
    if math.isinf(value := float(token.text)):
        hint = "An Int, written without the fraction, can be larger."
        message = "This number is too large for a Float"
        raise Fault(SyntaxCode.NUMBER.at(token.span, message, hint=hint))
    return value


def text_value(token: Token) -> str:
    spelling = token.text
    if spelling.startswith('\\"'):
        return spelling[2:-2]
    _check_escapes(token)
    if spelling.startswith(TRIPLE_QUOTE):
        return _unescape(dedent(spelling[3:-3]))
    return _unescape(spelling[1:-1])


def piece_values(opening: Token, parts: Sequence[object]) -> list[str]:
    """The text around the holes of `f"…"`: one more value than there are holes."""
    spelling = ""
    for part in parts:
        if isinstance(part, Token):
            _check_escapes(part)
            spelling += part.text.replace("{{", "{").replace("}}", "}")
        else:
            spelling += _HOLE
    if opening.text.endswith(TRIPLE_QUOTE):
        spelling = dedent(spelling)
    return [_unescape(piece) for piece in spelling.split(_HOLE)]


def dedent(spelling: str) -> str:
    """What stands between triple quotes, without what only lays it out.

    That is the shared indentation, spaces before a line break, and the line of either
    quote if nothing else is on it.
    """
    *lines, last = spelling.split("\n")
    if not lines:
        return last
    first, *others = (line.rstrip(" \t") for line in lines)
    if last.strip(" \t"):
        others.append(last)
    rest = [textwrap.dedent("\n".join(others))] if others else []
    return "\n".join([first, *rest] if first else rest)


def _unescape(spelling: str) -> str:
    if "\\" not in spelling:
        return spelling
    return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), spelling)


def _check_escapes(token: Token) -> None:
    for found in _ESCAPE.finditer(token.text):
        if not found.lastgroup:
            continue
        span, wrong = _span_within(token, found), found[0]
        if found.lastgroup == "control":
            message = f"Text cannot hold the raw character U+{ord(wrong):04X}"
            hint = f"Remove it, or write `{json.dumps(wrong)[1:-1]}`."
            raise Fault(SyntaxCode.CHARACTER.at(span, message, hint=hint))
        if len(wrong) == len(r"\ud800"):
            message = f"`{wrong}` is only half of a character"
            hint = "Write the character itself, or both halves of the surrogate pair."
            raise Fault(SyntaxCode.ESCAPE.at(span, message, hint=hint))
        raise Fault(
            SyntaxCode.ESCAPE.at(
                span,
                f"`{wrong}` is not an escape",
                hint="Write `\\\\` for a backslash. The other escapes are "
                '`\\"`, `\\/`, `\\b`, `\\f`, `\\n`, `\\r`, `\\t` and `\\u00e9`.',
                edits=[Edit(span, f"\\{wrong}")],
            )
        )


def _span_within(token: Token, found: re.Match[str]) -> Span:
    before = token.text[: found.start()].split("\n")
    line = token.span.line + len(before) - 1
    column = len(before[-1]) + (token.span.column if len(before) == 1 else 1)
    return Span(token.span.path, line, column, line, column + len(found[0]))
