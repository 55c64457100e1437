"""Goes on in a declaration after its first syntax error.

The faulty line is swapped for a harmless one, which moves no other, and the declaration
is parsed again. That finds its next error, and in the end a tree of all its other
lines, in which an editor can look names up.
"""

import re
from collections.abc import Sequence

from tbc.diagnostics import Diagnostic, Edit
from tbc.diagnostics.syntax_codes import SyntaxCode
from tbc.syntax import nodes
from tbc.syntax.lexer import Lexer
from tbc.syntax.literals import TRIPLE_QUOTE
from tbc.syntax.parser import parse_item
from tbc.syntax.tokens import INDENT, NEWLINE, Fault, Item

_MOST_ATTEMPTS = 24
_BEYOND_MENDING = (SyntaxCode.ENCODING.id, SyntaxCode.LIMIT.id)
# By its first word, what stands in for a line that opens a block of statements.
_OPENERS = {
    **dict.fromkeys(("if", "for", "while"), "if true"),
    **dict.fromkeys(("else", "elif"), "else if true"),
}
_STATEMENT = "stop"
_GOES_ON = re.compile(r"[)\]}]|(else|elif)\b")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def mend(
    item: Item, error: Diagnostic, text: Sequence[str]
) -> tuple[nodes.Node | None, list[Diagnostic]]:
    """The item without its faulty lines, if that parses, and the errors after `error`.

    `text` has the lines of the whole file.
    """
    path, start = error.span.path, item.lines.start
    rows = _Rows(list(text[start - 1 : item.lines.stop - 1]), start)
    further: list[Diagnostic] = []
    last_told, are_blocks_known = error.span.line, True
    for _ in range(_MOST_ATTEMPTS):
        if error.code in _BEYOND_MENDING or not rows.replace(item, error):
            break
        # Where the indentation was wrong, any later line may be in the wrong block.
        is_told = error.span.line == last_told
        are_blocks_known &= not (is_told and error.code == SyntaxCode.INDENTATION.id)
        item = next(Lexer(path, "\n".join(rows.lines), start).items(), Item([]))
        if not item.tokens:
            break
        try:
            return parse_item(item), further
        except Fault as fault:
            error = fault.diagnostic
        if are_blocks_known and error.span.line > max(last_told, rows.last_changed):
            further.append(error)
            last_told = error.span.line
    return None, further


class _Rows:
    """The lines of one item, the first of which has the number `start`."""

    def __init__(self, lines: list[str], start: int) -> None:
        self.lines = lines
        self.last_changed = 0
        self._start = start
        self._edits: set[Edit] = set()

    def replace(self, item: Item, error: Diagnostic) -> bool:
        """Change the statement or clause that has `error`, if anything can be tried."""
        first, last = (n - self._start for n in _statement_at(item, error.span.line))
        if not 0 <= first < len(self.lines):
            return False
        end = max(self._block_end(first), last + 1)
        opens_block = last >= first and any(map(_is_code, self.lines[last + 1 : end]))
        if opens_block and self._apply_hint(error):
            return True
        line = self.lines[first]
        indent, word = indent_of(line), re.split(r"\W", line.strip())[0]
        if not indent:
            return False
        stand_in = _OPENERS.get(word) if opens_block else None
        if stand_in and line.strip() != stand_in:
            end = last + 1
        else:
            stand_in = "" if line.strip() == _STATEMENT else _STATEMENT
            while end < len(self.lines) and self._goes_on(end, indent):
                end = self._block_end(end)
        if "".join(self.lines[first:end]).count(TRIPLE_QUOTE) % 2:
            return False  # What follows may be the inside of a text.
        self.lines[first:end] = [indent + stand_in, *[""] * (end - first - 1)]
        self.last_changed = max(self.last_changed, self._start + end - 1)
        return True

    def _apply_hint(self, error: Diagnostic) -> bool:
        """The edit that is offered keeps a block, as that of `skill Refund:`."""
        if len(error.edits) != 1:
            return False
        (edit,) = error.edits
        span, at = edit.span, edit.span.line - self._start
        if edit in self._edits or span.end_line != span.line:
            return False
        self._edits.add(edit)
        line = self.lines[at]
        self.lines[at] = (
            line[: span.column - 1] + edit.text + line[span.end_column - 1 :]
        )
        return True

    def _block_end(self, opener: int) -> int:
        depth = len(indent_of(self.lines[opener]))
        for at in range(opener + 1, len(self.lines)):
            if _is_code(self.lines[at]) and len(indent_of(self.lines[at])) <= depth:
                return at
        return len(self.lines)

    def _goes_on(self, at: int, indent: str) -> bool:
        """Whether a line is the closing bracket or the `else` of the one before."""
        return bool(_GOES_ON.match(self.lines[at].removeprefix(indent)))


def _is_code(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _statement_at(item: Item, line: int) -> tuple[int, int]:
    """The first and last of the lines that brackets join to `line`.

    The last is 0 if the lexer did not get to it.
    """
    first = 0
    for token in item.tokens:
        if token.type == NEWLINE:
            if token.span.end_line >= line:
                return first, token.span.end_line
            first = 0
        elif token.text and token.type != INDENT:
            first = first or token.span.line
    return first or line, 0
