"""A reference evaluator for pure code: slow, direct, and sharing nothing with emit.

Values are JSON-shaped, except that a present Optional is `{"value": ...}` at any depth.
"""

import calendar
import math
import operator
import re
from decimal import Decimal
from fractions import Fraction

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.types import FLOAT, ListOf, OptionalOf, RecordType

OPERATORS = {
    "+": operator.add,
    "++": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": lambda a, b: math.trunc(Fraction(a, b)),
    "%": lambda a, b: a - b * math.trunc(Fraction(a, b)),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Failed(Exception):
    """Its argument is the failure's family."""


class Gave(Exception):
    pass


class Evaluator:
    def __init__(self, program):
        self.program = program

    def call(self, ref, arguments):
        function = self.program[ref]
        try:
            self.run(function.body, {p: arguments[p.name] for p in function.parameters})
        except Gave as gave:
            return gave.args[0]
        except ArithmeticError:
            raise Failed("business") from None
        raise AssertionError("the body gave nothing")

    def run(self, block, names):
        for node in block:
            match node:
                case s.Bind():
                    names[node.local] = finite(self.value(node.value, names))
                case s.Call():
                    given = self.arguments(node.arguments, names)
                    names[node.into] = self.call(node.target, given)
                case s.Give():
                    raise Gave(finite(self.value(node.value, names)))
                case s.If():
                    self.run(self.chosen(node, names), names)
                case s.Match():
                    bodies = {case.member: case.body for case in node.cases}
                    self.run(bodies[self.value(node.subject, names)], names)
                case s.For():
                    for item in self.value(node.source, names):
                        self.run(node.body, names | {node.local: item})
                case s.While() if self.value(node.condition, names):
                    # No value changes, so a body that ends once would end every time.
                    self.run(node.body, names)
                    raise Failed("authority")

    def chosen(self, node, names):
        for branch in node.branches:
            if condition := self.value(branch.condition, names):
                if branch.present:
                    names[branch.present] = condition["value"]
                return branch.body
        return node.otherwise

    def arguments(self, given, names):
        return {each.name: finite(self.value(each.value, names)) for each in given}

    def value(self, node, names):
        def value(part):
            return self.value(part, names)

        match node:
            case e.Literal():
                return getattr(node.value, "isoformat", lambda: node.value)()
            case e.LocalValue():
                return names[node.local]
            case e.ConstantValue():
                return value(self.program[node.ref].value)
            case e.EnumMember():
                return node.member
            case e.Absent():
                return None
            case e.FieldAccess():
                return value(node.value)[node.field]
            case e.Interpolation():
                return "".join(
                    p if isinstance(p, str) else value(p) for p in node.parts
                )
            case e.Widen():
                return widened(value(node.value))
            case e.Unary(operator="not"):
                return not value(node.operand)
            case e.Unary():
                return -value(node.operand)
            case e.Binary(operator="and"):
                return value(node.left) and value(node.right)
            case e.Binary(operator="or"):
                return value(node.left) or value(node.right)
            case e.Binary():
                return OPERATORS[node.operator](value(node.left), value(node.right))
            case e.ListLiteral():
                return [finite(value(item)) for item in node.items]
            case e.Comprehension():
                scopes = [names | {node.local: item} for item in value(node.source)]
                return [
                    finite(self.value(node.element, scope))
                    for scope in scopes
                    if not node.condition or self.value(node.condition, scope)
                ]
            case e.NewRecord() | e.Copy():
                fields = self.program[node.type.ref].fields
                if isinstance(node, e.Copy):
                    kept = value(node.value)
                else:
                    kept = {f.name: value(f.default) for f in fields if f.default}
                return constrained(fields, kept | self.arguments(node.fields, names))
            case e.BuiltIn():
                return built_in(node, *map(value, node.arguments))

    def from_json(self, data, of):
        match of:
            case ListOf():
                return [self.from_json(item, of.item) for item in data]
            case OptionalOf() if data is not None:
                item = data["value"] if isinstance(of.item, OptionalOf) else data
                return {"value": self.from_json(item, of.item)}
            case RecordType():
                fields = self.program[of.ref].fields
                return {f.name: self.from_json(data[f.name], f.type) for f in fields}
        return data


def built_in(node, first, second=None):
    match node.name:
        case "text":
            return text(finite(first))
        case "date":
            return date(first)
        case "some":
            return {"value": finite(first)}
        case "concat":
            return first + second
        case "join":
            return second.join(first)
        case "sort":
            return sorted(first)
        case "size":
            return len(first)
        case "sum":
            result = 0.0 if node.type == FLOAT else 0
            for item in first:
                result += item
            return finite(result)


def text(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        require(abs(value) < 10**4300)
    if not isinstance(value, float):
        return str(value)
    shortest = Decimal(repr(abs(value))).normalize()
    is_plain = value == 0 or 1e-6 <= abs(value) < 1e21
    return "-" * (value < 0) + format(shortest, "f" if is_plain else "e")


def date(written):
    require(re.fullmatch(r"\d{4}-\d\d-\d\d", written, re.ASCII))
    year, month, day = map(int, written.split("-"))
    require(
        year and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
    )
    return written


def widened(value):
    if isinstance(value, list):
        return [widened(item) for item in value]
    if isinstance(value, dict):
        return {"value": widened(value["value"])}
    return None if value is None else float(value)


def constrained(fields, record):
    for field in fields:
        value = record[field.name]
        require(field.min is None or value >= field.min)
        require(field.max is None or value <= field.max)
        require(not field.length or field.length[0] <= len(value) <= field.length[1])
    return record


def finite(value):
    require(not isinstance(value, float) or math.isfinite(value))
    return value


def require(condition):
    if not condition:
        raise Failed("business")
