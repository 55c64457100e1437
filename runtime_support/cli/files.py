"""Files in JSON data: from paths, and without their bytes for a reader."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import InvalidValue
from ..values import FILE, TOO_DEEP, File, Mismatch, describe
from .shapes import Shape


def read_file(given: str, folder: Path) -> object:
    """A File's JSON form."""
    try:
        return FILE.encode(File.from_path(folder / Path(given).expanduser()))
    except OSError as error:
        named = given if len(given) < 256 else describe(given)
        raise Mismatch(f"cannot read the file {named}: {error.strerror}") from None
    except InvalidValue as error:
        raise Mismatch(error.message) from None
    except (ValueError, RuntimeError):  # a NUL, or a `~` of no user
        raise Mismatch(f"expected a file's path, got {describe(given)}") from None


def with_files(data: object, shape: Shape, folder: Path) -> object:
    """The data, with each File that is given as a path read from there."""
    try:
        return _with_files(data, shape, folder) if shape.holds_files else data
    except RecursionError:
        raise Mismatch(TOO_DEEP) from None


def _with_files(data: object, shape: Shape, folder: Path) -> object:
    def each(parts: Iterable[tuple[str, object, Shape]]) -> list[object]:
        read = []
        for step, part, inner in parts:
            try:
                read.append(_with_files(part, inner, folder))
            except Mismatch as mismatch:
                raise mismatch.under(step) from None
        return read

    if isinstance(data, str) and shape.is_file and not shape.allows("string"):
        return read_file(data, folder)
    if isinstance(data, list) and (item := shape.item).choices:
        return each((f"[{index}]", part, item) for index, part in enumerate(data))
    if isinstance(data, dict) and (record := shape.tagged(data)).choices:
        parts = ((f".{key}", part, record.at([key])) for key, part in data.items())
        return dict(zip(data, each(parts), strict=True))
    return data


def without_file_data(data: object) -> object:
    """Each File has its `size` in place of its data, as in a trace."""
    if isinstance(data, list | tuple):
        return list(map(without_file_data, data))
    if not isinstance(data, dict):
        return data
    if "media_type" in data:
        with suppress(Mismatch):
            return FILE.encode_for_trace(FILE.decode(data))
    return {key: without_file_data(part) for key, part in data.items()}
