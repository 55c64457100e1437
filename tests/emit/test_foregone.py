"""mypy's complaint about a comparison is suppressed only where it would be made."""

import re

import pytest

from tests.emit.programs import indented
from tests.emit.tools import MYPY, complaints
from tests.packages import compile_tb

FOREGONE = [
    ['give Region == "us"'],
    ["give Best == Tier.plain"],
    ["give t in [Tier.gold, Tier.plain] and t == Tier.trial"],
    ["give t == Tier.gold and t == Tier.plain"],
    ["if t == Tier.gold", "    give t == Tier.plain", "give false"],
    ["if t == Tier.gold", "    give true", "give t == Tier.gold"],
    ["check t == Tier.gold else s", "give t == Tier.plain"],
    [
        "match t",
        "    case Tier.gold",
        "        give t == Tier.plain",
        "    else",
        "        give true",
    ],
    [
        "if t == Tier.gold",
        "    check n > 0 else s",
        "else",
        "    give true",
        "give t == Tier.plain",
    ],
]
OPEN = [
    ["give t == Tier.gold or t == Tier.plain"],
    ['give s == "a" and n != 0 and t == Best and size(s) == 2'],
    ['give s in ["a", "b"] or s == "c"'],
    [
        "if t == Tier.gold",
        "    give n == 1",
        "else if t == Tier.plain",
        "    give n == 2",
        "give false",
    ],
    [
        "if t == Tier.gold",
        "    give true",
        "if t == Tier.plain",
        "    give false",
        "give true",
    ],
    ["give (1 if t == Tier.gold else 2 if t == Tier.plain else 3) > n"],
]
OPENING = """\
enum Tier
    gold
    plain
    trial
define Region as Text = "eu"
define Best as Tier = Tier.gold
function F
    takes t as Tier, s as Text, n as Int
    gives Boolean
    do
"""


@pytest.fixture(scope="module")
def desk():
    return compile_tb(
        *(
            f"module m{n}\n{OPENING}" + "\n".join(indented(indented(body)))
            for n, body in enumerate([*FOREGONE, *OPEN])
        )
    )


def test_the_suppression_stands_exactly_where_mypy_needs_it(desk):
    files = sorted(desk.path.glob("m*.py"))
    suppressed = {file.stem for file in files if "# mypy:" in file.read_text("utf-8")}
    assert suppressed == {f"m{n}" for n in range(len(FOREGONE))}

    for file in files:
        file.write_text(file.read_text("utf-8").replace("# mypy:", "#"), "utf-8")
    said = complaints([desk], [MYPY])
    assert set(re.findall(r"(m\d+)\.py.*\[comparison-overlap\]", said)) == suppressed
