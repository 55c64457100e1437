"""Each rule of the language, from `cases/`.

`===== title` starts a case. A line that ends in `# E201` must get exactly that
diagnostic, and no other line may get any: so these also catch follow-on noise.
"""

import re
from pathlib import Path

import pytest

from tests.check.sources import checked, files


def cases():
    for path in sorted((Path(__file__).parent / "cases").glob("*.cases")):
        text = path.read_text(encoding="utf-8")
        _, *parts = re.split(r"^===== (.+)\n", text, flags=re.MULTILINE)
        for title, body in zip(parts[::2], parts[1::2], strict=True):
            yield pytest.param(files(body), id=f"{path.stem}: {title}")


@pytest.mark.parametrize("sources", list(cases()))
def test_rule(sources):
    expected = [
        (path, number, code)
        for path, text in sources.items()
        for number, line in enumerate(text.split("\n"), 1)
        for code in re.findall(r"\b[EW]\d{3}\b", line.partition("  # ")[2])
    ]
    found = checked(sources).diagnostics
    places = [(each.span.path, each.span.line, each.code) for each in found]
    assert sorted(places) == sorted(expected), [each.message for each in found]


@pytest.mark.parametrize("sources", list(cases()))
def test_the_order_of_files_changes_nothing(sources):
    backwards = dict(reversed(sources.items()))
    assert set(checked(backwards).diagnostics) == set(checked(sources).diagnostics)


@pytest.mark.parametrize("sources", list(cases()))
def test_a_file_with_any_line_missing_is_checked_without_a_crash(sources):
    for path, text in sources.items():
        lines = text.splitlines(keepends=True)
        for gap in range(len(lines)):
            damaged = sources | {path: "".join(lines[:gap] + lines[gap + 1 :])}
            result = checked(damaged, index=True)
            if not any(each.severity == "error" for each in result.diagnostics):
                # Whatever passes must be whole, for the emitter's sake.
                assert not re.search(r"\b(Invalid|Unknown)\(", repr(result.program))
