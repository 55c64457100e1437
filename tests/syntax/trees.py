"""Our own programs, ways to damage them, and trees compared without their spans."""

import re
from pathlib import Path

from msgspec import structs

from tbc.diagnostics import Span
from tbc.syntax import nodes, parse

ROOT = Path(__file__).parents[2]
EVERYTHING = (ROOT / "tests/programs/everything.tb").read_text("utf-8")
POLICY = (ROOT / "tests/programs/policy.tb").read_text("utf-8")
PROGRAMS = [
    EVERYTHING,
    POLICY,
    *(file.read_text("utf-8") for file in sorted(ROOT.glob("examples/**/*.tb"))),
]
_SCRAPS = [
    *"\"'(){}[]\\#.,:=-\t\n\r\0é“\u2028\ud800",
    *['"""', 'f"', 'f"""', "{{", "\n    ", "\\u", '\\"', "1e9", "..", " # note\n"],
    *["not ", "copy ", "record ", "present ", " as ", " of ", "else", "\ntype X\n"],
    *[" if ", " in ", " is ", "check ", "undo ", "\nnever "],
]


def shape(value):
    if isinstance(value, nodes.Node):
        fields = [f for f in structs.astuple(value) if not isinstance(f, Span)]
        return (type(value).__name__, *map(shape, fields))
    return [*map(shape, value)] if isinstance(value, tuple) else value


def parsed(text):
    module, errors = parse("m.tb", text)
    assert errors == []
    return module


def giving(expression):
    return f"module m\nfunction F\n    do\n        give {expression}\n"


def mutant(random, programs=PROGRAMS):
    """A few declarations of one of our programs, with some words moved or spoilt."""
    blocks = re.split(r"\n\n(?=\S)", random.choice(programs))
    start = random.randrange(len(blocks))
    words = re.findall(r"\w+|\s+|.", "\n\n".join(blocks[start : start + 3]))
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(words) + 1)
        added = random.choice([[], [random.choice(words)], [random.choice(_SCRAPS)]])
        words[at : at + random.randint(0, 2)] = added
        words = words or [""]
    return "module m\n" * (start > 0) + "".join(words)


def edited(text, edits):
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for edit in sorted(edits, key=lambda edit: edit.span, reverse=True):
        span = edit.span
        start = starts[span.line - 1] + span.column - 1
        end = starts[span.end_line - 1] + span.end_column - 1
        text = text[:start] + edit.text + text[end:]
    return text
