"""A reference evaluator for pure code: slow, direct, and sharing nothing with emit.

A List is a list, a Map a dict, an enum member its name and a File a record. A member
of a union, and Json, stand for themselves. Scalars are in `scalars`.
"""

import json
from dataclasses import dataclass

from tbc.check import expressions as e
from tbc.check import statements as s
from tbc.check.types import (
    BOOLEAN,
    DECIMAL,
    FLOAT,
    JSON,
    TEXT,
    ListOf,
    MapOf,
    OptionalOf,
    RecordType,
)
from tests.emit import scalars
from tests.emit.scalars import Failed, finite, require


@dataclass
class Present:
    value: object


@dataclass
class Instance:
    name: str
    fields: dict


class Gave(Exception):
    pass


class Evaluator:
    def __init__(self, program):
        self.program = program

    def call(self, ref, arguments):
        function = self.program[ref]
        constrained(function.takes, arguments)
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
                case s.Check() if self.holds(node, names):
                    pass
                case s.Fail() | s.Check():
                    raise Failed("business", self.value(node.message, names))
                case s.If():
                    held = (b.body for b in node.branches if self.holds(b, names))
                    self.run(next(held, node.otherwise), names)
                case s.Match():
                    bodies = {case.member: case.body for case in node.cases}
                    subject = self.value(node.subject, names)
                    self.run(bodies.get(subject, node.otherwise), names)
                case s.MatchUnion():
                    subject = self.value(node.subject, names)
                    names |= {case.local: subject for case in node.cases}
                    held = (c.body for c in node.cases if is_member(subject, c.member))
                    self.run(next(held, node.otherwise), names)
                case s.For():
                    for item in self.value(node.source, names):
                        self.run(node.body, names | {node.local: item})
                case s.While():
                    # No value changes, so a body that ends once would end every time.
                    if self.value(node.condition, names):
                        self.run(node.body, names)
                        raise Failed("authority")
                case _:
                    raise AssertionError(f"{node} is not pure")

    def holds(self, node, names):
        condition = self.value(node.condition, names)
        if condition and node.present:
            names[node.present] = condition.value
        return bool(condition)

    def arguments(self, given, names):
        return {each.name: finite(self.value(each.value, names)) for each in given}

    def scopes(self, loops, names):
        if not loops:
            yield names
            return
        for item in self.value(loops[0].source, names):
            scope = names | {loops[0].local: item}
            if not loops[0].condition or self.value(loops[0].condition, scope):
                yield from self.scopes(loops[1:], scope)

    def value(self, node, names):
        def value(part, scope=names):
            return self.value(part, scope)

        def pair(node, scope=names):
            return value(node.key, scope), finite(value(node.value, scope))

        match node:
            case e.Literal():
                return node.value
            case e.LocalValue():
                return names[node.local]
            case e.ConstantValue():
                return value(self.program[node.ref].value)
            case e.EnumMember():
                return node.member
            case e.Absent():
                return None
            case e.FieldAccess():
                return value(node.value).fields[node.field]
            case e.Interpolation():
                return "".join(
                    p if isinstance(p, str) else value(p) for p in node.parts
                )
            case e.Widen():
                return widened(finite(value(node.value)), node.type)
            case e.Include():
                return finite(value(node.value))
            case e.Unary(operator="not"):
                return not value(node.operand)
            case e.Unary():
                return scalars.negative(value(node.operand))
            case e.Binary(operator="and"):
                return value(node.left) and value(node.right)
            case e.Binary(operator="or"):
                return value(node.left) or value(node.right)
            case e.Binary(operator="==" | "!="):
                is_same = same(value(node.left), value(node.right))
                return is_same == (node.operator == "==")
            case e.Binary(operator="in" | "not in"):
                part, whole = finite(value(node.left)), value(node.right)
                if isinstance(whole, list):
                    return any(same(part, x) for x in whole) == (node.operator == "in")
                return (part in whole) == (node.operator == "in")
            case e.Binary():
                left, right = value(node.left), value(node.right)
                return scalars.operate(node.operator, left, right)
            case e.Conditional():
                return value(node.then if value(node.condition) else node.otherwise)
            case e.IsMember():
                return is_member(value(node.value), node.member)
            case e.Index():
                whole, index = value(node.value), value(node.index)
                if isinstance(whole, list):
                    whole = dict(
                        zip(range(-len(whole), len(whole)), whole * 2, strict=True)
                    )
                return some(whole[index], node.type) if index in whole else None
            case e.FunctionCall():
                return self.call(node.target, self.arguments(node.arguments, names))
            case e.ListLiteral():
                return [finite(value(item)) for item in node.items]
            case e.MapLiteral():
                return dict(map(pair, node.pairs))
            case e.Comprehension():
                scopes = self.scopes(node.loops, names)
                return [finite(value(node.element, scope)) for scope in scopes]
            case e.MapComprehension():
                return dict(pair(node.pair, x) for x in self.scopes(node.loops, names))
            case e.NewRecord() | e.Copy():
                fields = self.program.fields(node.type)
                if isinstance(node, e.Copy):
                    kept = value(node.value).fields
                else:
                    kept = {f.name: f.default and value(f.default) for f in fields}
                made = kept | {each.name: value(each.value) for each in node.fields}
                return Instance(node.type.ref.name, constrained(fields, made))
            case e.BuiltIn(name="or_else", arguments=(optional, other)):
                found = value(optional)
                return found.value if found else finite(value(other))
            case e.BuiltIn():
                return built_in(node, *(finite(value(x)) for x in node.arguments))
        raise AssertionError(f"{node} is not pure")


def built_in(node, first, second=None):
    match node.name:
        case "some":
            return some(first, node.type)
        case "text" if node.arguments[0].type == JSON:
            return json.dumps(first, ensure_ascii=False, separators=(",", ":"))
        case "size":
            return len(first.fields["data"] if isinstance(first, Instance) else first)
        case "concat":
            return first + second
        case "join":
            return second.join(first)
        case "sort":
            return sorted(first)
        case "unique":
            return [
                x for i, x in enumerate(first) if not any(same(x, y) for y in first[:i])
            ]
        case "any":
            return True in first
        case "all":
            return False not in first
        case "keys":
            return list(first)
        case "values":
            return list(first.values())
        case "sum":
            result = scalars.ZEROS[node.type]
            for item in first:
                result = scalars.operate("+", result, item)
            return finite(result)
    return scalars.BUILT_INS[node.name](*[first, second][: len(node.arguments)])


def some(value, of):
    """In an Optional, Json's null is none."""
    return None if value is None and of.item == JSON else Present(value)


def is_member(value, of):
    if isinstance(of, RecordType):
        return isinstance(value, Instance) and value.name == of.ref.name
    if isinstance(of, ListOf | MapOf):
        return type(value) is (list if isinstance(of, ListOf) else dict)
    return type(value) is {TEXT: str, BOOLEAN: bool, FLOAT: float}.get(of, int)


def same(left, right):
    match left, right:
        case Instance(), Instance():
            return left.name == right.name and same(left.fields, right.fields)
        case Present(), Present():
            return same(left.value, right.value)
        case list(), list():
            return len(left) == len(right) and all(map(same, left, right))
        case dict(), dict():
            return set(left) == set(right) and all(
                same(left[k], right[k]) for k in left
            )
    return isinstance(left, bool) == isinstance(right, bool) and left == right


def widened(value, to):
    match to:
        case ListOf():
            return [widened(item, to.item) for item in value]
        case MapOf():
            return {key: widened(item, to.item) for key, item in value.items()}
        case OptionalOf():
            return value and Present(widened(value.value, to.item))
    if to == DECIMAL:
        return scalars.decimal(value)
    return float(value) if to == FLOAT else value


def constrained(fields, values):
    for field in fields:
        scalars.check(field, finite(values[field.name]))
        if field.length:
            least, most = field.length
            require(least <= len(values[field.name]) <= (most or float("inf")))
    return values
