"""The page's data, and the page around it.

All text travels as JSON, and the script sets it as text. The content security policy
admits that one script and one style sheet, by their hashes, and nothing else.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping

import jinja2
import msgspec

from tbc.audit.entries import entries_of, lone_skills, scopes
from tbc.audit.formats import facts
from tbc.audit.graph import authority_graph
from tbc.audit.guarding import Guarding
from tbc.check import program as p
from tbc.resources import TEMPLATES
from tbc.view.layout import lay_out
from tbc.view.timeline import Json, changed_since, timeline

_SCRIPTS = ("common.js", "graph.js", "panel.js", "timeline.js", "main.js")


def render_page(
    program: p.Program,
    texts: Mapping[str, str],
    names: Mapping[str, str],
    run: Json | None = None,
) -> str:
    """`texts` and `names` give each source path's text, and its name in a build."""
    data = {
        **_graph(program, names),
        "files": [[names[path], text] for path, text in texts.items()],
        "run": run and _run(run, program),
    }
    style = _asset("page.css")
    script = "".join(map(_asset, _SCRIPTS))
    templates = jinja2.Environment(keep_trailing_newline=True)
    template = templates.from_string(_asset("page.html.jinja"))
    # With no `<` in it, the data can neither close its element nor open a comment.
    text = json.dumps(msgspec.to_builtins(data), separators=(",", ":"))
    return template.render(
        data=text.replace("<", "\\u003c"),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
    )


def _graph(program: p.Program, names: Mapping[str, str]) -> dict[str, object]:
    guarding = Guarding(program)
    graph = authority_graph(guarding)
    layout = lay_out(graph)
    details = {str(r): _about(d, names) for r, d in program.declarations.items()}
    for entry in entries_of(guarding, lone_skills(guarding)):
        about = details[str(entry.declaration.ref)]
        about["facts"] = facts(entry)
        about["tools"] = [
            [str(ref), each.guard.approved, each.verdict, [r.name for r in each.path]]
            for ref, each in entry.tools.items()
        ]
    return {
        "nodes": [
            {
                **msgspec.structs.asdict(node),
                "at": layout.places[node.id],
                **details.get(node.id, {}),
            }
            for node in graph.nodes
        ],
        "edges": [
            {
                **msgspec.structs.asdict(edge),
                "bends": layout.bends.get((edge.source, edge.target), []),
            }
            for edge in graph.edges
        ],
    }


def _about(own: p.Declaration, names: Mapping[str, str]) -> dict[str, object]:
    about: dict[str, object] = {"source": f"{names[own.span.path]}:{own.span.line}"}
    if isinstance(own, p.Signed):
        purpose = own.responsibility if isinstance(own, p.Agent) else None
        about["description"] = own.description or purpose
    if isinstance(own, p.Tool):
        needs = dict(requires=own.requires, secrets=own.secrets)
        lists = {**needs, "memories": scopes(own.memory)}
        about["facts"] = [(name, ", ".join(v)) for name, v in lists.items() if v]
    return about


def _run(run: Json, program: p.Program) -> dict[str, object]:
    return {
        **{key: run[key] for key in ("id", "status", "entry", "usage")},
        "changed": changed_since(run, program),
        "rows": timeline(run),
    }


def _asset(name: str) -> str:
    return (TEMPLATES / "view" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
