"""The wording of what the lexer refuses."""

import re
import unicodedata

from msgspec.structs import replace

from tbc.diagnostics import Edit, Remark, Span, one_of
from tbc.diagnostics.syntax_codes import SyntaxCode
from tbc.syntax import limits
from tbc.syntax.habits import NO_FORMAT
from tbc.syntax.literals import TRIPLE_QUOTE
from tbc.syntax.tokens import CLOSERS, Fault, Token

_SINGLE_QUOTES = "'`\u2018\u2019"
_DOUBLE_QUOTES = "\u201c\u201d\u201e\u00ab\u00bb"
_QUOTED = re.compile(
    rf'[{_SINGLE_QUOTES}]([^"\\{_SINGLE_QUOTES}]*)[{_SINGLE_QUOTES}]'
    rf'|[{_DOUBLE_QUOTES}]([^"\\{_DOUBLE_QUOTES}]*)["{_DOUBLE_QUOTES}]'
)
_LOOKALIKES = {
    "\u2013": "-",
    "\u2014": "-",
    "\u2212": "-",
    "\u00d7": "*",
    "\u00f7": "/",
    "\u2260": "!=",
    "\u2264": "<=",
    "\u2265": ">=",
}


def mixed_indentation(indent: Token, first: Token) -> Fault:
    used = "tabs" if first.text[0] == "\t" else "spaces"
    earlier = [] if indent is first else [Remark(first.span, f"indented with {used}")]
    return Fault(
        SyntaxCode.INDENTATION.at(
            indent.span,
            "The indentation mixes tabs and spaces",
            related=earlier,
            hint=f"Indent the whole file with {used}.",
        )
    )


def uneven_indentation(indent: Token, indents: list[int]) -> Fault:
    width = len(indent.text)
    below = max(other for other in indents if other < width)
    above = min(other for other in indents if other > width)
    unit = "tabs" if indent.text[0] == "\t" else "spaces"
    message = "This line's indentation matches no block around it"
    hint = f"Indent it by {one_of([str(below), str(above)])} {unit}, not {width}."
    return Fault(SyntaxCode.INDENTATION.at(indent.span, message, hint=hint))


def deep_blocks(span: Span) -> Fault:
    hint = "Move the inner blocks to a function or skill."
    return limits.past_limit(span, "Blocks nest too deeply", limits.MAX_INDENTS, hint)


def deep_brackets(span: Span) -> Fault:
    what, hint = "Brackets nest too deeply", "Name the inner parts with `bind`."
    return limits.past_limit(span, what, limits.MAX_BRACKETS, hint)


def long_line(span: Span) -> Fault:
    what = "This statement has too many words and marks"
    hint = "Pass large data in as an argument, or fetch it with a tool."
    return limits.past_limit(span, what, limits.MAX_LINE_TOKENS, hint)


def unclosed_bracket(opening: Token) -> Fault:
    message = f"This `{opening.text}` is never closed"
    hint = f"Add the missing `{CLOSERS[opening.text]}`."
    return Fault(SyntaxCode.BRACKET.at(opening.span, message, hint=hint))


def unopened_bracket(closing: Token, opening: Token | None) -> Fault:
    if opening:
        message = f"Expected `{CLOSERS[opening.text]}`, but found `{closing.text}`"
        cause = Remark(opening.span, "this is still open")
        return Fault(SyntaxCode.BRACKET.at(closing.span, message, related=[cause]))
    message = f"This `{closing.text}` closes nothing"
    edits = [Edit(closing.span, "")]
    return Fault(
        SyntaxCode.BRACKET.at(closing.span, message, hint="Remove it.", edits=edits)
    )


def unclosed_text(span: Span, quote: str) -> Fault:
    hint = f"End it with `{quote}`."
    if quote != TRIPLE_QUOTE:
        hint += f" Text over several lines goes between `{TRIPLE_QUOTE}`."
    message = "This text has no closing quote"
    return Fault(SyntaxCode.UNCLOSED_TEXT.at(span, message, hint=hint))


def unclosed_hole(brace: Token) -> Fault:
    hint = "Close the hole with `}` on the same line, or write `{{` for a brace."
    message = "This `{` opens a hole that is never closed"
    return Fault(SyntaxCode.HOLE.at(brace.span, message, hint=hint))


def lone_brace(brace: Token) -> Fault:
    message, hint = "This `}` closes no hole", "Write `}}` for a brace."
    edits = [Edit(brace.span, "}}")]
    return Fault(SyntaxCode.HOLE.at(brace.span, message, hint=hint, edits=edits))


def in_hole(fault: Fault, read: list[Token]) -> Fault:
    """`fault`, unless its cause is a format such as `:.2f` after the tokens `read`."""
    colon = next((token for token in read if token.text == ":"), None)
    if colon is None or fault.diagnostic.code != SyntaxCode.NUMBER.id:
        return fault
    message = "Expected `}` or an operator, but found `:`"
    return Fault(SyntaxCode.UNEXPECTED.at(colon.span, message, hint=NO_FORMAT))


def stray(token: Token, rest_of_line: str) -> Fault:
    """What is wrong with a word or character that starts no token."""
    first, span = token.text[0], token.span
    if rest_of_line.startswith(TRIPLE_QUOTE):
        return unclosed_text(_sized(span, 3), TRIPLE_QUOTE)
    if first == '"':
        if re.search(f"[{_DOUBLE_QUOTES}]\\s*$", rest_of_line):
            return _wrong_quotes(span, "\u201c" + rest_of_line[1:])
        return unclosed_text(_sized(span, len(rest_of_line)), first)
    if first in _SINGLE_QUOTES + _DOUBLE_QUOTES:
        return _wrong_quotes(span, rest_of_line)
    if first in "0123456789":
        message = "A number is digits, with perhaps a point and more digits"
        hint = "Write it like `1000` or `0.5`, with no exponent, separator or unit."
        return Fault(SyntaxCode.NUMBER.at(span, message, hint=hint))
    if first.isalpha() or first == "_" or unicodedata.combining(first):
        message = "A name is made of ASCII letters, digits and `_`"
        hint = "Accents and other scripts are welcome in text and comments."
        return Fault(SyntaxCode.CHARACTER.at(span, message, hint=hint))
    return _wrong_character(_sized(span, 1), first)


def _wrong_quotes(span: Span, rest_of_line: str) -> Fault:
    names = {"'": "single quotes", "`": "backticks"}
    kind = names.get(rest_of_line[0], "typographic quotes")
    edits = []
    if quoted := _QUOTED.match(rest_of_line):
        span = _sized(span, quoted.end())
        edits = [Edit(span, f'"{quoted[0][1:-1]}"')]
    message = f"Text cannot be written in {kind}"
    hint = 'Use straight double quotes: `"`.'
    return Fault(SyntaxCode.CHARACTER.at(span, message, hint=hint, edits=edits))


def _wrong_character(span: Span, character: str) -> Fault:
    if character == "\0":
        message = "The file holds a NUL character, as UTF-16 and binary files do"
        return Fault(SyntaxCode.ENCODING.at(span, message, hint="Save it as UTF-8."))
    if character == "\r":
        message = "This line ends in a carriage return alone"
        hint = "Save the file with LF or CRLF line endings."
        return Fault(SyntaxCode.CHARACTER.at(span, message, hint=hint))
    name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
    message = f"The character {name} cannot stand outside text and comments"
    plain = " " if character.isspace() else _LOOKALIKES.get(character, "")
    hints = {"": "Remove it.", " ": "Write a plain space."}
    hint = hints.get(plain, f"Write `{plain}`.")
    if character == "\\":
        hint = "To go on over several lines, put the expression in parentheses."
        return Fault(SyntaxCode.CHARACTER.at(span, message, hint=hint))
    edits = [Edit(span, plain)]
    return Fault(SyntaxCode.CHARACTER.at(span, message, hint=hint, edits=edits))


def _sized(span: Span, width: int) -> Span:
    return replace(span, end_column=span.column + width)
