"""A generated package, kept for reading. `TBC_UPDATE_SNAPSHOTS=1` rewrites it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.emit.tools import complaints, generated_files
from tests.packages import compile_tb
from tests.snapshots import assert_snapshot

GOLDEN = Path(__file__).parent / "golden"
SOURCES = sorted((GOLDEN / "source").glob("*.tb"))
EMIT = """
import json, pathlib, sys
from tbc.build.analysis import analyse
from tbc.emit import emit
paths = map(pathlib.Path, sys.argv[1:])
program = analyse({path.name: path.read_bytes() for path in paths}).program
print(json.dumps(emit(program, {n: m.span.path for n, m in program.modules.items()})))
"""


@pytest.fixture(scope="module")
def desk():
    return compile_tb(*SOURCES)


def test_the_package_matches_its_golden_copy(desk):
    files = generated_files(desk)
    for name, text in files.items():
        assert_snapshot(GOLDEN / "desk" / name, text)
    kept = (GOLDEN / "desk").rglob("*.py")
    assert {path.relative_to(GOLDEN / "desk").as_posix() for path in kept} == set(files)


def test_it_passes_mypy_ruff_and_black(desk):
    assert complaints([desk]) == ""


@pytest.mark.parametrize(("seed", "step"), [("1", 1), ("2", -1), ("3", -1)])
def test_neither_hash_seed_nor_file_order_changes_a_byte(desk, seed, step):
    output = subprocess.check_output(
        [sys.executable, "-c", EMIT, *SOURCES[::step]],
        env=os.environ | {"PYTHONHASHSEED": seed},
    )
    assert json.loads(output) == generated_files(desk)


@pytest.mark.parametrize(
    ("python", "source"),
    [
        ("class Clerk(", "agent Clerk"),
        ("if cents > REVIEW_ABOVE:", "if cents > ReviewAbove"),
        ("except tb.HandlerError", "on failure handler"),
        ("max_items=20,", "parallel Refund"),
        ("await tb.show(", "show"),
    ],
)
def test_the_table_maps_python_lines_to_their_source(desk, python, source):
    entry = json.loads(desk.module("runtime._sources").TABLE)["shop.refunds"]
    code = generated_files(desk)["shop/refunds.py"].splitlines()
    number = next(n for n, line in enumerate(code, 1) if python in line)
    origin = [line for start, line in entry["lines"] if start <= number][-1]
    written = (GOLDEN / "source" / entry["file"]).read_text("utf-8").splitlines()
    assert written[origin - 1].strip() == source
