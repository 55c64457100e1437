"""Says, in the language's words, what the grammar expected in place of a token."""

from msgspec.structs import replace

from tbc.diagnostics import Diagnostic, Edit, Span, closest, one_of
from tbc.diagnostics.syntax_codes import SyntaxCode
from tbc.syntax.grammar import terminals
from tbc.syntax.habits import Site
from tbc.syntax.slips import advice
from tbc.syntax.tokens import DEDENT, END, INDENT, NEWLINE, Token

_OPERATORS = {"or", "and", "==", "!=", "<", "<=", ">", ">=", "+", "-", "++", "*"}
_OPERATORS |= {"/", "//", "%", ".", "(", "[", "if", "in", "not", "is"}
_PHRASES = {
    "NAME": "a lower-case name",
    "SYMBOL": "a capitalised name",
    "INT": "a whole number",
    "FLOAT": "a number",
    "TEXT": "text in quotes",
    NEWLINE: "the end of the line",
}
# Where this word may come, so may many others, and one phrase names them all.
_GROUPS = {
    "module": "a declaration",
    "takes": "a clause",
    "bind": "a statement",
    "true": "a value",
}


def explain(
    before: list[Token], found: Token, after: list[Token], accepted: set[str]
) -> Diagnostic:
    """`accepted` holds the terminals that could have followed `before`."""
    spelling = {terminal: text for text, terminal in terminals().items()}
    expected = {spelling.get(terminal, terminal) for terminal in accepted}
    breaks = [at for at, token in enumerate(before) if token.type == NEWLINE]
    line = [t for t in before[breaks[-1] if breaks else 0 :] if t.text.strip()]
    site = Site(line, found, after, expected)

    if expected == {INDENT}:
        opening = before[breaks[-2] if len(breaks) > 1 else 0 :]
        first = next(token for token in opening if token.text.strip())
        span = first.span.to(before[-1].span)
        if first.text == "check":
            hint = 'Add `else "Why it is refused."`.'
            return SyntaxCode.UNEXPECTED.at(
                span, "This `check` has no message", hint=hint
            )
        message = f"Expected an indented block under this `{first.text}`"
        return SyntaxCode.INDENTATION.at(span, message)
    if (
        expected == {"undo"}
        and before[-1].type == INDENT
        and not _meant_for_a_call(site)
    ):
        after, found = [found, *after], before[-1]  # Only an `undo` could be here.
    if found.type == INDENT:
        message = "This line is indented, but no block opens above it"
        hint = "Line it up with the line before." if before else "Remove the indent."
        if after and not after[0].text[:1].isalnum():
            hint = "To go on over several lines, put the expression in parentheses."
        return SyntaxCode.INDENTATION.at(found.span, message, hint=hint)

    wanted = _describe(site)
    fix, edits = advice(site) or _did_you_mean(site)
    if not fix and (recased := _recased(site)):
        return SyntaxCode.NAME_CASE.at(
            found.span,
            f"Expected {wanted}, but found `{found.text}`",
            hint=f"Write `{recased}`. Declarations and types start with a capital; "
            "values, fields, enum members and modules do not.",
            edits=[Edit(found.span, recased)],
        )
    if not fix and not line and expected & _GROUPS.keys():
        words = sorted(word for word in expected if word.islower())
        call = ["the name of something to call"] if "SYMBOL" in expected else []
        fix = f"A line here starts with {one_of(_quoted(words) + call)}."
    message = f"Expected {wanted}, but found {_name(found)}"
    return SyntaxCode.UNEXPECTED.at(_place(found), message, hint=fix, edits=edits)


def _meant_for_a_call(site: Site) -> bool:
    word = site.found.text
    return word in ("with", "into") or closest(word, ["undo"]) is not None


def _describe(site: Site) -> str:
    expected = site.expected - {INDENT, DEDENT, END}
    for word, phrase in _GROUPS.items():
        if word in expected:
            return phrase
    if "SYMBOL" in expected and site.wants_type:
        return "a type"
    if "hidden" in expected and "default" in expected:
        return "a constraint, `default` or the end of the line"
    operator = site.after_value
    if operator:
        expected -= _OPERATORS
    if "INT" in expected:
        expected -= {"-", "INT"} if "FLOAT" in expected else {"-"}
    choices = _quoted(sorted(expected - _PHRASES.keys() - {"of"}))
    choices += ["an operator"] * operator
    choices += [phrase for kind, phrase in _PHRASES.items() if kind in expected]
    return one_of(choices or ["the end of the block"])


def _did_you_mean(site: Site) -> tuple[str | None, list[Edit]]:
    words = [word for word in site.expected if word.islower()]
    if site.found.text.isidentifier() and (meant := closest(site.found.text, words)):
        return f"Did you mean `{meant}`?", [Edit(site.found.span, meant)]
    return None, []


def _recased(site: Site) -> str | None:
    """The word as it would fit, if only its first letter is at fault."""
    word, expected = site.found.text, site.expected
    if site.found.type == "SYMBOL" and "NAME" in expected:
        return word.lower() if word.isupper() else word[0].lower() + word[1:]
    if site.found.type == "NAME" and "SYMBOL" in expected and site.line:
        capitalised = "".join(part[:1].upper() + part[1:] for part in word.split("_"))
        return capitalised if capitalised[:1].isalpha() else None
    return None


def _name(token: Token) -> str:
    if token.type in ("TEXT", "OPEN_TEXT"):
        return "text" if token.type == "TEXT" else '`f"…"` text'
    if token.type == NEWLINE:
        return _PHRASES[NEWLINE]
    if not token.text:
        return "the end of the block"
    return f"`{token.text[:60]}{'…' * (len(token.text) > 60)}`"


def _place(token: Token) -> Span:
    """The end of a line or block has the span of the token before it."""
    span = token.span
    if token.text:
        return span
    return replace(span, line=span.end_line, column=span.end_column)


def _quoted(words: list[str]) -> list[str]:
    return [f"`{word}`" for word in words]
