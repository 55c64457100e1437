"""Checks source text in memory. `----- path` on a line of its own starts a file."""

import re
from textwrap import dedent

from msgspec.structs import replace

from tbc.check import check
from tbc.syntax import parse


def files(text):
    """Path to text. Text with no `-----` line is the body of one module, `m`."""
    text = dedent(text).strip("\n") + "\n"
    if not text.startswith("-----"):
        return {"m.tb": f"module m\n{text}"}
    _, *parts = re.split(r"^----- (.+)\n", text, flags=re.MULTILINE)
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return {path: body.rstrip("\n") + "\n" for path, body in pairs}


def checked(sources, index=False):
    """The checker's result, with the parser's errors ahead of its own."""
    sources = files(sources) if isinstance(sources, str) else sources
    parsed = [parse(path, text) for path, text in sources.items()]
    result = check([module for module, _ in parsed], index=index)
    errors = [error for _, errors in parsed for error in errors]
    return replace(result, diagnostics=(*errors, *result.diagnostics))


def valid_program(text):
    result = checked(text)
    assert [each for each in result.diagnostics if each.severity == "error"] == []
    return result.program
