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
    if index + 1 == len(tokens):
        return False
    word, ahead = tokens[index].text, tokens[index + 1].text
    if word == "none":
        return ahead == "("
    if word == "not" and ahead == "-":
        return True
    if word == "present" and _line_ends_in_binding(tokens, index):
        return True
    end = index + 1
    while end < len(tokens) and tokens[end].text in _INFIX_WORDS:
        end += 1
    if end == len(tokens):
        return False
    # Such words are operators and values in turn, and the last one is an operator if an
    # operand follows. So `not` is a value in `not and x`, but not in `not and or x`.
    infixes, following = end - index - 1, tokens[end]
    has_operand = _opens_operand(following) or (infixes > 0 and following.text == "-")
    return has_operand == (infixes % 2 == 0)


def _opens_operand(token: Token) -> bool:
    return token.type in _OPERANDS or token.text in ("(", "[")


def _line_ends_in_binding(tokens: list[Token], index: int) -> bool:
    ends = (at for at in range(index, len(tokens)) if tokens[at].type == NEWLINE)
    return tokens[next(ends, len(tokens)) - 2].text == "as"
