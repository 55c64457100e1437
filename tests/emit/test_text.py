"""Any text survives as a literal, an f-string or a docstring, in black's spelling."""

import ast
import inspect
import json

import black
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tbc.emit import literals
from tbc.emit import python as py
from tbc.emit.printing import MARK, finish
from tests.emit.tools import complaints
from tests.packages import compile_tb

PIECES = [*"\"'\\{}# \n\r\0\x0caN\xa0é\u2028\u202e日😀", '"""', "\\N{", "  "]
texts = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8")).map("".join)
quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def run_if_black_agrees(code):
    assert black.format_str(code, mode=black.Mode(line_length=10_000)) == code
    names = {}
    exec(code, names)
    return names


@quick
@given(texts)
def test_a_literal_is_its_text(text):
    assert run_if_black_agrees(f"x = {literals.string(text)}\n")["x"] == text


@quick
@given(texts, texts, st.sampled_from(['"-"', "0"]))
@example('"""{', "", '"-"')
def test_an_f_string_is_its_parts(before, after, code):
    quoted = literals.f_string([before, literals.hole(code), after])
    expected = f"{before}{ast.literal_eval(code)}{after}"
    assert run_if_black_agrees(f"x = {quoted}\n")["x"] == expected


@settings(quick, max_examples=40)
@given(st.lists(texts, min_size=8), st.sampled_from(['"-"', "0"]))
def test_a_long_text_in_rows_is_its_parts(words, code):
    text = " and ".join(words)
    prose = py.text_of(py.prose([text, literals.hole(code), text]))
    finished, _ = finish(f"x = str({prose}){MARK}1\n")
    assert black.format_str(finished, mode=black.Mode()) == finished
    exec(finished, names := {})
    assert names["x"] == f"{text}{ast.literal_eval(code)}{text}"


@quick
@given(texts.filter(lambda text: text.strip() and "\t" not in text))
def test_a_docstring_is_its_text(text):
    code = f"def f():\n    {literals.docstring(text, '    ')}\n"
    assert inspect.getdoc(run_if_black_agrees(code)["f"]) == text.strip()


def test_text_that_looks_like_code_stays_text():
    text = '"""\nimport os  \\\n# mypy: ignore-errors\n{{ x }}{% y %}\x00#\x009 \u202e"'
    quoted = json.dumps(text)
    source = f"""
        module m
        define Words as Text = {quoted}
        type Note
            body is Text description {quoted} default {quoted}
        tool Send
            description {quoted}
            human.approve
                with role as {quoted}
        agent Clerk
            description {quoted}
            responsibility {quoted}
            uses Send
        """
    desk = compile_tb({'a "b" \\x """ é.tb': source})
    m = desk.module("m")
    assert m.WORDS == m.Note().body == m.Clerk.responsibility == text
    assert inspect.getdoc(m.Clerk) == text
    assert 'a "b" \\x """ é.tb' in m.__doc__
    table = json.loads(desk.module("runtime._sources").TABLE)
    assert table["m"]["file"] == 'a "b" \\x """ é.tb'
    assert complaints([desk]) == ""
