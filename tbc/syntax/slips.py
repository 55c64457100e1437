"""Advice for the slips that people make, most of them habits from other languages."""

from msgspec import Struct
from msgspec.structs import replace

from tbc.diagnostics import Edit
from tbc.syntax.tokens import NEWLINE, Token

Advice = tuple[str, list[Edit]]

# What was written, and what it stands for wherever the grammar expects that.
_REPLACEMENTS = {
    ":": ["as", "is"],
    "=": ["as", "is", "=="],
    "==": ["="],
    "as": ["is"],
    "is": ["as", "=="],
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
}

# The form of a line, by its first word.
_FORMS = {
    "module": "module shop.orders",
    "import": "import type Order from shop.orders",
    "from": "import type Order from shop.orders",
    "define": "define MaxRows as Int = 20",
    "takes": "takes order as Order",
    "bind": "bind total as Int = 1 + 2",
    "with": "with order as order",
    "each": "each order in orders",
    "for": "for order in orders",
    "case": "case Priority.high",
    "callable_by": "callable_by strategy Review",
    "runs": "runs strategy Review",
    "max_items": "max_items 20",
    "max_concurrency": "max_concurrency 4",
}
_EVENTS = {
    "failure": "on failure business",
    "schedule": 'on schedule "every hour"',
    "request": 'on request POST "/orders"',
}


class Site(Struct, frozen=True):
    """Where the parser stopped."""

    line: list[Token]  # What it had read of the line.
    found: Token
    after: list[Token]
    expected: set[str]  # Keywords and marks as spelled, and other terminals by name.

    @property
    def wants_type(self) -> bool:
        previous = self.line[-1].text if self.line else ""
        return previous in ("as", "is", "are", "of", "gives", "(")


def advice(site: Site) -> Advice | None:
    if fix := _replacement(site):
        return fix
    hint = _habit(site) or _form(site)
    return (hint, []) if hint else None


def _replacement(site: Site) -> Advice | None:
    found, following = site.found, site.after[0] if site.after else None
    ends_line = following is not None and following.type == NEWLINE
    if found.text in (":", ";", ",") and ends_line and NEWLINE in site.expected:
        return f"Remove the `{found.text}`.", [Edit(found.span, "")]
    if found.text == "=" and site.line and site.line[0].text in ("bind", "define"):
        return None  # It is the type that is missing.
    for right in _REPLACEMENTS.get(found.text, []):
        if right in site.expected:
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


def _habit(site: Site) -> str | None:
    found, expected = site.found.text, site.expected
    first = site.line[0].text if site.line else ""
    previous = site.line[-1].text if site.line else ""
    following = site.after[0].text if site.after else ""
    if "//" in (found, previous) or (found, following) == ("/", "*"):
        return "A comment starts with `#`."
    if found == "(" and previous[:1].isupper():
        if first in ("function", "tool", "skill", "strategy", "agent"):
            return "Parameters go on indented lines, such as `takes order as Order`."
        return (
            "A call is a statement of its own:\n"
            f"{previous}\n    with name as value\n    into result"
        )
    if found == "{" and previous[:1].isupper() and "*" in expected:
        return f"A record is made with `record {previous} {{ name as value }}`."
    if found in ("[", "<", "?") and "of" in expected:
        return "Such types are written `List of Text` and `Optional of Text`."
    if found == "." and following.isdigit() and "FLOAT" in expected:
        return f"Write `0.{following}`."
    if found == "," and first in ("uses", "callable_by", "with"):
        return f"Give each its own `{first}` line."
    if found == "export":
        return "Every declaration can be imported, from the module that declares it."
    if "bind" in expected and not site.line:
        if following == "=":
            return f"Name a value with `bind {found} as Type = …`. It never changes."
        if found == "else":
            return "Line `else` up with its `if`, which can have only one, at its end."
        if found in ("with", "into"):
            return f"Indent `{found}` under the call that it belongs to."
    if "takes" in expected and found in ("give", "bind", "if", "for", "show", "ask"):
        return "Statements go in a `do` block."
    if "into" in expected and found in ("message", "prompt", "context", "role"):
        return f"Write `with {found} as …`."
    if "module" in expected and found in ("takes", "gives", "uses", "do", "give"):
        return "Indent this line under its declaration."
    if "default" in (token.text for token in site.line[2:]) and found.islower():
        return "The default comes last, after the constraints."
    if found == "=" and "default" in expected:
        return "A field's default is written `default 0`."
    return None


def _form(site: Site) -> str | None:
    words = [token.text for token in [*site.line, site.found]]
    form = _EVENTS.get(words[1]) if words[:1] == ["on"] and site.line else None
    if site.line or "module" in site.expected:
        form = form or _FORMS.get(words[0])
    in_a_value = "true" in site.expected or "*" in site.expected
    is_field = words[1:2] in (["is"], ["are"])
    other_case = {"NAME": "SYMBOL", "SYMBOL": "NAME"}.get(site.found.type)
    if not form or in_a_value or is_field or other_case in site.expected:
        return None
    return f"Such a line looks like `{form}`."


def _touch(left: Token, right: Token) -> bool:
    end, start = left.span, right.span
    return (end.end_line, end.end_column) == (start.line, start.column)
