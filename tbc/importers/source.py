"""An `Api` -> the text of its `.tb` module."""

import json
from collections.abc import Iterator
from inspect import cleandoc
from textwrap import wrap

from tbc.check.types import Scalar
from tbc.diagnostics import printable
from tbc.fmt import format_source

from .model import Api, Enum, JsonText, ListOf, MapOf, OptionalOf, Record, Tool, Type


def module_text(api: Api, module: str, *, gated: bool) -> str:
    """`gated`: a tool that is not read-only needs a human's approval."""
    origin = "the OpenAPI description" if api.kind == "openapi" else "the MCP server"
    opening = [
        _comment(f"Written by `tbc import` from {origin} {_text(api.title)}."),
        "# Review it before you build: a model reads its descriptions, and may call",
        "# each of these tools that an agent `uses`.",
        *(_comment(f"Not imported: {name}: {reason}") for name, reason in api.skipped),
        f"module {module}",
    ]
    label = "process" if isinstance(api.address, list) else "network"
    blocks = [opening, *(list(_tool(tool, label, gated)) for tool in api.tools)]
    for each in api.types():
        blocks.append(list(_enum(each) if isinstance(each, Enum) else _record(each)))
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
        yield f"    takes arguments as {tool.arguments.name}"
    if tool.gives:
        yield f"    gives {_type(tool.gives)}"
    secrets = dict.fromkeys(credential.secret for credential in tool.credentials)
    yield f"    requires {label}{', secret_read' if secrets else ''}"
    if secrets:
        yield f"    secrets {', '.join(secrets)}"
    if tool.read_only:
        yield "    read_only"
    elif gated:
        yield "    human.approve"


def _record(record: Record) -> Iterator[str]:
    summary = " ".join(record.description.partition("\n\n")[0].split())
    yield from map(_comment, wrap(summary[:1000], 86, max_lines=3, placeholder=" ..."))
    yield from (_comment(f"Note: {note}") for note in record.notes)
    yield f"type {record.name}"
    for field in record.fields:
        parts = [field.name, "is", _type(field.type), *field.constraints]
        if field.description:
            parts += "description", _text(" ".join(field.description.split()))
        if field.optional and isinstance(field.type, OptionalOf):
            parts += "default", f"none({_type(field.type.item)})"
        yield f"    {' '.join(parts)}"


def _enum(enum: Enum) -> Iterator[str]:
    yield f"enum {enum.name}"
    for member, wire in enum.members.items():
        spelled = _text(wire) if isinstance(wire, str) else wire
        yield f"    {member}" if member == wire else f"    {member}  # {spelled}"


def _type(type: Type) -> str:
    match type:
        case Scalar():
            return type.value
        case JsonText():
            return "Text"
        case ListOf(item) | MapOf(item):
            return f"List of {_type(item)}"
        case OptionalOf(item):
            return f"Optional of {_type(item)}"
        case _:
            return type.name


def _comment(text: str) -> str:
    return f"# {printable(text).strip()}"


def _text(text: str) -> str:
    """A literal on one line, in which nothing can hide from a reviewer."""
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in quoted)


def _paragraphs(text: str) -> str:
    lines = [line.rstrip() for line in cleandoc(text).strip().split("\n")]
    if len(lines) == 1:
        return _text(lines[0])
    body = "".join(f"        {_text(line)[1:-1]}\n" if line else "\n" for line in lines)
    return f'"""\n{body}        """'
