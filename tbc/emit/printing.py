"""From libcst's text, one statement a line, to black's, with a map of lines.

Black is by far the slowest stage. A statement that fits is already in its form, so
black sees only the others, one at a time.
"""

from functools import lru_cache
from typing import Final

_WIDTH: Final = 88
# Ends each statement, followed by its `.tb` line. No user's text holds a raw NUL.
MARK: Final = "#\0"

# What must stand above a clause for it to parse.
_ABOVE: Final = {
    "elif": "if _:\n    pass\n",
    "except": "try:\n    pass\n",
    "case": "match _:\n",
}


def finish(marked: str) -> tuple[str, list[tuple[int, int]]]:
    """The final text, and each Python line at which the `.tb` line changes."""
    lines: list[str] = []
    origins: list[tuple[int, int]] = []
    for line in marked.split("\n"):
        code, _, origin = line.partition(MARK)
        if not origin:  # A blank line, a comment or a docstring.
            lines.append(code)
            continue
        if not origins or origins[-1][1] != int(origin):
            origins.append((len(lines) + 1, int(origin)))
        fits = len(code) <= _WIDTH and code.isascii()  # Others may be wide.
        lines += [code] if fits else _blacken(code)
    return "\n".join(lines), origins


@lru_cache(maxsize=1024)
def _blacken(line: str) -> tuple[str, ...]:
    """Black's form of one statement, or of a header, which is lent a body."""
    import black
    from black.mode import TargetVersion

    code = line.lstrip()
    keyword = code.partition(" ")[0] if code.endswith(":") else ""
    inner = "    " if keyword == "case" else ""
    margin = line[: len(line) - len(code) - len(inner)]
    above = _ABOVE.get(keyword, "")
    if code.startswith("@"):
        below = "def _():\n    pass\n"
    elif keyword == "match":
        below = "    case _:\n        pass\n"
    else:
        below = f"{inner}    pass\n" if keyword else ""
    mode = black.Mode({TargetVersion.PY311}, line_length=_WIDTH - len(margin))
    text = black.format_str(f"{above}{inner}{code}\n{below}", mode=mode)
    formatted = text[len(above) : len(text) - len(below) - 1]
    return tuple(margin + each for each in formatted.split("\n"))
