"""The deepest and longest code that the parser lets through still compiles and runs."""

import pytest

from tbc.syntax import limits
from tests.emit.programs import indented
from tests.emit.tools import complaints
from tests.packages import compile_tb

CHAIN = limits.MAX_EXPRESSION_DEPTH - 1
BRANCHES = limits.MAX_BRANCHES


def nested(header, depth, innermost):
    lines = innermost
    for level in range(depth):
        lines = [*header(level), *indented(lines)]
    return lines


def ladder(_level):
    steps = [[f"else if n == {-i}", "    give 0"] for i in range(2, BRANCHES)]
    return ["if n == -1", "    give 0", *(x for s in steps for x in s), "else if n > 0"]


def comprehensions():
    text = "n / 1"
    for _ in range(limits.MAX_NESTING - 1):
        text = f"sum([{text} for k in [1]])"
    return text


LONG_CALL = f"give sum([{', '.join(['n / n'] * 30)}]) / 30 + n - n"
BODIES = {
    "Sums": [f"give {' + '.join(['n'] * CHAIN)} - {CHAIN - 1}"],
    "Quotients": [f"give {' // '.join(['n'] * CHAIN)}"],
    "Comprehensions": [f"give {comprehensions()}"],
    "Holes": ['give size(f"' + '{join(["", ""], "\\n")}' * 900 + '") / 900'],
    "Loops": nested(
        lambda i: [f"for k{i} in [1]"], limits.MAX_NESTING - 1, [LONG_CALL]
    ),
    "Blocks": nested(lambda _: ["if n > 0"], limits.MAX_INDENTS - 2, [LONG_CALL]),
    "Ladders": nested(ladder, 1, ["give n"]),
}


@pytest.fixture(scope="module")
def desk():
    text = "module m\n"
    for name, body in BODIES.items():
        ending = [] if body[0].startswith("give") else ["give 0"]
        lines = ["takes n as Int", "gives Float", "do", *indented([*body, *ending])]
        text += "\n".join([f"function {name}", *indented(lines), ""])
    return compile_tb(text)


@pytest.mark.parametrize("name", BODIES)
def test_it_runs(desk, name):
    assert getattr(desk.module("m"), name.lower())(n=1) == 1


def test_it_passes_mypy_ruff_and_black(desk):
    assert complaints([desk]) == ""


def test_declarations_may_need_each_other_in_a_long_chain():
    links = (
        f"skill S{n}\n    uses S{n + 1}\n    do\n        give\n" for n in range(1500)
    )
    desk = compile_tb(f"module m\n{''.join(links)}tool S1500\n")
    assert callable(desk.module("m").s0)


def test_the_tools_can_complain():
    desk = compile_tb("module m\n")
    with (desk.path / "m.py").open("a", encoding="utf-8") as file:
        file.write("import os\nx:int = tb.float_text(1)\n")
    found = complaints([desk])
    assert all(f"{tool} failed" in found for tool in ("mypy", "ruff", "black"))


def test_a_match_with_hundreds_of_cases():
    numbers = range(300)
    members = "".join(f"    m{n}\n" for n in numbers)
    cases = [line for n in numbers for line in (f"case E.m{n}", f"    give {n}")]
    body = ["takes e as E", "gives Int", "do", *indented(["match e", *indented(cases)])]
    desk = compile_tb(
        "\n".join([f"module m\nenum E\n{members}function F", *indented(body)])
    )
    m = desk.module("m")
    assert [m.f(e=member) for member in m.E] == list(numbers)
