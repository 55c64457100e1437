"""File: bytes with a media type and a name, and its codec."""

import os
import re
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from typing import Any, Self

from ..errors import InvalidValue
from ..provider import Json
from .codec import Codec, Definitions, Reading, Writing
from .mismatch import Mismatch, describe
from .scalars import TEXT

MAX_FILE_BYTES = 50 * 2**20

# It ends up in headers and data URLs, so nothing that could break out of one.
_MEDIA_TYPE = r"[\w!#$&^.+-]{1,127}/[\w!#$&^.+-]{1,127}( ?;[ -+\--~]{1,255})?"
_KEYS = ("name", "media_type", "data")
UNKNOWN_TYPE = "application/octet-stream"
# Whether `mimetypes` knows these depends on the system and on Python's version.
_TYPES = {
    ".csv": "text/csv",
    ".log": "text/plain",
    ".md": "text/markdown",
    ".webp": "image/webp",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class File:
    data: bytes = field(repr=False)
    media_type: str
    name: str

    def __post_init__(self) -> None:
        try:
            _check_parts(self.name, self.media_type, self.data)
        except Mismatch as mismatch:
            raise mismatch.invalid("File") from None

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        """Its name and its media type come from the path."""
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InvalidValue(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes")
        name = os.path.basename(path)
        return cls(data=data, media_type=media_type_named(name), name=name)


def media_type_named(name: str) -> str:
    from mimetypes import guess_type

    guessed, packing = guess_type(f"/{name}")
    ending = os.path.splitext(name)[1].lower()
    return _TYPES.get(ending, None if packing else guessed) or UNKNOWN_TYPE


def _check_parts(name: object, media_type: object, data: object) -> None:
    try:
        TEXT.check(name)
    except Mismatch as mismatch:
        raise mismatch.under(".name") from None
    if not (
        isinstance(media_type, str) and re.fullmatch(_MEDIA_TYPE, media_type, re.ASCII)
    ):
        problem = f"expected one such as image/png, got {describe(media_type)}"
        raise Mismatch(problem).under(".media_type")
    if not isinstance(data, bytes):
        raise Mismatch(f"expected bytes, got {describe(data)}").under(".data")
    if len(data) > MAX_FILE_BYTES:
        problem = f"expected at most {MAX_FILE_BYTES:,} bytes, got {len(data):,}"
        raise Mismatch(problem).under(".data")


class FileCodec(Codec):
    name, json_type, held_as = "File", "object", File
    quick = "type({0}) is {held_as}"

    def read(self, data: object, depth: int, reading: Reading) -> File:
        data = reading.opened(data, dict, depth)
        if not isinstance(data, dict) or data.keys() != set(_KEYS):
            wanted = "a File as an object with exactly name, media_type and data"
            raise Mismatch(f"expected {wanted}, got {describe(data)}")
        try:
            content = b64decode(data["data"], validate=True)
        except (TypeError, ValueError):
            problem = f"expected base64, got {describe(data['data'])}"
            raise Mismatch(problem).under(".data") from None
        _check_parts(data["name"], data["media_type"], content)
        return File(data=content, media_type=data["media_type"], name=data["name"])

    def write(self, value: Any, depth: int, writing: Writing) -> Json:
        file: File = value
        writing.enter(len(_KEYS), depth)
        writing.take(len(file.name))
        form: dict[str, Json] = {"name": file.name, "media_type": file.media_type}
        if writing.reader == "trace":
            return {**form, "size": len(file.data)}
        writing.take(len(file.data) * 4 // 3)
        if writing.reader == "model":
            writing.files.append(file)
            return form
        return {**form, "data": b64encode(file.data).decode()}

    def schema(self, definitions: Definitions) -> dict[str, Json]:
        return {
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "media_type": {"type": "string"},
                "data": {"type": "string", "contentEncoding": "base64"},
            },
            "required": list(_KEYS),
            "additionalProperties": False,
        }


FILE = FileCodec()
