"""What valid text means."""

import json
import re
from typing import get_args

import pytest

from tbc.syntax import decode, grammar, nodes
from tests.syntax.trees import EVERYTHING, POLICY, ROOT, giving, parsed, shape

KEYWORDS = sorted(word for word in grammar.terminals() if word.isidentifier())


def value_of(expression):
    return parsed(giving(expression)).declarations[0].clauses[0].body[0].value


def test_the_stored_tables_are_those_of_the_grammar():
    stored = json.loads((ROOT / "tbc/syntax/grammar.json").read_bytes())
    fresh = grammar.analyse()
    assert stored["made_from"].split(", ")[1] == fresh["made_from"].split(", ")[1]


def test_tables_from_another_lark_are_not_used(monkeypatch):
    monkeypatch.setattr("lark.__version__", "0")
    assert grammar.lalr.__wrapped__().rules == grammar.lalr().rules


def test_the_samples_hold_every_kind_of_node():
    found = {type(n) for text in (EVERYTHING, POLICY) for n in nodes.walk(parsed(text))}
    assert set(nodes.Node.__subclasses__()) - found == {nodes.Import, nodes.Broken}
    assert set(get_args(nodes.Expression)) <= found


@pytest.mark.parametrize("text", [EVERYTHING, POLICY], ids=["everything", "policy"])
def test_spans_nest_and_those_of_names_are_exact(text):
    lines = text.split("\n")
    for node in nodes.walk(parsed(text)):
        span = node.span
        if isinstance(node, nodes.Name):
            assert (
                lines[span.line - 1][span.column - 1 : span.end_column - 1] == node.text
            )
        for inner in (child.span for child in nodes.children(node)):
            assert (span.line, span.column) <= (inner.line, inner.column)
            assert (span.end_line, span.end_column) >= (
                inner.end_line,
                inner.end_column,
            )


@pytest.mark.parametrize(
    ("bare", "bracketed"),
    [
        ("a or b and c", "a or (b and c)"),
        ("a and b < c + d * e", "a and (b < (c + (d * e)))"),
        ("a - b ++ c", "(a - b) ++ c"),
        ("a / b // c % d", "((a / b) // c) % d"),
        ("not 1 == 2", "(not 1) == 2"),
        ("-a.b * c", "(-(a.b)) * c"),
        (
            "a or b if c or d else e if f else g",
            "(a or b) if (c or d) else (e if f else g)",
        ),
        ("a + b not in c and d is T == e", "((a + b) not in c) and ((d is T) == e)"),
        ("-a.b[0].c", "-(((a.b)[0]).c)"),
        ("[a if b else c for x in y if z]", "[(a if b else c) for x in (y) if (z)]"),
        ("a -1", "a - (1)"),
        ("copy a.b { c as 1 }.c", "(copy (a.b) {\nc as 1,\n}).c"),
    ],
)
def test_precedence(bare, bracketed):
    assert shape(value_of(bare)) == shape(value_of(bracketed))


@pytest.mark.parametrize(
    ("spelling", "value"),
    [
        ("-12", -12),
        ('""', ""),
        ('"{a} # é\u2028"', "{a} # é\u2028"),
        (r'"\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00"', '"\\/\b\f\n\r\té😀'),
        ('""" a "b" """', ' a "b" '),
        ('"""\n    a  \n\n      b\\n\n    """', "a\n\n  b\n"),
        ('"""a\n    b\n    c"""', "a\nb\nc"),
        ('"""\ntool T\n# kept\n"""', "tool T\n# kept"),
    ],
)
def test_literals(spelling, value):
    assert value_of(spelling).value == value


@pytest.mark.parametrize(
    ("spelling", "parts"),
    [
        ('f""', []),
        (r'f"{{{a}}}\u007b{b}"', ["{", "a", "}{", "b"]),
        ('f"{join(a, "}")}!"', ['join(a, "}")', "!"]),
        (r'f"{join(a, \", \")}!"', ['join(a, ", ")', "!"]),
        ('f"{f"{a}"}{record R {}.b}"', ['f"{a}"', "record R {}.b"]),
        ('f"""\n    {a}\n      "x" {b}\n    """', ["a", '\n  "x" ', "b"]),
    ],
)
def test_interpolation(spelling, parts):
    for found, part in zip(value_of(spelling).parts, parts, strict=True):
        assert shape(found) == (part if type(found) is str else shape(value_of(part)))


@pytest.mark.parametrize("word", KEYWORDS)
def test_a_keyword_can_stand_wherever_a_name_can(word):
    text = """module NAME.NAME
import type I from NAME.NAME
enum E
    NAME
    NAME as ""
union U by NAME
    T
never T.NAME reaches NAME
type T
    NAME is Int
    NAME is Int hidden
    NAME is E default E.NAME
skill S
    takes NAME as Int, NAME as Int min 1
    callable_by agent NAME.NAME.A, NAME.B
    uses S
        with NAME.NAME as 1
        human.approve
            editable NAME, NAME.NAME
    do
        bind NAME as T = record T { NAME as a.NAME }
        parallel S
            each NAME in a
            with NAME as a
            into NAME
"""
    if word not in ("true", "false"):
        text += """        for NAME in NAME
            give [NAME for NAME in NAME if NAME]
        if present NAME as NAME
            give copy NAME { NAME as NAME.NAME + NAME }
        else if NAME
            give not NAME
        else if not NAME and NAME
            give [not NAME for NAME in NAME if not NAME]
        else if NAME and NAME or NAME == 1
            give f"{NAME}" ++ text(NAME)
"""
    if word in (
        "record",
        "copy",
        "present",
        "check",
        "undo",
        "hidden",
        "when",
        "label",
    ):
        text += """        check NAME else NAME[0]
        check present NAME[NAME] as NAME
            else NAME
        check NAME[0] not in NAME and NAME in {NAME: NAME} else NAME
        if NAME not in NAME or NAME is T
            fail NAME if NAME else NAME
        bind NAME = S(NAME, NAME as NAME, NAME as {})
            undo S({NAME: NAME for NAME in NAME if NAME})
"""
    expected = repr(shape(parsed(text.replace("NAME", "zzz")))).replace("zzz", word)
    assert repr(shape(parsed(text.replace("NAME", word)))) == expected


def reindented(unit):
    text = EVERYTHING.replace("  Keep dry", "\1Keep dry")
    text = re.sub(r"(?m)^(    )+", lambda found: unit * (len(found[0]) // 4), text)
    return text.replace("\1", "  ")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("\ufeff" + EVERYTHING, id="BOM"),
        pytest.param(EVERYTHING.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(EVERYTHING.replace("\n", " \t\n"), id="trailing spaces"),
        pytest.param(EVERYTHING.rstrip(), id="no final newline"),
        pytest.param(EVERYTHING + "   # end", id="final comment"),
        pytest.param(reindented("\t"), id="tabs"),
        pytest.param(reindented("  "), id="two spaces"),
        pytest.param(
            EVERYTHING.replace("    do\n", "    do\n# a\n\t # “é\n"), id="odd comments"
        ),
    ],
)
def test_files_as_people_save_them(text):
    assert shape(parsed(decode("m.tb", text.encode()))) == shape(parsed(EVERYTHING))
