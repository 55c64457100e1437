"""Arguments and results as a model is shown them: hidden fields out, Files apart."""

from collections.abc import Sequence
from typing import Any, cast

import msgspec

from ..declared.declarations import Declaration, ToolDeclaration
from ..provider import FileData
from ..values import FILE, Codec, File, show, shown_data


class Shown(msgspec.Struct, frozen=True):
    data: dict[str, Any]
    files: list[FileData] = []


def shown_by_name(values: object, fields: Codec | None = None) -> Shown:
    data, files = shown_data(values, fields)
    return Shown(cast(dict[str, Any], data), _attachments(files))


def shown_result(of: Declaration, result: object) -> tuple[str, list[FileData]]:
    text, files = show(of.result, result, isinstance(of, ToolDeclaration))
    return text, _attachments(files) if files else []


def _attachments(files: Sequence[File]) -> list[FileData]:
    return [cast(FileData, FILE.encode(file)) for file in files]
