"""An `Api` -> the text of its `.tb` module."""

import json
from collections.abc import Iterator
from inspect import cleandoc
from textwrap import wrap

from tbc.check.types import OptionalOf
from tbc.diagnostics import printable
from tbc.fmt import format_source

from . import names
from .model import Api, Enum, Field, Record, Tool, Union


def module_text(api: Api, module: str, *, gated: bool) -> str:
    """`gated`: a tool that is not read-only needs a human's approval."""
    origin = "the OpenAPI description" if api.kind == "openapi" else "the MCP server"
    opening = [
        _comment(f"Written by `tbc import` from {origin} {quoted(api.title)}."),
        "# Review it before you build: a model reads its descriptions, and may call",
        "# each of these tools that an agent `uses`.",
        *(_comment(f"Not imported: {name}: {reason}") for name, reason in api.skipped),
        f"module {module}",
    ]
    label = "process" if isinstance(api.address, list) else "network"
    blocks = [opening, *(list(_tool(tool, label, gated)) for tool in api.tools)]
    blocks += [list(_declaration(api, each)) for each in api.reached()]
    text = "\n\n".join("\n".join(block) for block in blocks) + "\n"
    formatted = format_source(module, text)
    # It fails to parse only past a limit on size, which checking it will report.
    return formatted if isinstance(formatted, str) else text


def _tool(tool: Tool, label: str, gated: bool) -> Iterator[str]:
    yield _comment(tool.wire)
    yield from (_comment(f"Note: {note}") for note in tool.notes)
    yield f"tool {tool.name}"
    yield f"    description {_paragraphs(tool.description)}"
    if tool.arguments:
        yield f"    takes arguments as {tool.arguments}"
    if tool.gives:
        yield f"    gives {tool.gives}"
    secrets = dict.fromkeys(credential.secret for credential in tool.credentials)
    yield f"    requires {label}{', secret_read' if secrets else ''}"
    if secrets:
        yield f"    secrets {', '.join(secrets)}"
    if tool.read_only:
        yield "    read_only"
    elif gated:
        yield "    human.approve"


def _declaration(api: Api, draft: Record | Enum | Union) -> Iterator[str]:
    summary = " ".join(draft.description.partition("\n\n")[0].split())
    yield from map(_comment, wrap(summary[:1000], 86, max_lines=3, placeholder=" ..."))
    yield from (_comment(f"Note: {note}") for note in draft.notes)
    if isinstance(draft, Record):
        yield f"type {draft.type}"
        yield from (_field(api, each) for each in draft.fields if each.role != "tag")
    else:
        yield from _enum(draft) if isinstance(draft, Enum) else _union(api, draft)


def _field(api: Api, field: Field) -> str:
    parts = [field.name, "is", str(field.type), *field.constraints]
    if field.description:
        parts += "description", quoted(" ".join(field.description.split()))
    if isinstance(field.type, OptionalOf) and field.optional:
        parts += "default", f"none({field.type.item})"
    elif (
        isinstance(enum := api.drafts.get(field.type), Enum) and len(enum.members) == 1
    ):
        parts += "default", f"{enum.type}.{min(enum.members)}"
    elif field.role == "files":
        parts += "default", "[]"
    return f"    {' '.join(parts)}"


def _enum(enum: Enum) -> Iterator[str]:
    yield f"enum {enum.type}"
    for member, wire in enum.members.items():
        if isinstance(wire, int):
            yield f"    {member}  # {wire}"
        else:
            yield f"    {member}" + f" as {quoted(wire)}" * (member != wire)


def _union(api: Api, union: Union) -> Iterator[str]:
    if (key := union.key) is None:
        yield f"union {union.type}"
    else:
        is_name = names.values([key], "field") == [key]
        yield f"union {union.type} by {key if is_name else quoted(key)}"
    for member in union.members:
        record = api.drafts.get(member)
        tag = (
            record.constants().get(key) if key and isinstance(record, Record) else None
        )
        yield f"    {member}" if tag is None else f"    {member} as {quoted(tag)}"


def _comment(text: str) -> str:
    return f"# {printable(text).strip()}"


def quoted(text: str) -> str:
    """A literal on one line, in which nothing can hide from a reviewer."""
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in quoted)


def _paragraphs(text: str) -> str:
    lines = [line.rstrip() for line in cleandoc(text).strip().split("\n")]
    if len(lines) == 1:
        return quoted(lines[0])
    body = "".join(
        f"        {quoted(line)[1:-1]}\n" if line else "\n" for line in lines
    )
    return f'"""\n{body}        """'
