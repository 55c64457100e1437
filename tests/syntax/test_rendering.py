"""Diagnostics as text and as JSON."""

import json
import re

from tbc.diagnostics import Remark, Span, render_json, render_text
from tbc.diagnostics.syntax_codes import SyntaxCode


def error_at(column, width=1, **details):
    span = Span("a.tb", 1, column, 1, column + width)
    return SyntaxCode.UNEXPECTED.at(span, "Wrong", **details)


def rows(line, error):
    return render_text([error], {"a.tb": line}).split("\n")


def test_the_mark_allows_for_tabs_wide_characters_and_escapes():
    shown, mark = rows("\t日本e\u0301\x1b bad\r\n", error_at(8, 3))[3:5]
    assert shown == "1 │     日本e\u0301\\x1b bad"
    assert mark == "  │ " + " " * 14 + "^^^"


def test_a_long_line_is_clipped_around_the_mark():
    shown, mark = rows("a" * 5000 + "X" + "a" * 5000, error_at(5001))[3:5]
    assert len(shown) < 130
    assert shown.index("X") == mark.index("^")


def test_a_cause_in_another_file_shows_that_file():
    error = error_at(1, related=[Remark(Span("b.tb", 2, 1, 2, 4), "declared here")])
    text = render_text([error], {"a.tb": "x", "b.tb": "\nfoo"})
    assert text.endswith("  ┌─ b.tb:2:1\n  │\n2 │ foo\n  │ --- declared here\n")


def test_colour_adds_only_colour():
    errors, sources = [error_at(1, hint="Mend it.")], {"a.tb": "x"}
    coloured, plain = render_text(errors, sources, color=True), render_text(
        errors, sources
    )
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == plain != coloured


def test_json():
    place = {"file": "a.tb", "line": 1, "column": 3}
    expected = {"severity": "error", "code": "E010", "message": "Wrong", **place}
    assert json.loads(render_json([error_at(3)])) == [expected]


def test_an_encoding_without_box_drawing_gets_a_plain_frame_and_a_true_mark():
    error = error_at(5, 3, hint="Write `text(…)`.")
    text = render_text([error], {"a.tb": '"é" bad'}, encoding="ascii")
    assert text.split("\n")[1:] == [
        "  -- a.tb:1:5",
        "  |",
        '1 | "\\xe9" bad',
        "  |        ^^^",
        "  |",
        "  = hint: Write `text(...)`.",
        "",
    ]
