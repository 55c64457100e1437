"""Short constructors for libcst nodes, spaced as black spaces them.

They add exactly the parentheses that Python's precedence needs. Each statement carries
its `.tb` line in a trailing mark, which `printing` takes off again.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Final, NamedTuple, TypeAlias

import libcst as cst

from tbc.emit import literals
from tbc.emit.printing import MARK

Code: TypeAlias = cst.BaseExpression
Line: TypeAlias = cst.BaseStatement

_CHOICE, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _NEGATION, _AWAIT, _ATOM = range(
    10
)
_LOGICAL: Final = {"or": (cst.Or(), _OR), "and": (cst.And(), _AND)}
_ARITHMETIC: Final = {
    "+": (cst.Add(), _SUM),
    "-": (cst.Subtract(), _SUM),
    "*": (cst.Multiply(), _PRODUCT),
    "/": (cst.Divide(), _PRODUCT),
}
_COMPARISONS: Final = {
    "==": cst.Equal(),
    "!=": cst.NotEqual(),
    "<": cst.LessThan(),
    "<=": cst.LessThanEqual(),
    ">": cst.GreaterThan(),
    ">=": cst.GreaterThanEqual(),
    "is": cst.Is(),
    "is not": cst.IsNot(),
    "in": cst.In(),
    "not in": cst.NotIn(),
}
_BY_OPERATOR: Final[dict[type, int]] = {
    cst.BitOr: _COMPARISON,
    cst.Not: _NOT,
    cst.Minus: _NEGATION,
    **{type(node): level for node, level in _LOGICAL.values()},
    **{type(node): level for node, level in _ARITHMETIC.values()},
}
_BY_NODE: Final[dict[type, int]] = {
    cst.IfExp: _CHOICE,
    cst.Comparison: _COMPARISON,
    cst.Await: _AWAIT,
}
_MOST_ROWS: Final = 100  # libcst nests them, and prints them by recursion.
_NO_SPACE: Final = cst.SimpleWhitespace("")
_SPACE: Final = cst.SimpleWhitespace(" ")
_TIGHT_EQUAL: Final = cst.AssignEqual(_NO_SPACE, _NO_SPACE)
_DOT: Final = cst.Dot()
_LEFT: Final = (cst.LeftParen(),)
_RIGHT: Final = (cst.RightParen(),)
_MODULE: Final = cst.Module([])
BLANK_LINE: Final = (cst.EmptyLine(indent=False),)
RT: Final = cst.Name("rt")


class Loop(NamedTuple):
    """One `for` of a comprehension."""

    variable: str
    source: Code
    condition: Code | None = None


def text_of(node: cst.CSTNode) -> str:
    return _MODULE.code_for_node(node)


@lru_cache(maxsize=4096)
def name(dotted: str) -> cst.Name | cst.Attribute:
    """`x` or `a.b.c`. Nodes are immutable, so every use shares one."""
    owner, _, last = dotted.rpartition(".")
    return attribute(name(owner), last) if owner else cst.Name(last)


def identifier(word: str) -> cst.Name:
    return cst.ensure_type(name(word), cst.Name)


def attribute(owner: Code, word: str) -> cst.Attribute:
    return cst.Attribute(_operand(owner, _ATOM), identifier(word), _DOT)


def constant(value: str | bool | int | float | None) -> Code:
    if isinstance(value, str):
        return cst.SimpleString(literals.string(value))
    if value is None or isinstance(value, bool):
        return name(str(value))
    digits = literals.number(abs(value))
    node = cst.Integer(digits) if isinstance(value, int) else cst.Float(digits)
    return unary("-", node) if repr(value).startswith("-") else node


def constants(values: Mapping[str, str | int | None]) -> dict[str, Code]:
    """Keywords for a call, without those that are None."""
    return {word: constant(x) for word, x in values.items() if x is not None}


def f_string(
    parts: Sequence[str | literals.Hole],
) -> cst.SimpleString | cst.FormattedString:
    quoted = literals.f_string(parts)
    if not quoted.startswith("f"):
        return cst.SimpleString(quoted)
    inside = cst.FormattedStringText(quoted[2:-1])
    if quoted.endswith("'"):
        return cst.FormattedString([inside], "f'", "'")
    return cst.FormattedString([inside])


def prose(parts: Sequence[str | literals.Hole]) -> Code:
    """An `f_string`, in pieces that each fit on a line if it is long."""
    rows = literals.rows_of(parts)
    if len(rows) > _MOST_ROWS:
        return f_string(parts)
    whole: cst.SimpleString | cst.FormattedString | cst.ConcatenatedString
    whole, *earlier = map(f_string, reversed(rows))
    for row in earlier:
        whole = cst.ConcatenatedString(row, whole, whitespace_between=_SPACE)
    return whole


def strings(texts: Iterable[str]) -> list[Code]:
    return [constant(text) for text in texts]


def call(
    function: Code, *arguments: Code, keywords: Mapping[str, Code] | None = None
) -> cst.Call:
    passed = [cst.Arg(each) for each in arguments]
    for word, value in (keywords or {}).items():
        passed.append(cst.Arg(value, identifier(word), _TIGHT_EQUAL))
    return cst.Call(function, passed)


def subscript(generic: Code, *items: Code) -> Code:
    return cst.Subscript(generic, [cst.SubscriptElement(cst.Index(i)) for i in items])


def list_of(items: Iterable[Code]) -> Code:
    return cst.List([cst.Element(each) for each in items])


def tuple_of(items: Iterable[Code]) -> Code:
    return cst.Tuple([cst.Element(each) for each in items])


def dict_of(items: Iterable[tuple[Code, Code]]) -> Code:
    return cst.Dict([cst.DictElement(key, value) for key, value in items])


def list_comprehension(element: Code, loops: Sequence[Loop]) -> Code:
    return cst.ListComp(element, _clauses(*loops))


def dict_comprehension(key: Code, value: Code, loops: Sequence[Loop]) -> Code:
    return cst.DictComp(key, value, _clauses(*loops))


def _clauses(loop: Loop, *inner: Loop) -> cst.CompFor:
    tests = [cst.CompIf(_operand(loop.condition, _OR))] if loop.condition else []
    source, rest = _operand(loop.source, _OR), _clauses(*inner) if inner else None
    return cst.CompFor(name(loop.variable), source, tests, rest)


def unary(operator: str, operand: Code) -> Code:
    if operator == "not":
        return cst.UnaryOperation(cst.Not(), _operand(operand, _SUM))
    return cst.UnaryOperation(cst.Minus(), _operand(operand, _ATOM))


def binary(left: Code, operator: str, right: Code) -> Code:
    if operator in _COMPARISONS:
        # Python would read `a < b == c` as a chain.
        target = cst.ComparisonTarget(_COMPARISONS[operator], _operand(right, _SUM))
        return cst.Comparison(_operand(left, _SUM), [target])
    if operator in _LOGICAL:
        logical, level = _LOGICAL[operator]
        return cst.BooleanOperation(
            _operand(left, level), logical, _operand(right, level)
        )
    sign, level = _ARITHMETIC[operator]
    return cst.BinaryOperation(_operand(left, level), sign, _operand(right, level + 1))


def either(one: Code, other: Code) -> Code:
    """`one | other`, of types."""
    return cst.BinaryOperation(one, cst.BitOr(), other)


def deferred(value: Code) -> Code:
    return cst.Lambda(cst.Parameters(), value, cst.Colon(whitespace_after=_SPACE))


def choice(body: Code, test: Code, otherwise: Code) -> Code:
    return cst.IfExp(_operand(test, _OR), _operand(body, _OR), otherwise)


def walrus(variable: str, value: Code) -> Code:
    return cst.NamedExpr(name(variable), value, lpar=_LEFT, rpar=_RIGHT)


def _operand(node: Code, lowest: int) -> Code:
    """`node`, in parentheses if it binds more loosely than `lowest`."""
    operator = getattr(node, "operator", None)
    level = (
        _BY_OPERATOR[type(operator)] if operator else _BY_NODE.get(type(node), _ATOM)
    )
    return node if level >= lowest else node.with_changes(lpar=_LEFT, rpar=_RIGHT)


@lru_cache(maxsize=4096)
def mark(line: int) -> cst.TrailingWhitespace:
    return cst.TrailingWhitespace(comment=cst.Comment(f"{MARK}{line}"))


def simple(line: int, statement: cst.BaseSmallStatement) -> Line:
    return cst.SimpleStatementLine([statement], trailing_whitespace=mark(line))


def assign(
    line: int, variable: str | None, value: Code, annotation: Code | None = None
) -> Line:
    """`variable: annotation = value`, or without a variable just `value`."""
    if variable is None:
        return simple(line, cst.Expr(value))
    if annotation is None:
        return simple(line, cst.Assign([cst.AssignTarget(name(variable))], value))
    return simple(
        line, cst.AnnAssign(name(variable), cst.Annotation(annotation), value)
    )


def block(line: int, body: Sequence[Line]) -> cst.IndentedBlock:
    """`line` is that of the header above the block. An empty block prints `pass`."""
    return cst.IndentedBlock(body, header=mark(line))


def case(
    pattern: cst.MatchPattern, body: cst.IndentedBlock, guard: Code | None = None
) -> cst.MatchCase:
    gap = _SPACE if guard else _NO_SPACE
    return cst.MatchCase(
        pattern, body, guard, whitespace_before_if=gap, whitespace_after_if=gap
    )


def docstring(text: str | None) -> list[Line]:
    """The docstring of a top-level class or function, if there is anything to say."""
    if not text or text.isspace():
        return []
    quoted = cst.SimpleString(literals.docstring(text, "    "))
    return [cst.SimpleStatementLine([cst.Expr(quoted)])]


def paragraphs(*groups: Sequence[Line]) -> list[Line]:
    """The groups in turn, with a blank line between them."""
    lines: list[Line] = []
    for first, *rest in filter(None, groups):
        lines.append(first.with_changes(leading_lines=BLANK_LINE) if lines else first)
        lines += rest
    return lines


def class_def(
    line: int,
    word: str,
    base: Code,
    body: Sequence[Line],
    decorators: Iterable[Code] = (),
) -> Line:
    return cst.ClassDef(
        identifier(word),
        block(line, body),
        [cst.Arg(base)],
        decorators=_decorators(line, decorators),
    )


def function_def(
    line: int,
    word: str,
    parameters: cst.Parameters,
    returns: Code,
    body: Sequence[Line],
    decorators: Iterable[Code] = (),
) -> Line:
    return cst.FunctionDef(
        identifier(word),
        parameters,
        block(line, body),
        _decorators(line, decorators),
        cst.Annotation(returns),
    )


def parameter(word: str, annotation: Code, default: Code | None = None) -> cst.Param:
    return cst.Param(identifier(word), cst.Annotation(annotation), default=default)


def _decorators(line: int, decorators: Iterable[Code]) -> list[cst.Decorator]:
    return [cst.Decorator(each, trailing_whitespace=mark(line)) for each in decorators]
