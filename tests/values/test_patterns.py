"""A pattern means what `re` says, and no text makes it run for ever."""

import itertools
import random
import re

import pytest

from runtime_support.values import Mismatch, patterns

ATOMS = ["a", "b", ".", "[ab]", "[^a]", r"\w", "(?i:A)", " "]
ANCHORS = ["^", "$", r"\b", "(?<=a)", "(?<!b)"]
REPEATS = ["*", "+", "?", "{2}", "{1,2}", "*?", "+?", "??"]
TEXTS = ["".join(t) for n in range(4) for t in itertools.product("ab ", repeat=n)]


def random_pattern(chance, depth):
    if depth == 0:
        return chance.choice(chance.choice([ATOMS, ATOMS, ATOMS, ANCHORS]))
    one, two = random_pattern(chance, depth - 1), random_pattern(chance, depth - 1)
    repeated = f"(?:{one}){chance.choice(REPEATS)}"
    return chance.choice(
        [
            *[one + two, f"(?:{one}|{two})", repeated, repeated + two] * 2,
            *[f"(?={one}){two}", f"(?!{one}){two}"],
            f"(?>{chance.choice(ATOMS)}{chance.choice(REPEATS)}){two}",
            f"(?:{chance.choice(ATOMS)}{chance.choice(['', 'b', '|ab'])})*+{two}",
        ]
    )


def test_the_counted_search_agrees_with_re(monkeypatch):
    monkeypatch.setattr(patterns, "_TRIES_PER_CHARACTER", 0)
    monkeypatch.setattr(patterns.Pattern, "_seldom_forks", lambda *_: False)
    chance = random.Random(0)
    sources = [random_pattern(chance, 3) for _ in range(200)]
    sources += [r"(\w+) ?\1", r"(a|b)*\1", r"(a)?(?(1)b| )+", r"(?i)(A).\1", "a++a?b"]
    for source in sources:
        pattern = patterns.Pattern(source)
        for text in TEXTS:
            assert pattern.matches(text) == bool(re.fullmatch(source, text)), (
                source,
                text,
            )


@pytest.mark.parametrize(
    "source", ["(a+)+b", "(a|aa)*b", r"(\w+\s?)*b", "a*a*a*a*a*a*a*b", r"(a*)*\1b"]
)
@pytest.mark.parametrize("length", [40, 1000])
def test_a_text_that_would_make_re_backtrack_for_years_is_refused(source, length):
    pattern = patterns.Pattern(source)
    assert pattern.matches("a" * length + "b")
    try:
        assert not pattern.matches("a" * length + "!")
    except Mismatch as mismatch:
        assert "takes too long" in mismatch.problem


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("[a-z]*", "a" * 4_000_000),
        (r"(\w+\s?)*", "word " * 5000),
        (".+@.+", "a@" * 10**6),
        ("[a-z]+(,[a-z]+)*", "ab," * 10**6 + "a"),
        (r"(.|\n)*", "é\n" * 200_000),
    ],
    ids=["one run", "words", "two runs", "a list", "lines"],
)
def test_a_long_text_can_match(source, text):
    assert patterns.Pattern(source).matches(text)


@pytest.mark.parametrize(
    ("source", "text", "seldom"),
    [
        ("[a-z0-9]+(-[a-z0-9]+)*", "a-long-name-of-a-page", True),
        (r"^[^@ ]+@[^@ ]+\.[a-z]{2,}$", "first.last@mail.example.com", True),
        (r"[^@ ]+@[^@ ]+\.[a-z]{2,}", "a@" + "." * 7, False),
        ("(a+)+b", "a" * 7, False),
        ("(?:ab?|b)*c", "ab" * 7, False),
        ("(?:a(?:b|b?))*c", "ab" * 7, False),
        ("(?:a(?:|))*c", "a" * 7, False),
        ("(?:ab|(?i:Ab))*c", "ab" * 7, False),
        ("(?:a?)*b", "a", False),
        ("(?:(?=a*b)a)*", "a", False),
    ],
)
def test_re_gets_a_text_whose_characters_show_the_way(source, text, seldom):
    assert patterns.Pattern(source)._seldom_forks(text) == seldom


def test_comparing_with_a_group_is_counted():
    with pytest.raises(Mismatch, match="takes too long"):
        patterns.Pattern(r"(.*)\1").matches("a" * 30_001)
