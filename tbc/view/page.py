"""The page around the data.

All text travels as JSON, and the script sets it as text. The content security policy
admits that one script and one style sheet, by their hashes, and nothing else.
"""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import jinja2
import msgspec

from tbc.audit import Sources
from tbc.resources import RUNTIME_SUPPORT, TEMPLATES
from tbc.view.graph_data import graph_data
from tbc.view.run_data import Json, changed_since, without_values

_OWN = TEMPLATES / "view"
_SHARED = RUNTIME_SUPPORT / "server" / "pages"  # with the server's console
_STYLES = (_SHARED / "base.css", _SHARED / "timeline.css", _OWN / "page.css")
_SCRIPTS = (
    *(_SHARED / name for name in ("elements.js", "rows.js", "timeline.js")),
    *(_OWN / name for name in ("common.js", "graph.js", "panel.js", "main.js")),
)
# The shared scripts are modules, which become one here.
_LINKAGE = re.compile(r"^(import .*\n|export )", re.MULTILINE)


def render_page(
    sources: Sources, names: Mapping[str, str], run: Json | None = None
) -> str:
    """`names` gives each source path's name in a build. `run` is an exported one."""
    data = {
        **graph_data(sources, names),
        "files": [[names[path], text] for path, text in sources.texts.items()],
        "run": run and without_values(run),
        "changed": run and changed_since(run, sources.program, names),
    }
    style, script = _joined(_STYLES), _LINKAGE.sub("", _joined(_SCRIPTS))
    templates = jinja2.Environment(keep_trailing_newline=True)
    template = templates.from_string(_joined([_OWN / "page.html.jinja"]))
    # With no `<` in it, the data can neither close its element nor open a comment.
    text = json.dumps(msgspec.to_builtins(data), separators=(",", ":"))
    return template.render(
        data=text.replace("<", "\\u003c"),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
    )


def _joined(files: Iterable[Path]) -> str:
    return "".join(file.read_text("utf-8") for file in files)


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
