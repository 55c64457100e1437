"""Anthropic, and the servers that speak its format."""

from typing import Unpack

from .base import HttpProvider, Options
from .faults import Quirk
from .wire import Wire

API_VERSION = "2026-10-21"
# That version refuses these, so a host that sets one is asking for the one before it.
_SAMPLING, _VERSION_WITH_SAMPLING = ("temperature", "top_p", "top_k"), "2023-06-01"
# The API has no default. Thinking counts against it too.
MAX_TOKENS = 16_000


class Anthropic(HttpProvider):
    """Claude, or with `base_url` any server of the messages API.

    Each turn caches the prompt for the next, unless `cache` is False.
    """

    vendor = "anthropic"
    default_url = "https://api.anthropic.com"
    key_variable = "ANTHROPIC_API_KEY"
    url_variable = "ANTHROPIC_BASE_URL"
    _path_endings = ("/messages", "/v1")

    def __init__(
        self, model: str, *, cache: bool = True, **options: Unpack[Options]
    ) -> None:
        self._cache = cache
        super().__init__(model, **options)

    @staticmethod
    def _key_header(key: str) -> dict[str, str]:
        """Tokens that expire are taken only as bearers, and Foundry's keys never."""
        if key.startswith("sk-ant-oat"):  # Anthropic's own, by OAuth or federation
            beta = "oauth-2025-04-20"
            return {"authorization": f"Bearer {key}", "anthropic-beta": beta}
        is_jwt = key.startswith("eyJ")  # such as Entra's
        return {"authorization": f"Bearer {key}"} if is_jwt else {"x-api-key": key}

    def _own_headers(self) -> dict[str, str]:
        samples = any(self._settings.get(name) is not None for name in _SAMPLING)
        return {"anthropic-version": _VERSION_WITH_SAMPLING if samples else API_VERSION}

    def _make_wire(self, quirks: frozenset[Quirk]) -> Wire:
        from .messages import Messages

        cap = MAX_TOKENS if self._max_tokens is None else self._max_tokens
        defaults = {"model": self.model, "max_tokens": cap}
        wire = Messages(f"anthropic {self._host}", defaults, self._settings)
        wire.caches = self._cache
        # 10 MiB once it is base64, and half of that on Bedrock and Google Cloud.
        wire.largest_image = 7_864_320 if self._at_home else 3_932_160
        return wire
