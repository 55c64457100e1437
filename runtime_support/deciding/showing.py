"""Arguments and results as a model is shown them: hidden fields out, Files apart."""

from collections.abc import Sequence
from typing import Any, cast

import msgspec

from ..declared.declarations import Declaration, ToolDeclaration
from ..provider import FileData
from ..values import FILE, Codec, File, json_text, shown_data


class Shown(msgspec.Struct, frozen=True):
    data: dict[str, Any]
    files: list[FileData] = []


def shown_by_name(values: object, fields: Codec | None = None) -> Shown:
    data, files = shown_data(values, fields)
    return Shown(cast(dict[str, Any], data), _attachments(files) if files else [])


class ResultWriter:
    def __init__(self, of: Declaration) -> None:
        self._codec = of.result
        # What a handler made has the size that the host chose, and needs no weighing.
        self._as_it_is = isinstance(of, ToolDeclaration) and of.result.is_native()

    def write(self, result: object) -> tuple[str, Sequence[FileData]]:
        if self._as_it_is:
            try:
                return json_text(result), ()
            except ValueError:  # an Int too large to print, which the codec will name
                pass
        data, files = shown_data(result, self._codec)
        return json_text(data), _attachments(files)


def _attachments(files: Sequence[File]) -> list[FileData]:
    return [cast(FileData, FILE.encode(file)) for file in files]
