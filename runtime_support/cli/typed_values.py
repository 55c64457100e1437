"""An answer or an edit as a person types it: text without quotes, and else JSON."""

from pathlib import Path

from ..errors import SetupError
from ..requests import HumanRequest
from ..values import Mismatch, parse
from .files import with_files
from .inputs import read_json
from .shapes import Shape, is_text

_BOOLEANS = {
    "yes": True,
    "y": True,
    "true": True,
    "no": False,
    "n": False,
    "false": False,
}
_OPENS = {"[": "array", "{": "object"}


def typed_answer(request: HumanRequest, typed: str) -> object:
    if request.schema is None:
        return typed
    return _value("the answer", typed, Shape.of(request.schema))


def typed_edit(request: HumanRequest, path: str, typed: str) -> object:
    if path not in request.editable:
        return typed  # the store refuses it, and says what can be edited
    return _value(path, typed, Shape.of(request.schema or {}).at(path.split(".")))


def _value(what: str, typed: str, shape: Shape) -> object:
    if not is_json(typed, shape):
        data: object = typed
    elif shape.allows("boolean") and typed.strip().lower() in _BOOLEANS:
        data = _BOOLEANS[typed.strip().lower()]
    else:
        data = read_json(what, f" {typed}")  # the space, since `@` names no file here
    try:
        return with_files(data, shape, Path())
    except Mismatch as mismatch:
        raise SetupError(mismatch.invalid(what).message) from None


def is_json(typed: str, shape: Shape) -> bool:
    """Where text will do, it is JSON only if it spells one of the other choices."""
    if not (shape.allows("string") or shape.is_file):
        return True
    if opened := _OPENS.get(typed.lstrip()[:1]):
        return shape.allows(opened)
    try:
        data = parse(typed.encode(errors="replace"))
    except Mismatch:
        return False
    if data is None or isinstance(data, bool):
        return shape.allows("null" if data is None else "boolean")
    if isinstance(data, str):  # no date, amount or enum's member has quotes in it
        return not any(map(is_text, shape.choices))
    return shape.allows("number") or (type(data) is int and shape.allows("integer"))
