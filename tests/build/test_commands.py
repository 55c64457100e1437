"""Sources, settings, `tbc check`, `tbc run` and `tbc init`."""

import json
import os
import subprocess
import sys

import pytest

from tbc.commands import COMMANDS
from tests.build.tools import APP, contents, edit, process, python, tbc_process, write
from tests.warm import warm

pytestmark = pytest.mark.usefixtures("project")

SETTINGS = '[tool.tbc]\nsources = ["src"]\noutput = "desk"\napp = "app:rt"\n'
ORDER = '{"order": {"cents": 100}}'


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(tbc, capsys, name):
    with pytest.raises(SystemExit, match="0"):
        tbc(name, "--help")
    assert f"usage: tbc {name}" in capsys.readouterr().out


def test_an_unknown_command_points_to_the_packages_own(tbc):
    result = tbc("approve")
    assert result.status == 2
    assert "python -m PACKAGE" in result.err


def test_each_file_is_read_once_and_clutter_is_skipped(project, tbc):
    clutter = [".#types.tb", "._types.tb", ".git/a.tb", "node_modules/a.tb", "a.tb~"]
    write(project / "src", dict.fromkeys(clutter, "nonsense"))
    (project / "src" / "sales" / "loop").symlink_to(project / "src")
    result = tbc(
        "check", "src", "--format=text", "src/types.tb", project / "src" / "sales"
    )
    assert result == (0, "", "Checked 2 files: no problems.\n")


def test_errors_of_every_phase_come_in_one_run(project, tbc):
    edit("src/types.tb", "is Int", "is Itn")
    write(project, {"src/a.tb": "module a\n\ntype 3\n"})
    (project / "src" / "b.tb").write_bytes(b"module b\n# \xff\n")
    result = tbc("check", "src", "--format", "json")
    found = [(os.path.basename(d["file"]), d["line"]) for d in json.loads(result.out)]
    assert (result.status, found) == (1, [("a.tb", 3), ("b.tb", 2), ("types.tb", 6)])


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ("", ["check"], "No sources were given"),
        ("", ["check", "nowhere\x1b"], "no file or folder nowhere\\x1b"),
        ("", ["check", "empty"], "no .tb file in empty"),
        ("", ["build", "src"], "No output folder"),
        ("[tool.tbc", ["check"], "pyproject.toml is not valid TOML"),
        ('[tool.tbc]\nsource = ["src"]', ["check"], "unknown field `source`"),
        ('[tool.tbc]\nsources = "src"', ["check"], "at `sources`"),
        (SETTINGS + 'version = "x"', ["build", "--wheel", "w"], "`x` is not a version"),
    ],
)
def test_a_wrong_set_up_is_explained(project, tbc, settings, arguments, message):
    write(project, {"pyproject.toml": settings, "empty/notes.txt": ""})
    result = tbc(*arguments)
    assert result.status == 2
    assert message in result.err


def test_an_unset_variable_does_not_build_into_the_current_folder(project):
    result = tbc_process("build", "src", "-o", "")
    assert (result.status, os.listdir(project)) == (2, ["src"])
    assert "the path is empty" in result.err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_file_name_need_not_be_utf_8(project, tbc):
    unused = "module odd\nimport type Order from shop.types\n"
    write(project / "src", {os.fsdecode(b"caf\xe9.tb"): unused})
    for _ in range(2):  # The second warning comes from the cache.
        result = tbc("build", "src", "-o", "desk")
        assert result.status == 0
        assert "caf\\xe9.tb:2" in result.err
    python("-W", "error", "-c", "import desk.odd")


def test_run_needs_no_arguments_but_its_input_from_anywhere_in_the_project(project):
    write(warm(project), {"pyproject.toml": SETTINGS, "app.py": APP})
    options = ["--entry", "Price", "--input", ORDER]
    result = tbc_process("run", *options, cwd=project / "src" / "sales")
    assert (result.status, result.out.strip()) == (0, "120"), result.err
    assert "Price" in python("-m", "desk", "runs", "--store", ".tbc/runs.sqlite")

    # Other sources are another program, which must not replace the configured one.
    built = contents("desk")
    tbc_process("run", "src/types.tb")
    assert contents("desk") == built
    assert list(project.glob(".tbc/packages/*/desk/shop/types.py"))


def test_run_without_settings_passes_other_options_on(project):
    write(warm(project), {"app.py": APP})
    result = tbc_process(
        *("run", "--entry", "Price", "src", "--label", "to=ann", "--app", "app:rt"),
        *("--store", "mine.sqlite", "--input", ORDER),
    )
    assert (result.status, result.out.strip()) == (0, "120"), result.err
    assert not os.path.exists("desk")
    assert not os.path.exists(".tbc/runs.sqlite")
    store = f"--store={project / 'mine.sqlite'}"
    [packages] = project.glob(".tbc/packages/*")
    runs = python("-m", "desk", "runs", store, cwd=packages)
    assert "ann" in runs
    assert tbc_process("run", "src", "--no-such-option").status == 2


WAITING = """\
module waiting

strategy Wait
    gives Int
    do
        human.approve
            with context as "go"
            into approval
        give 7
"""


def test_running_another_program_leaves_a_paused_one_able_to_go_on(project):
    write(warm(project), {"waiting.tb": WAITING})
    paused = tbc_process("run", "waiting.tb")
    assert paused.status == 3, paused.err
    assert tbc_process("run", "src", "--entry", "Gross", "--input", ORDER).status == 0
    approve, _, resume = (x for x in paused.err.splitlines() if "--store" in x)
    subprocess.run(f"{approve} --by ann", shell=True, check=True)
    assert subprocess.check_output(resume, shell=True).strip() == b"7"


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's permissions")
@pytest.mark.parametrize("built_before", [False, True])
def test_run_works_in_a_read_only_folder(project, tbc, tmp_path_factory, built_before):
    scratch = tmp_path_factory.mktemp("scratch")
    if built_before:
        tbc("build", "src/types.tb", "-o", "desk")
    before = contents(project)
    # The superuser may write anywhere, unless it gives that up.
    humbly = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    run = [sys.executable, "-m", "tbc", "run", "src", "--entry", "Gross"]
    process("chmod", "-R", "a-w", project)
    result = process(*humbly, *run, "--input", ORDER, TMPDIR=str(scratch))
    process("chmod", "-R", "u+w", project)
    assert (result.status, result.out.strip()) == (0, "120"), result.err
    assert (contents(project), os.listdir(scratch)) == (before, [])


def test_run_writes_nothing_after_an_error(project, tbc):
    edit("src/types.tb", "is Int", "is Itn")
    assert (tbc("run", "src").status, os.listdir(project)) == (1, ["src"])


@pytest.mark.parametrize(("name", "package"), [("My-Shop", "my_shop"), ("app", "desk")])
def test_init_makes_a_project_that_passes_its_checks(project, tbc, name, package):
    assert tbc("init", name).status == 0
    warm(project / name)
    assert "1 passed" in python("-m", "pytest", cwd=name)
    assert tbc_process("build", "--check", cwd=name) == (
        (0, "", f"{package} is up to date.\n")
    )
    python("-m", "black", "--check", "app.py", "tests", cwd=name)


def test_the_new_projects_code_is_typed_and_its_test_can_fail(tbc):
    tbc("init", "shop")
    python("-m", "mypy", "--strict", "app.py", "tests", cwd="shop")
    edit("shop/app.py", "Status.SHIPPED", "Status.PACKED")
    assert "1 failed" in process(sys.executable, "-m", "pytest", cwd="shop").out


def test_init_overwrites_nothing(project, tbc):
    write(project, {"app.py": "mine"})
    before = contents(project)
    result = tbc("init", ".")
    assert result.status == 2
    assert "app.py" in result.err
    assert contents(project) == before
