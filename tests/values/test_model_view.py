"""Hidden fields, pins, edits and Files."""

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated

import pytest

from runtime_support.values import (
    Fields,
    File,
    Mismatch,
    codec_for,
    decode_reply,
    json_schema,
    model_schema,
    shower_of,
    shown_data,
    to_trace,
)
from runtime_support.values import generated as tb
from tests.values.shop import Card, Order, Payment, refund

REFUND = Fields.of(refund)
CARD = Card(id="c", number="4111")
ORDER = Order(id="W1234567", paid=5, card=CARD)
PINS = {"customer": "ann", "order.id": "W7654321"}


def problem(action, *arguments):
    with pytest.raises(Mismatch) as caught:
        action(*arguments)
    return caught.value.invalid().message


@pytest.mark.parametrize("from_host", [False, True])
@pytest.mark.parametrize(
    ("kind", "value"), [(Card, CARD), (Order, ORDER), (Sequence[Payment], (CARD,))]
)
def test_a_model_is_not_shown_a_hidden_field(kind, value, from_host):
    codec = codec_for(kind)
    assert '"id":"c"' in shower_of(codec, from_host)(value)[0]
    assert "4111" not in repr([shower_of(codec, from_host)(value), shown_data([value])])
    assert "4111" in repr(codec.encode(value))
    assert "'number': " not in repr(model_schema(codec))
    assert "'number': " in repr(json_schema(codec))


def test_a_model_that_sends_a_hidden_field_is_refused():
    said = problem(decode_reply, codec_for(Card), {"id": "c", "number": "1"})
    assert said == "unknown field 'number' (the fields are: id)"


def test_a_file_goes_beside_the_text_once_and_stays_out_of_traces():
    file = File(data=b"secret", media_type="text/plain", name="a.txt")
    label = {"name": "a.txt", "media_type": "text/plain"}
    text, files = shower_of(codec_for(Sequence[File]), from_host=True)((file, file))
    assert (json.loads(text), files) == ([label, label], [file])
    assert to_trace({"f": file}) == {"f": label | {"size": 6}}
    assert "secret" not in repr(file)


def test_pinned_arguments_are_not_offered():
    schema = model_schema(REFUND, PINS)
    assert list(schema["properties"]) == ["order", "amount", "reason"]
    assert list(schema["properties"]["order"]["properties"]) == ["paid", "card", "tags"]
    assert schema["required"] == ["order"]
    assert model_schema(REFUND, [*PINS, "order.paid"])["required"] == []


def test_pins_are_put_in_and_checked():
    arguments = decode_reply(REFUND, {"order": '{"paid": 1.50}'}, PINS)
    assert arguments["customer"] == "ann"
    assert repr(arguments["order"]) == repr(
        Order(id="W7654321", paid=Decimal("1.50"), card=None)
    )
    assert decode_reply(REFUND, {}, PINS | {"order.paid": 2})["order"].paid == 2
    said = problem(
        decode_reply, REFUND, {"order": {"paid": 1}}, PINS | {"order.id": "x"}
    )
    assert said.startswith("order.id: expected a text that matches")


@pytest.mark.parametrize(
    ("sent", "said"),
    [
        ({"customer": "ann", "order": {"paid": 1}}, "unknown field 'customer'"),
        ({"order": {"id": "W0000000", "paid": 1}}, "order: unknown field 'id'"),
    ],
)
def test_a_model_that_sends_a_pinned_argument_is_refused(sent, said):
    assert problem(decode_reply, REFUND, sent, PINS).startswith(said)


def test_an_edit_changes_one_path_and_meets_its_constraints():
    before = REFUND.check({"customer": "ann", "order": ORDER})
    after = REFUND.edit(before, {"amount": "19.00", "order.card.id": "d"})
    assert str(after["amount"]) == "19.00" and before["order"] is ORDER
    assert after["order"].card == Card(id="d", number="4111")
    said = problem(REFUND.edit, before, {"order.paid": "100"})
    assert said.startswith("order.paid: expected at most 99.5")
    assert problem(REFUND.edit, before, {"order.x": 1}).startswith("unknown field 'x'")


def test_a_decimals_bounds_are_put_in_words():
    described = model_schema(REFUND)["properties"]["amount"]["description"]
    assert described == "In euros. At most 2 decimal places."


@pytest.mark.parametrize(
    ("pattern", "for_http", "for_model"),
    [
        ("W[0-9]{7}", "^W[0-9]{7}$", "^W[0-9]{7}$"),
        ("^a|b$", "^(a|b)$", "^(a|b)$"),
        (r"\d+", r"^\d+$", None),
        ("(?i)a", None, None),
    ],
)
def test_a_pattern_is_in_a_schema_only_if_its_reader_knows_the_syntax(
    pattern, for_http, for_model
):
    codec = codec_for(Annotated[str, tb.Field(pattern=pattern)])
    for schema, wanted in (json_schema(codec), for_http), (
        model_schema(codec),
        for_model,
    ):
        assert schema.get("pattern") == wanted
        assert wanted or pattern in schema["description"]


def test_no_failure_quotes_a_hidden_field():
    said = "number: expected a valid Text, and the value is hidden"
    assert problem(codec_for(Card).decode, {"id": "c", "number": 4111}) == said
    with pytest.raises(ValueError, match=f"^Card.{said}$"):
        Card(id="c", number=4111)
