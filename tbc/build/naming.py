"""The output folder's name is the package's name, so it must be importable."""

import keyword
import os
import re
import sys
from pathlib import Path

from tbc.build.errors import UsageError

# A package of such a name would hide what it, or the `tbc run` around it, imports.
_DEPENDENCIES = {
    *("aiohttp", "cronsim", "mcp", "msgspec", "opentelemetry", "starlette"),
    *("temporalio", "uvicorn", "black", "jinja2", "lark", "libcst", "mypy", "tbc"),
    *("psycopg", "pydantic", "pydantic_ai", "python_multipart"),
}


def import_path(output: Path) -> tuple[Path, str]:
    """The folder to put on `sys.path`, and the package's dotted name from there."""
    root = Path(os.path.abspath(output))
    parts = [root.name]
    while (root := root.parent).name.isidentifier() and (root / "__init__.py").exists():
        parts.insert(0, root.name)
    return root, ".".join(parts)


def package_name(output: Path, *, top_level: bool = False) -> str:
    """The validated name. `top_level`: it will be so even if its folder is nested."""
    folder = Path(os.path.abspath(output))
    name = folder.name
    reason = unfit(name, top_level=top_level or import_path(output)[1] == name)
    if not reason and folder.with_name(f"{name}.py").is_file():
        reason = f"Python would import it in place of your {name}.py"
    if reason:
        raise UsageError(
            f"The package cannot be called `{name}`: {reason}",
            hint="The output folder's name is the package's name. Choose one such as"
            " `desk` or `refund_desk`.",
        )
    return name


def unfit(name: str, *, top_level: bool = True) -> str | None:
    """Why `name` cannot be a package's name, if it cannot."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        return "a name has ASCII letters, digits and `_`, and no digit at its start"
    if keyword.iskeyword(name) or name.startswith("__"):
        return "Python reserves that name"
    if top_level and name in sys.stdlib_module_names:
        return "Python's standard library has a module of that name"
    if top_level and name in _DEPENDENCIES:
        return "it would hide a library that tbc or the package needs"
    return None
