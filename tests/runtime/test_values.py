"""Records check themselves, and values have one JSON form."""

import dataclasses
import pickle
from collections.abc import Sequence
from datetime import date, datetime

import pytest

from tests.runtime.support import program

m, rt, _ = program("""
    module m
    type Entry
        code is Text format "digits" length 1..3 default "0"
        count is Int min 0 max 9 default 0
        rate is Float default 0.5
        day is Date default date("2024-02-29")
        class is List of Float length 0..2 default []
        note is Optional of Optional of Text default none(Optional of Text)
        next is Optional of Entry default none(Entry)
    strategy Echo
        takes names as List of Text
        takes n as Int
        gives List of Text
        do
            give names
    """)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"code": 3}, "code: expected Text, got the number 3"),
        ({"code": ""}, "code: expected length 1..3"),
        ({"code": "\u0663"}, "code: expected only the digits 0-9"),
        ({"code": "\ud800"}, "code: expected Text, got an unpaired surrogate"),
        ({"count": True}, "count: expected Int, got true"),
        ({"count": 1.0}, "count: expected Int"),
        ({"count": 10}, "count: expected at most 9"),
        ({"rate": float("nan")}, "rate: expected a finite Float"),
        ({"rate": 10**400}, "rate: expected Float, got a very large number"),
        ({"day": datetime(2024, 1, 1)}, "day: expected Date"),
        ({"class_": "12"}, "class: expected List of Float"),
        ({"class_": [1, "2"]}, "class[1]: expected Float"),
        ({"class_": [1, 2, 3]}, "class: expected length 0..2"),
        ({"note": "x"}, "note: expected Some(...) or None"),
        ({"next": {}}, "next: expected Entry"),
    ],
)
def test_a_record_checks_itself(fields, problem):
    with pytest.raises(ValueError) as caught:
        m.Entry(**fields)
    assert isinstance(caught.value, rt.InvalidValue)
    assert str(caught.value).startswith(f"m.tb:2: Entry.{problem}")


def test_a_record_is_frozen_hashable_and_holds_its_own_values():
    numbers = [1]
    entry = m.Entry(rate=2, class_=numbers)
    numbers.append(2)
    assert repr((entry.rate, entry.class_)) == "(2.0, (1.0,))"
    assert {entry} == {pickle.loads(pickle.dumps(entry))}
    with pytest.raises(dataclasses.FrozenInstanceError):
        entry.count = 1
    with pytest.raises(rt.InvalidValue):
        dataclasses.replace(entry, count=-1)


def test_the_json_form():
    entry = m.Entry(note=rt.Some(None), day=date(1, 2, 3))
    data = {
        "code": "0",
        "count": 0,
        "rate": 0.5,
        "day": "0001-02-03",
        "class": [],
        "note": {"value": None},
        "next": None,
    }
    assert rt.to_json(entry) == data
    assert rt.from_json(Sequence[m.Entry], [data]) == (entry,)
    assert rt.from_json(m.Entry, {"count": 3.0}) == m.Entry(count=3)


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ({"count": 2.5}, "count: expected Int, got the number 2.5"),
        ({"day": "20240101"}, "day: expected a Date as YYYY-MM-DD"),
        ({"day": "2023-02-29"}, "day: expected a Date as YYYY-MM-DD"),
        ({"class": "[]"}, "class: expected List of Float"),
        ({"next": {"class_": []}}, "next: unknown field 'class_'"),
        ({"note": {}}, "note.value: expected Optional of Text, but it is missing"),
        ([], "expected Entry as an object, got a list"),
    ],
)
def test_bad_json_names_the_path_what_was_expected_and_what_came(data, problem):
    with pytest.raises(rt.InvalidValue) as caught:
        rt.from_json(m.Entry, data)
    assert caught.value.message.startswith(problem)


def test_nesting_has_the_same_limit_in_both_directions():
    entry = m.Entry()
    for _ in range(199):
        entry = m.Entry(next=entry)
    data = rt.to_json(entry)
    assert rt.to_json(rt.from_json(m.Entry, data)) == data
    with pytest.raises(rt.InvalidValue, match="200 levels"):
        rt.to_json(m.Entry(next=entry))
    with pytest.raises(rt.InvalidValue, match="200 levels"):
        rt.from_json(m.Entry, {"next": data})


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"names": "abc", "n": 1}, "Echo.names: expected List of Text"),
        ({"names": [], "n": True}, "Echo.n: expected Int"),
        ({"names": []}, "Echo.n: expected Int, but it is missing"),
        ({"names": [], "n": 1, "x": 2}, "Echo: unknown field 'x'"),
    ],
)
async def test_arguments_from_python_are_checked(arguments, problem):
    with pytest.raises(rt.InvalidValue, match=problem):
        await m.echo(rt.Runtime(), **arguments)


def test_errors_survive_pickling():
    for error in (rt.SetupError("a", "b"), rt.Paused("r"), rt.Stopped(source="m.tb:1")):
        assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_a_field_may_have_a_name_that_its_own_check_uses():
    m, rt, _ = program("""
        module m
        type Odd
            self is Text
            checked is Int default 2
            len is Text length 1..3
            value0 is Decimal
    """)
    for _ in range(2):  # the first one makes the code that checks the others
        odd = rt.from_json(m.Odd, {"self": "a", "len": "b", "value0": "1.5"})
        assert dataclasses.replace(odd) == odd and rt.to_json(odd)["checked"] == 2
        with pytest.raises(rt.InvalidValue, match=r'float 1.5.* Decimal\("1.5"\)'):
            dataclasses.replace(odd, value0=1.5)


def test_a_file_takes_its_name_and_type_from_its_path(tmp_path):
    (path := tmp_path / "Rows.CSV").write_bytes(b"a,b")
    file = rt.File.from_path(path)
    assert file == rt.File(data=b"a,b", media_type="text/csv", name="Rows.CSV")
