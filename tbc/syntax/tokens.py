"""What the lexer hands to the parser and the formatter."""

from typing import get_args

from msgspec import Struct

from tbc.diagnostics import Diagnostic, Span
from tbc.syntax.nodes import DeclarationKind

NEWLINE, INDENT, DEDENT, END = "_NEWLINE", "_INDENT", "_DEDENT", "$END"
DECLARATION_WORDS: tuple[DeclarationKind, ...] = get_args(DeclarationKind)
CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(Struct, gc=False):
    """`type` is a terminal of the grammar.

    The lexer calls every lower-case word NAME and all punctuation MARK; the parser
    narrows those as it reads them.
    """

    type: str
    text: str
    span: Span


class Item(Struct):
    """The tokens of a line at the margin, and of the lines indented under it."""

    tokens: list[Token]
    longest_line: int = 0  # In tokens.
    fault: Diagnostic | None = None  # What cut the tokens short.
    lines: range = range(0)  # With the blank lines and comments around it.


class Fault(Exception):
    """Abandons the current item."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic
