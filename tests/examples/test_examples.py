"""Each example, tried as its page says: built, type-checked, tested and run."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.build.tools import process
from tests.providers.server import Says, Server
from tests.providers.vendors import Chat
from tests.warm import warm

EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = sorted(folder.name for folder in EXAMPLES.iterdir() if folder.is_dir())


def printed(folder, *arguments, **variables):
    """Both streams, since warnings go to standard error."""
    done = process(sys.executable, *arguments, cwd=folder, **variables)
    assert done.status == 0, done.out + done.err
    return done.out + done.err


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    copy = tmp_path_factory.mktemp("examples")
    made = shutil.ignore_patterns("desk", ".*", "__pycache__")
    shutil.copytree(EXAMPLES, copy, ignore=made, dirs_exist_ok=True)
    for name in NAMES:
        assert "warning" not in printed(warm(copy / name), "-m", "tbc", "build")
    return copy


@pytest.mark.parametrize("name", NAMES)
def test_it_is_formatted_typed_and_passes_its_own_tests(built, name):
    printed(built / name, "-m", "tbc", "fmt", "--check")
    printed(built / name, "-m", "mypy", "--strict", "demo.py")
    assert " passed" in printed(built / name, "-m", "pytest", "-q")


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (
            "refund_desk",
            [
                "scripted",
                "refusal: Refund, because a check failed",
                "refusal: FindOrder",
                "approved by finance-1",
                "Result: 'We are sorry",
                "`Order.card` can reach the model of `Clerk`",
            ],
        ),
        ("incident_triage", ["Result: Diagnosis(culprit='payments'"]),
        ("payables_desk", ["teapots.pdf: paid", "not an invoice", "1002: -59.00"]),
    ],
)
def test_its_demo_runs_offline(built, name, shown):
    output = printed(built / name, "demo.py")
    assert [text for text in shown if text not in output] == []


def test_the_payables_desk_passes_its_evaluation(built):
    command = "-m desk eval cases.jsonl --app demo:scripted --min-pass-rate 1"
    assert "100%" in printed(built / "payables_desk", *command.split())


def test_one_flag_switches_to_a_model_over_http(built):
    with Server(Chat()) as server:
        server.play(Says(text="From the server."))
        folder, flag = built / "refund_desk", "--model=openai:any"
        output = printed(folder, "demo.py", flag, OPENAI_BASE_URL=server.url)
    assert "From the server." in output
    assert "scripted" not in output
