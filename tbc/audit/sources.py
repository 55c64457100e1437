"""A checked program with its text, which the audit quotes."""

from __future__ import annotations

import re
from collections.abc import Mapping

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.diagnostics import Span

_TEXT_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|#.*')
_LINE_BREAK = re.compile(r"(?<=[(\[])\n|,?\n(?=[)\]])|(\n)")
_MOST_JOINED = 6


class Sources:
    def __init__(self, program: p.Program, texts: Mapping[str, str]) -> None:
        self.program = program
        self.texts = texts
        self.nevers = [n for module in program.modules.values() for n in module.nevers]
        self._lines = {path: text.split("\n") for path, text in texts.items()}

    def quote(self, span: Span) -> str:
        """On one line, and without comments."""
        lines = self._lines[span.path][span.line - 1 : span.end_line]
        lines[-1] = lines[-1][: span.end_column - 1]
        lines[0] = lines[0][span.column - 1 :]
        return _LINE_BREAK.sub(_joined, "\n".join(filter(None, map(_code, lines))))

    def line(self, span: Span) -> str:
        """The span's first line, with the first few that its brackets join to it."""
        lines = self._lines[span.path][span.line - 1 : span.line - 1 + _MOST_JOINED]
        depth = 0
        for last, line in enumerate(lines, span.line):
            marks = _TEXT_OR_COMMENT.sub("", line)
            depth += sum(map(marks.count, "([{")) - sum(map(marks.count, ")]}"))
            joined = Span(span.path, span.line, 1, last, len(line) + 1)
            if depth <= 0:
                return self.quote(joined)
        return f"{self.quote(joined)} …"

    def lines(self, span: Span) -> dict[str, Span]:
        spans = (
            Span(span.path, n, 1, n, 1) for n in range(span.line, span.end_line + 1)
        )
        return {self.line(each): each for each in spans}

    def line_with(self, word: str, span: Span) -> Span:
        """The first line of a clause that has no span of its own, or else `span`."""
        lines = self._lines[span.path][span.line - 1 : span.end_line]
        for number, line in enumerate(lines, span.line):
            if re.search(rf"\b{re.escape(word)}\b", _TEXT_OR_COMMENT.sub("", line)):
                return Span(span.path, number, 1, number, 1)
        return span

    def limit(self, module: str, name: str) -> Span:
        start = self.program.modules[module].span
        end = len(self._lines[start.path])
        return self.line_with(name, Span(start.path, start.line, 1, end, 1))

    def resolved(self, value: e.Expression) -> e.Expression:
        """A constant's own value, and any other as it is."""
        if not isinstance(value, e.ConstantValue):
            return value
        constant = self.program[value.ref]
        assert isinstance(constant, p.Constant)
        return constant.value


def _joined(line_break: re.Match[str]) -> str:
    """A space, except just inside a bracket."""
    return " " if line_break[1] else ""


def _code(line: str) -> str:
    return _TEXT_OR_COMMENT.sub(r"\1", line).strip()
