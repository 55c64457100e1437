"""What the checker works out itself: short calls, defaults, literals and the walk."""

from random import Random

import pytest

from tbc.check import walk
from tbc.check.meaning import Meaning
from tbc.check.types import Ref, Scalar
from tests.check.sources import checked, valid_program
from tests.packages import compile_tb
from tests.syntax.trees import EVERYTHING, POLICY, mutant

CALLEES = """
function Twice
    takes n as Int
    gives Int
    do
        give n * 2
tool Count
    takes of as Text, since as Int default 7
    gives Int
tool Reset
    takes n as Int
skill S
    gives Float
    uses Count, Reset
    do
"""


def meaning(body, ending=""):
    lines = "".join(f"        {line}\n" for line in body.split("\n"))
    skill = valid_program(CALLEES + lines + ending)[Ref("m", "S")]
    return Meaning(skill, {}).digest


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ('Count("a", 1)\nstop', 'Count\n  with since as 1\n  with of as "a"\nstop'),
        ('Count("a")\nstop', 'Count(since as 7, of as "a")\nstop'),
        ("bind n = Twice(1)\ngive n", "Twice\n  with n as 1\n  into m\ngive m"),
        ('give Count("a")', 'Count\n  with of as "a"\n  into n\ngive n'),
        (
            'bind x as Float = Count("a")\n  undo Reset(x)\ngive x',
            'Count\n  with of as "a"\n  into n\n  undo Reset(n)\n'
            "bind x as Float = n\ngive x",
        ),
        ("bind n = 1\ngive n", "bind n as Int = 1\ngive n"),
    ],
)
def test_both_forms_mean_the_same(short, long):
    assert meaning(short) == meaning(long) != meaning("stop")


def test_only_a_bind_of_a_function_is_left_unguarded():
    short, long = "bind n = Twice(1)\ngive n", "Twice\n  with n as 1\n  into n\ngive n"
    recovery = "    on failure business\n        stop"
    assert meaning(short, recovery) != meaning(long, recovery)


CONVERSIONS = [
    ("Int", "int", '"-1.20e2"'),
    ("Float", "float", '"0.00001"'),
    ("Float", "float", "3"),
    ("Decimal", "decimal", '"+012.50"'),
    ("Decimal", "decimal", '"-0.0"'),
    ("Decimal", "decimal", '"12e2"'),
    ("Date", "date", '"0001-02-03"'),
    ("Date", "date", 'timestamp("2024-01-01T00:30:00+02:00")'),
    ("Timestamp", "timestamp", '"2024-03-01t09:30:00.2500009-05:30"'),
    ("Timestamp", "timestamp", '"0999-03-01 00:00:10z"'),
    ("Duration", "seconds", "0"),
    ("Duration", "seconds", "-93784.5"),
    ("Duration", "minutes", "0.1"),
    ("Duration", "days", "30"),
]


def test_a_literal_converts_and_reads_as_it_would_in_a_run():
    source = "module m\n"
    for n, (type, convert, given) in enumerate(CONVERSIONS):
        source += f"""
define C{n} as {type} = {convert}({given})
agent A{n}
    responsibility f"{{text(C{n})}}"
function Both{n}
    gives List of Text
    do
        bind given = {given}
        give [text(C{n}), text({convert}(given))]
"""
    program = checked({"m.tb": source}).program
    package = compile_tb(source).module("m")
    for n in range(len(CONVERSIONS)):
        folded = program[Ref("m", f"A{n}")].responsibility
        assert getattr(package, f"both{n}")() == (folded, folded)


@pytest.mark.parametrize("text", [EVERYTHING, POLICY], ids=["everything", "policy"])
def test_the_call_graph_has_every_call(text):
    program = valid_program({"m.tb": text})
    for ref, declaration in program.declarations.items():
        callees = {callee for callee, _ in walk.calls_in(declaration)}
        assert callees == set(program.graph.calls.get(ref, ()))


def test_damage_to_a_whole_program_gives_errors_or_a_whole_program():
    random, passed = Random(3), 0
    lines = POLICY.splitlines(keepends=True)
    for _ in range(200):
        at = random.randrange(2, len(lines))
        line = random.choice([mutant(random, [lines[at]]), random.choice(lines), ""])
        result = checked({"m.tb": "".join([*lines[:at], line, *lines[at + 1 :]])})
        if not any(each.severity == "error" for each in result.diagnostics):
            passed += 1
            assert all(
                Meaning(x, {}).digest for x in result.program.declarations.values()
            )
    assert 20 < passed < 150


def test_the_support_library_has_a_codec_for_every_scalar():
    fields = "".join(f"    {s.name.lower()} is Optional of {s}\n" for s in Scalar)
    package = compile_tb(f"module m\ntype All\n{fields}")
    record = package.runtime.from_json(package.module("m").All, {})
    assert package.runtime.to_json(record) == {s.name.lower(): None for s in Scalar}
