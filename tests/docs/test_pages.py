"""The manual's code runs, and its links lead somewhere.

A `tb` block is a whole module. A page's `python` blocks run in order, as one script,
against its modules built as the package `desk`. A block that opens with `# NAME.py` is
a file of its own. A page with no script is only checked, since a build costs seconds.
Fragments are marked `text` or `py`.
"""

import re
from pathlib import Path

import pytest

from tbc.build.features import FEATURES
from tests.build.tools import python
from tests.check.sources import checked
from tests.warm import warm

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]
)
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    found = FENCED.findall(page.read_text("utf-8"))
    return [code for marked, code in found if marked == language]


def scripts(page):
    files = {}
    for code in blocks(page, "python"):
        named = re.match(r"# (\w+\.py)\n", code)
        name = named[1] if named else "page.py"
        files[name] = files.get(name, "") + code
    return files


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def page_name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "tb")], ids=page_name)
def test_its_modules_have_no_errors_or_warnings(page):
    modules = {f"{n}.tb": module for n, module in enumerate(blocks(page, "tb"))}
    assert [each.message for each in checked(modules).diagnostics] == []


@pytest.mark.parametrize("page", [p for p in PAGES if scripts(p)], ids=page_name)
def test_its_code_builds_and_runs(page, tmp_path):
    modules = blocks(page, "tb") or ["module empty\n"]
    for number, module in enumerate(modules):
        (tmp_path / f"{number}.tb").write_text(module, "utf-8")
    code = "\n".join(blocks(page, "python"))
    features = [f"--feature={name}" for name in FEATURES if f"runtime.{name}" in code]
    python("-m", "tbc", "build", ".", "-o", "desk", *features, cwd=warm(tmp_path))
    for name, script in scripts(page).items():
        (tmp_path / name).write_text(script, "utf-8")
        python(name, cwd=tmp_path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_its_links_resolve(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [p.name for p in ROOT.glob("docs/*.md") if page_name(p) not in readme] == []
