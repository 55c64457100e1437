"""From text to tokens, one top-level item at a time.

Indentation becomes INDENT and DEDENT tokens, and line breaks inside brackets vanish.
After a fault, the lexer goes on from the next line that looks like a declaration.
"""

import re
from collections.abc import Iterator

from tbc.diagnostics import Span
from tbc.syntax import lexer_faults as faults
from tbc.syntax import limits
from tbc.syntax.tokens import (
    CLOSERS,
    DECLARATION_WORDS,
    DEDENT,
    INDENT,
    NEWLINE,
    Fault,
    Item,
    Token,
)

_TOKEN = re.compile(
    r"""[ \t]*+(?:
      (?P<OPEN_TEXT> f"(?:"")? )
    | (?P<NAME> [a-z_][A-Za-z0-9_]*+ ) (?!\w)
    | (?P<BREAK> (?:\#[^\n\r]*+)? (?:\n|\Z) )
    | (?P<SYMBOL> [A-Z][A-Za-z0-9_]*+ ) (?!\w)
    | (?P<TEXT> "(?!"") (?:[^"\\\n]++|\\.)*+ " )
    | (?P<LONG_TEXT> "{3} (?:[^"\\]++|\\[\s\S]|"(?!""))*+ "{3} )
    | (?P<INT> [0-9]++ ) (?!\w|\.(?!\.))
    | (?P<FLOAT> [0-9]++\.[0-9]++ ) (?!\w)
    | (?P<OPEN> [(\[{] )
    | (?P<CLOSE> [)\]}] )
    | (?P<ESCAPED_TEXT> \\" [^"\\\x00-\x1f\ud800-\udfff]*+ \\" )
    | (?P<MARK> \.\. | \+\+ | // | [=!<>]= | -> | && | \|\| | [-+*/%<>=.,:;!&|?@$^~] )
    | (?:\#[^\n\r]*+)? (?P<OTHER> \w[\w.]* | . )
    )""",
    re.VERBOSE,
)
_PLAIN = frozenset(["NAME", "SYMBOL", "TEXT", "INT", "FLOAT", "MARK"])
_BLANK_LINES = re.compile(r"(?:[ \t]*+(?:#[^\n\r]*+)?(?:\n|\Z))*+([ \t]*+)")
_PIECES = {
    '"': re.compile(r'(?:[^"\\{}\n]++|\\.|\{\{|\}\})*+'),
    '"""': re.compile(r'(?:[^"\\{}]++|\\[\s\S]|\{\{|\}\}|"(?!""))*+'),
}
# No expression can go on like this, so it also ends a bracket that was left open.
_DECLARATION = re.compile(
    rf"^(?:(?:import +)?(?:{'|'.join(DECLARATION_WORDS)}) +[A-Z]"
    r"|limits +run|never +(?:[A-Z]|model))",
    re.M,
)


def normalized(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


class Lexer:
    def __init__(self, path: str, text: str, first_line: int = 1) -> None:
        self._path = path
        self._text = normalized(text)
        self._offset = 0
        self._line = first_line
        self._before_line = -1  # The offset of the line break before this line.
        self._first_indent: Token | None = None
        self._tokens: list[Token] = []
        self._brackets: list[Token] = []
        self._most_tokens = 0

    def items(self) -> Iterator[Item]:
        while self._offset < len(self._text):
            item, start = Item([]), self._line
            self._tokens, self._brackets = item.tokens, []
            try:
                self._read_item(item)
            except Fault as fault:
                item.fault = fault.diagnostic
                following = _DECLARATION.search(self._text, self._offset)
                self._move_to(following.start() if following else len(self._text))
            item.lines = range(start, self._line + (self._offset >= len(self._text)))
            if item.tokens or item.fault:
                yield item

    def _read_item(self, item: Item) -> None:
        tokens, indents = self._tokens, [0]
        indentation = self._start_line()
        while self._offset < len(self._text):
            if indentation:
                self._indent(indentation, indents)
            start = len(tokens)
            self._most_tokens = start + limits.MAX_LINE_TOKENS
            self._read_tokens()
            item.longest_line = max(item.longest_line, len(tokens) - start)
            if not (indentation := self._start_line()):
                break
        if tokens:
            tokens += [Token(DEDENT, "", tokens[-1].span) for _ in indents[1:]]

    def _start_line(self) -> str:
        """Pass blank lines and comments, and give the next line's indentation."""
        blank = _BLANK_LINES.match(self._text, self._offset)
        assert blank
        self._move_to(blank.end())
        return blank[1]

    def _indent(self, indentation: str, indents: list[int]) -> None:
        width = len(indentation)
        first = self._first_indent
        if first and width == indents[-1] and not indentation.strip(first.text[0]):
            return
        span = Span(self._path, self._line, 1, self._line, width + 1)
        indent = Token(INDENT, indentation, span)
        first = self._first_indent = first or indent
        if indentation.strip(first.text[0]):
            raise faults.mixed_indentation(indent, first)
        if width > indents[-1]:
            indents.append(width)
            if len(indents) > limits.MAX_INDENTS + 1:
                raise faults.deep_blocks(span)
            self._tokens.append(indent)
        elif width not in indents:
            raise faults.uneven_indentation(indent, indents)
        while width < indents[-1]:
            indents.pop()
            self._tokens.append(Token(DEDENT, "", self._tokens[-1].span))

    def _read_tokens(self, hole: Token | None = None) -> None:
        """Read to the end of the line, or else to the brace that closes `hole`."""
        text, tokens, brackets = self._text, self._tokens, self._brackets
        while found := _TOKEN.match(text, self._offset):
            kind = found.lastgroup
            assert kind
            start, self._offset = found.span(kind)
            line, before = self._line, self._before_line
            span = Span(self._path, line, start - before, line, self._offset - before)
            token = Token(kind, found[kind], span)
            if len(tokens) > self._most_tokens:
                raise faults.long_line(span)
            if kind in _PLAIN:
                tokens.append(token)
            elif hole and (kind == "BREAK" or "\n" in token.text):
                raise faults.unclosed_hole(hole)
            elif kind == "BREAK":
                self._line += 1
                self._before_line = self._offset - 1
                if not brackets:
                    tokens.append(Token(NEWLINE, "", tokens[-1].span))
                    return
                if self._offset == len(text) or _DECLARATION.match(text, self._offset):
                    # What followed the bracket was not meant to be inside it.
                    del tokens[tokens.index(brackets[-1]) :]
                    raise faults.unclosed_bracket(brackets[-1])
            elif kind == "OPEN":
                self._open(token)
            elif kind == "CLOSE":
                if self._close(token) is hole:
                    return
            elif kind == "OPEN_TEXT":
                self._read_interpolation(token)
            elif kind == "LONG_TEXT" or (kind == "ESCAPED_TEXT" and hole):
                self._offset = start
                tokens.append(self._take("TEXT", found.end()))
            elif hole and token.text == '"':
                raise faults.unclosed_hole(hole)
            else:
                raise faults.stray(token, text[start : start + 1000].partition("\n")[0])

    def _open(self, bracket: Token) -> None:
        if len(self._brackets) == limits.MAX_BRACKETS:
            raise faults.deep_brackets(bracket.span)
        bracket.type = "MARK"
        self._tokens.append(bracket)
        self._brackets.append(bracket)

    def _close(self, bracket: Token) -> Token:
        opening = self._brackets.pop() if self._brackets else None
        if not opening or CLOSERS[opening.text] != bracket.text:
            raise faults.unopened_bracket(bracket, opening)
        bracket.type = "MARK"
        self._tokens.append(bracket)
        return opening

    def _read_interpolation(self, opening: Token) -> None:
        quote, text, tokens = opening.text[1:], self._text, self._tokens
        tokens.append(opening)
        while piece := _PIECES[quote].match(text, self._offset):
            if piece[0]:
                tokens.append(self._take("PIECE", piece.end()))
            if text.startswith(quote, self._offset):
                tokens.append(self._take("CLOSE_TEXT", self._offset + len(quote)))
                return
            if not text.startswith(("{", "}"), self._offset):
                self._rewind(opening)
                raise faults.unclosed_text(opening.span, quote)
            brace, count = self._take("MARK", self._offset + 1), len(tokens)
            if brace.text == "}":
                raise faults.lone_brace(brace)
            self._open(brace)
            try:
                self._read_tokens(hole=brace)
            except Fault as fault:
                read = tokens[count:]
                del tokens[count:]  # It may be prose after a brace, and not code.
                self._rewind(brace)
                raise faults.in_hole(fault, read) from None

    def _rewind(self, token: Token) -> None:
        """Go back to the end of `token`, having read too far in search of its end."""
        while self._line > token.span.end_line:
            self._before_line = self._text.rfind("\n", 0, self._before_line)
            self._line -= 1
        self._offset = self._before_line + token.span.end_column

    def _take(self, kind: str, end: int) -> Token:
        """A token from here to `end`, which may be on a later line."""
        start, line = self._offset, self._line
        column = start - self._before_line
        self._move_to(end)
        span = Span(self._path, line, column, self._line, end - self._before_line)
        return Token(kind, self._text[start:end], span)

    def _move_to(self, offset: int) -> None:
        if breaks := self._text.count("\n", self._offset, offset):
            self._line += breaks
            self._before_line = self._text.rindex("\n", self._offset, offset)
        self._offset = offset
