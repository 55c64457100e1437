"""What to write instead, for habits from other languages and for misplaced lines."""

from msgspec import Struct

from tbc.syntax.tokens import NEWLINE, Token

NO_FORMAT = "A hole has no format. Write `{text(value)}`, or `{text(round(value, 2))}`."
_OPEN_OPTIONAL = "Test an Optional with `if present … as name`."
_NO_JUMPS = "A loop is left only by `give`, `fail` or `stop`. Skip an item with `if`."
_OTHER_CASES = "A `case` names one member. For all the rest, end with `else`."
_NO_TRY = "A skill recovers in a clause beside `do`, such as `on failure business`."

# Words that open a statement in other languages, or on another level in this one.
_STATEMENTS = {
    "pass": "Remove it, and its block if nothing else is there.",
    "break": _NO_JUMPS,
    "continue": _NO_JUMPS,
    "try": _NO_TRY,
    "except": _NO_TRY,
    "catch": _NO_TRY,
    "raise": 'Write `fail "Why."`, or `check … else "Why."`.',
    "assert": 'Write `check … else "Why."`.',
    "undo": "Indent `undo` under the call that it undoes.",
    "await": "Remove `await`: every call waits for its result.",
    "print": "Write `show`, and indent `with message as …` below it.",
    "input": "Write `ask`, and indent `with prompt as …` and `into answer` below it.",
    "else": "Line `else` up with its `if`, or with the cases of its `match`.",
    "case": "Indent `case` under its `match`.",
    "with": "Indent `with` under the call that it belongs to.",
    "into": "Indent `into` under the call that it belongs to.",
}
# What follows a value in other languages.
_AFTER_A_VALUE = {
    "for": "A comprehension stands in its own brackets: `sum([x.n for x in xs])`.",
    "?": "Write `a if condition else b`.",
}


class Site(Struct, frozen=True):
    """Where the parser stopped."""

    line: list[Token]  # What it had read of the line.
    found: Token
    after: list[Token]
    expected: set[str]  # Keywords and marks as spelled, and other terminals by name.

    @property
    def first(self) -> str:
        return self.line[0].text if self.line else ""

    @property
    def previous(self) -> str:
        return self.line[-1].text if self.line else ""

    @property
    def following(self) -> str:
        return self.after[0].text if self.after else ""

    @property
    def wants_type(self) -> bool:
        return self.previous in ("as", "is", "are", "of", "gives", "(")

    @property
    def after_value(self) -> bool:
        return "or" in self.expected

    @property
    def may_be_miscased(self) -> bool:
        other_case = {"NAME": "SYMBOL", "SYMBOL": "NAME"}.get(self.found.type)
        return other_case in self.expected


def habit(site: Site) -> str | None:
    found = site.found.text
    if "//" in (found, site.previous) or (found, site.following) == ("/", "*"):
        return "A comment starts with `#`."
    if not site.line:
        return _opening_a_line(site)
    return _in_a_case(site) or _in_a_line(site) or _in_a_value(site)


def _opening_a_line(site: Site) -> str | None:
    found, following, expected = site.found.text, site.following, site.expected
    if found == "export":
        return "Every declaration can be imported, from the module that declares it."
    if "bind" in expected:
        if following == "=":
            return f"Name a value with `bind {found} = …`. It never changes."
        if found == "on" and following == "failure":
            return "Line `on failure` up with `do`."
        if found == "on":
            return f"Indent `on {following}` under the human step that it belongs to."
        if found not in _STATEMENTS and _assigns(site.after):
            return "A value never changes. `bind` a new one, from `copy` for a record."
        return _STATEMENTS.get(found)
    if "undo" in expected and "with" not in expected and found in ("with", "into"):
        return "Write all of the call in the short form: `bind x = Name(p as value)`."
    if "case" in expected and found == "default":
        return _OTHER_CASES
    if "takes" in expected and found in ("give", "bind", "if", "for", "show", "ask"):
        return "Statements go in a `do` block."
    if "takes" in expected and site.found.type == "TEXT":
        return 'Write `description "…"`.'
    if "into" in expected and (
        found in ("message", "prompt", "context", "role")
        or (found.isidentifier() and following in ("as", "=", ":"))
    ):
        return f"Write `with {found} as …`."
    if "module" in expected and found in ("takes", "gives", "uses", "do", "give"):
        return "Indent this line under its declaration."
    return None


def _assigns(tokens: list[Token]) -> bool:
    """Whether these go on as in `n += 1` or `order.total = 1`."""
    for token in tokens:
        if token.type != "NAME" and token.text not in (".", "+", "-", "*", "/"):
            return token.text == "="
    return False


def _in_a_case(site: Site) -> str | None:
    if site.first != "case" or "is" in site.expected:
        return None
    found = site.found.text
    if found in ("_", "|", ",", "or"):
        return _OTHER_CASES
    if found == "(":
        return f"Write `case {site.previous} as name`."
    if len(site.line) > 1:
        return None
    if site.found.type == "NAME" and site.following != ".":
        return f"Name the member with its enum, as in `case Priority.{found}`."
    if site.found.type in ("TEXT", "INT"):
        return "`match` takes an enum or a union. Test other values with `if`."
    return None


def _in_a_line(site: Site) -> str | None:
    """Slips in a declaration, a clause or a step."""
    found, first, expected = site.found.text, site.first, site.expected
    is_second = len(site.line) == 1
    if found == "(" and first in ("function", "tool", "skill", "strategy", "agent"):
        return "Parameters go on indented lines, such as `takes order as Order`."
    is_symbol = site.found.type == "SYMBOL"
    if (found in ("[", "<", "?") or is_symbol) and "of" in expected:
        return "Such types are written `List of T`, `Map of T` and `Optional of T`."
    if found == "|" and "of" in expected:
        return "Declare a `union`, with one member a line. For none, use `Optional of`."
    if found == "," and first == "with":
        return "Give each its own `with` line."
    if site.previous == "," and site.found.type == NEWLINE:
        return f"Remove the `,`, and start the next line with `{first}` again."
    if first == "import" and found in ("as", "*"):
        return "A declaration is imported by its own name."
    if is_second and first == "uses" and site.following[:1].isupper():
        return f"Name it alone: `uses {site.following}`."
    if is_second and first in ("runs", "callable_by") and is_symbol:
        return f"Say what it is, as in `{first} strategy {found}`."
    if is_second and first in ("show", "ask") and "is" not in expected:
        argument = "message" if first == "show" else "prompt"
        return f"Indent `with {argument} as …` on the next line."
    if expected == {"as"} and site.found.type in ("INT", "FLOAT", "TEXT"):
        return f"Put `as` after `{site.previous}`."
    if found in ("with", "into", "undo") and NEWLINE in expected:
        return f"Give `{found}` a line of its own, indented under the call."
    if is_second and found in (",", "=") and expected == {"as", NEWLINE}:
        return 'There is one member a line. It names its JSON form with `as "…"`.'
    if found == "," and first == "check" and "else" in expected:
        return "Write `else` before the message."
    if "default" in (token.text for token in site.line[2:]) and found.islower():
        return "The default comes last, after the constraints."
    if found == "=" and "default" in expected:
        return "A field's default is written `default 0`."
    has_if = any(token.text == "if" for token in site.line[1:])
    if has_if and "else" in expected and "as" not in expected and first != "check":
        return "A choice needs both sides: `a if condition else b`."
    if found in ("", "else") and site.after_value and "as" in expected:
        return f"Name the value that is present: `{first} present … as name`."
    return None


def _in_a_value(site: Site) -> str | None:
    found, previous, following = site.found.text, site.previous, site.following
    if previous == "is" and len(site.line) > 1 and site.line[1].text != "is":
        if "None" in (found, following) or found in ("none", "null"):
            return _OPEN_OPTIONAL
        if found == "not":
            return "Write `not (value is Member)`."
    if found in ("as", "=") and ":" in site.expected:
        return (
            'A record is `record Name { field as value }`, and a Map `{"key": value}`.'
        )
    if found == ":" and any(token.text == "[" for token in site.line[-3:]):
        return "An index picks one item. Pick several with a comprehension."
    if found == ")" and [token.text for token in site.line[-2:]] == ["none", "("]:
        return "Say what is absent, as in `none(Int)`."
    if "true" in site.expected:
        if site.found.type == NEWLINE and not previous.isidentifier():
            return "To go on over several lines, put the expression in parentheses."
        if found == "." and following.isdigit():
            return f"Write `0.{following}`."
        if (previous, found) == ("*", "*"):
            return "There is no power operator. Multiply instead."
    if not site.after_value:
        return None
    if found == "{" and previous[:1].isupper():
        return f"A record is made with `record {previous} {{ name as value }}`."
    if found == "(" and len(site.line) > 1 and site.line[-2].text == ".":
        return "Values have no methods. Built-ins are called like `size(name)`."
    if site.found.type in ("TEXT", "OPEN_TEXT") and previous.endswith('"'):
        return "Join Text with `++`."
    if found in (":", "!") and "}" in site.expected and "," not in site.expected:
        return NO_FORMAT
    return _AFTER_A_VALUE.get(found)
