"""Sibling blocks may reuse a name, however each of them introduces it."""

from itertools import product

import pytest

from tests.emit.programs import indented
from tests.emit.tools import complaints
from tests.packages import compile_tb

WAYS = {
    "bind": ["bind v as Box = box", "give v.n"],
    "call": ["Same", "    with box as box", "    into v", "give v.n"],
    "loop": ["for v in boxes", "    give v.n"],
    "path": ["if present maybe as v", "    give v.n"],
    "fresh": ["if present some(box) as v", "    give v.n"],
    "other": ["bind v as Int = box.n", "give v"],
}
OPENING = """module m
type Box
    n is Int
function Same
    takes box as Box
    gives Box
    do
        give box
"""


@pytest.fixture(scope="module")
def desk():
    text = OPENING
    for first, second in product(WAYS, WAYS):
        body = ["if early", *indented(WAYS[first]), "else", *indented(WAYS[second])]
        lines = [
            "takes early as Boolean, box as Box",
            "takes boxes as List of Box, maybe as Optional of Box",
            "gives Int",
            "do",
            *indented(["if box.n > 0", *indented(body), "give 0"]),
        ]
        name = first.title() + second.title()
        text += "\n".join([f"function {name}", *indented(lines), ""])
    return compile_tb(text)


def test_each_block_reads_its_own_value(desk):
    m = desk.module("m")
    given = {"box": m.Box(n=1), "boxes": [m.Box(n=2)], "maybe": m.Box(n=3)}
    values = {"loop": 2, "path": 3}
    for first, second in product(WAYS, WAYS):
        function = getattr(m, f"{first}_{second}")
        assert function(early=True, **given) == values.get(first, 1)
        assert function(early=False, **given) == values.get(second, 1)


def test_it_passes_mypy_ruff_and_black(desk):
    assert complaints([desk]) == ""
