"""Turns the parser's tokens, and the comments between them, into lines to print."""

from bisect import bisect_right
from collections.abc import Iterator

from tbc.diagnostics import Span
from tbc.fmt.pieces import Comment, Group, Line, Piece, Word
from tbc.syntax.grammar import terminals
from tbc.syntax.lexer import Lexer, normalized
from tbc.syntax.parser import parse_item
from tbc.syntax.tokens import CLOSERS, DEDENT, INDENT, NEWLINE, Token

_OPERAND_ENDS = {"NAME", "SYMBOL", "INT", "FLOAT", "TEXT", "TRUE", "FALSE"}
_CALLED = ("NAME", "SYMBOL")
_LOOSEST_LAST = ("* / // %", "+ - ++", "== != < <= > >=", "and", "or", "if else", "for")
_LOOSENESS = {w: n for n, words in enumerate(_LOOSEST_LAST, 1) for w in words.split()}
_MAY_STAND_TOGETHER = {"import", "define", "memory", "never"}


def read_lines(path: str, text: str) -> list[Line]:
    """`text` has no syntax error."""
    reader = _Reader(normalized(text).split("\n"))
    for item in Lexer(path, text).items():
        parse_item(item)  # This tells the keywords from the names.
        reader.add_item(item.tokens)
    reader.add_comments(len(reader.rows) + 1, depth=0, part=False)
    return reader.lines


class _Reader:
    def __init__(self, rows: list[str]) -> None:
        self.rows = rows
        self.lines: list[Line] = []
        self._last_row = 0
        self._columns: list[int] = []  # Where the last line and its blocks start.
        self._last_keyword = ""

    def add_item(self, tokens: list[Token]) -> None:
        keyword, depth = tokens[0].text, 0
        together = keyword == self._last_keyword and keyword in _MAY_STAND_TOGETHER
        part = bool(self._last_keyword) and not together
        self._last_keyword = keyword
        line: list[Token] = []
        for token in self._with_whole_texts(tokens):
            if token.type in (INDENT, DEDENT):
                depth += 1 if token.type == INDENT else -1
            elif token.type != NEWLINE:
                line.append(token)
            else:
                start = line[0].span
                part = self.add_comments(start.line, depth, part=part)
                self._add(start.line, depth, _grouped(self._words(line)), part=part)
                self._last_row = line[-1].span.end_line
                self._columns[depth:] = [start.column]
                line, part = [], False

    def add_comments(self, until: int, depth: int, *, part: bool) -> bool:
        """Add the comments above a line of `depth`.

        One that is indented like a block just ended stays in that block. With `part`,
        a blank line is due before the next line at the margin; says if it still is.
        """
        deepest = len(self._columns) - 1
        for number in range(self._last_row + 1, until):
            row = self.rows[number - 1]
            if comment := row.strip():
                block = bisect_right(self._columns, row.index("#") + 1) - 1
                deepest = max(depth, min(block, deepest))
                word = Word(comment, spaced=False)
                self._add(number, deepest, [word], part=part and not deepest)
                part = part and deepest > 0
        return part

    def _add(self, row: int, depth: int, pieces: list[Piece], *, part: bool) -> None:
        opens_block = not self.lines or depth > self.lines[-1].depth
        blank = part or (row > self._last_row + 1 and not opens_block)
        words = [each if isinstance(each, Word) else each.opening for each in pieces]
        self.lines.append(Line(depth, blank, pieces, _fold(words), _condition(words)))
        self._last_row = row

    def _with_whole_texts(self, tokens: list[Token]) -> Iterator[Token]:
        """The tokens, with each `f"…"` as one: its holes stay as they were written."""
        open_texts: list[Span] = []
        for token in tokens:
            if token.type == "OPEN_TEXT":
                open_texts.append(token.span)
            elif token.type == "CLOSE_TEXT":
                span = open_texts.pop().to(token.span)
                if not open_texts:
                    rows = self.rows[span.line - 1 : span.end_line]
                    rows[-1] = rows[-1][: span.end_column - 1]
                    rows[0] = rows[0][span.column - 1 :]
                    yield Token("TEXT", "\n".join(rows), span)
            elif not open_texts:
                yield token

    def _words(self, line: list[Token]) -> Iterator[tuple[Token, Word]]:
        after_operand = after_sign = False
        for index, token in enumerate(line):
            spaced = index > 0 and not after_sign and _spaced(line[index - 1], token)
            looseness = _LOOSENESS.get(token.text, 0) if after_operand else 0
            following = line[index + 1].span.line if index + 1 < len(line) else None
            comments = self._comments_after(token.span, following)
            yield token, Word(token.text, spaced, looseness, comments)
            after_sign = token.text == "-" and not after_operand
            after_operand = _ends_operand(token)

    def _comments_after(self, span: Span, next_row: int | None) -> tuple[Comment, ...]:
        if next_row == span.end_line:
            return ()
        beside = self.rows[span.end_line - 1][span.end_column - 1 :]
        below = self.rows[span.end_line : next_row - 1] if next_row else []
        return tuple(
            Comment(row.strip(), own_line=index > 0)
            for index, row in enumerate([beside, *below])
            if row.strip()
        )


def _ends_operand(token: Token) -> bool:
    return token.type in _OPERAND_ENDS or token.text in CLOSERS.values()


def _spaced(left: Token, right: Token) -> bool:
    if right.text == ".":
        return left.type in ("INT", "FLOAT")  # Or it would become part of the number.
    if right.text == "(" and left.type in (*_CALLED, terminals()["none"]):
        return False
    if right.text == "[" and _ends_operand(left):
        return False
    if left.text == "..":
        return right.type != "INT"
    return left.text != "." and right.text not in (",", "..", ":")


def _condition(words: list[Word]) -> int:
    match [word.text for word in words[:4]]:
        case ["check", second, *_] if second not in ("is", "are", "present"):
            return 1
        case ["human", ".", _, "when"]:
            return 4
    return 0


def _fold(words: list[Word]) -> int:
    """Where the `else` of a `check` is: the first one that no `if` is waiting for."""
    if words[0].text != "check" or len(words) < 2 or words[1].text in ("is", "are"):
        return 0
    waiting = 0
    for at, word in enumerate(words):
        if word.looseness and word.text in ("if", "else"):
            waiting += 1 if word.text == "if" else -1
            if waiting < 0:
                return at
    return 0


def _grouped(words: Iterator[tuple[Token, Word]]) -> list[Piece]:
    line: list[Piece] = []
    groups: list[Group] = []
    previous, last = None, Word("", spaced=False)
    for token, word in words:
        pieces = groups[-1].items[-1] if groups else line
        if word.text in CLOSERS:
            groups.append(_group(word, previous))
            pieces.append(groups[-1])
        elif word.text in CLOSERS.values():
            group = groups.pop()
            group.closing = word
            group.items = [item for item in group.items if item]
        elif word.text == "," and groups:
            # The printer writes its own commas.
            last.comments += word.comments
            groups[-1].items.append([])
            previous = token
            continue
        else:
            pieces.append(word)
            if groups and token.type == terminals()["for"]:
                groups[-1].takes_commas = False
        previous, last = token, word
    return line


def _group(opening: Word, previous: Token | None) -> Group:
    """After an operand, `[` opens an index and `{` a record's fields."""
    after_operand = previous is not None and _ends_operand(previous)
    is_call = previous is not None and previous.type in _CALLED
    takes_commas = {"(": is_call, "[": not after_operand, "{": True}[opening.text]
    padded = opening.text == "{" and after_operand
    return Group(opening, [[]], opening, takes_commas, padded)
