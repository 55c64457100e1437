"""What each type reads, writes and refuses."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from typing import Annotated

import pytest

from runtime_support import InvalidValue, from_json, to_json
from runtime_support.values import Fields, Mismatch, codec_for, json_schema, parse
from runtime_support.values import generated as tb
from tests.values import shop
from tests.values.shop import Card, Loose, Order, Payment, Reason, Sourced

CARD = {"id": "c", "number": ""}
FILE = {"name": "a", "media_type": "text/plain; charset=utf-8", "data": "aGk="}


@pytest.mark.parametrize(
    ("kind", "text", "written"),
    [
        (Decimal, '"12.50"', "12.50"),
        (Decimal, "12.50", "12.50"),
        (Decimal, "0.12345678901234567890123", "0.12345678901234567890123"),
        (Decimal, "1e3", "1000"),
        (Decimal, "1e-7", "0.0000001"),
        (Decimal, "7", "7"),
        (Decimal, '"-0.00"', "0.00"),
        (Decimal, "9" * 100, "9" * 100),
        (float, "12.50", 12.5),
        (int, "3.00", 3),
        (datetime, '"2024-03-01T00:30:00+01:00"', "2024-02-29T23:30:00Z"),
        (datetime, '"2024-03-01t09:30:00.2500009z"', "2024-03-01T09:30:00.25Z"),
        (timedelta, '"PT90M"', "PT1H30M"),
        (timedelta, '"-P1.5D"', "-P1DT12H"),
        (timedelta, '"PT48H"', "P2D"),
        (timedelta, '"P0D"', "PT0S"),
        (timedelta, '"PT0.05S"', "PT0.05S"),
        (Mapping[str, int], '{"b":1,"a":2}', {"b": 1, "a": 2}),
        (tb.Json, '{"a":[1.50,true,null]}', {"a": [1.5, True, None]}),
        (Reason, '"no longer needed"', "no longer needed"),
        (Payment, '{"id":"c","_type":"Card"}', {"_type": "Card", **CARD}),
        (Sourced, '{"source":"card","id":"c"}', {"source": "card", **CARD}),
        (Loose, '{"id":"c"}', CARD),
        (Loose, "1.10", "1.10"),
        (Loose, "true", True),
        (str | float, '"1"', "1"),
        (str | float, "1", 1.0),
        (str | tb.File, repr(FILE).replace("'", '"'), FILE),
    ],
)
def test_json_is_read_and_written(kind, text, written):
    assert repr(to_json(from_json(kind, parse(text)), kind)) == repr(written)


@pytest.mark.parametrize(
    ("kind", "data", "problem"),
    [
        *[(Decimal, t, "expected a Decimal") for t in ("NaN", "1_0", " 1", "٣", "")],
        (Decimal, float("inf"), "expected a Decimal"),
        (Decimal, True, "expected Decimal, got true"),
        *[
            (Decimal, n, "a Decimal may have at")
            for n in ("1e100", "1e-999999", 10**100)
        ],
        (datetime, "2024-03-01T09:30:00", "expected a Timestamp with its offset"),
        (datetime, "0001-01-01T00:00:00+01:00", "expected a Timestamp"),
        *[
            (timedelta, t, "expected a Duration")
            for t in ("P1M", "P1Y", "P", "P1DT", 5)
        ],
        (timedelta, f"P{10**15}D", "expected a Duration"),
        (Mapping[str, int], {"a": "1"}, "['a']: expected Int"),
        (Mapping[str, int], {1: 1}, "expected Text for each key"),
        (tb.Json, [Card(id="c")], "[0]: expected Json, got a value of type Card"),
        (Reason, "no_longer_needed", "expected Reason (no longer needed, late)"),
        (Payment, CARD, "_type: expected one of Card, Voucher, but it is missing"),
        (Sourced, {"source": ["card"]}, "source: expected one of card, Voucher, got a"),
        (Payment, 1, "expected Card or Voucher, got the number 1"),
        (tb.File, FILE | {"data": "a!"}, "data: expected base64"),
        (tb.File, FILE | {"media_type": "a/b\r\nX: y"}, "media_type: expected one"),
        (tb.File, {"data": ""}, "expected a File as an object"),
    ],
)
def test_bad_json_is_refused(kind, data, problem):
    with pytest.raises(InvalidValue) as caught:
        from_json(kind, data)
    assert caught.value.message.startswith(problem)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"id": "W1234567\n"}, "id: expected a text that matches W"),
        ({"paid": Decimal("1.005")}, "paid: expected at most 2 decimal places"),
        ({"paid": Decimal("99.51")}, "paid: expected at most 99.5"),
        ({"paid": -1}, "paid: expected at least 0"),
        ({"paid": 1.5}, "paid: expected Decimal"),
        ({"paid": Decimal("sNaN")}, "paid: expected a finite Decimal"),
        ({"tags": {}}, "tags: expected length 1.., got length 0"),
    ],
)
def test_constraints_hold_when_a_record_is_made(change, problem):
    fields = {"id": "W1234567", "paid": Decimal("1.500"), "card": None}
    assert str(Order(**fields).paid) == "1.500"
    with pytest.raises(InvalidValue, match=problem):
        Order(**fields | change)


def test_a_python_float_is_read_by_its_repr():
    assert str(from_json(Decimal, 0.1)) == "0.1"


def test_a_timestamp_is_held_in_utc():
    codec, zone = codec_for(datetime), timezone(timedelta(hours=2))
    held = codec.check(datetime(2024, 1, 1, 2, tzinfo=zone))
    assert repr(held) == repr(datetime(2024, 1, 1, tzinfo=UTC))
    with pytest.raises(Mismatch):
        codec.check(datetime(2024, 1, 1))


def test_maps_and_json_never_change():
    given = {"a": [1]}
    held = codec_for(tb.Json).check(given)
    given["a"].append(2)
    assert held == {"a": [1]}
    for change in (held.clear, held["a"].clear, lambda: held.__setitem__("b", 1)):
        with pytest.raises(TypeError):
            change()


def test_an_enum_member_knows_its_name():
    assert [each.declared_name for each in Reason] == ["no_longer_needed", "late"]


def test_defaults_and_missing_optionals_are_filled_in():
    fields = Fields.of(shop.refund)
    decoded = fields.decode({"customer": "c", "order": {"id": "W1234567", "paid": 1}})
    order = Order(id="W1234567", paid=1, card=None)
    assert repr(decoded) == repr(fields.check({"customer": "c", "order": order}))
    assert (
        repr(decoded["amount"]) == "Decimal('0')" and decoded["reason"] is Reason.LATE
    )
    assert json_schema(fields)["required"] == ["customer", "order"]


def test_equal_defaults_keep_their_own_digits():
    notes = [Annotated[Decimal, tb.Field(default=Decimal(d))] for d in ("1.0", "1.00")]
    assert [str(each.__metadata__[0].default) for each in notes] == ["1.0", "1.00"]


def test_which_types_fit_which():
    def accepts(wanted, given):
        return codec_for(wanted).accepts(codec_for(given))

    assert accepts(Payment, Card) and not accepts(Card, Payment)
    assert accepts(Mapping[str, Decimal], Mapping[str, Annotated[int, tb.Field(min=1)]])
    assert not accepts(Decimal, float) and not accepts(Sequence[int], Mapping[str, int])
