"""Describes what a run waits for, with the commands that move it on."""

import os
import re
import shlex
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent

from ..requests import HumanRequest
from ..running.terminal import one_line
from ..sources import PACKAGE
from .files import without_file_data
from .output import readable_json, say
from .shapes import Shape
from .store_option import without_password


def describe(request: HumanRequest) -> str:
    """The request in full. Its data is indented, so it cannot pass for our words."""
    if request.kind == "ask":
        title, body = "Question", str(request.context)
    else:
        title = "Review" if request.kind == "review" else "Approval"
        title += f" of a call of {request.tool}" if request.tool else ""
        body = _readable(request.context)
    lines = [one_line(f"{title} ({', '.join(_terms(request))})")]
    if (summary := request.summary) is not None:
        summary = summary if isinstance(summary, str) else _readable(summary)
        lines.append(indent(summary, "  > ", lambda _: True))
    lines.append(indent(body, "  | ", lambda _: True))
    if request.kind == "ask" and request.schema is not None:
        lines.append(one_line(f"The answer is {Shape.of(request.schema).sketch()}"))
    return "\n".join(lines)


def _readable(data: object) -> str:
    return readable_json(without_file_data(data))


def _terms(request: HumanRequest) -> Iterator[str]:
    yield from filter(None, (request.id, request.source))
    if request.role is not None:
        yield f"role {request.role}"
    if request.person is not None:
        yield f"only by {request.person}"
    if request.excluded:
        yield f"not by {' or '.join(request.excluded)}"
    if request.approvers > 1:
        yield approvals_so_far(request)
    if request.editable:
        yield f"may edit {' and '.join(request.editable)}"
    if request.deadline:
        yield f"until {request.deadline:%Y-%m-%d %H:%M:%S} UTC"


def approvals_so_far(request: HumanRequest) -> str:
    names = " and ".join(approval.by or "" for approval in request.approvals)
    count = f"{len(request.approvals)} of {request.approvers} approvals"
    return f"{count}: {names}" if names else count


class Commands:
    """Command lines that reach the same package, app and store from this folder."""

    def __init__(self, options: Namespace) -> None:
        self._program = _program()
        app = _options(app=options.app, app_dir=_app_folder(options))
        where = options.store and without_password(options.store)
        self._lacks_password = where != options.store
        store = _options(store=where)
        base_url = options.base_url and without_password(options.base_url)
        self._store = store or app
        self._everything = [
            *app,
            *_options(model=options.model, base_url=base_url),
            *store,
        ]

    def resume(self, run_id: str, *flags: str) -> str:
        return self._line("resume", [run_id], [*flags, *self._everything])

    def chat(self, agent: str, session: str) -> str:
        chosen = _options(entry=agent, session=session)
        return self._line("chat", [], [*chosen, *self._everything])

    def cancel(self, run_id: str) -> str:
        return self._line("cancel", [run_id], self._store)

    def supply(self, run_id: str, position: str) -> str:
        result = ["--result", "@result.json"]
        return self._line("supply", [run_id, position], [*result, *self._store])

    def settling(self, request: HumanRequest) -> list[str]:
        verbs = ["answer"] if request.kind == "ask" else ["approve", "reject"]
        flags = [*_options(role=request.role, by=request.person), *self._store]
        return [self._line(verb, [request.id], flags) for verb in verbs]

    def _line(self, command: str, operands: list[str], flags: list[str]) -> str:
        dashed = any(operand.startswith("-") for operand in operands)
        rest = [*flags, "--", *operands] if dashed else [*operands, *flags]
        quote = _quote_for_windows if os.name == "nt" else shlex.quote
        line = one_line("  " + " ".join(map(quote, [*self._program, command, *rest])))
        if self._lacks_password:  # said once, under the first command
            line += "\n(That leaves the store's password out: set PGPASSWORD.)"
            self._lacks_password = False
        return line


def explain_pause(
    run_id: str, requests: Sequence[HumanRequest], commands: Commands
) -> None:
    for request in requests:
        say(f"\n{describe(request)}")
        say("\n".join(commands.settling(request)))
    say(f"\nThen continue the run:\n{commands.resume(run_id)}")


def _quote_for_windows(word: str) -> str:
    """A role can be a model's text. No quoting disarms these characters in both cmd and
    PowerShell, so they become `?`, for the person to put right."""
    if re.fullmatch(r"[\w./:\\=-]+", word):
        return word
    return '"' + re.sub(r'["%$`!\u201c-\u201e]|\\$', "?", word) + '"'


def _options(**given: str | None) -> list[str]:
    words = []
    for name, value in given.items():
        if value is not None:
            flag = f"--{name.replace('_', '-')}"
            words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return words


def _program() -> list[str]:
    # Not resolved: the link in a virtual environment is what selects its packages.
    python = "python" if shutil.which("python") == sys.executable else sys.executable
    here = Path(__file__).parent
    root = here.parents[PACKAGE.count(".") + 2]
    started_by_name = sys.modules["__main__"].__package__ == PACKAGE
    if _is_here(root) or (started_by_name and not os.environ.get("PYTHONPATH")):
        return [python, "-m", PACKAGE]
    return [python, _nearby(here)]


def _app_folder(options: Namespace) -> str | None:
    """`tbc run` also finds the app in the project's root, and a pasted line must."""
    if options.app_dir or not options.app:
        return str(options.app_dir) if options.app_dir else None
    module = sys.modules.get(name := options.app.partition(":")[0])
    if not (file := getattr(module, "__file__", None)):
        return None
    folder = Path(file).parents[name.count(".") + file.endswith("__init__.py")]
    installed = folder.is_relative_to(sys.prefix) and folder.name.endswith("-packages")
    return None if installed or _is_here(folder) else _nearby(folder)


def _is_here(folder: Path) -> bool:
    return folder.resolve() == Path.cwd().resolve()


def _nearby(path: Path) -> str:
    inside = path.is_relative_to(Path.cwd())
    return str(path.relative_to(Path.cwd()) if inside else path)
