"""The first two phases in one call: the bytes of source files to a checked program."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from msgspec import Struct

from tbc.build.memory import rarely_collecting
from tbc.check import check
from tbc.check.program import Program
from tbc.diagnostics import Diagnostic
from tbc.syntax import decode, parse
from tbc.syntax.nodes import Module

Parsed: TypeAlias = tuple[Module, list[Diagnostic]]


class Analysis(Struct, frozen=True):
    """`texts` maps a path to its text. Once `failed`, the program is only partial."""

    program: Program
    diagnostics: list[Diagnostic]
    texts: dict[str, str]

    @property
    def failed(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)


def analyse(
    sources: Mapping[str, bytes], parse: Callable[[str, str], Parsed] = parse
) -> Analysis:
    """Parse and check files, given by path."""
    texts, modules = {}, []
    diagnostics: list[Diagnostic] = []
    with rarely_collecting():
        for path, data in sources.items():
            text = decode(path, data)
            if isinstance(text, Diagnostic):
                diagnostics.append(text)
                # A nameless module keeps imports of this file from being reported.
                modules.append(Module(text.span, None, (), None, ()))
                continue
            module, problems = parse(path, text)
            texts[path] = text
            modules.append(module)
            diagnostics += problems
        checked = check(modules)
    diagnostics += checked.diagnostics
    diagnostics.sort(key=lambda diagnostic: diagnostic.span)
    return Analysis(checked.program, diagnostics, texts)
