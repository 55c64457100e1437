"""Which words are keywords, where the grammar would take a name too.

No word is reserved. Most keywords stand where no name can, and the parser's state
tells them apart. The few that open an expression are told by what follows them.
"""

from tbc.syntax.tokens import NEWLINE, Token

AMBIGUOUS = frozenset(["copy", "none", "not", "present", "record"])

_INFIX_WORDS = frozenset(["and", "as", "else", "for", "if", "in", "is", "or"])
_OPERANDS = frozenset(["NAME", "SYMBOL", "INT", "FLOAT", "TEXT", "OPEN_TEXT"])


def is_keyword(tokens: list[Token], index: int) -> bool:
    """Whether the ambiguous word at `index` is the keyword, rather than a value."""
    word, *ahead = (token.text for token in tokens[index : index + 3])
    if word == "none" or not ahead:
        return ahead[:1] == ["("]
    if word == "present" and _binding_follows(tokens, index):
        return True
    if word == "not" and ahead[0] == "-":
        return True
    if word != "not" and (ahead[0] == "[" or ahead == ["not", "in"]):
        return False
    end = index + 1
    while end < len(tokens) and tokens[end].text in _INFIX_WORDS:
        end += 1
    if end == len(tokens):
        return False
    # Such words are operators and values in turn, and the last one is an operator if an
    # operand follows. So `not` is a value in `not and x`, but not in `not and or x`.
    infixes = end - index - 1
    has_operand = _opens_operand(tokens, end) or (
        infixes > 0 and tokens[end].text == "-"
    )
    return has_operand == (infixes % 2 == 0)


def _opens_operand(tokens: list[Token], index: int) -> bool:
    first, *ahead = (token.text for token in tokens[index : index + 3])
    if first == "{":  # A Map, unless these are the fields of a `copy`.
        return ahead[1:] != ["as"]
    return tokens[index].type in _OPERANDS or first in ("(", "[")


def _binding_follows(tokens: list[Token], index: int) -> bool:
    """Whether `as name` comes later in the line, before its end or an `else`."""
    for at in range(index + 2, len(tokens) - 2):
        if tokens[at].type == NEWLINE:
            break
        after = tokens[at + 2]
        if tokens[at].text == "as" and (after.type == NEWLINE or after.text == "else"):
            return tokens[index + 1].type != NEWLINE
    return False
