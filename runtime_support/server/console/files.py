"""The Files in a page's data. Each is sent on its own, and never as a page of ours."""

from contextlib import suppress
from hashlib import sha256
from typing import Any
from urllib.parse import quote

import msgspec
from starlette.responses import Response

from ...values import FILE, File, Mismatch
from ..wire import PRIVATE, Refused

# A browser runs no script for these. SVG and HTML can hold one, so they are downloads.
_SHOWN_AS = {
    **{f"image/{name}": "image" for name in ("avif", "gif", "jpeg", "png", "webp")},
    "application/pdf": "pdf",
}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'"


class Attachments:
    """Takes the Files out of `data`, and lists where each stood.

    The list is apart from the data, so that no value can pass itself off as an entry.
    """

    def __init__(self, data: object) -> None:
        self._files: dict[str, File] = {}
        self._listed: list[dict[str, object]] = []
        self._rest = self._take(msgspec.to_builtins(data), ())

    def page_data(self) -> dict[str, object]:
        return {**self._rest, "files": self._listed}

    def response(self, key: str) -> Response:
        if (file := self._files.get(key)) is None:
            raise Refused(404, "there is no such file")
        kind = _essence(file)
        how = "inline" if kind in _SHOWN_AS else "attachment"
        headers = {
            **PRIVATE,
            "content-disposition": f"{how}; filename*=UTF-8''{quote(file.name, '')}",
            "content-security-policy": _POLICY,
            "cross-origin-resource-policy": "same-origin",
        }
        sent_as = kind if kind in _SHOWN_AS else "application/octet-stream"
        return Response(file.data, 200, headers, sent_as)

    def _take(self, data: Any, path: tuple[str | int, ...]) -> Any:
        if isinstance(data, list | tuple):
            return [self._take(item, (*path, at)) for at, item in enumerate(data)]
        if not isinstance(data, dict):
            return data
        if "media_type" in data:
            with suppress(Mismatch):
                if isinstance(file := FILE.decode(data), File):
                    self._list(file, path)
                    return None
        return {key: self._take(item, (*path, key)) for key, item in data.items()}

    def _list(self, file: File, path: tuple[str | int, ...]) -> None:
        heading = repr((file.name, file.media_type)).encode()
        key = sha256(heading + file.data).hexdigest()[:32]
        self._files[key] = file
        self._listed.append(
            {
                "path": path,
                "key": key,
                "name": file.name,
                "media_type": file.media_type,
                "size": len(file.data),
                "shown_as": _SHOWN_AS.get(_essence(file)),
            }
        )


def _essence(file: File) -> str:
    return file.media_type.partition(";")[0].strip().lower()
