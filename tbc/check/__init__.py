"""Names, types, flow and authority: parsed modules to a resolved program.

checked = check([module for module, _ in map(parse, paths, texts)])
checked.diagnostics, checked.program
"""

from tbc.check.phases import Checked, check

__all__ = ["Checked", "check"]
