"""`tbc build`, from sources to a package."""

import itertools
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pexpect
import pytest

from benchmarks.projects import write_project
from tbc.build import cache, emission, typecheck
from tests.build.tools import (
    APP,
    BUILD,
    SOURCES,
    commit_all,
    contents,
    edit,
    git,
    python,
    tbc_process,
    write,
)
from tests.warm import warm

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def emitted(monkeypatch):
    """The names of the modules that were not taken from the cache."""
    names, emit_module = [], emission.emit_module

    def recorded(program, name, file):
        names.append(name)
        return emit_module(program, name, file)

    monkeypatch.setattr(emission, "emit_module", recorded)
    return names


def test_the_bytes_do_not_depend_on_folder_order_seed_or_line_ends(project):
    files = write_project(project / "one" / "src", 1500, 15)
    for file in write_project(project / "two" / "élse where", 1500, 15):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    backwards = [
        project / "two" / "élse where" / file.relative_to(project / "one" / "src")
        for file in reversed(files)
    ]
    wheel = ["--wheel", "dist"]
    one = tbc_process(*BUILD, *wheel, cwd=warm(project / "one"), PYTHONHASHSEED="1")
    two = tbc_process(
        *("build", *backwards, "-o", "desk", *wheel),
        cwd=warm(project / "two"),
        PYTHONHASHSEED="2",
        PYTHONUTF8="0",
        PYTHONCOERCECLOCALE="0",
        LC_ALL="C",
    )
    assert (one.status, two.status) == (0, 0), one.err + two.err
    assert contents("one/desk") == contents("two/desk")
    assert contents("one/dist") == contents("two/dist") != {}


def test_an_error_writes_nothing_at_all(project, tbc):
    edit("src/types.tb", "is Int", "is Itn")
    result = tbc(*BUILD, "--wheel", "dist")
    assert result.status == 1
    assert "cents is Itn" in result.err
    assert os.listdir(project) == ["src"]


def test_a_rebuild_does_less_and_gives_the_same_as_a_fresh_build(
    project, tbc, emitted, monkeypatch
):
    def rebuilt():
        emitted.clear()
        assert tbc(*BUILD).status == 0
        names = sorted(emitted)
        assert tbc(*BUILD, "--check").status == 0
        return names

    write(project, {"app.py": APP})
    assert rebuilt() == ["shop.sales.prices", "shop.types"]
    assert rebuilt() == []
    assert python("app.py") == "120"

    edit("src/sales/prices.tb", "// 100", "// 200")  # The file keeps its size.
    assert rebuilt() == ["shop.sales.prices"]
    assert python("app.py") == "110"

    edit("src/types.tb", "cents is Int", "cents is Float")
    assert tbc(*BUILD).status == 1
    edit("src/types.tb", "cents is Float", "cents is Int")
    write(project, {"src/shop.tb": "module shop\n"})
    rebuilt()
    (project / "src" / "sales" / "prices.tb").unlink()
    rebuilt()
    assert not (project / "desk" / "shop" / "sales").exists()

    shutil.rmtree(".tbc")
    assert tbc("build", "src", "-o", "fresh").status == 0
    assert contents("fresh") == contents("desk")


def test_an_unchanged_file_keeps_its_warnings_and_gains_new_errors(project, tbc):
    write(project, {"src/idle.tb": "module idle\nimport define Vat from shop.types\n"})
    assert "W101" in tbc(*BUILD).err
    edit("src/types.tb", "20", "21")
    assert "W101" in tbc(*BUILD).err
    edit("src/types.tb", "Vat", "Tax")
    result = tbc(*BUILD)
    assert result.status == 1
    assert "idle.tb:2" in result.err


def test_the_deepest_source_builds(project, tbc):
    lines = ["module deep", "function F", " takes n as Int", " gives Int", " do"]
    lines += [f"{' ' * depth}if n > {depth}" for depth in range(2, 30)]
    lines += [f"{' ' * 30}give {' + '.join(['n'] * 99)}", "  give 0", ""]
    write(project, {"src/deep.tb": "\n".join(lines)})
    assert tbc(*BUILD).status == 0


def test_a_change_to_the_support_library_empties_the_cache(project, monkeypatch):
    copy = shutil.copytree(cache.resources.RUNTIME_SUPPORT, project / "library")
    monkeypatch.setattr(cache.resources, "RUNTIME_SUPPORT", copy)
    before = cache.compiler_digest.__wrapped__()
    edit(copy / "errors.py", "import", "import ")
    assert cache.compiler_digest.__wrapped__() != before


def test_the_cache_is_private_and_survives_damage(project, tbc):
    tbc(*BUILD)
    assert stat.S_IMODE(os.stat(".tbc").st_mode) == 0o700
    commit_all(project)
    assert ".tbc" not in git("ls-files", cwd=project).replace("tbc-manifest", "")
    for file in (project / ".tbc" / "cache").rglob("*"):
        if file.is_file():
            file.write_bytes(b"damaged" * 1000)
    edit("src/types.tb", "20", "21")
    assert tbc(*BUILD).status == 0
    assert "21" in (project / "desk" / "shop" / "types.py").read_text()


def test_damage_deep_in_the_cache_costs_only_time(project, tbc):
    tbc(*BUILD)
    file, page = project / ".tbc" / "cache" / "builds.sqlite", 4096
    file.write_bytes(file.read_bytes()[:page].ljust(file.stat().st_size, b"\xff"))
    assert tbc(*BUILD) == (0, "", "desk is up to date.\n")


def test_a_rebuild_starts_mypy_once(tbc, monkeypatch):
    tbc(*BUILD)
    edit("src/types.tb", "20", "21")
    start = Mock(wraps=typecheck.Standby)
    monkeypatch.setattr(typecheck, "Standby", start)
    assert (tbc(*BUILD).status, start.call_count) == (0, 1)


def test_a_checkout_with_crlf_and_no_cache_is_current_and_can_be_rebuilt(
    project, tbc, monkeypatch
):
    tbc(*BUILD)
    commit_all(project)
    git("clone", "--config", "core.autocrlf=true", ".", "clone", cwd=project)
    monkeypatch.chdir("clone")
    before = contents(".")
    assert b"\r\n" in before["desk/shop/types.py"]
    assert tbc(*BUILD, "--check").status == 0

    edit("src/types.tb", "20", "21")
    stale = tbc(*BUILD, "--check")
    assert stale.status == 1
    assert f"{os.path.join('desk', 'shop', 'types.py')} differs" in stale.err
    assert contents(".").keys() == before.keys()
    assert contents(".")["desk/shop/types.py"] == before["desk/shop/types.py"]
    assert tbc(*BUILD).status == 0


def test_features_come_and_go(project, tbc):
    def present():
        return {"mcp", "otel", "server", "temporal"} & {*os.listdir("desk/runtime")}

    write(project, {"pyproject.toml": '[tool.tbc]\nfeatures = ["otel"]\n'})
    tbc(*BUILD, "--feature", "server")
    assert present() == {"otel", "server"}
    assert "base.css" in os.listdir("desk/runtime/server/pages")
    tbc(*BUILD)
    assert present() == {"otel"}
    command = [sys.executable, "-c", "from desk.runtime.server import Server"]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert "desk.runtime.server needs a package built with --feature server" in said
    unknown = tbc(*BUILD, "--feature", "sever")
    assert unknown.status == 2
    assert "mcp, otel, postgres, pydantic_ai, server or temporal" in unknown.err


@pytest.mark.parametrize("name", ["my-desk", "1x", "a.b", "class", "json", "msgspec"])
def test_a_name_that_cannot_be_imported_is_refused(tbc, name):
    result = tbc("build", "src", "-o", name)
    assert result.status == 2
    assert f"cannot be called `{name}`" in result.err
    assert not os.path.exists(name)


def test_a_package_may_not_hide_the_users_module(project, tbc):
    write(project, {"app.py": ""})
    result = tbc("build", "src", "-o", "app")
    assert result.status == 2
    assert "in place of your app.py" in result.err
    assert not os.path.exists("app")


def test_a_wheel_of_the_users_stops_the_whole_build(project, tbc):
    write(project, {"dist/desk-0.1.0-py3-none-any.whl": "mine"})
    result = tbc(*BUILD, "--wheel", "dist")
    assert result.status == 1
    assert "any.whl was not written by tbc" in result.err
    assert not os.path.exists("desk")


def test_a_mypy_complaint_is_a_compiler_bug_whatever_the_users_settings(
    project, tbc, monkeypatch
):
    emit_module = emission.emit_module

    def faulty(program, name, file):
        module = emit_module(program, name, file)
        # One needs the types of the library to be caught, and one needs --strict.
        text = module.files[module.path].replace("run(order=order)", "run(order=1)")
        text = text.replace("(*, order: Order) -> int", "(*, order: Order)")
        text = text.replace('tb.Module("shop.types")', "tb.Module(1)")
        return module._replace(files={module.path: text})

    write(project, {"mypy.ini": "[mypy]\nignore_errors = True\n", "mypy.py": "exit()"})
    monkeypatch.setenv("MYPY_NUM_WORKERS", "nonsense")
    monkeypatch.setattr(emission, "emit_module", faulty)
    for _ in range(2):  # The failure is not cached as a pass.
        result = tbc(*BUILD)
        assert result.status == 1
        assert "error[E900]: Compiler bug" in result.err
        assert "[no-untyped-def]" in result.err
        for place in ("types.tb:1:1", "prices.tb:6:1", "prices.tb:29:9"):
            assert place in result.err
        assert not os.path.exists("desk")


def test_builds_at_the_same_time_agree(tbc):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: tbc_process(*BUILD), range(3)))
    assert [result.status for result in results] == [0, 0, 0], results
    assert tbc(*BUILD, "--check").status == 0


def test_progress_shows_only_on_a_terminal(project):
    warm(project)
    command = ["-m", "tbc", *BUILD]
    environment = os.environ | {"TERM": "xterm"}
    with pexpect.spawn(sys.executable, command, env=environment, timeout=120) as child:
        for expected in ("Generating 2/2", "Running mypy", "Built desk", pexpect.EOF):
            child.expect_exact(expected)
    edit("src/types.tb", "20", "21")
    assert tbc_process(*BUILD).err == "Built desk from 2 modules: 2 files written.\n"


def test_watch_follows_saves_and_outlives_errors(project):
    warm(project)
    command = [sys.executable, "-m", "tbc", *BUILD, "--watch"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as watcher:

        def next_build():
            lines = iter(watcher.stderr.readline, "")
            return "".join(itertools.takewhile(lambda x: "Watching" not in x, lines))

        try:
            assert "Built desk from 2 modules" in next_build()
            write(project, {"src/types.tb": "module shop.types\ntype"})
            assert "Nothing was written" in next_build()
            write(project, {"src/types.tb": SOURCES["types.tb"].replace("20", "21")})
            assert "Built desk" in next_build()
            assert "21" in (project / "desk" / "shop" / "types.py").read_text()
            write(project, {"src/more.tb": "module more\n"})
            assert "from 3 modules" in next_build()
            watcher.send_signal(signal.SIGINT)
            assert watcher.wait(60) == 130
            assert watcher.stderr.read() == ""
        finally:
            watcher.kill()
