"""Limits on size and nesting.

They keep every later pass within Python's stack, and the generated code within what
CPython compiles: 20 nested loops and `try`s, 100 indents and 200 brackets.
"""

from tbc.diagnostics import Diagnostic, Span
from tbc.diagnostics.syntax_codes import SyntaxCode
from tbc.syntax import nodes
from tbc.syntax.tokens import Fault

MAX_FILE_BYTES = 8 * 1024 * 1024
MAX_ERRORS = 100  # Syntax errors in one file.
MAX_LINE_TOKENS = 100_000  # Counting the lines that brackets join to it.
MAX_DIGITS = 1000
MAX_INDENTS = 32
MAX_BRACKETS = 32
MAX_BRANCHES = 300  # Of an `if` and those around it: Python nests each `elif`.
MAX_EXPRESSION_DEPTH = 100  # Each operator of a chain is a level.
MAX_NESTING = 16  # Of loops and comprehensions together, and of types.


def past_limit(span: Span, what: str, limit: int, hint: str) -> Fault:
    message = f"{what}: the limit is {limit:,}"
    return Fault(SyntaxCode.LIMIT.at(span, message, hint=hint))


def large_file(path: str) -> Diagnostic:
    what, hint = "This file has too many bytes", "Split it into several modules."
    return past_limit(Span(path, 1, 1, 1, 1), what, MAX_FILE_BYTES, hint).diagnostic


def check_depth(root: nodes.Node) -> None:
    """Refuse the kinds of depth that neither brackets nor indentation show."""
    pending = [(root, 0, 0, 0, 0)]
    while pending:
        node, expressions, loops, types, branches = pending.pop()
        expressions += isinstance(node, nodes.Expression)
        loops += isinstance(node, nodes.For | nodes.While)
        if isinstance(node, nodes.Comprehension | nodes.MapComprehension):
            loops += len(node.loops)
        types += isinstance(node, nodes.ContainerType)
        if expressions > MAX_EXPRESSION_DEPTH:
            what = "This expression chains or nests too many operations"
            hint = "Name its parts with `bind`, or use `sum` or `join` on a list."
            raise past_limit(node.span, what, MAX_EXPRESSION_DEPTH, hint)
        if loops > MAX_NESTING:
            hint = "Move the inner loops to a function or skill."
            raise past_limit(node.span, "Loops nest too deeply", MAX_NESTING, hint)
        if types > MAX_NESTING:
            hint = "Put the inner part in a `type` of its own."
            raise past_limit(node.span, "This type nests too deeply", MAX_NESTING, hint)
        if isinstance(node, nodes.If):
            branches += len(node.branches)
        if branches > MAX_BRANCHES:
            what = "This `if`, with those around it, has too many branches"
            hint = "Use `match` on an enum, or move some branches to a function."
            raise past_limit(node.span, what, MAX_BRANCHES, hint)
        depths = expressions, loops, types, branches
        pending += [(child, *depths) for child in nodes.children(node)]
