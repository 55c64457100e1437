"""A pattern means what `re` says, and no text makes it run for ever."""

import itertools
import random
import re
from functools import partial

import pytest

from runtime_support.values import Mismatch
from runtime_support.values.patterns import Pattern
from runtime_support.values.patterns.automaton import Automaton
from runtime_support.values.patterns.nodes import Parsed
from runtime_support.values.patterns.search import search

ATOMS = ["a", "b", ".", "[ab]", "[^a]", r"\w", "(?i:A)", " "]
ANCHORS = ["^", "$", r"\b"]
BEHIND = ["(?<=a)", "(?<!b)"]
REPEATS = ["*", "+", "?", "{2}", "{1,2}", "*?", "+?", "??"]
TEXTS = ["".join(t) for n in range(4) for t in itertools.product("ab \n", repeat=n)]


def random_pattern(chance, depth, regular=False):
    if depth == 0:
        empty = ANCHORS if regular else ANCHORS + BEHIND
        return chance.choice(chance.choice([ATOMS, ATOMS, ATOMS, empty]))
    one, two = (random_pattern(chance, depth - 1, regular) for _ in range(2))
    repeated = f"(?:{one}){chance.choice(REPEATS)}"
    plain = [one + two, f"(?:{one}|{two})", repeated, repeated + two]
    intricate = [
        *[f"(?={one}){two}", f"(?!{one}){two}"],
        f"(?>{chance.choice(ATOMS)}{chance.choice(REPEATS)}){two}",
        f"(?:{chance.choice(ATOMS)}{chance.choice(['', 'b', '|ab'])})*+{two}",
    ]
    return chance.choice(plain if regular else plain * 2 + intricate)


def disagreements(source, matches):
    return [t for t in TEXTS if matches(t) != bool(re.fullmatch(source, t))]


def test_the_counted_search_agrees_with_re():
    chance = random.Random(0)
    sources = [random_pattern(chance, 3) for _ in range(200)]
    sources += [r"(\w+) ?\1", r"(a|b)*\1", r"(a)?(?(1)b| )+", r"(?i)(A).\1", "a++a?b"]
    sources += ["((?(1)b|a?))*"]
    for source in sources:
        assert disagreements(source, partial(search, Parsed(source))) == [], source


def test_the_automaton_agrees_with_re():
    chance = random.Random(0)
    sources = [random_pattern(chance, 4, regular=True) for _ in range(500)]
    sources += ["", "(?:)*", "(?:|a){2,}", r"(?m)(?:^a$\n?)*", r"(?s)a$.", r"(?:\B.)*"]
    for source in sources:
        assert disagreements(source, Automaton(Parsed(source)).matches) == [], source


@pytest.mark.parametrize(
    "source", ["(a+)+b", "(a|aa)*b", r"(\w+\s?)*b", "a*" * 7 + "b"]
)
@pytest.mark.parametrize("length", [40, 100_000])
def test_a_text_that_would_make_re_backtrack_for_years_is_decided(source, length):
    pattern = Pattern(source)
    assert pattern.matches("a" * length + "b")
    assert not pattern.matches("a" * length + "!")


@pytest.mark.parametrize("source", [r"(a*)*\1b", "(?=a)(a+)+b", "(a{1,9000})+b"])
def test_past_an_automaton_such_a_text_is_refused(source):
    pattern = Pattern(source)
    assert pattern.matches("a" * 1000 + "b")
    with pytest.raises(Mismatch, match="takes too long"):
        pattern.matches("a" * 1000 + "!")


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("[a-z]*", "a" * 4_000_000),
        (r"(\w+\s?)*", "word " * 200_000),
        (".+@.+", "a@" * 10**6),
        ("[a-z]+(,[a-z]+)*", "ab," * 10**6 + "a"),
        (r"(.|\n)*", "é\n" * 200_000),
    ],
    ids=["one run", "words", "two runs", "a list", "lines"],
)
def test_a_long_text_can_match(source, text):
    assert Pattern(source).matches(text)


def test_comparing_with_a_group_is_counted():
    with pytest.raises(Mismatch, match="takes too long"):
        Pattern(r"(.*)\1").matches("a" * 30_001)
