"""Paused runs store these digests. They follow meaning; no release may move them."""

import json
from pathlib import Path

import pytest

from tbc.build.analysis import analyse
from tbc.check.meaning import Meaning
from tbc.emit import emit_module

SOURCE = (Path(__file__).parent / "pinned.tb").read_text("utf-8")
# Never refresh these: a new value would strand every run that is paused somewhere.
PINNED = {
    "Limit": "d753be42cbcfe8d3",
    "Tier": "67a28a5302ae1a36",
    "Order": "8b058cce706bb3ea",
    "Ledger": "5a7ac5a67b16697b",
    "Price": "da2e210686fce974",
    "Pay": "45db629754d73aa3",
    "Hold": "484e872ce2a8e5d9",
    "Safely": "2af16716891ceec8",
    "Clerk": "ebc1e9c6884f4b33",
    "Main": "f31a88b78079fffd",
    "Daily": "53b0f334e1f81ec1",
}


def declarations(source):
    analysis = analyse({"m.tb": source.encode()})
    assert not analysis.failed, analysis.diagnostics
    return json.loads(emit_module(analysis.program, "m", "m.tb").entry)["declarations"]


def changed_by(old, new):
    assert old in SOURCE
    after = declarations(SOURCE.replace(old, new))
    return {name for name, digest in PINNED.items() if after[name]["digest"] != digest}


def test_digests_are_pinned():
    assert {name: d["digest"] for name, d in declarations(SOURCE).items()} == PINNED


def test_needs_is_what_a_declaration_mentions_outside_callable_by():
    needs = {name: d["needs"] for name, d in declarations(SOURCE).items()}
    assert needs["Clerk"] == ["m.Ledger", "m.Order", "m.Safely"]
    assert needs["Order"] == ["m.Tier"]
    assert needs["Daily"] == ["m.Limit", "m.Main"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\ntool Pay", "\n\n# A comment.\n\ntool Pay"),
        ("    ", "  "),
        ("Sends money.", "Pays."),
        ("Settle it.", "Be brief."),
        ("In cents.", "Whole cents."),
        ("network, secret_read", "secret_read, network"),
        ("uses Pay\n    uses Hold", "uses Hold\n    uses Pay"),
        ("takes order as Order, rate as Float", "takes rate as Float, order as Order"),
        ("    gold\n    plain", "    plain\n    gold"),
        ("id as text(count), cents as 1", "cents as 1, id as text(count)"),
        ("subtotal", "gross"),
        ("order.cents * rate", "(order.cents) * (rate)"),
    ],
)
def test_form_does_not_count(old, new):
    assert changed_by(old, new) == set()


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("Int = 5", "Int = 6", "Limit"),
        ("min 0", "min 1", "Order"),
        ("default Tier.plain", "default Tier.gold", "Order"),
        ("order.cents * rate", "order.cents + rate", "Price"),
        ('"finance"', '"legal"', "Pay"),
        ("PAY_KEY", "BANK_KEY", "Pay"),
        ("on failure provider", "on failure business", "Safely"),
        (
            "    callable_by strategy Main\n",
            "    callable_by strategy Main\n" "    callable_by agent other.Boss\n",
            "Clerk",
        ),
        ("max_items 9", "max_items 8", "Main"),
        ("on expired", "on rejected", "Main"),
        ("every hour", "every day", "Daily"),
        ("max_steps as 90", "max_steps as 91", "Price Pay Hold Safely Clerk Main"),
    ],
)
def test_meaning_counts(old, new, changed):
    assert changed_by(old, new) == set(changed.split())


def golden_digests(old="", new=""):
    files = sorted((Path(__file__).parent / "golden" / "source").glob("*.tb"))
    texts = {file.name: file.read_text("utf-8") for file in files}
    assert any(old in text for text in texts.values())
    analysis = analyse({n: t.replace(old, new).encode() for n, t in texts.items()})
    assert not analysis.failed, analysis.diagnostics
    return {
        each.ref.name: Meaning(each, module.limits).digest
        for module in analysis.program.modules.values()
        for each in module.declarations
    }


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("days(30)", "days(31)", "Window"),
        ("4.50", "4.5", "Fees"),
        ("W[0-9]{7}", "W[0-9]{8}", "FindOrder"),
        ("    read_only\n", "", "FindOrder"),
        ('default "refund"', 'default "return"', "Reserve Settle"),
        ("    callable_by skill Settle\n", "", "PayBack"),
        ("calls(PayBack)", "completed(PayBack)", "PayBack"),
        ("* 1.2, 2)", "* 1.2, 3)", "Fee"),
        ("when amount > 50", "when amount > 500", "Settle"),
        ("        editable amount\n", "        with approvers as 2\n", "Settle"),
        ("            undo Release(entry)\n", "", "Settle"),
        ("payments[0]", "payments[-1]", "Settle"),
        ('as label("customer")', 'as label("tenant")', "Helper"),
        ("size(result) <= 500", "size(result) <= 50", "Helper"),
        ("            with person as initiator()\n", "", "Complaint"),
        ('as "no longer needed"', 'as "unwanted item"', "Reason"),
        ("by source", "by kind", "Payment"),
        ('Card as "card"', 'Card as "credit"', "Payment"),
        ("Text hidden", "Text", "Order"),
        ("paid is Decimal places 2", "paid is Decimal places 3", "Order"),
        ("PayBack(order, net)", "PayBack(amount as net, order as order)", ""),
    ],
)
def test_business_data_and_policy_count(old, new, changed):
    before, after = golden_digests(), golden_digests(old, new)
    assert {name for name in before if before[name] != after[name]} == {
        *changed.split()
    }
