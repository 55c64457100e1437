"""The command: its inputs, its files, and what those files pass."""

import sys
from pathlib import Path

import pytest

from tests.build.tools import contents, python
from tests.importers import shop
from tests.importers.harness import description, import_openapi, tbc, written

SMALL = description({"/a": {"get": {"operationId": "getA"}, "put": {}}})
YAML = """
openapi: 3.0.3
info: {title: Lights, version: 1.0}
x-shared: &shared
  type: string
paths:
  /lights:
    get:
      responses:
        200:
          content:
            application/json:
              schema:
                required: [on, level]
                properties:
                  on: {<<: *shared, enum: [NO, yes, 2024-01-01, 12:30, 007]}
                  level: {type: number, default: -1.5e3}
"""


def test_yaml_is_read_as_version_1_2(tmp_path):
    source = import_openapi(tmp_path, YAML).source
    assert "    on is GetLightsResultOnOrUnlisted\n" in source
    assert 'level is Float description "(default -1500.0)"' in source
    for spelled in 'as "NO"', "    yes\n", 'as "2024-01-01"', 'as "12:30"', 'as "007"':
        assert spelled in source


def test_aliases_are_never_expanded(tmp_path):
    lines = ["x-0: &a0 {k: 1}", "x-l0: &l0 [1]"]
    for n in range(1, 60):
        lines.append(f"x-{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}")
        lines.append(f"x-l{n}: &l{n} [*l{n - 1}, *l{n - 1}]")
    text = "\n".join(lines) + YAML.replace("-1.5e3", "*l59")
    assert len(import_openapi(tmp_path, text).source) < 2000


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "no `openapi` field"),
        ("[1]", "no `openapi` field"),
        ('// exported\n{"openapi":"3.1.0"}', "starts with a comment"),
        ('{"swagger": "1.2"}', "only 2.0 and 3.0 to 3.2"),
        ('{"openapi": "3.1.0", "paths": []}', "at `$.paths`"),
        ('{"openapi": "3.1.0"}', "nothing to import"),
        ('{"openapi": ', "truncated"),
        ("a: [1", "YAML is malformed"),
        ("a: !!python/name:os.getcwd", "YAML is malformed"),
        ("a: !!bool maybe", "YAML is malformed"),
        ("[1]: 2", "YAML is malformed"),
        pytest.param("- " * 100_000, "levels deep", id="deep YAML"),
        pytest.param('{"a":' * 100_000, "nests too deeply", id="deep JSON"),
    ],
)
def test_a_bad_description_gets_one_clear_error(tmp_path, text, message):
    result = import_openapi(tmp_path, text)
    assert (result.status, result.out) == (1, "")
    assert message in result.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["--operation", "geta"], 1, "did you mean `getA`?"),
        (["--module", "../x"], 2, "not a module name"),
        (["--package", "a; b"], 2, "cannot be called"),
        (["--base-url", "shop.example"], 2, "http or https"),
        (["--base-url", "https://ann:pw@shop.example"], 2, "make it a secret"),
    ],
)
def test_a_bad_option_is_named(tmp_path, options, status, message):
    result = import_openapi(tmp_path, SMALL, *options)
    assert result.status == status
    assert message in result.err


def test_an_operation_is_chosen_by_id_or_by_route(tmp_path):
    for choice, tool in ("getA", "GetA"), ("PUT /a", "PutA"):
        result = import_openapi(tmp_path, SMALL, "--operation", choice)
        assert result.report["tools"] == [tool]


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "[openapi]" in import_openapi(tmp_path, YAML).err
    assert "[mcp]" in tbc("import", "mcp", "-o", tmp_path, "--", "server").err


def test_importing_again_updates_only_its_own_files(tmp_path):
    import_openapi(tmp_path, YAML)
    (tmp_path / "out/mine.tb").write_bytes(b"module mine\n")
    others = contents(tmp_path / "out")
    import_openapi(tmp_path, SMALL, "--operation", "getA")
    assert "tool PutA" in import_openapi(tmp_path, SMALL).source
    assert others.items() < contents(tmp_path / "out").items()


@pytest.mark.parametrize("name", ["shop.tb", "shop_handlers/__init__.py"])
@pytest.mark.parametrize("imported_before", [True, False])
def test_a_users_work_is_never_overwritten(tmp_path, name, imported_before):
    if imported_before:
        import_openapi(tmp_path, SMALL, "--operation", "getA")
    file = tmp_path / "out" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("ab") as stream:
        stream.write(b"# mine\n")
    before = contents(tmp_path / "out")
    result = import_openapi(tmp_path, SMALL)
    assert result.status == 1
    assert str(file) in result.err
    assert contents(tmp_path / "out") == before


def test_the_output_is_the_same_bytes_every_time(tmp_path):
    file = written(tmp_path, shop.app.openapi())
    for seed in "12":
        python(
            "-m",
            "tbc",
            "import",
            "openapi",
            file,
            "-o",
            seed,
            PYTHONHASHSEED=seed,
            cwd=tmp_path,
        )
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_the_output_passes_every_checker_and_runs_without_tbc(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = '[tool.tbc]\nsources = ["imported"]\noutput = "built"\n'
    Path("pyproject.toml").write_text(settings, "utf-8")
    file = written(tmp_path, shop.app.openapi())
    # `class` is not a Python name, so the handlers must take the emitter's word for it.
    options = "-o", "imported", "--approve-writes"
    assert (
        tbc("import", "openapi", file, *options, "--module", "class.shop").status == 0
    )
    server = Path(__file__).with_name("notes_server.py")
    assert tbc("import", "mcp", *options, "--", sys.executable, server).status == 0

    assert "warning" not in tbc("check").err
    assert tbc("fmt", "--check").status == 0
    assert tbc("build").status == 0
    python("-m", "mypy", "--strict", "imported", cwd=tmp_path)
    python("-m", "black", "--check", "--diff", "imported", cwd=tmp_path)
    python(
        "-m", "ruff", "check", "--isolated", "--select", "F", "imported", cwd=tmp_path
    )
    script = (
        "import sys; sys.modules['tbc'] = sys.modules['runtime_support'] = None\n"
        "from imported import class_shop_handlers as shop, notes_handlers as notes\n"
        "assert shop.Client('http://127.0.0.1').handlers()\n"
        "assert notes.Client().handlers()"
    )
    python("-c", script, cwd=tmp_path)


def test_a_url_in_place_of_the_file_says_what_to_do(tmp_path):
    result = tbc("import", "openapi", "http://127.0.0.1:1/api.json", "-o", tmp_path)
    assert result.status == 2 and "Save it first" in result.err
