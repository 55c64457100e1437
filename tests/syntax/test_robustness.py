"""Limits, and damaged programs: an answer always, and never a traceback."""

import re
from random import Random

import pytest

from tbc.diagnostics import render_text
from tbc.syntax import decode, limits, parse
from tests.syntax.trees import giving, mutant, parsed


def blocks(header, depth):
    lines = [" " * (level + 2) + header for level in range(depth)]
    return "\n".join(["module m\nskill S\n do", *lines, " " * (depth + 2) + "stop"])


def ladder(count):
    return blocks("if a", 1) + "\n  else if a\n   stop" * (count - 1)


GROWING = {
    "digits": (limits.MAX_DIGITS, lambda n: giving("9" * n)),
    "brackets": (limits.MAX_BRACKETS, lambda n: giving("[" * n + "]" * n)),
    "holes": (limits.MAX_BRACKETS, lambda n: giving('f"{' * n + "a" + '}"' * n)),
    "chain": (limits.MAX_EXPRESSION_DEPTH, lambda n: giving("+".join("a" * n))),
    "fields": (limits.MAX_EXPRESSION_DEPTH, lambda n: giving(".".join("a" * n))),
    "nots": (limits.MAX_EXPRESSION_DEPTH - 1, lambda n: giving("not " * n + "a")),
    "types": (limits.MAX_NESTING, lambda n: giving(f"none({'List of ' * n}Int)")),
    "branches": (limits.MAX_BRANCHES, ladder),
    "inner branches": (
        limits.MAX_BRANCHES - 1,
        lambda n: ladder(n).removesuffix("stop") + "if a\n    stop",
    ),
    "loops": (limits.MAX_NESTING, lambda n: blocks("while a", min(n, 99))),
    "blocks": (limits.MAX_INDENTS - 2, lambda n: blocks("if a", min(n, 99))),
}


@pytest.mark.parametrize("kind", GROWING)
def test_a_limit_is_exact(kind):
    limit, source = GROWING[kind]
    parsed(source(limit))
    for size in (limit + 1, 20_000):
        assert [error.code for error in parse("m.tb", source(size))[1]] == ["E002"]


def test_an_endless_statement_is_refused():
    (error,) = parse("m.tb", giving("[" + "1," * 1_000_000 + "]"))[1]
    assert "too many words" in error.message


def test_a_large_file_is_refused():
    text = "#" * (limits.MAX_FILE_BYTES + 1)
    assert parse("m.tb", text)[1] == [decode("m.tb", text.encode())]


def test_errors_stop_at_their_limit():
    module, errors = parse("m.tb", "module m\ntool T\n" + "tool t\n" * 5000)
    assert (len(errors), errors[-1].code) == (limits.MAX_ERRORS + 1, "E002")
    assert (module.name, module.declarations) == (None, ())


def test_a_run_of_stray_lines_counts_toward_that_limit():
    _, errors = parse("m.tb", "module m\n" + "word\n" * 5000)
    assert [error.code for error in errors] == ["E010", "E002"]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_programs_get_errors_in_the_languages_words(seed):
    random, refused = Random(seed), 0
    for _ in range(250):
        text = mutant(random)
        _, errors = parse("m.tb", text)
        refused += bool(errors)
        lines = text.split("\n")
        for error in errors:
            assert 1 <= error.span.column <= len(lines[error.span.line - 1]) + 1, text
            prose = re.sub(r"`[^`]*`|U\+.*|UTF|ASCII|NUL", "", error.message)
            assert not re.search(r"[A-Z]{3}|\$", prose), text
        assert render_text(errors, {"m.tb": text}).replace("\n", "").isprintable()
    assert refused > 125
