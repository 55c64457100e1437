"""Each example, tried as its page says: built, type-checked, tested and run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.providers.server import Says, Server
from tests.providers.vendors import Chat

EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = sorted(folder.name for folder in EXAMPLES.iterdir() if folder.is_dir())


def python(folder, *arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    copy = tmp_path_factory.mktemp("examples")
    made = shutil.ignore_patterns("desk", ".*", "__pycache__")
    shutil.copytree(EXAMPLES, copy, ignore=made, dirs_exist_ok=True)
    for name in NAMES:
        assert "warning" not in python(copy / name, "-m", "tbc", "build")
    return copy


@pytest.mark.parametrize("name", NAMES)
def test_it_is_formatted_typed_and_passes_its_own_tests(built, name):
    python(built / name, "-m", "tbc", "fmt", "--check")
    cache = str(built / "mypy-cache")
    python(built / name, "-m", "mypy", "--strict", "--cache-dir", cache, "demo.py")
    assert " passed" in python(built / name, "-m", "pytest", "-q")


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (
            "refund_desk",
            [
                "scripted",
                "decision: LookUpOrder",
                "refusal: GrantCredit",
                "approved by finance-1",
                "Result: Resolution(verdict=<Verdict.REFUNDED",
            ],
        ),
        ("incident_triage", ["Result: Diagnosis(culprit='payments'"]),
        ("batch_extraction", ["a.txt: imported", "not an invoice", "40800"]),
    ],
)
def test_its_demo_runs_offline(built, name, shown):
    output = python(built / name, "demo.py")
    assert [text for text in shown if text not in output] == []


def test_one_flag_switches_to_a_model_over_http(built):
    with Server(Chat()) as server:
        server.play(Says(text='{"verdict": "declined", "reply": "From the server."}'))
        folder, flag = built / "refund_desk", "--model=openai:any"
        output = python(folder, "demo.py", flag, OPENAI_BASE_URL=server.url)
    assert "From the server." in output
    assert "scripted" not in output
