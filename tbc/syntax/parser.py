"""Feeds the tokens of one top-level item to the LALR parser."""

from typing import Any

from lark import UnexpectedToken

from tbc.diagnostics.syntax_codes import SyntaxCode
from tbc.syntax import limits, nodes
from tbc.syntax.grammar import lalr, terminals
from tbc.syntax.keywords import AMBIGUOUS, is_keyword
from tbc.syntax.tokens import END, Fault, Item, Token

_NESTING_WORDS = frozenset(["for", "while", "of", "if"])


def parse_item(item: Item) -> nodes.Node:
    """The item's node, which for a `module` line is its name. Raises `Fault`."""
    if item.fault and item.fault.code == SyntaxCode.ENCODING.id:
        raise Fault(item.fault)  # The tokens before it mean nothing.
    parser: Any = lalr().parse_interactive("")
    state = parser.parser_state
    rows, stack, feed = state.parse_conf.states, state.state_stack, state.feed_token
    terminal_of, tokens, nesting_words = terminals(), item.tokens, 0

    try:
        for index, token in enumerate(tokens):
            if token.type == "MARK":
                token.type = terminal_of.get(token.text, "MARK")
            elif (
                token.type == "NAME"
                and (keyword := terminal_of.get(token.text, "")) in rows[stack[-1]]
                and (
                    token.text not in AMBIGUOUS
                    or "NAME" not in rows[stack[-1]]
                    or is_keyword(tokens, index)
                )
            ):
                token.type = keyword
                nesting_words += token.text in _NESTING_WORDS
            feed(token)
        if item.fault:
            raise Fault(item.fault)
        index, token = len(tokens), Token(END, "", tokens[-1].span)
        node: nodes.Node = feed(token, is_end=True)
    except UnexpectedToken:
        from tbc.syntax.unexpected import explain

        before, after = tokens[:index], tokens[index + 1 :]
        raise Fault(explain(before, token, after, _accepted(before))) from None

    # Few items are large enough to be too deep, and the rest are spared the walk.
    if (
        item.longest_line > limits.MAX_EXPRESSION_DEPTH
        or nesting_words > limits.MAX_NESTING
    ):
        limits.check_depth(node)
    return node


def _accepted(tokens: list[Token]) -> set[str]:
    """What may follow. The parser that failed may have closed rules on its way."""
    parser: Any = lalr().parse_interactive("")
    for token in tokens:
        parser.feed_token(token)
    accepted: set[str] = parser.accepts()
    return accepted
