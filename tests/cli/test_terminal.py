"""A person at a real pseudo-terminal."""

import json
import os
import shlex
import sys

import pytest

from tests.cli.operating import APP, TIMEOUT, as_input, environment, order

pexpect = pytest.importorskip("pexpect")

GATED = ("--entry", "PayIfApproved", *as_input(order=order()))
PROMPT = "[yes/no/later] "


@pytest.fixture
def terminal(desk):
    """Start a command, with its standard output going to a file."""
    started = []

    def start(*arguments, verb=("run", "--id=r1")):
        command = shlex.join([sys.executable, "-m", "desk", *verb, *APP, *arguments])
        child = pexpect.spawn(
            "sh",
            ["-c", f"exec {command} > result.json"],
            cwd=desk.folder,
            env=environment(PYTHONIOENCODING="utf-8"),
            encoding="utf-8",
            codec_errors="replace",
            timeout=TIMEOUT,
        )
        started.append(child)
        return child

    yield start
    for child in started:
        child.close(force=True)


def reply(child, prompt, line):
    """Type a line at the prompt, and return what was shown before it."""
    child.expect_exact(prompt)
    child.sendline(line)
    return child.before


def status_of(child):
    child.expect(pexpect.EOF)
    assert "Traceback" not in child.before
    return child.wait()


def result_of(desk):
    return json.loads((desk.folder / "result.json").read_text("utf-8"))


def test_the_tree_grows_and_an_approval_is_asked_inline(desk, terminal):
    child = terminal(*GATED)
    shown = reply(child, PROMPT, "")
    assert "skill PayIfApproved" in shown
    assert '"cents": 250' in shown
    assert "Approve as ada, in the role head of finance?" in shown
    reply(child, PROMPT, "y")
    assert status_of(child) == 0
    assert "|  tool Pay" in child.before
    assert result_of(desk) == 250


def test_a_rejection_takes_a_comment(desk, terminal):
    child = terminal(*GATED)
    reply(child, PROMPT, "no")
    reply(child, "Why (optional)? ", "too much")
    assert status_of(child) == 4
    assert "rejected: too much" in child.before
    assert desk.paid == []


def test_a_question_is_asked_inline(desk, terminal):
    child = terminal("--entry", "Greet")
    child.expect_exact("Your answer: ")
    assert "Your name?" in child.before
    os.write(child.child_fd, "Zoë\n".encode("latin-1"))
    assert "That is not utf-8" in reply(child, "Your answer: ", "Zoë")
    assert status_of(child) == 0
    assert result_of(desk) == "Hello, Zoë"


@pytest.mark.parametrize("leave", ["sendintr", "sendeof"])
def test_leaving_at_a_prompt_loses_nothing(desk, terminal, leave):
    orders = [order("1"), order("2"), order("3")]
    child = terminal("--entry", "PayAll", *as_input(orders=orders))
    for id, line in (("1", "later"), ("2", "yes")):
        shown = reply(child, PROMPT, line)
        assert shown.count('"id"') == 1 and f'"id": "{id}"' in shown
    child.expect_exact(PROMPT)
    getattr(child, leave)()
    assert status_of(child) == 3
    assert desk.paid == ["2"]
    for request in result_of(desk)["requests"]:
        desk("approve", request["id"], "--role", "head of finance")
    assert desk("resume", "r1", *APP).json == [250, 250, 250]
    assert sorted(desk.paid) == ["1", "2", "3"]


def test_what_was_typed_before_a_request_does_not_approve_it(desk, terminal):
    child = terminal(*GATED)
    child.sendline("y")
    reply(child, PROMPT, "later")
    assert status_of(child) == 3
    assert desk.paid == []


def test_the_initiator_is_not_asked_to_approve_their_own_run(terminal):
    child = terminal("--entry", "FourEyes", "--initiator", "ada")
    assert status_of(child) == 3
    assert "someone else must decide" in child.before


def test_an_interrupt_during_a_call_leaves_its_outcome_unknown(desk, terminal):
    (desk.folder / "slow").touch()
    child = terminal("--entry", "PayNow", *as_input(order=order()), "--store=runs.db")
    child.expect_exact("paying")
    child.sendintr()
    child.expect_exact("resume r1")
    (desk.folder / "slow").unlink()
    assert status_of(child) == 130
    resumed = desk("resume", "r1", *APP, "--store=runs.db", status=1)
    assert "may have acted" in resumed.err
    assert desk.paid == ["7"]


def test_an_edit_that_is_refused_is_asked_for_again(desk, terminal):
    child = terminal("--entry", "PayEdited", *as_input(order=order()))
    for cents in ("0", "19"):
        shown = reply(child, "[yes/no/edit/later] ", "edit")
        reply(child, "order.cents as (Enter keeps it): ", "many")
        assert "not valid JSON" in reply(
            child, "order.cents as (Enter keeps it): ", cents
        )
        reply(child, "order.note as (Enter keeps it): ", "")
    assert "expected at least 1" in shown
    assert status_of(child) == 0
    assert result_of(desk) == 19


def test_a_typed_answer_is_asked_for_until_it_fits(desk, terminal):
    child = terminal("--entry", "Count")
    assert "The answer is integer" in reply(child, "Your answer: ", "1.5")
    assert "expected Int" in reply(child, "Your answer: ", "3")
    assert status_of(child) == 0
    assert result_of(desk) == 3


def test_a_chat_outlasts_a_failed_turn_and_confirms_inline(desk, terminal):
    child = terminal("--entry", "Helper", "--app", "app:talkative", verb=["chat"])
    reply(child, "\n> ", "hi")
    assert "Hello \\x1b[2J" in reply(child, "\n> ", "why?")
    assert "no idea" in reply(child, "\n> ", "/attach nothing.pdf")
    assert "cannot read the file" in reply(child, "\n> ", "pay")
    assert "only by ada" in reply(child, PROMPT, "yes")
    child.expect_exact("\n> ")
    child.sendeof()
    assert status_of(child) == 0
    assert "chat --entry shop.refunds.Helper --session chat-" in child.before
    assert (desk.folder / "result.json").read_text() == "Hello \\x1b[2J\nPaid.\n"
    assert desk.paid == ["7"]
