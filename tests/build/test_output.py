"""What a build may and may not do to the output folder."""

import errno
import os
import shutil

import pytest

from tbc.build import manifest, output
from tbc.build.errors import BuildError
from tbc.build.wheel import Wheel
from tests.build.tools import contents, write

OLD = {"a.py": b"a = 1\n", "gone/deep/b.py": b"b = 1\n", "same.py": b"same\n"}
NEW = {"a.py": b"a = 2\n", "new/c.py": b"c = 1\n", "same.py": b"same\n"}
LATER = {"a.py": b"a = 3\n"}


def sync(folder, files):
    output.apply(output.plan(folder, files))


def as_built(files):
    return {**files, manifest.NAME: manifest.render(manifest.entries_of(files))}


def refusal(folder, files):
    before = contents(folder.parent)
    with pytest.raises(BuildError) as caught:
        sync(folder, files)
    assert contents(folder.parent) == before
    return "\n".join(caught.value.details)


@pytest.fixture
def desk(tmp_path):
    sync(tmp_path / "desk", OLD)
    return tmp_path / "desk"


def test_stale_files_go_with_their_folders_and_bytecode(desk):
    write(desk, {"gone/deep/__pycache__/b.cpython-311.pyc": "", "notes.txt": "mine"})
    untouched = (desk / "same.py").stat()
    sync(desk, NEW)
    assert contents(desk) == {**as_built(NEW), "notes.txt": b"mine"}
    assert not (desk / "gone").exists()
    assert (desk / "same.py").stat().st_ino == untouched.st_ino


def test_a_stale_folder_stays_for_the_users_file(desk):
    write(desk, {"gone/deep/mine.py": "mine"})
    sync(desk, NEW)
    assert contents(desk / "gone") == {"deep/mine.py": b"mine"}


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        ("new/c.py", "mine", "c.py was not written by tbc"),
        ("new/c.py", "", "c.py was not written by tbc"),
        ("new/c.py/x", "mine", "c.py is not a file"),
        ("new", "mine", "new is not a folder"),
        ("a.py", "a = 1  # tuned", "a.py was edited"),
        ("gone/deep/b.py", "tuned", "b.py was edited"),
        ("same.py", "tuned", "same.py was edited"),
        (manifest.NAME, "mine", f"{manifest.NAME} was not written by tbc"),
    ],
)
def test_nothing_of_the_users_is_lost(desk, path, text, reason):
    write(desk, {path: text})
    assert reason in refusal(desk, NEW)


def test_the_output_must_be_a_folder(tmp_path):
    write(tmp_path, {"desk": "mine"})
    assert "desk is not a folder" in refusal(tmp_path / "desk", NEW)


@pytest.mark.parametrize("path", ["a.py", "gone", manifest.NAME])
def test_links_are_not_followed(desk, tmp_path, path):
    shutil.move(desk / path, tmp_path / "outside")
    (desk / path).symlink_to(tmp_path / "outside")
    assert f"{path} is a link" in refusal(desk, NEW)


@pytest.mark.parametrize(
    "path", ["../mine", "gone/../../mine", "{outside}/mine", "..\\mine", ".git/mine"]
)
def test_a_manifest_cannot_name_what_is_outside_the_package(desk, tmp_path, path):
    write(tmp_path, {"mine": "mine", "desk/.git/mine": "mine"})
    line = f"{manifest.digest_of(b'mine')}  {path.format(outside=tmp_path)}\n"
    with (desk / manifest.NAME).open("a") as listing:
        listing.write(line)
    sync(desk, NEW)
    assert (tmp_path / "mine").exists()
    assert contents(desk) == {**as_built(NEW), ".git/mine": b"mine"}


def test_a_merge_conflict_in_the_manifest_is_settled_by_building(desk):
    ours, theirs = (as_built(files)[manifest.NAME] for files in (OLD, LATER))
    (desk / manifest.NAME).write_bytes(
        b"<<<<<<<\n%b=======\n%b>>>>>>>\n" % (ours, theirs)
    )
    (desk / "a.py").write_bytes(LATER["a.py"])
    sync(desk, NEW)
    assert contents(desk) == as_built(NEW)


@pytest.mark.parametrize("following", [OLD, NEW, LATER])
def test_the_next_build_recovers_from_a_kill_at_any_step(
    desk, tmp_path, monkeypatch, following
):
    moments = []

    def photographed(step):
        def run(*arguments, **options):
            moments.append(shutil.copytree(desk, tmp_path / f"at{len(moments)}"))
            step(*arguments, **options)

        return run

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", photographed(os.replace))
        patch.setattr(os, "unlink", photographed(os.unlink))
        sync(desk, NEW)

    assert len(moments) >= 4
    for folder in moments:
        assert (folder / "a.py").read_bytes() in (OLD["a.py"], NEW["a.py"])
        sync(folder, following)
        assert contents(folder) == as_built(following)


def test_a_full_disk_changes_nothing(desk, tmp_path, monkeypatch):
    def full(file, content):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(type(desk), "write_bytes", full)
    for folder in (desk, tmp_path / "fresh" / "desk"):
        with pytest.raises(OSError, match="No space"):
            sync(folder, NEW)
    assert contents(desk) == as_built(OLD)
    assert not (tmp_path / "fresh").exists()


def test_two_projects_can_write_their_wheels_to_one_folder_at_once(tmp_path):
    folder = tmp_path / "dist"
    with output.staging(folder / "one.whl") as stage:
        (stage / "wheel").write_bytes(b"one")
        Wheel(folder / "two.whl", b"two").write()
        assert (stage / "wheel").read_bytes() == b"one"
    assert os.listdir(folder) == ["two.whl"]
