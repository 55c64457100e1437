"""Makes a half-written file parse, so that its names can still be looked up.

The parser gives up on a whole declaration for one bad line. Here that line is swapped
for a harmless one, which moves nothing else.
"""

from collections.abc import Iterator

from tbc.syntax import nodes, parse

_MOST_MENDED = 3
# For a line in a block, the only line in its block, and a line that opens one.
_STAND_INS = ("", "stop", "if true")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def mended(path: str, text: str) -> nodes.Module:
    module, errors = parse(path, text)
    for _ in range(_MOST_MENDED):
        if not errors:
            break
        for attempt in _attempts(text.split("\n"), errors[0].span.line - 1):
            tree, left = parse(path, attempt)
            if len(left) < len(errors):
                text, module, errors = attempt, tree, left
                break
        else:
            break
    return module


def _attempts(lines: list[str], faulty: int) -> Iterator[str]:
    """An unfinished line may be reported where the next one starts."""
    written = (
        n for n in range(min(faulty, len(lines) - 1), -1, -1) if lines[n].strip()
    )
    for number, _ in zip(written, range(2), strict=False):
        if indent := indent_of(lines[number]):
            for stand_in in _STAND_INS:
                swapped = [*lines[:number], indent + stand_in, *lines[number + 1 :]]
                yield "\n".join(swapped)
        if lines[number].strip() in ("do", "else"):
            yield "\n".join([*lines[:number], "", *lines[number + 1 :]])
