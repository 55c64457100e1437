"""Reads a JSON option, and splits `--input` into arguments and the run's inputs."""

import json
import os
import sys
from pathlib import Path
from typing import NoReturn

from ..declared.declarations import Arguments, Declaration, passes_inputs_on
from ..errors import InvalidValue, SetupError
from ..running.preflight import Plan
from ..values import (
    TOO_DEEP,
    Fields,
    Mismatch,
    describe,
    json_schema,
    read_number,
    to_json,
)
from .files import with_files
from .shapes import Shape

_SHOWN_AROUND = 20
# What people and word processors write for JSON's own characters.
_SLIPS = {
    **dict.fromkeys("\u201c\u201d\u201e\u2018\u2019", 'a typographic quote: use "'),
    "'": 'a single quote: use "',
    "\xa0": "a no-break space: use a plain one",
    "`": "a Markdown fence: leave it out",
    "/": "a comment, which JSON does not allow",
}


def read_json(option: str, given: str, *, first_line: int = 1) -> object:
    """The data of `JSON`, of `@FILE`, or with `@-` of standard input."""
    where = f"{option} {given}" if given.startswith("@") else option
    try:
        return json.loads(
            _content(given),
            object_pairs_hook=once_each,
            parse_float=read_number,
            parse_constant=_not_a_number,
        )
    except OSError as error:
        problem = error.strerror or str(error)
    except json.JSONDecodeError as error:
        problem = _syntax(error, first_line)
        if given.endswith(".json") and not given.startswith("@"):
            problem += f"; for a file, write @{given}"
    except UnicodeDecodeError as error:
        problem = f"byte {error.start} is not {error.encoding}: save the file as UTF-8"
    except RecursionError:
        problem = TOO_DEEP
    except ValueError as error:
        problem = str(error).partition(";")[0]
    raise SetupError(f"{where}: {problem}")


def _content(given: str) -> bytes:
    if not given.startswith("@"):
        # An ASCII locale hands over UTF-8 as escaped bytes.
        return given.encode(errors="surrogateescape")
    if given == "@":
        raise ValueError("the file's name is missing")
    if given != "@-":
        return _path(given).read_bytes()
    if sys.stdin is None:
        raise ValueError("standard input is closed")
    return sys.stdin.buffer.read()


def folder_of(given: str) -> Path:
    """What the paths in a JSON option start from: its file's folder, or this one."""
    in_file = given.startswith("@") and os.path.isfile(_path(given))
    return _path(given).parent if in_file and given != "@/dev/stdin" else Path()


def _path(given: str) -> Path:
    return Path(os.path.expanduser(given[1:]))  # after `@`, a shell leaves `~` alone


def once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
    data: dict[str, object] = {}
    for key, value in pairs:
        if key in data:
            raise ValueError(f"the key {key!r} appears twice in one object")
        data[key] = value
    return data


def _not_a_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number in JSON")


def _syntax(error: json.JSONDecodeError, first_line: int) -> str:
    text, at = error.doc, error.pos
    if not text.strip():
        return "it is empty, and must be JSON"
    found = text[at : at + 1]
    cause = _SLIPS.get(found, error.msg.removesuffix(" at"))
    if found in ("}", "]") and text[:at].rstrip().endswith(","):
        cause = f"a comma before the closing {found}"
    near = text[max(at - _SHOWN_AROUND, 0) : at + _SHOWN_AROUND]
    place = f"line {error.lineno + first_line - 1}, column {error.colno}"
    return f"not valid JSON at {place} ({cause}), near {near!r}"


def split_input(
    data: object, entry: Declaration, plan: Plan, folder: Path, option: str = "--input"
) -> tuple[Arguments, dict[str, object]]:
    """The entry's arguments, and the other keys that an agent can draw on."""
    parameters = entry.parameters
    if not isinstance(data, dict):
        keys = ", ".join(parameters.by_name)
        keys = keys and f" with the keys {keys}"
        raise SetupError(f"{option}: expected an object{keys}, got {describe(data)}")
    inputs = {
        key: data[key]
        for key in data
        if key not in parameters.by_name and _can_be_drawn_on(key, plan)
    }
    taken = {key: data[key] for key in data if key not in inputs}
    try:
        for _, slot in plan.wanted:
            if slot.name in inputs:  # through its type, which keeps a Decimal's digits
                one = Fields([slot])
                inputs |= one.encode(decoded(one, {slot.name: data[slot.name]}, folder))
        to_json(inputs)
        return decoded(parameters, taken, folder), inputs
    except Mismatch as mismatch:
        problem = mismatch.invalid().message
    except InvalidValue as error:
        problem = error.message
    if wanted := ", ".join(dict.fromkeys(slot.name for _, slot in plan.wanted)):
        problem += f"; its agents can draw on: {wanted}"
    raise SetupError(f"{option} for {entry!r}: {problem}")


def decoded(fields: Fields, data: object, folder: Path) -> Arguments:
    return fields.decode(with_files(data, Shape.of(json_schema(fields)), folder))


def _can_be_drawn_on(key: str, plan: Plan) -> bool:
    """A model sees every input, and automatic selection takes only what it needs."""
    return any(slot.name == key for _, slot in plan.wanted) or any(
        passes_inputs_on(agent)
        and (agent.qualified in plan.with_model or len(agent.uses) != 1)
        for agent in plan.reach.agents
    )
