"""A pattern as `re` parses it. `re` decides what each character and anchor matches."""

import re
from importlib import import_module
from typing import Any

# `re` has no public parser, and one of ours could read a pattern differently.
parser, _compiler = import_module("re._parser"), import_module("re._compiler")

CHARACTERS = {"LITERAL", "NOT_LITERAL", "ANY", "IN"}

Node = tuple[Any, Any]  # the parser's operator and its argument
Nodes = Any

combine_flags = _compiler._combine_flags


class Parsed:
    def __init__(self, source: str) -> None:
        self.source = source
        self.compiled = re.compile(source)
        self.nodes: Nodes = parser.parse(source)
        self.reads_groups = "GROUPREF" in repr(self.nodes)
        self._alone: dict[tuple[int, int], re.Pattern[str]] = {}

    def alone(self, node: Node, flags: int) -> re.Pattern[str]:
        """One node as a pattern, greedy if it is a repeat."""
        if (key := (id(node), flags)) not in self._alone:
            state = parser.State()
            state.flags = flags
            if node[0].name.endswith("REPEAT"):
                node = (parser.MAX_REPEAT, node[1])
            self._alone[key] = _compiler.compile(parser.SubPattern(state, [node]))
        return self._alone[key]
