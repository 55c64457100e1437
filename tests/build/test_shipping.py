"""Generated packages in users' hands, and tbc itself once it is installed."""

import re
import shutil
import sys
import zipfile

import pytest

from tbc.build.features import FEATURES
from tests.build.tools import (
    APP,
    BUILD,
    REPOSITORY,
    commit_all,
    contents,
    output_of,
    process,
    python,
    write,
)

pytestmark = pytest.mark.usefixtures("project")

MISTAKES = """\
from desk.runtime import Runtime
from desk.shop.sales.prices import Quote, price
from desk.shop.types import Order


async def main(rt: Runtime) -> None:
    await price(rt, order=Order(cents=1))
    await price(rt, order="one")  # arg-type
    await price(rt)  # call-arg
    (await price(rt, order=Order(cents=1))).upper()  # attr-defined


@Quote.handler  # arg-type
def wrong_parameter(order: str) -> int:
    return 1


@Quote.handler  # arg-type
async def wrong_result(order: Order) -> str:
    return ""
"""


@pytest.fixture
def uv(outside_settings):
    """uv, with the machine's proxies, since it may have to download."""
    return lambda *arguments: python("-m", "uv", *arguments, **outside_settings)


@pytest.fixture
def install(project, uv):
    """Make an empty environment with one requirement, and give its programs' folder."""

    def install(requirement):
        uv("venv", "--python", sys.executable, project / "env")
        uv("pip", "install", "--python", project / "env", requirement)
        return project / "env" / ("Scripts" if sys.platform == "win32" else "bin")

    return install


def test_the_wheel_runs_an_agent_without_the_compiler(project, tbc, install):
    assert tbc("build", "src", "-o", "out/desk", "--wheel", "dist").status == 0
    interpreter = install("dist/desk-0.1.0-py3-none-any.whl") / "python"
    write(project, {"app.py": APP})
    assert output_of(interpreter, "-W", "error", "app.py") == "120"
    assert "approve" in output_of(interpreter, "-m", "desk", "--help")
    output_of(interpreter, "-c", "import aiohttp, desk.runtime.providers")
    for name in ("tbc", "lark", "libcst"):
        missing = process(interpreter, "-I", "-c", f"import {name}")
        assert f"No module named '{name}'" in missing.err


def test_the_wheel_declares_its_features_and_is_kept_current(project, tbc):
    def required():
        with zipfile.ZipFile("dist/desk-2.0rc1-py3-none-any.whl") as wheel:
            metadata = wheel.read("desk-2.0rc1.dist-info/METADATA").decode()
        return " ".join(re.findall(r"Requires-Dist: ([\w-]+)", metadata))

    write(project, {"pyproject.toml": '[tool.tbc]\nversion = "2.0-RC1"\n'})
    write(project, {"desk/notes.txt": "not for shipping"})
    tbc(*BUILD)
    assert tbc(*BUILD, "--wheel", "dist", "--check").status == 1
    tbc(*BUILD, "--wheel", "dist")
    assert required() == "aiohttp msgspec"
    features = [f"--feature={name}" for name in FEATURES]
    tbc(*BUILD, "--wheel", "dist", *features)
    assert required() == (
        "aiohttp cronsim mcp msgspec opentelemetry-api psycopg pydantic-ai-slim "
        "python-multipart starlette temporalio uvicorn"
    )
    [wheel] = contents("dist").values()
    assert b"not for shipping" not in wheel


def test_an_installed_tbc_builds_the_same_package(project, tbc, uv, install):
    checkout = project / "checkout"
    for folder in ("tbc", "runtime_support", "templates"):
        bytecode = shutil.ignore_patterns("__pycache__")
        shutil.copytree(REPOSITORY / folder, checkout / folder, ignore=bytecode)
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / file, checkout)
    commit_all(checkout)
    uv("build", "--out-dir", "dist", checkout)  # By way of the source distribution.
    [wheel] = project.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        tops = {name.partition("/")[0] for name in archive.namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"tbc"}
    for folder, origin in {"wheel": wheel, "git": f"git+{checkout.as_uri()}"}.items():
        uv("pip", "install", "--no-deps", "--target", folder, origin)
    assert contents("git/tbc") == contents("wheel/tbc") != {}
    programs = install(wheel)
    shutil.move(checkout, project / "moved")

    output_of(programs / "tbc", *BUILD)
    assert tbc(*BUILD, "--check").status == 0
    write(project, {"app.py": APP})
    assert output_of(programs / "python", "app.py") == "120"
    shutil.copytree(".tbc", "shop/.tbc")  # which only saves time
    output_of(programs / "tbc", "init", "shop")


def test_mypy_finds_the_mistakes_in_a_users_code(project, tbc):
    tbc(*BUILD)
    write(project, {"app.py": APP, "mistakes.py": MISTAKES})
    checked = ["desk", "app.py", "mistakes.py"]
    report = process(sys.executable, "-m", "mypy", "--strict", *checked).out
    found = re.findall(r"^(.*):(\d+): error: .*\[(.*)\]$", report, re.MULTILINE)
    assert set(found) == {
        ("mistakes.py", str(number), line.partition("# ")[2])
        for number, line in enumerate(MISTAKES.splitlines(), 1)
        if "# " in line
    }


def test_packages_work_side_by_side_and_nested(project, tbc):
    write(project, {"corp/__init__.py": "", "app.py": APP})
    write(project, {"nested.py": APP.replace("from desk", "from corp.json")})
    tbc(*BUILD)
    source = project / "src" / "types.tb"
    source.write_text(source.read_text().replace("20", "50"))
    assert tbc("build", "src", "-o", "corp/json").status == 0
    both = """if True:
        import asyncio, app, nested
        async def main():
            runs = [m.price(m.rt, order=m.Order(cents=100)) for m in (app, nested)]
            print(await asyncio.gather(*runs))
        asyncio.run(main())
    """
    assert python("-W", "error", "-c", both) == "[120, 150]"
    run = ["run", "src", "-o", "corp/json", "--app", "nested:rt", "--entry", "Price"]
    assert python("-m", "tbc", *run, "--input", '{"order": {"cents": 10}}') == "15"
