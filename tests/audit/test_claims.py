"""The answer for each shape of program, so that "no" is not the easy way out."""

import pytest

from tbc.audit import audit
from tbc.check.types import Ref
from tests.audit.programs import approve, block, checked, module, role, routine

FLAG = "bind flag as Boolean = true"
LIST = "bind xs as List of Int = [1]"
REJECTED = block("on rejected", "give 0")
GIVES = ["gives Int"]
BOUNDS = ["each x in xs", "max_concurrency 1", "max_items 1", "into all"]
SOME = "no (only some paths)"


def helper(name, uses, *body, fallback=None):
    clauses = [block("on failure handler", f"fallback {fallback}")] if fallback else []
    return routine(f"skill {name}", uses, *body, "give 1", clauses=GIVES + clauses)


def agent(name, *uses):
    clauses = ['responsibility "r"', "callable_by strategy Main"]
    return block(f"agent {name}", *clauses, *(f"uses {each}" for each in uses))


HELPERS = [
    block("tool Pay", *GIVES),
    block("tool Note", *GIVES),
    block("tool Gated", *GIVES, "human.approve"),
    helper("Asks", "", approve(role("a"))),
    helper("Shrugs", "", approve(REJECTED)),
    helper("Caught", "Note", approve(), fallback="Note"),
    helper("CaughtAndAsks", "Asks", approve(role("a")), fallback="Asks"),
    helper("FallsBack", "Pay", approve(), fallback="Pay"),
    helper("Careful", "Pay", approve(), "Pay"),
    helper("Again", "Again", approve(block("on rejected", "Again", "give 0"))),
    routine("skill Aborts", "", "stop"),
    agent("Free", "Asks", "Pay"),
    agent("Bound", "Careful"),
    agent("Asker", "Asks"),
]


def reached(uses, *body):
    main = routine("strategy Main", uses, *body, "give 1", clauses=GIVES)
    entries = {
        e.declaration.ref.name: e for e in audit(checked(module(*HELPERS, main)))
    }
    return entries["Main"].tools[Ref("m", "Pay")]


@pytest.mark.parametrize(
    ("uses", "body", "verdict"),
    [
        ("Pay", ["Pay", approve()], "no"),
        ("Pay", [approve(), "Pay"], "yes: anyone"),
        ("Pay", [approve(REJECTED, kind="review"), "Pay"], "yes: anyone"),
        ("Pay", [approve(block("on rejected", "Pay", "give 0")), "Pay"], SOME),
        ("Pay", [approve(block("on expired", "Pay", "stop"))], "no"),
        ("Pay", [FLAG, block("if flag", approve()), "Pay"], SOME),
        (
            "Pay Asks",
            [FLAG, block("if flag", "Asks"), block("else", approve(role("b"))), "Pay"],
            'yes: "a" | "b"',
        ),
        (
            "Pay Aborts",
            [FLAG, block("if flag", "Aborts"), block("else", approve()), "Pay"],
            "yes: anyone",
        ),
        ("Pay", [LIST, block("for x in xs", approve()), "Pay"], SOME),
        ("Pay", [LIST, block("for x in xs", approve(), "Pay")], "yes: anyone"),
        ("Pay", [FLAG, block("while flag", "Pay", approve())], "no"),
        ("Pay Asks", [LIST, block("parallel Asks", *BOUNDS), "Pay"], SOME),
        ("Pay", [LIST, approve(), block("parallel Pay", *BOUNDS)], "yes: anyone"),
        ("Pay Asks", ["Asks", "Asks", "Pay"], 'yes: "a" + "a"'),
        ("Pay Shrugs", ["Shrugs", "Pay"], SOME),
        ("Pay Caught", ["Caught", "Pay"], SOME),
        ("Pay CaughtAndAsks", ["CaughtAndAsks", "Pay"], 'yes: "a"'),
        ("FallsBack", ["FallsBack"], "no"),
        ("FallsBack Asks", ["Asks", "FallsBack"], 'yes: "a"'),
        ("Pay Again", ["Again", "Pay"], "yes: anyone"),
        ("Pay Gated", ["Gated", "Pay"], "no"),
        ("Free", ["Free"], "no"),
        ("Bound", ["Bound"], "yes: anyone"),
        ("Pay Asker", ["Asker", "Pay"], "no"),
        ("Pay", [approve()], "no"),
    ],
)
def test_verdict(uses, body, verdict):
    assert reached(uses, *body).verdict == verdict


def test_the_path_shown_is_one_without_approval():
    path = reached("Pay Free", "Free", approve(), "Pay").path
    assert [ref.name for ref in path] == ["Main", "Free", "Pay"]


def test_more_ways_than_are_kept_still_claim_an_approval():
    branches = [block("else if flag", approve(role(f"r{n}"))) for n in range(30)]
    first, last = block("if flag", "stop"), block("else", "stop")
    assert reached("Pay", FLAG, first, *branches, last, "Pay").verdict == "yes: anyone"


def test_a_ladder_with_two_to_the_1500_paths():
    rungs = [
        helper(f"{side}{n}", f"L{n + 1} R{n + 1}", f"L{n + 1}", f"R{n + 1}")
        for n in range(1500)
        for side in "LR"
    ]
    ends = [helper(f"{side}1500", "Careful", "Careful") for side in "LR"]
    entries = audit(checked(module(*HELPERS[:9], *rungs, *ends)))
    (top,) = (entry for entry in entries if entry.declaration.ref.name == "L0")
    assert top.tools[Ref("m", "Pay")].verdict == "yes: anyone"


def test_limits_are_the_lowest_of_all_modules_reached_even_by_a_function():
    library = module(
        block("limits run", "max_steps as 5", "max_tokens as 900"),
        block("function One", *GIVES, block("do", "give 1")),
        name="library",
    )
    main = module(
        "import function One from library",
        block("limits run", "max_steps as 50", "max_tokens as 100"),
        routine("strategy Main", "", block("One", "into one")),
    )
    (entry,) = audit(checked(library, main))
    assert entry.limits == {"max_steps": 5, "max_tokens": 100}
