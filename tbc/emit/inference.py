"""What mypy makes of generated code: where it knows too little, and too much."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check import statements as s
from tbc.check import walk
from tbc.check.expressions import Expression
from tbc.check.types import (
    INT,
    JSON,
    TEXT,
    Container,
    EnumType,
    Type,
    UnionType,
    innermost,
)
from tbc.emit.analysis import item_of, path_of


def is_inferable(node: Expression) -> bool:
    """Whether mypy finds a usable type for the value with no annotation to guide it.

    It does not for `()` or `None`, nor where values of one type differ in shape.
    """
    if has_one_shape(node.type) or path_of(node):
        return True
    if isinstance(node, e.FieldAccess | e.FunctionCall | e.PastCalls | e.Index):
        return True
    if isinstance(node, e.BuiltIn):
        return node.name not in ("some", "or_else")
    if isinstance(node, e.Widen):
        return innermost(node.type) != JSON
    is_display = isinstance(
        node, e.ListLiteral | e.MapLiteral | e.Comprehension | e.MapComprehension
    )
    return (
        is_display and has_one_shape(item_of(node.type)) and bool(walk.operands(node))
    )


def has_one_shape(of: Type) -> bool:
    return not isinstance(of, Container | UnionType) and of != JSON


def has_foregone_comparison(program: p.Program, node: p.Declaration) -> bool:
    """Whether mypy may know how an `==` comes out, which `--strict` takes for a slip.

    The language allows a test of a constant, or of an enum that an earlier test has
    settled. This errs towards yes.
    """
    narrowing = _Narrowing(program)
    for terms in walk.terms_of(node):
        narrowing.block(terms.checks)
        others = walk.expressions_in(p.Terms(terms.pins, (), terms.gates))
        narrowing.block(s.Give(each.span, each) for each in others)
    if isinstance(node, p.Function | p.Skill | p.Strategy):
        narrowing.block(node.body)
    elif isinstance(node, p.Agent):
        narrowing.block(node.checks)
    return narrowing.is_foregone


class _Narrowing:
    """Follows code in order, noting the enums whose very member mypy may know."""

    def __init__(self, program: p.Program) -> None:
        self.is_foregone = False
        self._program = program
        self._is_deciding = False
        self._known: set[object] = set()
        self._known_in_branch: list[object] = []
        self._compared: dict[object, set[object]] = defaultdict(set)

    def block(self, block: Iterable[s.Statement]) -> None:
        for node in block:
            if isinstance(node, s.If):
                self._if(node)
                continue
            values = walk.evaluated_by(node)
            # Only these go on one way or another by the outcome.
            self._is_deciding = isinstance(node, s.Check | s.While)
            with self._branch():
                for value in values:
                    self._expression(value)
            if isinstance(node, s.Match):
                self._known.add(path_of(node.subject))
            elif values and not isinstance(node, s.Call | s.Ask | s.Human):
                self._bind(walk.bound_by(node), values[0])
            for inner in walk.blocks_of(node):
                self.block(inner)

    def _expression(self, node: Expression, guards_branch: bool = False) -> None:
        if isinstance(node, e.Comprehension | e.MapComprehension):
            for loop in node.loops:
                self._bind([loop.local], loop.source)
        if isinstance(node, e.Conditional):
            with self._branch():
                self._expression(node.condition, guards_branch=True)
                self._expression(node.then)
            self._expression(node.otherwise)
        elif isinstance(node, e.Binary) and node.operator in ("and", "or"):
            with self._branch() as left:
                self._expression(node.left, guards_branch or node.operator == "or")
                if node.operator == "and":
                    self._expression(node.right, guards_branch)
            if node.operator == "or":
                self._expression(node.right, guards_branch)
            self._note(left, guards_branch)
        else:
            for operand in walk.operands(node):
                self._expression(operand)
            if isinstance(node, e.Binary):
                self._compare(node, guards_branch and node.operator in ("==", "in"))

    def _if(self, node: s.If) -> None:
        for branch in node.branches:
            self._is_deciding = True
            with self._branch() as tested:
                self._expression(branch.condition, guards_branch=True)
                self._bind(filter(None, [branch.present]), branch.condition)
                self.block(branch.body)
            if branch is node.branches[-1] and node.otherwise:
                self._known.update(tested)  # An `else` that gives leaves only these.
        self.block(node.otherwise)

    def _compare(self, node: e.Binary, guards_branch: bool) -> None:
        of, others = node.left.type, [node.right]
        if node.operator in ("in", "not in") and isinstance(node.right, e.ListLiteral):
            others = list(node.right.items)
        elif node.operator not in ("==", "!="):
            return
        if not (of in (TEXT, INT) or isinstance(of, EnumType)):
            return
        tested = []
        for other in others:
            for one, two in ((node.left, other), (other, node.left)):
                path = path_of(one) if isinstance(of, EnumType) else ()
                if path and self._is_known(two):
                    value, before = self._value(two), self._compared[path]
                    self.is_foregone |= bool(before & {value, None})
                    self.is_foregone |= bool(before) and value is None
                    before.add(value)
                    tested.append(path)
        if node.operator in ("==", "!="):
            self.is_foregone |= all(map(self._is_known, walk.operands(node)))
        self._note(tested, guards_branch)

    def _is_known(self, node: Expression) -> bool:
        if isinstance(node, e.ConstantValue):
            return True
        if path := path_of(node):
            return path in self._known or path in self._known_in_branch
        if isinstance(node, e.FieldAccess | e.FunctionCall | e.RunLabel | e.Initiator):
            return False
        if isinstance(node, e.Comprehension):
            return self._is_known(node.element)
        return all(map(self._is_known, walk.operands(node)))

    def _value(self, node: Expression) -> object:
        """That of a literal or constant, and otherwise None."""
        if isinstance(node, e.ConstantValue):
            (node,) = walk.expressions_of(self._program[node.ref])
        if isinstance(node, e.EnumMember):
            return node.member
        return node.value if isinstance(node, e.Literal) else None

    def _bind(self, names: Iterable[e.Local], value: Expression) -> None:
        if isinstance(innermost(value.type), EnumType) and self._is_known(value):
            self._known.update((local,) for local in names)

    def _note(self, paths: Iterable[object], only_in_branch: bool) -> None:
        if only_in_branch or not self._is_deciding:
            self._known_in_branch += paths
        else:
            self._known.update(paths)

    @contextmanager
    def _branch(self) -> Iterator[list[object]]:
        """Forgets afterwards what held only inside, and gives that as a list."""
        start, inside = len(self._known_in_branch), list[object]()
        yield inside
        inside += self._known_in_branch[start:]
        del self._known_in_branch[start:]
