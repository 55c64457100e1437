"""A `multipart/form-data` body, as the JSON data that it stands for."""

from base64 import b64encode
from typing import Any

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from ..cli.shapes import Shape, is_text
from ..cli.typed_values import is_json
from ..values import UNKNOWN_TYPE, Mismatch, media_type_named
from .bodies import bad_field, parse_json, plain_limit
from .wire import Refused

FORM = "multipart/form-data"
_DEEPEST_NAME = 32


class _Parser(MultiPartParser):
    spool_max_size = 0  # never to a temporary file, which `erase` would not reach
    has_ended = False  # Starlette drops an unfinished part without a word

    def on_end(self) -> None:
        self.has_ended = True


async def form_data(request: Request, body: Shape) -> dict[str, object]:
    """A part's name is a dotted path. A List takes one part an item, or one of JSON."""
    most_text = plain_limit(request)
    parser = _Parser(request.headers, request.stream(), max_part_size=most_text)
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise Refused(400, f"the form cannot be read: {error.message}") from None
    try:
        if not parser.has_ended:
            raise Refused(400, "the form is cut short: it has no closing boundary")
        parts = form.multi_items()
        if sum(len(part) for _, part in parts if isinstance(part, str)) > most_text:
            limit = f"{most_text:,} characters"
            raise Refused(413, f"the form's text is over the limit of {limit}")
        data: dict[str, object] = {}
        for name, part in parts:
            shape = body.at(path := name.split(".", _DEEPEST_NAME))
            try:
                if isinstance(part, str):
                    if part or _takes_empty_text(shape):  # or a field left blank
                        _put(data, path, shape, _from_text(part, shape))
                # A browser sends a file field that was left empty as a nameless file.
                elif (content := part.file.read()) or part.filename:
                    _put(data, path, shape, _file_data(part, content))
            except Mismatch as mismatch:
                raise bad_field(mismatch.under(".".join(path))) from None
        return data
    finally:
        await form.close()


def _file_data(part: UploadFile, content: bytes) -> dict[str, str]:
    # Without the sender's folders, which a handler must never be led to.
    name = (part.filename or "").replace("\\", "/").rpartition("/")[2]
    if (media_type := part.content_type or UNKNOWN_TYPE) == UNKNOWN_TYPE:
        media_type = media_type_named(name)
    return {"name": name, "media_type": media_type, "data": b64encode(content).decode()}


def _takes_empty_text(shape: Shape) -> bool:
    return not shape.choices or any(map(is_text, shape.choices))


def _from_text(text: str, shape: Shape) -> object:
    if shape.allows("array") and not text.lstrip().startswith("["):
        shape = shape.item
    if not (shape.choices and is_json(text, shape)):
        return text
    return parse_json(text)


def _put(data: dict[str, Any], path: list[str], shape: Shape, value: object) -> None:
    *outer, name = path
    for step in outer:
        if not isinstance(data := data.setdefault(step, {}), dict):
            raise Mismatch(f"{step} was given already, and is no object")
    if shape.allows("array") and isinstance(items := data.setdefault(name, []), list):
        items += value if isinstance(value, list) else [value]
    elif name in data:
        raise Mismatch("it is given twice")
    else:
        data[name] = value
