"""Advice for a syntax error: an edit, else what to do instead, else the line's form."""

from msgspec.structs import replace

from tbc.diagnostics import Edit
from tbc.syntax.habits import Site, habit
from tbc.syntax.tokens import NEWLINE, Token

Advice = tuple[str, list[Edit]]

# What was written, and what it stands for wherever the grammar expects that.
_REPLACEMENTS = {
    ":": ["as", "is"],
    "=": ["as", "is", "=="],
    "==": ["="],
    "as": ["is"],
    "is": ["as"],
    "&&": ["and"],
    "&": ["and"],
    "||": ["or"],
    "|": ["or"],
    "!": ["not"],
    "return": ["give"],
    "returns": ["gives"],
    "let": ["bind"],
    "var": ["bind"],
    "const": ["bind", "define"],
    "elif": ["else"],
    "switch": ["match"],
    "def": ["function"],
    "fn": ["function"],
    "func": ["function"],
    "class": ["type"],
    "struct": ["type"],
    "record": ["type"],
    "enum": ["type"],
    "union": ["type"],
    "if": ["when"],
    "prompt": ["responsibility"],
    "instructions": ["responsibility"],
    "for": ["each"],
}

# The form of a line, by its first word.
_FORMS = {
    "module": "module shop.orders",
    "import": "import type Order from shop.orders",
    "from": "import type Order from shop.orders",
    "define": "define MaxRows as Int = 20",
    "takes": "takes order as Order",
    "bind": "bind total = 1 + 2",
    "with": "with order as order",
    "each": "each order in orders",
    "for": "for order in orders",
    "case": "case Priority.high",
    "callable_by": "callable_by strategy Review",
    "never": "never Order.card reaches model",
    "except": "except through Pay",
    "undo": "undo Reverse(entry)",
    "runs": "runs strategy Review",
    "max_items": "max_items 20",
    "max_concurrency": "max_concurrency 4",
}
_EVENTS = {
    "failure": "on failure business",
    "schedule": 'on schedule "every hour"',
    "request": 'on request POST "/orders"',
}


def advice(site: Site) -> Advice | None:
    if fix := _replacement(site):
        return fix
    hint = habit(site) or _form(site)
    return (hint, []) if hint else None


def _replacement(site: Site) -> Advice | None:
    found, following = site.found, site.after[0] if site.after else None
    ends_line = following is not None and following.type == NEWLINE
    if found.text in (":", ";", ",") and ends_line and NEWLINE in site.expected:
        return f"Remove the `{found.text}`.", [Edit(found.span, "")]
    if (found.text, len(site.line), site.first) == ("=", 2, "define"):
        return None  # It is the type that is missing.
    if ":" in site.expected:
        return None  # These braces may be a record's.
    for right in _REPLACEMENTS.get(found.text, []):
        if right in site.expected and not (right in ("is", "not") and site.after_value):
            right = "else if" if found.text == "elif" else right
            before = " " * bool(site.line and _touch(site.line[-1], found))
            after = " " * bool(following and _touch(found, following))
            edit = Edit(found.span, before + right + after)
            return f"Write `{right}` in place of `{found.text}`.", [edit]
    if "," in site.expected and found.span.line > site.line[-1].span.end_line:
        last = site.line[-1].span
        end = replace(last, line=last.end_line, column=last.end_column)
        return "Add a `,` to the end of the line before.", [Edit(end, ",")]
    return None


def _form(site: Site) -> str | None:
    words = [token.text for token in [*site.line, site.found]]
    form = _EVENTS.get(words[1]) if words[:1] == ["on"] and site.line else None
    if site.line or "module" in site.expected:
        form = form or _FORMS.get(words[0])
    in_a_value = "true" in site.expected or site.after_value
    is_field = words[1:2] in (["is"], ["are"])
    if not form or in_a_value or is_field or site.may_be_miscased:
        return None
    return f"Such a line looks like `{form}`."


def _touch(left: Token, right: Token) -> bool:
    end, start = left.span, right.span
    return (end.end_line, end.end_column) == (start.line, start.column)
