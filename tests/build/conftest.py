"""A folder to work in, and `tbc` as a function."""

import pytest

from tbc.commands import main
from tests.build.tools import SOURCES, Result, write


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder, with two modules under `src`."""
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "src", SOURCES)
    return tmp_path


@pytest.fixture
def tbc(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return run
