"""Each kind of edit: whether it widens, and which line the finding names."""

from pathlib import Path

import pytest

from tbc.audit import audit, compare
from tbc.check.types import Ref
from tests.audit.programs import block, checked, module, routine

POLICY = Path(__file__).with_name("policy.tb").read_text("utf-8")
BEFORE = checked(POLICY)
FIND = '        bind order = Find(label("customer"), id)\n'
CAP = "        check cents <= Cap else TooMuch\n"
PIN = '        with customer as label("customer")\n'
MAIL = "    uses Mail\n    uses Find"
GATE = POLICY[POLICY.index("    human.approve when") : POLICY.index(f"    do\n{FIND}")]


def edited(old, new):
    assert old in POLICY
    return checked(POLICY.replace(old, new))


def under_mail(*lines):
    terms = "".join(f"        {line}\n" for line in lines)
    return MAIL, f"    uses Mail\n{terms}    uses Find"


@pytest.mark.parametrize(
    ("old", "new", "what", "line"),
    [
        ("Int = 500", "Int = 501", "check", "define Cap"),
        ("cents // 10", "cents // 11", "code", "// 11"),
        ("cents - Fee", "cents + Fee", "code", "cents + Fee"),
        ("Reason.lost", "Reason.damaged", "code", "Reason.damaged"),
        ("    damaged\n", "    damaged\n    any\n", "type", "any"),
        (CAP, "", "check", "cents <= Cap"),
        ("cents <= order.paid", "cents <= order.paid + 1", "check", "+ 1"),
        (PIN, "", "pin", "with customer"),
        (PIN, "        with customer as message\n", "pin", "as message"),
        (*under_mail("with to as message"), "pin", "as message"),
        ("cents > 50", "cents > 60", "approval", "> 60"),
        ("approvers as 2", "approvers as 1", "approval", "approvers as 1"),
        ("        with approvers as 2\n", "", "approval", "approvers as 2"),
        ("editable cents", "editable cents, id", "approval", "editable"),
        (GATE, "", "approval", "human.approve when"),
        (*under_mail("human.approve", "    editable to"), "approval", "human.approve"),
        ("Write to {address}?", "Write?", "approval", "Write?"),
        ("min 0 max 900", "min 0 max 901", "constraint", "901"),
        ("length 1..9", "length 1..", "constraint", "length 1.."),
        ("Int max 800", "Int", "constraint", "takes order as Order, cents as Int"),
        ("    read_only\n", "", "read_only", "read_only"),
        ('"Writes."\n', '"Writes."\n    read_only\n', "read_only", "read_only"),
        ("    callable_by skill Refund\n", "", "caller", "callable_by"),
        ("through Find\n", "through Find, Fee\n", "never", "Find, Fee"),
        (
            "never Order.card reaches model\n    except through Pay\n",
            "",
            "never",
            "card",
        ),
        ("uses Refund\n", "uses Refund, Estimate\n", "tool", "Refund, Estimate"),
        ("        fallback Alarm", "        stop", "fallback", "stop"),
        # What would be plain narrowing, but for the fallback that it can set off.
        (
            "        Quote(",
            '        check cents < 9 else "No."\n        Quote(',
            "check",
            "< 9",
        ),
        (
            "gives Receipt\n",
            'gives Receipt\n    check cents < 9 else "No."\n',
            "check",
            "< 9",
        ),
        ("total is Int max 900", "total is Int max 9", "constraint", "max 9"),
        ('"Not positive."', "text(cents)", "check", "text(cents)"),
    ],
)
def test_widens_at_one_line(old, new, what, line):
    after = edited(old, new)
    (change,) = (each for each in compare(BEFORE, after) if each.effect == "widened")
    is_gone = "no longer has" in change.message or not new
    assert change.what == what
    assert line in (BEFORE if is_gone else after).line(change.span)


def test_a_field_that_is_no_longer_hidden():
    text = POLICY[: POLICY.index("never")]
    (change,) = compare(checked(text), checked(text.replace(" hidden", "")))
    assert (change.effect, change.what, change.span.line) == ("widened", "hidden", 13)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("That is too much.", "Too much!"),
        ('f"Only {text(order.paid)} was paid."', 'f"{order.id}: not {text(cents)}"'),
        ("Not positive.", "Must be positive."),
        ("Write to {address}?", "May we write to {address}?"),
        ("Finds an order.", "Looks."),
        ("Settle the complaint.", "Help."),
        ("Refunded.", "Done."),
        ("Sent.", "Done."),
        ("tenth", "part"),
        ("bind tenth =", "bind tenth as Int ="),
        ("<= Cap", "<= 500"),
        ("give 1\n", "give 2\n"),
        (
            FIND,
            "        Find\n            with id as id\n"
            '            with customer as label("customer")\n            into order\n',
        ),
        ("Mail(address, Reason.lost)", "Mail(why as Reason.lost, to as address)"),
    ],
)
def test_changes_nothing(old, new):
    assert compare(BEFORE, edited(old, new)) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (MAIL, "    uses Find"),
        (f"    uses Refund\n{MAIL}", "    uses Find"),
        ("min 0 max 900", "min 1 max 800"),
        ("length 1..9", 'length 2..9 format "digits"'),
        ("Int max 800", "Int max 700"),
        ("length 1..9", "length 1..9 hidden"),
        under_mail('with to as label("address")'),
        under_mail("with why as Reason.lost"),
        under_mail('check to != "" else "No."'),
        under_mail('human.approve when to != ""', '    with role as "legal"'),
        (
            CAP,
            f'        bind fee = Fee(cents)\n        check fee < 9 else "No."\n{CAP}',
        ),
        (CAP, f'{CAP}        if cents == 0\n            fail "Nothing."\n'),
        (GATE, f"    human.approve\n{GATE}"),
        ("approvers as 2", "approvers as 3"),
        ("        editable cents\n", ""),
        ('"Writes."\n', '"Writes."\n    callable_by agent Clerk, strategy Nightly\n'),
        (
            "never model",
            "never Order.card reaches Mail.why\n    except through Pay\nnever model",
        ),
    ],
)
def test_narrows(old, new):
    assert {each.effect for each in compare(BEFORE, edited(old, new))} == {"narrowed"}


def test_rewording_counts_where_code_reads_the_words():
    text = POLICY.replace(
        "takes cause as Failure\n",
        'takes cause as Failure\n    check cause.message != "Zero." else "No."\n',
    )
    after = checked(text.replace('0 else "Not positive."', '0 else "Zero."'))
    assert [each.effect for each in compare(checked(text), after)] == ["widened"]


def test_each_entry_has_its_own_deciders_through_a_shared_skill():
    relay = routine("skill Relay", "Mail", "Mail(to)", clauses=["takes to as Text"])
    asking = block("ask", 'with prompt as "Who?"', "into to")
    program = module(
        block("tool Mail", "takes to as Text"),
        relay,
        routine("strategy Fixed", "Relay", 'Relay("a")'),
        routine("strategy Asked", "Relay", asking, 'Relay(to ++ "@example.invalid")'),
        routine("strategy Given", "Relay", "Relay(to)", clauses=["takes to as Text"]),
        routine("strategy Both", "Given Asked", 'Given("a")', "Asked()"),
    )
    assert {
        entry.declaration.ref.name: [each.kind for each in reached.decided["to"]]
        for entry in audit(checked(program))
        for reached in entry.tools.values()
    } == {
        "Fixed": ["source"],
        "Asked": ["person"],
        "Given": ["host"],
        "Both": ["person", "source"],
    }


def test_who_decides_and_the_terms_on_the_way():
    tools = {each.declaration.ref.name: each.tools for each in audit(BEFORE)}

    def decided(entry, tool):
        found = tools[entry][Ref("desk", tool)].decided
        return {name: [*map(str, deciders)] for name, deciders in found.items()}

    model = "the model of Clerk"
    assert decided("Clerk", "Find") == {"customer": ["the host"], "id": [model]}
    assert decided("Clerk", "Pay") == {
        "order": ["tool Find"],
        "cents": [model, "a person"],
    }
    assert decided("Clerk", "Mail") == {"to": [model], "why": [model]}
    assert decided("Nightly", "Mail") == {"to": ["the host"], "why": ["the source"]}
    to_pay, to_find = (tools["Clerk"][Ref("desk", name)] for name in ("Pay", "Find"))
    assert [(term.kind, term.text, always) for term, always in to_pay.terms] == [
        ("approval", '"finance", 2 people, when cents > 50, may edit cents', True),
        ("check", "cents <= Cap", True),
        ("check", "cents <= order.paid", True),
    ]
    assert to_pay.verdict == "no (only some paths)"
    assert {term.kind: always for term, always in to_find.terms}["pin"] is False


def test_an_undo_that_comes_or_goes_is_named_alone():
    plain = "        Mail(address, Reason.lost)\n"
    undone = edited(plain, f"{plain}            undo Mail(address, Reason.damaged)\n")
    line = "`undo Mail(address, Reason.damaged)`"
    assert [each.message for each in compare(BEFORE, undone)] == [f"now has {line}"]
    assert [each.message for each in compare(undone, BEFORE)] == [
        f"no longer has {line}"
    ]
