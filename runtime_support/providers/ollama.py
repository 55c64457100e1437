"""Ollama drops the start of a long prompt without a word, so it is asked its window.

It tells that only of a model that is loaded, and so only after a first reply.
https://github.com/ollama/ollama/issues/4967
"""

from contextlib import suppress

import msgspec

from ..deciding.view import BYTES_A_TOKEN, size_of, text_size
from ..provider import Request
from ..values import json_text
from .endpoint import Endpoint
from .faults import Fault

FINGERPRINT = "fp_ollama"


class _Model(msgspec.Struct):
    name: str
    context_length: int = 0


class _Loaded(msgspec.Struct):
    models: list[_Model] = []

    def whole(self, body: bytes) -> None:
        self.models = msgspec.json.decode(body, type=_Loaded).models

    def event(self, data: bytes) -> bool:
        return True


async def window_of(endpoint: Endpoint, model: str) -> int | None:
    loaded = _Loaded()
    with suppress(Fault):  # A proxy may pass on only the compatible API.
        await endpoint.send("/../api/ps", None, loaded, streaming=False)
    names = model.lower(), f"{model.lower()}:latest"
    windows = (m.context_length for m in loaded.models if m.name.lower() in names)
    return next((window for window in windows if window > 0), None)


def overflows(request: Request, window: int) -> bool:
    fixed = text_size(request.instructions + json_text(request.tools))
    return fixed + sum(map(size_of, request.messages)) > window * BYTES_A_TOKEN
