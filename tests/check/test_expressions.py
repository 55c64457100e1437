"""The type of each form of expression, or the one error that it gets."""

import pytest

from tests.check.sources import checked

PRELUDE = """
enum Size
    small
type Box
    n is Int
type Bag
    n is Int
union Either
    Box
    Bag
    Float
union Held
    Box
    Bag
define Zero as Int = 0
skill S
    takes i as Int, x as Float, t as Text, b as Boolean, d as Date, s as Size
    takes box as Box, ints as List of Int, floats as List of Float
    takes maybe as Optional of Int, m as Decimal, at as Timestamp, lasting as Duration
    takes map as Map of Int, json as Json, file as File, either as Either, held as Held
    do
"""

TYPES = {
    "Int": [
        "i + 1 * -i",
        "i // 2 % 3",
        "i // Zero",
        "sum(ints)",
        "sum([]) + 1",
        "size(t) + size(ints)",
        "box.n + held.n",
        "size(map) + size(file)",
        "int(t) + int(x) + int(m)",
        "or_else(maybe, 0) + or_else(ints[-1], 0) + or_else(map[t], 0)",
        "abs(min(i, 2))",
        "1 if b else 2 if b else 3",
    ],
    "Float": [
        "i / 2",
        "i + x",
        "-x",
        "sum([1, 2.5])",
        "or_else(maybe, 0.5)",
        "max(i, x)",
        "float(m)",
    ],
    "Decimal": [
        "m * 1.5 + i",
        "-0.1 * i * m",
        "m * (i / 100)",
        "m / i",
        "m + sum([0.1, 0.2])",
        "m * (0.5 if b else 1)",
        "max(m, 0.5)",
        "round(x, 2)",
        "decimal(t)",
        "sum([m, 1, 0.5])",
    ],
    "Timestamp": ["at + days(i) - lasting", "lasting + at", "timestamp(t)"],
    "Duration": ["at - at", "d - d", "-abs(lasting + minutes(x))"],
    "Optional of Int": ["ints[0]", 'map["a"]'],
    "Map of Float": [
        '{"a": 1, t: x}',
        "{text(n): f for n in ints for f in floats if b}",
    ],
    "List of Text": ["keys(map)", "unique(split(lower(trim(t)), file.name))"],
    "Text": [
        't ++ "x"',
        "text(i) ++ text(x) ++ text(b) ++ text(d) ++ text(s) ++ text(t)",
        'f"{t} {text(i)}"',
        'join([], ",")',
    ],
    "Boolean": [
        "not b and b or i == x",
        "i < x",
        "d >= d",
        "box != box",
        "s == Size.small",
        "[] == ints",
        "floats == [1, 2]",
        "[maybe] == [none(Int)]",
        "m > 0.5 and m == i and at <= now() and lasting < hours(1)",
        'i in ints and x in ints and m in [1, 0.5] and t not in map and "a" in t',
        "box in [held] and i in []",
        "either is Box and either == box and either != 1",
        'json == json and json == "a" and json == {"a": [1]}',
        'map == {} and map == {"a": 1}',
        "any([b]) or all([]) or starts_with(t, t) or ends_with(t, upper(t))",
    ],
    "Date": ["date(t)", 'date("2024-02-29")', "date(at)", "d + days(1)"],
    "List of Int": ["concat([], ints)", "sort(ints)", "[size(t) for t in [t] if b]"],
    "List of Float": ["[1, 2.5]", "concat(ints, floats)"],
    "List of List of Float": ["[[], ints, [0.5]]"],
    "List of Optional of List of Int": ["[some([]), none(List of Int)]"],
    "Optional of Optional of Int": [
        "some(maybe)",
        "none(Optional of Int)",
        "[maybe][0]",
    ],
}

ERRORS = {
    "E103": ["nope + 1 + nope"],
    "E104": ["Box", "Size", "S", "Box.n", "none(Zero)"],
    "E113": ["len([])"],
    "E201": [
        "-t",
        "i and b",
        'f"{i}"',
        "text(box)",
        "text(ints)",
        "text(maybe)",
        "date(d)",
        "[1, t]",
        "concat(ints, [t])",
        "concat(t, ints)",
        "join(ints, t)",
        "sum([t])",
        "sort([b])",
        "sort([s])",
        "size(i)",
        "maybe.n",
        "[n for n in i]",
        "[n for n in ints if n]",
        "text(file)",
        "json.a",
        "map.a",
        "t[0]",
        "ints[t]",
        "{1: 1}",
        "1 if b else t",
        "m if b else x",
        "box is Box",
        "or_else(i, 1)",
        "or_else(maybe, t)",
        "min(t, 1)",
        "keys(ints)",
        "days(t)",
    ],
    "E202": [
        "not 1 == 2",
        "t + t",
        "ints + ints",
        "d + d",
        "m + x",
        "m < x",
        "m * (i / i)",
        "m // 2",
        "at - d",
        "lasting - at",
        "lasting * 2",
        "t in ints",
        "maybe in [maybe]",
        "json + 1",
        "json == box",
        "x // 2",
        "i % x",
        "t ++ i",
        "t < t",
        "s < s",
        "d < i",
        "t == i",
        "b == 1",
        "maybe == maybe",
        "maybe != none(Int)",
        "ints == floats",
        "(t + 1) * 2 > 3",
    ],
    "E203": ["either.n", "either is Text", "file.data"],
    "E114": ["round(x, -1)", "d + hours(1)"],
    "E206": ["text()", "concat(ints)", "sum(ints, ints)"],
    "E207": ["[]", "some([])", "size([])", "[[], []]", "[] == []"],
    "E208": ["i / 0", "x / 0.0", "i // (0)", "i % -0", "m / 0.00"],
    "E209": ['date("2024-1-1")', 'date("2024-W05-3")', 'date("2024-01-01\\n")'],
    "E214": ["[" * 17 + "1" + "]" * 17],
}


def rows(table):
    return [(source, key) for key, sources in table.items() for source in sources]


def errors(result):
    return [each.code for each in result.diagnostics if each.severity == "error"]


@pytest.mark.parametrize(("source", "expected"), rows(TYPES))
def test_type(source, expected):
    result = checked(f"{PRELUDE}        give {source}")
    assert errors(result) == []
    (give,) = result.program.modules["m"].declarations[-1].body
    assert str(give.value.type) == expected


@pytest.mark.parametrize(("source", "code"), rows(ERRORS))
def test_error(source, code):
    assert errors(checked(f"{PRELUDE}        give {source}")) == [code]


@pytest.mark.parametrize(
    ("type", "source", "fits"),
    [
        ("Int", "sum([])", True),
        ("Float", "sum([]) * 2", True),
        ("List of Date", "sort(concat([], []))", True),
        ("Optional of List of Text", "some([])", True),
        ("List of List of Int", "[[] for n in ints]", True),
        ("List of Float", "ints", True),
        ("Optional of Float", "maybe", True),
        ("Int", "x", False),
        ("Int", "4 / 2", False),
        ("List of Int", "floats", False),
        ("Optional of Int", "i", False),
        ("Optional of List of Int", "[]", False),
        ("Text", "sum([])", False),
        ("List of Boolean", "sort([])", False),
        ("Text", "s", False),
        ("Decimal", "i / 100", True),
        ("Decimal", "x", False),
        ("Float", "m", False),
        ("Map of Decimal", "map", True),
        ("Either", "i", True),
        ("Either", "held", False),
        ("Box", "held", False),
        ("List of Either", "[box if b else 1, record Bag { n as 1 }]", True),
        ("Optional of List of Either", "some(concat([box], floats))", True),
        ("Json", '{"a": ints, "b": {t: [b, 1, {}]}}', True),
        ("Json", "sort([1, 2.5])", True),
        ("Json", "(t if b else t) ++ t", True),
        ("Either", "-(1 if b else x)", True),
        ("Json", "concat(ints if b else [], unique(floats if b else []))", True),
        ("Json", "box", False),
        ("Json", "m", False),
        ("Text", "json", False),
    ],
)
def test_what_fits_a_declared_type(type, source, fits):
    result = checked(f"{PRELUDE}        bind v as {type} = {source}")
    assert errors(result) == ([] if fits else ["E201"])


def test_an_int_too_large_for_a_float_fails_the_build_only_where_no_run_can_fail():
    huge = "9" * 400
    assert errors(checked(f"{PRELUDE}        bind v as Float = {huge}")) == []
    small = "define Two as Int = 2\nstrategy S\n takes x as Float\n do\n  stop\n"
    small += 'trigger T\n on request GET "/"\n runs strategy S\n with x as Two\n'
    small += " limits\n  max_runs_per_day as 1\n  timeout_ms as 1"
    assert errors(checked(small)) == []
    assert errors(checked(f"define Huge as Float = {huge}")) == ["E114"]
