"""Each code as a user sees it, the fixes offered, and recovery."""

from collections import Counter
from pathlib import Path
from random import Random

import pytest

from tbc.diagnostics import Diagnostic
from tbc.diagnostics.syntax_codes import SyntaxCode
from tbc.syntax import decode, nodes, parse
from tests.snapshots import assert_snapshot, diagnostics_report
from tests.syntax.trees import EVERYTHING, edited, parsed


def module(*declarations):
    return "\n".join(["module m", *declarations, ""])


def texts(*spellings):
    return module(*(f"define A as Text = {spelling}" for spelling in spellings))


def skill(*statements):
    return "skill S\n    do" + "".join(f"\n        {line}" for line in statements)


CASES = {
    "E001": module("# café").encode("latin-1"),
    "E002": texts("(" * 33 + "1" + ")" * 33, "9" * 1001),
    "E003": texts("“a”", "'a'", "été", "1\u00a0+ 2", '"\x1b[2J"', "1 + \\"),
    "E004": module(
        "tool A\n    gives Int\n\tgives Int",
        "tool B\n    gives Int\n  gives Int",
        "tool C\n    gives Int\n        gives Int",
        "skill D\n    do\n    give",
    ),
    "E005": texts('"open', 'f"open {A}', '"""open'),
    "E006": texts(r'"C:\data"', r'"\ud83d"', '"""\n    a \\x\n    """'),
    "E007": texts('f"a { b"', 'f"a } b"'),
    "E008": texts("1e5", "1_000", "5.", "9" * 400 + ".0"),
    "E009": texts("[1, (2]", "1)", "[1, 2", "3"),
    "E010": module(
        "stratgy A",
        "tool B\n    takes name: Text",
        "tool C\n    gives List[Text]",
        "tool D\n    gives",
        "tool F\n    give 1",
        "type G\n    n is Int default 0 min 0",
        "type H\n    n is Lsit of Int",
        skill("total = 1"),
        skill("check total > 0"),
        skill("give 1 +"),
        skill("give Order { n as 1 }"),
        skill("show", '    message "a"'),
        "// a comment",
    ),
    "E011": module("tool send_mail", "enum E\n    HIGH", "tool T\n    gives text"),
    "E012": "tool T\nmodule a\nmodule b\n",
    "E013": module("tool T", "import tool U from u", *["limits run\n    a as 1"] * 2),
}


@pytest.mark.parametrize("code", [code.id for code in SyntaxCode])
def test_snapshot(code):
    text = CASES[code]
    if isinstance(text, bytes):
        text, errors = text.decode(errors="replace"), [decode("m.tb", text)]
    else:
        _, errors = parse("m.tb", text)
    assert {error.code for error in errors} == {code}
    report = diagnostics_report({"m.tb": text.replace("\x1b", "␛")}, errors)
    assert_snapshot(Path(__file__).parent / "snapshots" / f"{code}.txt", report)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("tool T:", "tool T"),
        ("stratgy T", "strategy T"),
        ("tool send_mail", "tool SendMail"),
        ("tool T\n    takes a: Int", "tool T\n    takes a as Int"),
        ("type T\n    a as Int", "type T\n    a is Int"),
        (skill("return 1"), skill("give 1")),
        (skill("give a&&b"), skill("give a and b")),
        (skill("give !a"), skill("give not a")),
        (skill("give “a”"), skill('give "a"')),
        (skill(r'give "\d"'), skill(r'give "\\d"')),
        (skill("give [1", "2]"), skill("give [1,", "2]")),
        (
            skill("if a = 1", "  stop", "elif b", "  stop"),
            skill("if a == 1", "  stop", "else if b", "  stop"),
        ),
    ],
)
def test_the_offered_edits_mend_the_slip(wrong, right):
    text = module(wrong)
    for _ in range(2):
        for error in parse("m.tb", text)[1]:
            text = edited(text, error.edits)
    assert text == module(right)
    parsed(text)


@pytest.mark.parametrize(
    ("broken", "names"),
    [
        ("tool A\n    gives", ["A"]),
        ('define A as Text = text("a', ["A"]),
        ("define A as Int = (1 +", ["A"]),
        ('define A as Text = f"""{\n    it\'s', ["A"]),
        ("import tool A of a", ["A"]),
        ("import tool A, B of a", ["A", "B"]),
        ("never A reaches", []),
        ("tol A\n    gives Int", ["A"]),
        ("tool A\ntakes a as Int\ngives Int", ["A"]),
        ("enum A\n    low\nhigh", ["A"]),
        ("tool A\n    gives Int\n    tool B", ["A", "B"]),
    ],
)
def test_one_fault_gives_one_error_and_keeps_the_names(broken, names):
    tree, errors = parse("m.tb", module(broken, "memory After"))
    *spoilt, after = tree.declarations
    assert len(errors) == 1
    assert [(type(d), d.name.text) for d in spoilt] == [
        (nodes.Broken, n) for n in names
    ]
    assert isinstance(after, nodes.Memory)


@pytest.mark.parametrize("text", ["", "# only this", "tool T", "tool T\ntool U"])
def test_a_missing_module_line(text):
    assert [error.code for error in parse("m.tb", text)[1]] == ["E012"]


def test_a_broken_module_line_is_not_also_missing():
    tree, errors = parse("m.tb", "module a-b\ntool T\n")
    assert (tree.name, [error.code for error in errors]) == (None, ["E010"])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_another_encoding_is_named_as_the_cause(encoding):
    text = decode("m.tb", module("tool T").encode(encoding))
    errors = [text] if isinstance(text, Diagnostic) else parse("m.tb", text)[1]
    assert [error.code for error in errors] == ["E001"]


# Each line that ends in `#!` has an error, and no other.
SEVERAL = [
    """\
skill refund: #!
    takes id: Text #!
    gives Text
    do: #!
        total = 1 #!
        if total = 1: #!
            return "a" #!
        else: #!
            give 'b' #!
        for x in xs
            print(x) #!
        give "c"
""",
    """\
type Order
    id: Text #!
    paid is Int
    card is List[Text] #!
""",
    """\
skill S
    do
        Pay(
            a,
            1e5, #!
        )
        if a > #!
            stop
        else
            bind b #!
        Send(order. #!
        Pay
            with a = 1 #!
        check a #!
""",
    """\
agent A
    responsibility "r #!
    uses Pay
        human.approve
            role as "finance" #!
    uses Find
        check a > else "No." #!
""",
    """\
skill S
    do #!
    bind a = 1
    give a
""",
    '''\
skill S
    do
        give """ #!
    it's (not) code
''',
]


@pytest.mark.parametrize("text", SEVERAL)
def test_each_faulty_line_of_a_declaration_is_reported(text):
    lines = module(text).split("\n")
    marked = [n for n, line in enumerate(lines, 1) if line.endswith("#!")]
    _, errors = parse("m.tb", module(text.replace(" #!", "")))
    assert [error.span.line for error in errors] == marked


def test_one_damaged_line_is_rarely_reported_twice():
    random, counts = Random(0), Counter()
    lines = EVERYTHING.split("\n")
    for _ in range(150):
        at = random.choice([n for n, line in enumerate(lines) if line[:1] == " "])
        words = lines[at].split()
        words[random.randrange(len(words))] = random.choice(["", ":", "(", '"', "x y"])
        line = lines[at][: -len(lines[at].lstrip()) or None] + " ".join(words).strip()
        counts[
            len(parse("m.tb", "\n".join([*lines[:at], line, *lines[at + 1 :]]))[1])
        ] += 1
    assert counts[1] > 80 and counts.total() - counts[0] - counts[1] <= 3, counts
