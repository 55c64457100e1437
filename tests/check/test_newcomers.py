"""A habit from another language gets one error, whose hint says what to write."""

import textwrap

import pytest

from tbc.build.analysis import analyse

OPENING = """module m
enum Tier
    gold
type Order
    n is Int
tool Pay
    takes n as Int
skill S
    takes n as Int, name as Text, ns as List of Int, maybe as Optional of Int
    takes tier as Tier, order as Order, day as Date
    uses Pay
    do
"""
CONDITIONS = {
    "True": "Did you mean `true`?",
    "maybe == None": "`if present … as name`",
    "maybe is None": "`if present … as name`",
    "maybe is not None": "`if present … as name`",
    "maybe": "`if present … as name`",
    "present maybe": "`if present … as name`",
    "present none() as x": "`none(Int)`",
    "present Some(1) as x": "`some`",
    "ns": "`size(…) > 0`",
    "len(ns) > 0": "Did you mean `size`?",
    "today() > day": "`date(now())`",
    'contains(name, "a")': "`part in whole`",
    "pay(n)": "Did you mean `Pay`?",
    "quux(n)": "starts_with",
    "ns.length > 0": "`size(…)`",
    "str(n) == name": "Did you mean `text`?",
    "ns[0] > 0": "`or_else`",
    "ns[1:] == ns": "comprehension",
    "sum(k for k in ns) > 0": "own brackets",
    "max(ns) > 0": "`sort(items)[-1]`",
    "n is not Order": "`not (value is Member)`",
    'Decimal("1.5") > 1': "`decimal`",
    "decimal(n) > float(n)": "`round(…, 2)`",
    "day + 1 > day": "`days(…)`",
    "0 < n < 9": "`a < b and b < c`",
    "n ** 2 > 0": "no power",
    "(1 if true) > 0": "both sides",
    "(true ? 1 : 2) > 0": "`a if condition else b`",
    "name.upper() == name": "no methods",
    'name == "a" "b"': "`++`",
    'name == f"{n:.2f}"': "`{text(value)}`",
    'name == f"{n:5}"': "`{text(value)}`",
    'name == f"{n!r}"': "`{text(value)}`",
    "tier == gold": "Did you mean `Tier.gold`?",
    'tier == "gold"': "`Tier.member`",
    'day < "2024-01-01"': "`date(…)`",
    "order == Order(n=1)": "`as` in place of `=`",
    "order == Order(n as 1)": "`record Order { field as value }`",
    "order == { n as 1 }": "`record Name { field as value }`",
}
STATEMENTS = {
    "bind x as Int = n +\n    1": "in parentheses",
    "n += 1": "never changes",
    "order.n = 1": "`copy`",
    "pass": "Remove it",
    "break": "`give`, `fail` or `stop`",
    "raise Error": "`fail",
    "assert n > 0": "`check",
    "check n > 0": "`else",
    'check n > 0, "No."': "`else` before",
    "Pay(1)\n    into paid": "short form",
    "Pay(1)\nundo Pay(2)": "under the call",
    "bind x = n\n    + 1": "in parentheses",
    "for k in {name: 1}\n    stop": "`keys(…)`",
    "await Pay": "Remove `await`",
    'print("a")': "`show`",
    'show "a"': "`with message as …`",
    "try\n    stop": "`on failure business`",
    "on failure business\n    stop": "with `do`",
    "on rejected\n    stop": "under the human step",
    "Pay with n as 1": "a line of its own",
    "Pay\n    n as 1": "`with n as …`",
    "bind o as Order = record Order { n = 1 }": "`as` in place of `=`",
    "parallel Pay\n    for k in ns": "`each` in place of `for`",
    "match tier\n    case gold\n        stop": "`case Priority.gold`",
    "match tier\n    case _\n        stop": "end with `else`",
    "match tier\n    case Order()\n        stop": "`case Order as name`",
    'match name\n    case "a"\n        stop': "an enum or a union",
    **{f"if {test}\n    stop": hint for test, hint in CONDITIONS.items()},
}
DECLARATIONS = {
    "import enum E from a": "`type` in place of `enum`",
    "import type A as B from a": "its own name",
    "type R\n    a is Int | Text": "`union`",
    "tool T\n    human.approve if true": "`when` in place of `if`",
    "enum E\n    a, b": "one member a line",
    'tool T\n    """Pays."""': '`description "…"`',
    "type R\n    a is Optional Text": "`Optional of T`",
    "tool T\n    takes a as Int,\n        b as Int": "`takes` again",
    "limits run\n    max_steps 5": "`as`",
    'agent A\n    prompt "Help."': "`responsibility` in place of `prompt`",
    "type R\n    id is Int\ntool T\n    takes r as R\n"
    "skill S\n    uses T\n    do\n        T\n            with id as 1": (
        "`with r as record R { id as … }`"
    ),
    "strategy S\n    human.approve\n    do\n        stop": "a step in `do`",
    "tool T\n    human.approve\n        with timeout_ms as 14 * 24": "`days(14)`",
    "agent A\n    uses tool T": "`uses T`",
    "agent A\n    callable_by S": "`callable_by strategy S`",
}


def only_error(text):
    diagnostics = analyse({"m.tb": text.encode()}).diagnostics
    (error,) = (each for each in diagnostics if each.severity == "error")
    return error


@pytest.mark.parametrize(("written", "hint"), STATEMENTS.items())
def test_in_a_body(written, hint):
    error = only_error(OPENING + textwrap.indent(written, " " * 8))
    assert hint in error.hint
    assert "`or`" not in error.message  # It is one operator among many.


@pytest.mark.parametrize(("written", "hint"), DECLARATIONS.items())
def test_in_a_declaration(written, hint):
    assert hint in only_error(f"module m\n{written}\n").hint
