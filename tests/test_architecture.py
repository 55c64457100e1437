"""Who may import whom, who may touch the disk, and what each command loads."""

import ast
import re
import sys
from functools import cache
from graphlib import TopologicalSorter

import pytest

from runtime_support.declared import limits
from runtime_support.hosting import checks
from tbc.build.features import FEATURES
from tbc.check import budgets
from tbc.check.headers import GRANTS
from tests.build.tools import BUILD, REPOSITORY, SOURCES, python, write
from tests.warm import warm

PIPELINE = ["diagnostics", "syntax", "check", "emit", "build", "commands"]
PURE = ["diagnostics", "syntax", "check", "emit", "fmt", "audit"]
OWN_GRAMMAR = "tbc/syntax/grammar.py"  # It reads data that is installed with it.
DISK_MODULES = {"glob", "os", "shutil", "socket", "sqlite3", "subprocess", "tempfile"}
DISK_CALLS = {
    *("open", "read_text", "read_bytes", "write_text", "write_bytes"),
    *("mkdir", "unlink", "iterdir", "glob", "rglob", "exists", "stat"),
}
# Each may import those before it, type-only imports included.
LAYERS = [
    {"_sources", "sources", "requests", "errors", "events", "provider", "connections"},
    {"values"},
    {"declared"},
    {"deciding"},
    {"running"},
    {"tb", "sinks", "providers"},
    {"durable"},
    {"hosting", "testing", "pydantic_ai"},
    {"__init__", "sqlite", "postgres", "temporal", "otel"},
    {"cli", "server", "mcp", "evaluation"},
]
# What each folder of the support library may import, besides msgspec.
THIRD_PARTY = {
    "connections.py": {"aiohttp"},
    "providers": {"aiohttp", "yarl"},
    "mcp": {"anyio", "mcp", "mcp_types"},
    "otel": {"opentelemetry"},
    "server": {"anyio", "cronsim", "python_multipart", "starlette", "uvicorn"},
    "postgres": {"psycopg"},
    "pydantic_ai": {"pydantic_ai"},
    "temporal": {"temporalio"},
}


@cache
def nodes(folder):
    files = sorted((REPOSITORY / folder).rglob("*.py"))
    assert files
    paths = {file.relative_to(REPOSITORY).as_posix(): file for file in files}
    return [
        (path, node)
        for path, file in paths.items()
        for node in ast.walk(ast.parse(file.read_bytes()))
    ]


def imports(folder):
    """Each (file, the parts of a name that it imports, whether that is relative)."""
    for path, node in nodes(folder):
        if isinstance(node, ast.Import):
            yield from ((path, alias.name.split("."), False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = path.split("/")[: -node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ((path, [*base, a.name], node.level > 0) for a in node.names)


@pytest.mark.parametrize("phase", PIPELINE[:-1])
def test_phases_depend_one_way(phase):
    allowed = {*PIPELINE[: PIPELINE.index(phase) + 1], "resources", "__version__"}
    assert [
        (path, name)
        for path, name, _ in imports(f"tbc/{phase}")
        if name[0] == "tbc" and name[1] not in allowed
    ] == []


@pytest.mark.parametrize("phase", PURE)
def test_the_core_does_not_touch_the_disk(phase):
    folder = f"tbc/{phase}"
    assert [
        (p, name) for p, name, _ in imports(folder) if name[0] in DISK_MODULES
    ] == []
    assert [
        f"{path}:{node.lineno}"
        for path, node in nodes(folder)
        if isinstance(node, ast.Call) and path != OWN_GRAMMAR
        if ast.unparse(node.func).rpartition(".")[2] in DISK_CALLS
    ] == []


def test_the_compiler_does_not_import_the_support_library():
    assert [path for path, name, _ in imports("tbc") if "runtime_support" in name] == []


def test_the_support_library_stands_alone_and_needs_no_feature():
    wrong = []
    for path, name, relative in imports("runtime_support"):
        folder = path.split("/")[1]
        if relative:
            inside = name[0] == "runtime_support"
            fine = inside and (name[1] == folder or name[1] not in FEATURES)
        else:
            allowed = {
                *sys.stdlib_module_names,
                "msgspec",
                *THIRD_PARTY.get(folder, ()),
            }
            fine = name[0] in allowed
        if not fine:
            wrong.append((path, name))
    assert wrong == []


def test_commands_load_only_what_they_use(tmp_path):
    def loaded(*arguments):
        script = (
            "import sys; from tbc.commands import main;"
            "assert main(sys.argv[1:]) == 0; print(*sys.modules)"
        )
        return set(python("-c", script, *arguments, cwd=tmp_path).split())

    write(warm(tmp_path) / "src", SOURCES)
    heavy = {"aiohttp", "asyncio", "black", "jinja2", "libcst", "mypy", "tbc.emit"}
    assert loaded("check", "src") & {*heavy, "sqlite3", "subprocess"} == set()
    assert "libcst" in loaded(*BUILD)
    assert loaded(*BUILD) & {*heavy, "lark", "subprocess", "tbc.check"} == set()


def test_the_host_can_grant_exactly_the_labels_that_the_checker_accepts():
    assert checks.GRANTS == GRANTS


def test_the_checker_assumes_the_default_limit_that_runs_have():
    assert budgets.DEFAULT_PROVIDER_CALLS == limits.DEFAULT_PROVIDER_CALLS


def library_imports():
    """Each file of the support library, with the others that it imports."""
    files = {path for path, _ in nodes("runtime_support")}
    found = {path: set() for path in files}
    for path, name, relative in imports("runtime_support"):
        places = ["/".join(name[:end]) for end in (len(name), len(name) - 1)]
        wanted = [
            f"{place}{end}" for place in places for end in (".py", "/__init__.py")
        ]
        if relative and (file := next(filter(files.__contains__, wanted), None)):
            found[path].add(file)
    return found


def test_the_support_librarys_layers_point_one_way():
    def layer(path):
        room = path.split("/")[1].removesuffix(".py")
        room = "cli" if path.endswith("/command.py") else room  # a feature's command
        return next(n for n, rooms in enumerate(LAYERS) if room in rooms)

    imported = library_imports()
    assert [(a, b) for a in imported for b in imported[a] if layer(b) > layer(a)] == []


def test_no_files_of_the_support_library_import_each_other_in_a_circle():
    TopologicalSorter(library_imports()).prepare()


def test_no_sql_stands_outside_a_back_end():
    statement = re.compile(
        r"\s*(SELECT .* FROM|INSERT INTO|UPDATE .* SET|DELETE FROM) "
    )
    holders = {
        path.split("/")[1]
        for path, node in nodes("runtime_support")
        if isinstance(node, ast.Constant) and statement.match(str(node.value))
    }
    assert "sqlite" in holders and holders <= {"sqlite", "postgres"}
