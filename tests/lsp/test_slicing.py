"""A file checked with only what it names gets the errors that the whole build gives."""

import pytest

from tbc.check import check
from tbc.lsp.slicing import Contents, needed_by
from tbc.syntax import parse
from tests.check.test_diagnostics import IDS, sources_of
from tests.check.test_rules import cases

# These come of what other files do with a declaration.
BY_USERS = {"E107", "E409", "E503", "W103", "W108", "W109"}
PROJECTS = [*(case.values[0] for case in cases()), *map(sources_of, IDS)]


@pytest.mark.parametrize("sources", [each for each in PROJECTS if len(each) > 1])
def test_a_slice_agrees_with_the_whole(sources):
    contents = {path: Contents(parse(path, text)[0]) for path, text in sources.items()}

    def errors_in(path, modules):
        found = check(modules).diagnostics
        own = (d for d in found if d.span.path == path and d.code not in BY_USERS)
        return [(each.span, each.code) for each in own]

    for path, own in contents.items():
        others = [each for each in contents.values() if each is not own]
        whole = errors_in(path, [each.tree for each in contents.values()])
        assert errors_in(path, needed_by(own, others)) == whole


def test_it_leaves_out_what_the_file_does_not_name():
    texts = [
        "module a\nimport type B from b\ntype A\n    b is B\n",
        "module b\nimport type C, D from c\ntype B\n    c is C\ntype E\n    d is D\n",
        "module c\ntype C\ntype D\n",
        "module d\ntype B\n",
    ]
    own, *others = (Contents(parse(text[7], text)[0]) for text in texts)
    checked = check(needed_by(own, others))
    assert [*map(str, checked.program.declarations)] == ["a.A", "b.B", "c.C"]
    assert checked.diagnostics == ()
