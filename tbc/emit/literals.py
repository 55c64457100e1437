"""The only place where a user's text becomes Python source.

Everything is spelled as black spells it, and no result depends on the Unicode tables of
the Python that runs the compiler.
"""

import re
from collections.abc import Sequence
from typing import Final, NamedTuple

# The backslash, and whatever is invisible, breaks a line or reorders text on a screen.
_UNSAFE: Final = re.compile(
    "[\\\\\x00-\x1f\x7f-\xa0\xad\u061c\u1680\u180e\u2000-\u200f\u2028-\u202f"
    "\u205f-\u206f\u3000\ud800-\udfff\ufeff\ufff9-\uffff\U000e0000-\U000e007f]"
)
_SHORT_ESCAPES: Final = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_NOT_IN_A_HOLE: Final = re.compile(r"['\\{}#]")
_WORD: Final = re.compile(r"[^ \n]*(?: +\n*|\n+)|[^ \n]+")
_ROW: Final = 70  # Leaves room for quotes, and for the indentation of a body.


class Hole(NamedTuple):
    """Python code between the braces of an f-string."""

    code: str


def escaped(text: str) -> str:
    """`text` on one visible line. Quotes are left to the caller."""
    return _UNSAFE.sub(_escape, text)


def string(text: str) -> str:
    quote = _quote_for(text)
    return quote + escaped(text).replace(quote, "\\" + quote) + quote


def hole(code: str) -> Hole | None:
    """`code` as Python 3.11 takes it inside an f-string, if it can take it at all."""
    return None if _NOT_IN_A_HOLE.search(code) else Hole(code.replace('"', "'"))


def f_string(parts: Sequence[str | Hole]) -> str:
    text = "".join(part for part in parts if isinstance(part, str))
    holes = [part.code for part in parts if isinstance(part, Hole)]
    if not holes:
        return string(text)
    quotes_in_holes = any("'" in code for code in holes)
    quote = '"' if quotes_in_holes else _quote_for(text)
    # Black overlooks a hole that touches a doubled brace. To spare a `\"` it would then
    # swap the quotes, and break the hole.
    is_misread = quotes_in_holes and ("{" in text or "}" in text)
    inner_quote = "\\x22" if is_misread else "\\" + quote
    doubled = str.maketrans({"{": "{{", "}": "}}", quote: inner_quote})
    body = "".join(
        (
            f"{{{part.code}}}"
            if isinstance(part, Hole)
            else escaped(part).translate(doubled)
        )
        for part in parts
    )
    return f"f{quote}{body}{quote}"


def rows_of(parts: Sequence[str | Hole]) -> list[list[str | Hole]]:
    """Breaks a text after each line of it, and after a space where a row is full."""
    rows: list[list[str | Hole]] = [[]]
    if len(f_string(parts)) <= _ROW + 8:
        return [list(parts)]
    width = 0
    for part in parts:
        for word in _WORD.findall(part) if isinstance(part, str) else [part]:
            size = len(escaped(word)) if isinstance(word, str) else len(word.code) + 2
            if rows[-1] and width + size > _ROW:
                rows.append([])
                width = 0
            rows[-1].append(word)
            width += _ROW if isinstance(word, str) and word.endswith("\n") else size
    return rows


def number(value: int | float) -> str:
    return repr(value).replace("e+", "e")


def docstring(text: str, indent: str) -> str:
    """A docstring from which `inspect.cleandoc` gives back `text.strip()`.

    Tabs are the exception, because `cleandoc` expands them.
    """
    written = text.strip().split("\n")
    lines = [_docstring_line(line) for line in written]
    indented = [line[0].isspace() for line in written[1:] if line.strip()]
    # Beside the opening quotes, black would pad a quote with a space, and `cleandoc`
    # would take away an indentation that all following lines share.
    is_quoted = lines[0].startswith('"') or lines[-1].endswith('"')
    if is_quoted or (indented and all(indented)):
        lines.insert(0, "")
    if len(lines) == 1:
        return f'"""{lines[0]}"""'
    rest = "".join(f"{indent}{line}\n" if line else "\n" for line in lines[1:])
    return f'"""{lines[0]}\n{rest}{indent}"""'


def _docstring_line(line: str) -> str:
    line = escaped(line).replace('"""', '\\"\\"\\"')
    return line[:-1] + "\\x20" if line.endswith(" ") else line


def _quote_for(text: str) -> str:
    return "'" if text.count('"') > text.count("'") else '"'


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    return _SHORT_ESCAPES.get(character) or ascii(character)[1:-1]
