"""Formatting keeps the tree and the comments, and has nothing left to do afterwards."""

import re
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tbc.fmt import format_source
from tests.syntax.trees import PROGRAMS, giving, mutant, parsed, shape

GAP = "\1"  # Where any spacing may stand, and inside brackets any line break.
seeded = settings(
    derandomize=True,
    max_examples=120,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def formatted(text):
    once = format_source("m.tb", text)
    assert shape(parsed(once)) == shape(parsed(text))
    assert format_source("m.tb", once) == once
    for pattern in (r"#.*\S", r"[^\s,]"):
        assert sorted(re.findall(pattern, once)) == sorted(re.findall(pattern, text))
    return once


def joined(*parts):
    drawn = [st.just(part) if isinstance(part, str) else part for part in parts]
    return st.tuples(*drawn).map(GAP.join)


def compound(inner):
    def listed(item):
        return st.lists(item, max_size=4).map(f"{GAP},{GAP}".join)

    fields = listed(joined("a_field_name", "as", inner))
    operators = st.sampled_from(["or", "and", "<=", "+", "-", "++", "*", "//", "in"])
    return st.one_of(
        joined(inner, operators, inner),
        joined(st.sampled_from(["not", "-"]), "(", inner, ")"),
        joined("(", inner, ")", ".", "text"),
        joined("[", listed(inner), "]"),
        joined("concat", "(", listed(inner), ")"),
        joined("[", inner, "for", "x", "in", inner, "if", inner, "]"),
        joined("(", inner, ")", "[", inner, "]"),
        joined("(", inner, "if", "x", "else", inner, ")"),
        joined("{", listed(joined(inner, ":", inner)), "}"),
        joined(
            "{", "k", ":", inner, "for", "k", "in", inner, "for", "x", "in", "k", "}"
        ),
        joined("Price", "(", listed(inner | joined("n", "as", inner)), ")"),
        joined("record", "Order", "{", fields, "}"),
        joined("copy", "(", inner, ")", "{", fields, "}"),
    )


long_texts = st.lists(st.sampled_from(["\n", "  ", "\t", "a", "\\n", "{x}"])).map(
    lambda parts: f'f"""{"".join(parts)}"""'
)
atoms = ["1", "-0.5", "true", "record", "a_rather_long_name_for_a_value", '"a, b"']
atoms += [f"none{GAP}({GAP}Int{GAP})", f"1{GAP}.{GAP}x", 'f"{ text( 1 ) }"']
expressions = st.recursive(st.sampled_from(atoms) | long_texts, compound, max_leaves=15)


def spread(expression, random, gaps):
    first, *others = expression.split(GAP)
    rest = (random.choice(gaps).format(n) + word for n, word in enumerate(others))
    return giving(f"({first}{''.join(rest)})")


@seeded
@given(expressions, st.integers())
def test_comments_anywhere_in_brackets_are_kept_in_order(expression, seed):
    gaps = [" "] * 8 + ["\n", " # c{}\n", "\n#d{0}\n\n  # e{0}\n"]
    text = spread(expression, Random(seed), gaps)
    assert re.findall("#.*", formatted(text)) == re.findall("#.*", text)


@seeded
@given(expressions, st.integers())
def test_spacing_does_not_show_in_the_result(expression, seed):
    loose = spread(expression, Random(seed), [" ", "   ", "\t", "\n", "\n\n      "])
    assert formatted(loose) == formatted(spread(expression, Random(0), [" "]))


@pytest.mark.parametrize("seed", range(30))
def test_comments_at_any_depth_are_kept(seed):
    random = Random(seed)

    def commented(_):
        added = ["\n", "\n", "\n\n\n", f"\n{' ' * random.randrange(20)}# note\n"]
        return "".join(random.choice(added) for _ in range(random.randint(1, 2)))

    formatted(re.sub("\n", commented, random.choice(PROGRAMS)))


def test_whatever_still_parses_after_damage_is_formatted_faithfully():
    random = Random(7)
    texts = [mutant(random) for _ in range(2000)]
    valid = [text for text in texts if isinstance(format_source("m.tb", text), str)]
    assert len(valid) > 100
    for text in valid:
        formatted(text)
