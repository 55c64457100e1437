"""`tbc import`: `.tb` tools and their handlers, from OpenAPI or an MCP server."""

import asyncio
import json
import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tbc.build import output
from tbc.build.analysis import analyse
from tbc.build.errors import BuildError, UsageError
from tbc.build.naming import import_path, unfit
from tbc.build.project import load_project
from tbc.commands.shared import count, need_extra, say
from tbc.importers import mcp, names, openapi, syntax
from tbc.importers.document import MAX_BYTES, Document
from tbc.importers.model import Api, Credential, Unsupported
from tbc.importers.security import TOKEN, url_fault
from tbc.importers.source import module_text

_MODULE = re.compile(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)*")
_SECRET = re.compile(r"[A-Z][A-Z0-9_]*")
_MOST_SHOWN = 20


def configure(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True, metavar="KIND")

    add = _with_shared_options(
        kinds.add_parser("openapi", help="an OpenAPI 3 or Swagger 2.0 description")
    )
    add("file", type=Path, metavar="FILE", help="the description, in JSON or YAML")
    add(
        "--operation",
        dest="chosen",
        action="append",
        default=[],
        metavar="ID",
        help='only this one, by its id or as "GET /path"; may be repeated',
    )
    add(
        "--base-url",
        dest="url",
        metavar="URL",
        help="the server (default: the description's)",
    )

    add = _with_shared_options(
        kinds.add_parser("mcp", help="the tools of an MCP server")
    )
    add("program", nargs="*", metavar="-- COMMAND", help="starts a stdio server")
    add("--url", help="the address of an HTTP server")
    repeated = partial(add, action="append", default=[])
    repeated(
        "--tool", dest="chosen", metavar="NAME", help="only this one; may be repeated"
    )
    repeated("--env", metavar="SECRET", help="give a stdio server this secret")
    repeated("--header", metavar="NAME=SECRET", help="send this secret in a header")
    add("--bearer", metavar="SECRET", help="send this secret as a bearer token")
    add("--timeout", type=float, default=30, metavar="SECONDS", help="(default: 30)")


def _with_shared_options(parser: ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument
    add(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="where to write"
    )
    add("--module", metavar="NAME", help="the .tb module (default: from the title)")
    add(
        "--package",
        metavar="NAME",
        help="the built package that the handlers import"
        " (default: from `output` in [tool.tbc], or desk)",
    )
    add(
        "--approve-writes",
        action="store_true",
        help="a human approves each call of a tool that is not read-only",
    )
    return add


def run(options: Namespace) -> int:
    package = _package(options.package)
    if options.module is not None and not _MODULE.fullmatch(options.module):
        raise UsageError(
            f"`{options.module}` is not a module name",
            hint="Choose one such as `shop` or `vendors.shop`.",
        )
    if options.url is not None and (fault := url_fault(options.url)):
        raise UsageError(f"The server's address {fault}")
    origin = options.file if options.kind == "openapi" else "the MCP server"
    try:
        api = (
            _from_openapi(options) if options.kind == "openapi" else _from_mcp(options)
        )
    except Unsupported as reason:
        raise BuildError(f"Cannot import {origin}: {reason}") from None
    except RecursionError:
        raise BuildError(f"Cannot import {origin}: it nests too deeply") from None
    skipped = [f"{name}: {reason}" for name, reason in api.skipped]
    if skipped and options.chosen:
        raise BuildError("Nothing was written, as these cannot be imported", *skipped)
    if not api.tools:
        raise BuildError(f"There is nothing to import in {origin}", *skipped)
    _write(api, _module(options, api.title), package, options)
    return 0


def _package(given: str | None) -> str:
    if given is None:
        built = load_project().output
        given = import_path(built)[1] if built else "desk"
    for part in given.split("."):
        if reason := unfit(part, top_level=False):
            raise UsageError(f"The package cannot be called `{given}`: {reason}")
    return given


def _module(options: Namespace, title: str) -> str:
    return options.module or names.value(title, "api")


def _from_openapi(options: Namespace) -> Api:
    if options.file.parts[:1] in (("http:",), ("https:",)):
        raise UsageError(
            "A description is read from a file, and never fetched",
            hint="Save it first, as with `curl -o api.json URL`.",
        )
    files = _Files(options.file)
    description = Document(files.parsed(options.file), options.file.name, files.beside)
    module = _module(options, openapi.root_of(description).info.title)
    return openapi.read(description, module, options.chosen, options.url)


class _Files:
    """The files of one description, which share one limit on their size."""

    def __init__(self, root: Path) -> None:
        self._folder = root.parent.resolve()
        self._room = MAX_BYTES

    def beside(self, relative: str) -> object:
        try:
            # A description is not trusted, and neither are the links that came with it.
            path = (self._folder / relative).resolve()
            if not path.is_relative_to(self._folder):
                raise Unsupported("it is outside the description's folder")
            if not path.is_file():
                raise Unsupported("there is no such file")
            return self.parsed(path)
        except (OSError, ValueError) as error:
            raise Unsupported(str(error)) from None

    def parsed(self, path: Path) -> object:
        with path.open("rb") as stream:
            content = stream.read(self._room + 1)
        if len(content) > self._room:
            raise Unsupported(f"the description is over {MAX_BYTES // 2**20} MiB")
        self._room -= len(content)
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Unsupported("it is not UTF-8") from None
        if not syntax.is_json(text):
            need_extra("openapi", "yaml")
        return syntax.parse(text)


def _from_mcp(options: Namespace) -> Api:
    if bool(options.url) == bool(options.program):
        raise UsageError(
            "Name one server",
            hint="Pass `--url URL`, or end with a command: `-- python server.py`.",
        )
    need_extra("mcp", "mcp")
    credentials = _credentials(options)
    sent = {}
    for secret, place, name in credentials:
        value = os.environ.get(secret, "")
        if not value or (options.url and not value.isprintable()):
            raise UsageError(f"Set the environment variable {secret} to the secret")
        if place == "bearer":
            name, value = "Authorization", f"Bearer {value}"
        sent[name] = value
    server = options.url or options.program
    title, listed = asyncio.run(mcp.list_tools(server, sent, options.timeout))
    api = Api("mcp", title, server)
    mcp.read(api, listed, options.chosen, credentials)
    return api


def _credentials(options: Namespace) -> list[Credential]:
    if options.env if options.url else options.header or options.bearer:
        raise UsageError(
            "`--env` goes with a command; `--header` and `--bearer` with a URL"
        )
    found = [Credential(secret, "environment", secret) for secret in options.env]
    found += [Credential(options.bearer, "bearer")] if options.bearer else []
    for header in options.header:
        name, _, secret = header.partition("=")
        found.append(
            Credential(secret if TOKEN.fullmatch(name) else "", "header", name)
        )
    if not all(_SECRET.fullmatch(credential.secret) for credential in found):
        # What was typed is not repeated: it may be the secret itself.
        raise UsageError(
            "A secret is given by its name, in capitals, and never by its value",
            hint="Set it in the environment, then pass `--env SHOP_KEY`,"
            " `--bearer SHOP_KEY` or `--header X-Api-Key=SHOP_KEY`.",
        )
    return found


def _write(api: Api, module: str, package: str, options: Namespace) -> None:
    from tbc.importers.handlers import package_files

    folder: Path = options.output
    source, handlers = f"{module}.tb", f"{module.replace('.', '_')}_handlers"
    files = {source: module_text(api, module, gated=options.approve_writes).encode()}
    analysis = analyse(files)
    if analysis.failed:
        raise BuildError(
            "Nothing was written, as the module would not compile",
            *(each.message for each in analysis.diagnostics[:_MOST_SHOWN]),
            hint="Import fewer tools at a time, with `--operation` or `--tool`.",
        )
    python = package_files(api, analysis.program, module, package, handlers)
    files |= {f"{handlers}/{name}": text.encode() for name, text in python.items()}
    changes = output.plan(folder, files, listing=f".{handlers}.tbc-import")
    if changes.obstacles:
        raise BuildError(
            "Nothing was written, because these would be lost",
            *changes.obstacles,
            hint="Import into another folder and merge the two, or move them away.",
        )
    output.apply(changes)
    _report(api, module, folder / source, folder / handlers)


def _report(api: Api, module: str, source: Path, handlers: Path) -> None:
    notes = list(api.notes())
    secrets = sorted({each.secret for tool in api.tools for each in tool.credentials})
    lines = [f"not imported: {name}: {reason}" for name, reason in api.skipped]
    lines += [f"note: {name}: {note}" for name, note in notes]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [
            f"... and {len(lines) - _MOST_SHOWN:,} more, in {source}"
        ]
    left_out = f", leaving out {len(api.skipped):,}" if api.skipped else ""
    tools = count(len(api.tools), "tool")
    say(*lines, f"Imported {tools} into {source} and {handlers}{left_out}.")
    result = {
        "module": module,
        "source": str(source),
        "handlers": str(handlers),
        "tools": [tool.name for tool in api.tools],
        "secrets": secrets,
        "skipped": [{"name": name, "reason": reason} for name, reason in api.skipped],
        "notes": [{"name": name, "note": note} for name, note in notes],
    }
    print(json.dumps(result, indent=2))
