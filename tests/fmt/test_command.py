"""`tbc fmt` on files."""

import stat

import pytest

from tbc.commands import main

UNTIDY, TIDY = "module  m # é\r\n".encode(), "module m  # é\n".encode()


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "mes règles.tb"
    file.write_bytes(UNTIDY)
    return file


def test_check_names_the_file_and_changes_nothing(file, capsys):
    assert main(["fmt", "--check", "."]) == 1
    assert f"Would format {file.name}" in capsys.readouterr().err
    assert file.read_bytes() == UNTIDY


def test_it_rewrites_a_file_once_and_keeps_its_mode(file):
    file.chmod(0o640)
    mode = stat.S_IMODE(file.stat().st_mode)
    assert main(["fmt", "."]) == 0
    written = file.stat()
    assert (file.read_bytes(), stat.S_IMODE(written.st_mode)) == (TIDY, mode)
    assert main(["fmt", "."]) == main(["fmt", "--check", "."]) == 0
    assert file.stat().st_mtime_ns == written.st_mtime_ns
    assert list(file.parent.iterdir()) == [file]


def test_a_link_stays_a_link(file):
    link = file.with_name("link.tb")
    link.symlink_to(file)
    assert main(["fmt", "link.tb"]) == 0
    assert (link.is_symlink(), file.read_bytes()) == (True, TIDY)


@pytest.mark.parametrize(
    ("data", "code"), [(b"module  a\ntool t\n", "E011"), (b"module  a # \xe9", "E001")]
)
def test_a_file_with_errors_is_left_alone(file, capsys, data, code):
    broken = file.with_name("broken.tb")
    broken.write_bytes(data)
    assert main(["fmt", "."]) == 1
    assert f"error[{code}]" in capsys.readouterr().err
    assert (broken.read_bytes(), file.read_bytes()) == (data, TIDY)
