"""Where the templates and the support library are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds both folders inside `tbc`; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TEMPLATES = _ROOT / "templates"
RUNTIME_SUPPORT = _ROOT / "runtime_support"
