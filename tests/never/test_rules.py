"""Each flow rule, by a program that breaks a `never` and a near one that keeps it."""

import re
from pathlib import Path
from textwrap import indent

import pytest

from tbc.build.analysis import analyse
from tbc.diagnostics import render_text

HERE = Path(__file__).parent
SHARED = (HERE / "rules.tb").read_text("utf-8")
TOOLS = re.findall(r"^tool (\w+)", SHARED, re.MULTILINE)
CASES = (HERE / "rules.txt").read_text("utf-8").split("\n== ")[1:]


def program(case):
    def strategy(found):
        callees = re.findall(r"^(?:skill|agent) (\w+)", case, re.MULTILINE)
        return (
            f"strategy Main\n    uses {', '.join([*TOOLS, *callees])}\n"
            "    memory Notes read\n    memory Notes write\n"
            f"    do\n        bind secret = Secret()\n{indent(found[1], '    ')}"
        )

    text = re.sub(r"^do\n((?:    .*\n)+)", strategy, case + "\n", flags=re.MULTILINE)
    return SHARED + text + "never Secret reaches Send\n" * ("\nnever " not in text)


def errors(text):
    analysis = analyse({"m.tb": text.encode()})
    found = [each for each in analysis.diagnostics if each.severity == "error"]
    return [each.code for each in found], render_text(found, analysis.texts)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.partition("\n")[0])
def test_rule(case):
    title, _, code = case.partition("\n")
    codes, told = errors(program(code))
    assert codes == ["E409"] * title.startswith("breaks"), told


def test_each_never_has_its_own_trust():
    text = program(
        "do\n    Send(Same(secret))\n"
        "never Secret reaches Send\n    except through Same\n"
        "never Secret reaches external_api"
    )
    codes, told = errors(text)
    assert codes == ["E409"]
    assert "`Send`, which requires `external_api`" in told


def test_helpers_that_double_at_each_level_are_told_once():
    levels = [
        f"function F{n}\n    takes text as Text\n    gives Text\n    do\n"
        f"        give F{n + 1}(F{n + 1}(text))\n"
        for n in range(1500)
    ]
    code = "".join(levels).replace("F1500", "Same") + "do\n    Send(F0(secret))"
    codes, told = errors(program(code))
    assert codes == ["E409"]
    assert told.count("\n") < 20_000


def test_a_record_with_more_places_than_are_told_apart():
    types = [
        f"type T{n}\n" + "".join(f"    {f} is T{n + 1}\n" for f in "abcdefgh")
        for n in range(14)
    ]
    binds = [
        f"    bind v{n} = record T{n} {{ "
        + ", ".join(f"{f} as v{n + 1}" for f in "abcdefgh")
        + " }\n"
        for n in reversed(range(14))
    ]
    code = f"{''.join(types).replace('T14', 'Text')}do\n    bind v14 = secret\n"
    assert errors(program(f"{code}{''.join(binds)}    Send(v0{'.h' * 14})"))[0] == [
        "E409"
    ]


STORY = """\
module m

type Order
    card is Text

tool Find
    description "d"
    gives Order

tool Send
    description "d"
    takes text as Text

skill Peek
    description "d"
    gives Order
    uses Find
    do
        give Find()

agent Clerk
    gives Text
    responsibility "r"
    uses Peek
    uses Send

never Order.card reaches Send
"""


def test_the_error_tells_the_path_and_each_fix():
    (error,) = analyse({"m.tb": STORY.encode()}).diagnostics
    assert (error.span.line, error.message) == (27, "`Order.card` can reach `Send`")
    assert [(step.span.line, step.message) for step in error.related] == [
        (6, "1. `Find` gives `Order`, with `Order.card` in it"),
        (19, "2. it comes back from `Find`; `Peek` gives it"),
        (24, "3. the model of `Clerk` is shown the result of `Peek`"),
        (21, "4. the model of `Clerk` may copy it into all that it writes"),
        (
            25,
            "5. the model of `Clerk` chooses `text`; it is passed to `Send` as `text`",
        ),
        (12, "6. it reaches `Send.text`"),
    ]
    fixes = [
        "`Order.card` as `hidden`",
        "Split `Clerk`",
        "`with text as …`",
        "through Peek",
    ]
    assert all(map(str.__contains__, error.hint.split("\n"), fixes)), error.hint


def test_a_computed_step_may_be_moved_to_where_it_can_be_trusted():
    _, told = errors(program('do\n    Send("a" if secret == "" else "b")'))
    assert "move that step into a function" in told


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("card is Text", "card is Text hidden"),
        ("uses Send", 'uses Send\n        with text as "Hello."'),
        (
            "uses Send",
            'agent Writer\n    gives Text\n    responsibility "r"\n    uses Send',
        ),
        ("reaches Send", "reaches Send\n    except through Peek"),
    ],
)
def test_each_fix_works(old, new):
    assert errors(STORY.replace(old, new).replace("    agent", "agent"))[0] == []
