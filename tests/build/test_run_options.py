"""`tbc run` tells its sources from the values of options that it passes on."""

from argparse import ArgumentParser

import pytest

from tbc.commands import run


@pytest.mark.parametrize(
    ("line", "others"),
    [
        ("src --label to=ann", "--label to=ann"),
        ("--label to=ann src --entry Price", "--label to=ann"),
        ("--no-tree src", "--no-tree"),
        ("--app-dir app src", "--app-dir app"),
        ("--by=ann src", "--by=ann"),
    ],
)
def test_sources_may_stand_anywhere(tmp_path, monkeypatch, line, others):
    monkeypatch.chdir(tmp_path)
    for name in "src", "app":
        (tmp_path / name).mkdir()
    run.configure(parser := ArgumentParser())
    options = run.parse(parser, line.split())
    assert ([*map(str, options.sources)], options.others) == (["src"], others.split())
