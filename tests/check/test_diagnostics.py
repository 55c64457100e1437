"""Every code has a snapshot and a line in the reference, and every edit is a fix.

A snapshot holds its own sources, above the diagnostics that they must get.
"""

import json
import re
from pathlib import Path

import pytest

from tbc.diagnostics import render_json
from tbc.diagnostics.build_codes import BuildCode
from tbc.diagnostics.check_codes import CheckCode
from tbc.diagnostics.syntax_codes import SyntaxCode
from tests.check.sources import checked, files
from tests.snapshots import assert_snapshot, diagnostics_report

ROOT = Path(__file__).parents[2]
SNAPSHOTS = Path(__file__).parent / "snapshots"
IDS = [code.id for code in CheckCode]
ALWAYS_FIXABLE = ["E102", "E401", "E402", "E404", "E405", "E406", "W101", "W102"]


def sources_of(id):
    text = (SNAPSHOTS / f"{id}.txt").read_text(encoding="utf-8")
    return files(text.partition("----- diagnostics\n")[0])


def edited(sources, diagnostics):
    sources = dict(sources)
    edits = {edit for each in diagnostics for edit in each.edits}
    for edit in sorted(edits, key=lambda each: each.span, reverse=True):
        span, text = edit.span, sources[edit.span.path]
        starts = [0, *(found.end() for found in re.finditer("\n", text))]
        start = starts[span.line - 1] + span.column - 1
        end = starts[span.end_line - 1] + span.end_column - 1
        sources[span.path] = text[:start] + edit.text + text[end:]
    return sources


@pytest.mark.parametrize("id", IDS)
def test_snapshot(id):
    sources = sources_of(id)
    diagnostics = checked(sources).diagnostics
    assert {each.code for each in diagnostics} == {id}
    assert_snapshot(SNAPSHOTS / f"{id}.txt", diagnostics_report(sources, diagnostics))


@pytest.mark.parametrize("indent", ["    ", "  ", "\t"])
@pytest.mark.parametrize("id", IDS)
def test_edits_remove_their_diagnostics_and_cause_no_others(id, indent):
    sources = {p: text.replace("    ", indent) for p, text in sources_of(id).items()}
    before = checked(sources).diagnostics
    after = checked(edited(sources, before)).diagnostics
    assert [each.message for each in after] == [
        each.message for each in before if not each.edits
    ]


@pytest.mark.parametrize("id", ALWAYS_FIXABLE)
def test_missing_and_needless_lines_come_with_edits(id):
    assert all(each.edits for each in checked(sources_of(id)).diagnostics)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        (
            "import tool A, B, C from a\nskill S\n uses B\n do\n  B()",
            "import tool B from a",
        ),
        ("import tool A, B from a\nskill S\n uses A, B\n do\n  B()", " uses B\n"),
        ('skill S\n do\n  fail f"{1 + 2}"', "{text(1 + 2)}"),
        ("skill S\n gives Optional of Decimal\n do\n  give 1", "give some(1)"),
    ],
)
def test_an_edit_within_a_line(wrong, right):
    sources = {"a.tb": "module a\ntool A\ntool B\ntool C\n", **files(wrong)}
    mended = edited(sources, checked(sources).diagnostics)
    assert right in mended["m.tb"]
    assert not any(each.severity == "error" for each in checked(mended).diagnostics)


def test_the_path_of_a_broken_never_reaches_tools_in_order():
    (found,) = json.loads(render_json(checked(sources_of("E409")).diagnostics))
    numbers = [step["message"].partition(".")[0] for step in found["related"]]
    assert numbers == ["1", "2", "3"][: len(numbers)] and len(numbers) > 1
    assert "hidden" in found["hint"]


def test_a_namesake_of_the_needed_memory_is_explained_and_gets_no_edit():
    sources = sources_of("E405")
    sources["app.tb"] += "memory Ledger\n"
    (diagnostic,) = checked(sources).diagnostics
    assert "`app.Ledger`. Import `books.Ledger` instead" in diagnostic.hint
    assert diagnostic.edits == ()


def test_the_reference_lists_every_code_with_its_meaning():
    page = (ROOT / "docs" / "diagnostics.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| ([EW]\d+) \| (.+?) \|$", page, flags=re.MULTILINE)
    codes = (*SyntaxCode, *CheckCode, *BuildCode)
    assert rows == sorted((code.id, code.meaning) for code in codes)


def test_every_syntax_code_has_a_snapshot_too():
    paths = (ROOT / "tests" / "syntax").rglob("*.txt")
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    assert [code.id for code in SyntaxCode if f"[{code.id}]" not in text] == []
