"""Which words are keywords, where the grammar would take a name too.

No word is reserved. Most keywords stand where no name can, and the parser's state
tells them apart. The few that open an expression are told by what follows them.
"""

from tbc.syntax.tokens import NEWLINE, Token

AMBIGUOUS = frozenset(["copy", "none", "not", "present", "record"])

_INFIX_WORDS = frozenset(["and", "as", "for", "if", "in", "or"])
_OPERANDS = frozenset(["NAME", "SYMBOL", "INT", "FLOAT", "TEXT", "OPEN_TEXT"])


def is_keyword(tokens: list[Token], index: int) -> bool:
    """Whether the ambiguous word at `index` is the keyword, rather than a value."""
    word, ahead = tokens[index].text, tokens[index + 1 : index + 3]
    if not ahead:
        return False
    if word == "none":
        return ahead[0].text == "("
    if word == "not" and ahead[0].text == "-":
        return True
    if word == "present" and _line_ends_in_binding(tokens, index):
        return True
    if ahead[0].type == "NAME" and ahead[0].text in _INFIX_WORDS:
        # In `not and x` the value is `not`; in `not and` it is `and`.
        return len(ahead) > 1 and not (_opens_operand(ahead[1]) or ahead[1].text == "-")
    return _opens_operand(ahead[0])


def _opens_operand(token: Token) -> bool:
    return token.type in _OPERANDS or token.text in ("(", "[")


def _line_ends_in_binding(tokens: list[Token], index: int) -> bool:
    ends = (at for at in range(index, len(tokens)) if tokens[at].type == NEWLINE)
    return tokens[next(ends, len(tokens)) - 2].text == "as"
