"""The canonical form of a source file.

    format_source("desk.tb", "module   desk")  # "module desk\\n"

Only spacing, line breaks, trailing commas, the indentation of long text and the
parentheses around a long condition change.
"""

from tbc.diagnostics import Diagnostic
from tbc.fmt.printer import print_lines
from tbc.fmt.reader import read_lines
from tbc.syntax import parse


def format_source(path: str, text: str) -> str | list[Diagnostic]:
    """The canonical text, or the syntax errors that stand in its way."""
    _, errors = parse(path, text)
    return errors or print_lines(read_lines(path, text))
