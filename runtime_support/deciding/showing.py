"""Arguments and results as a model is shown them: hidden fields out, Files apart."""

from collections.abc import Sequence
from typing import Any, cast

import msgspec

from ..provider import FileData
from ..values import FILE, Fields, File, shown_data


class Shown(msgspec.Struct, frozen=True, gc=False):
    data: dict[str, Any]
    files: list[FileData] = []


def shown_by_name(values: object, fields: Fields | None = None) -> Shown:
    if fields and (plain := fields.plain_data(values)):
        return Shown(plain)
    data, files = shown_data(values, fields)
    return Shown(cast(dict[str, Any], data), attachments(files) if files else [])


def attachments(files: Sequence[File]) -> list[FileData]:
    return [cast(FileData, FILE.encode(file)) for file in files]
