"""Random values of every type survive JSON text, and fit their schemas."""

import copy
import json
import pickle
import random
from dataclasses import make_dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import jsonschema
import pytest

from runtime_support import values
from runtime_support.values import generated as tb
from tests.values.shop import Card, Everything, Reason, Voucher


def everything(chance):
    def text():
        return "".join(chance.choices('aé"\\\n\0😀{_', k=chance.randrange(5)))

    def whole():
        return chance.randint(-(size := 10 ** chance.randrange(40)), size)

    def amount():
        return Decimal(f"{whole()}e{chance.randint(-40, 40)}")

    def some(make):
        return [make() for _ in range(chance.randrange(3))]

    def one_of(*makers):
        return chance.choice(makers)()

    def card():
        return Card(id=text(), number=text())

    def payment():
        return one_of(
            card, lambda: Voucher(id=text(), rest=one_of(payment, type(None)))
        )

    def data():
        containers = (lambda: some(data), lambda: {k: data() for k in some(text)})
        return one_of(text, whole, chance.random, bool, type(None), *containers)

    def tree():
        return one_of(whole, lambda: some(tree))

    def span():
        return timedelta(microseconds=chance.randrange(10 ** chance.randint(0, 17)))

    return Everything(
        text=text(),
        flag=chance.random() < 0.5,
        count=whole(),
        rate=chance.uniform(-1, 1) * 10 ** chance.randint(-30, 30),
        amount=amount(),
        day=date.min + span(),
        moment=datetime.min.replace(tzinfo=UTC) + span(),
        wait=span() * chance.choice([1, -1, 600]),
        reason=chance.choice(list(Reason)),
        file=tb.File(data=chance.randbytes(7), media_type="image/png", name=text()),
        extra=data(),
        prices={key: some(amount) for key in some(text)},
        payment=payment(),
        sourced=one_of(payment, type(None)),
        loose=some(lambda: one_of(card, amount, bool, lambda: some(whole))),
        tree=tree(),
        from_=chance.choice([None, tb.Some(None), tb.Some(text())]),
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_value_comes_back_the_same(seed):
    chance, codec = random.Random(seed), values.codec_for(Everything)
    validator = jsonschema.Draft202012Validator(values.json_schema(codec))
    for _ in range(50):
        value = everything(chance)
        text = values.json_text(value if codec.is_native() else codec.encode(value))
        assert json.loads(text) == json.loads(json.dumps(values.to_json(value)))
        validator.validate(json.loads(text))
        back = codec.decode(values.parse(text))
        assert repr(back) == repr(value)
        assert {value} == {
            back,
            pickle.loads(pickle.dumps(value)),
            copy.deepcopy(value),
        }
        other = everything(chance)
        assert tb.equal(value, back) and not tb.equal(value, other)
        assert tb.unique([value, other, back]) == (value, other)


def test_a_long_chain_of_types_needs_no_deep_stack():
    kind = str
    for number in range(700):
        fields = [("next", kind | None)]
        namespace = {"__module__": __name__}
        kind = make_dataclass(
            f"T{number}", fields, bases=(tb.Record,), namespace=namespace, slots=True
        )
    codec = values.codec_for(kind)
    assert (
        values.shower_of(codec, from_host=True)(codec.decode({}))[0] == '{"next":null}'
    )
    assert len(values.json_schema(codec)["$defs"]) > 400
