"""The templates, and the files of a package that belong to no module."""

from collections.abc import Iterable
from functools import cache
from pathlib import PurePosixPath

import jinja2

from tbc.emit import EmittedModule
from tbc.emit.printing import MARK, finish
from tbc.resources import TEMPLATES

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES / "package"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    auto_reload=False,
)


def render(template: str, **finished_code: str) -> str:
    """Templates only place text, which arrives escaped, and end its last line."""
    slots = {name: code.removesuffix("\n") for name, code in finished_code.items()}
    return _TEMPLATES.get_template(f"{template}.jinja").render(slots)


def emit_package(modules: Iterable[EmittedModule]) -> dict[str, str]:
    files = {"__init__.py": render("init.py"), "__main__.py": render("main.py")}
    entries, secrets, used = [], set[str](), set[str]()
    for module in sorted(modules, key=lambda module: module.path):
        files |= module.files
        secrets.update(module.secrets)
        used.update(module.used)
        path = PurePosixPath(module.path)
        entries.append(f'"{".".join(path.with_suffix("").parts)}":{module.entry}')
        for folder in path.parents:
            files.setdefault(str(folder / "__init__.py"), _folder())
    # Compact JSON holds neither three quotes in a row nor a backslash before the end.
    table = "{\n" + ",\n".join(entries) + "\n}"
    files["runtime/_sources.py"] = render(
        "sources.py",
        table=table,
        secrets=_listed("SECRETS: Final[tuple[str, ...]]", secrets),
        used=_listed("USED: Final[tuple[str, ...] | None]", used),
    )
    return dict(sorted(files.items()))


def _listed(target: str, names: set[str]) -> str:
    items = ", ".join(f'"{name}"' for name in sorted(names))
    return finish(f"{target} = ({items}{',' * (len(names) == 1)}){MARK}1")[0]


@cache
def _folder() -> str:
    return render("folder.py")
