"""Diagnostics as text for people and as JSON for tools.

error[E010]: Expected `as`, but found `:`
  ┌─ desk.tb:4:15
  │
4 │     takes name: Text
  │               ^
  │
  = hint: Write `as` in place of `:`.
"""

import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby

from tbc.diagnostics.record import Diagnostic, Remark, Span

_SHOWN_COLUMNS = 120
_COLUMNS_BEFORE_MARK = 40
_STYLES = {"error": "1;31", "warning": "1;33", "frame": "36", "strong": "1"}
_PLAIN_MARKS = str.maketrans({"│": "|", "┌": "-", "─": "-", "·": ":", "…": "..."})

_Paint = Callable[[str, str], str]


def render_json(diagnostics: Iterable[Diagnostic]) -> str:
    """A JSON list, in ASCII."""
    return json.dumps(list(map(_as_json, diagnostics)), indent=2)


def _as_json(diagnostic: Diagnostic) -> dict[str, object]:
    def placed(message: str, span: Span) -> dict[str, object]:
        place = {"file": span.path, "line": span.line, "column": span.column}
        return {"message": message, **place}

    entry: dict[str, object] = {
        "severity": diagnostic.severity,
        "code": diagnostic.code,
    }
    entry |= placed(diagnostic.message, diagnostic.span)
    if diagnostic.is_story:
        entry["related"] = [placed(x.message, x.span) for x in diagnostic.related]
        entry["hint"] = diagnostic.hint
    return entry


def render_text(
    diagnostics: Iterable[Diagnostic],
    sources: Mapping[str, str],
    *,
    color: bool = False,
    encoding: str = "utf-8",
) -> str:
    """Each diagnostic with its lines from `sources`, which maps a path to its text.

    The result has only characters that `encoding` can write.
    """

    @cache
    def lines_of(path: str) -> list[str]:
        return sources[path].split("\n") if path in sources else []

    def paint(style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if color else text

    text = "\n".join(
        "".join(f"{row}\n" for row in _rows(diagnostic, lines_of, paint, encoding))
        for diagnostic in diagnostics
    )
    return _writable(text, encoding)


def printable(text: str) -> str:
    """`text` with what could steer a terminal, or hide in it, written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _writable(text: str, encoding: str) -> str:
    if not "┌".encode(encoding, "ignore"):
        text = text.translate(_PLAIN_MARKS)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _rows(
    diagnostic: Diagnostic,
    lines_of: Callable[[str], list[str]],
    paint: _Paint,
    encoding: str,
) -> Iterator[str]:
    title = paint(diagnostic.severity, f"{diagnostic.severity}[{diagnostic.code}]")
    yield title + paint("strong", f": {printable(diagnostic.message)}")

    primary = Remark(diagnostic.span, "")
    remarks = [primary, *diagnostic.related]
    if not diagnostic.is_story:
        remarks.sort(
            key=lambda remark: (remark.span.path != primary.span.path, remark.span)
        )
    margin = " " * len(str(max(remark.span.line for remark in remarks)))
    bar = paint("frame", f"{margin} │")
    for path, group in groupby(remarks, lambda remark: remark.span.path):
        in_file, lines = list(group), lines_of(path)
        place = primary.span if primary in in_file else in_file[0].span
        location = f"{printable(path)}:{place.line}:{place.column}"
        yield f"{paint('frame', f'{margin} ┌─')} {location}"
        yield bar
        previous: tuple[int, str] | None = None
        for remark in in_file:
            number = remark.span.line
            if not 0 < number <= len(lines):
                continue
            shown, start, width = _excerpt(lines[number - 1], remark.span, encoding)
            if previous and number - previous[0] not in (0, 1):
                yield paint("frame", f"{margin} ·")
            if previous != (number, shown):
                gutter = paint("frame", f"{number:>{len(margin)}} │")
                yield f"{gutter} {shown}".rstrip()
            previous = number, shown
            if remark is primary:
                mark = paint(diagnostic.severity, "^" * width)
            else:
                mark = paint("frame", f"{'-' * width} {printable(remark.message)}")
            yield f"{bar} {' ' * start}{mark}"
    if diagnostic.hint:
        first, *others = map(printable, diagnostic.hint.split("\n"))
        yield bar
        yield f"{paint('frame', f'{margin} =')} {paint('strong', 'hint')}: {first}"
        yield from (f"{margin}         {line}".rstrip() for line in others)


def _excerpt(line: str, span: Span, encoding: str) -> tuple[str, int, int]:
    """What to show of a span's first line, and the start and width of its mark."""
    start = span.column - 1
    left = max(0, start - _COLUMNS_BEFORE_MARK) if len(line) > _SHOWN_COLUMNS else 0
    right = left + _SHOWN_COLUMNS
    end = min(span.end_column - 1, right) if span.end_line == span.line else right

    def shown(stop: int) -> str:
        text = line[left:stop].removesuffix("\r").replace("\t", "    ")
        return _writable(("…" if left else "") + printable(text), encoding)

    offset = _width(shown(start))
    width = max(1, _width(shown(end)) - offset)
    return shown(right) + ("…" if len(line) > right else ""), offset, width


def _width(text: str) -> int:
    """How many cells of a terminal `text` fills."""
    return sum(
        2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
        if not unicodedata.combining(c)
    )
