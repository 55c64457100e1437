"""The codes of faults found after a program has passed its checks: E900 and up."""

from tbc.diagnostics.record import Code


class BuildCode(Code):
    COMPILER_BUG = "E900", "mypy refuses the generated code, which is a bug in tbc."
