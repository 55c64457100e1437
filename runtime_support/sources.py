"""Finds `.tb` lines, so that generated code need not carry any.

The table is read only when something fails, is traced or is stored.
"""

import sys
from functools import cache
from traceback import walk_tb
from types import FrameType, TracebackType
from typing import TypedDict

import msgspec

PACKAGE = __name__.rsplit(".", 2)[0]
# How far the runtime's own calls can stand between generated code and `call_site`.
_OWN_FRAMES = 8


class DeclarationSource(TypedDict):
    kind: str
    python: str | None
    line: int
    digest: str
    needs: list[str]


class ModuleSource(TypedDict):
    module: str
    file: str
    lines: list[tuple[int, int]]
    declarations: dict[str, DeclarationSource]


@cache
def modules() -> dict[str, ModuleSource]:
    """Every generated module of this package, by its Python name."""
    from ._sources import TABLE

    table = msgspec.json.decode(TABLE, type=dict[str, ModuleSource])
    return {f"{PACKAGE}.{name}": module for name, module in table.items()}


@cache
def declared_at(python_module: str, python_name: str) -> str | None:
    """The `file:line` of a declaration."""
    if module := modules().get(python_module):
        for declaration in module["declarations"].values():
            if declaration["python"] == python_name:
                return f"{module['file']}:{declaration['line']}"
    return None


def _line_of(frame: FrameType, python_line: int) -> str | None:
    name = frame.f_globals.get("__name__", "")
    # A dataclass's own methods share its module's globals, but not its lines.
    if name not in modules() or frame.f_code.co_filename.startswith("<"):
        return None
    return _line_in(name, python_line)


@cache
def _line_in(python_module: str, python_line: int) -> str | None:
    from bisect import bisect_right

    module = modules()[python_module]
    index = bisect_right(module["lines"], python_line, key=lambda pair: pair[0])
    return f"{module['file']}:{module['lines'][index - 1][1]}" if index else None


def raised_at(traceback: TracebackType | None) -> str | None:
    """The innermost `.tb` line that an exception has passed through."""
    for frame, line in reversed(list(walk_tb(traceback))):
        if source := _line_of(frame, line):
            return source
    return None


def call_site() -> str | None:
    """The statement of a skill or strategy that called the runtime just now."""
    frame: FrameType | None = sys._getframe(1)
    generated = modules()
    for _ in range(_OWN_FRAMES):
        if frame is None:
            break
        # The only generated method is an agent's `run`, which just passes a call on.
        if (
            frame.f_globals.get("__name__") in generated
            and "." not in frame.f_code.co_qualname
            and (source := _line_of(frame, frame.f_lineno))
        ):
            return source
        frame = frame.f_back
    return None
