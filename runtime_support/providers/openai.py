"""OpenAI, and the many servers that speak one of its two formats."""

from typing import Literal, Unpack

from ..errors import SetupError
from .base import HttpProvider, Options
from .chat import Chat
from .faults import Quirk
from .wire import Wire

# Responses has no such settings, so a host that gives one is asking for the other API.
_CHAT_SETTINGS = {
    *("seed", "stop", "frequency_penalty", "presence_penalty", "logit_bias"),
    *("logprobs", "prediction", "web_search_options", "modalities", "audio"),
}
_RESPONSES_PATH = "/responses"
_CHAT_QUIRKS = ("new_token_cap", "no_stream_options", "reasoning_on_every_reply")


class OpenAI(HttpProvider):
    """OpenAI, or with `base_url` Azure, Gemini, OpenRouter, Ollama, vLLM or llama.cpp.

    `api` is Responses on OpenAI's and Azure's hosts, and chat completions elsewhere.
    `decisions="json"` asks for JSON under a schema in place of tool calls, which suits
    small local models.
    """

    vendor = "openai"
    default_url = "https://api.openai.com/v1"
    key_variable = "OPENAI_API_KEY"
    url_variable = "OPENAI_BASE_URL"
    _path_endings = (Chat.path, _RESPONSES_PATH)

    def __init__(
        self,
        model: str,
        *,
        api: Literal["responses", "chat"] | None = None,
        decisions: Literal["tools", "json"] = "tools",
        **options: Unpack[Options],
    ) -> None:
        if api not in (None, "responses", "chat"):
            raise SetupError(f'api must be "responses" or "chat", not {api!r}')
        if decisions not in ("tools", "json"):
            raise SetupError(f'decisions must be "tools" or "json", not {decisions!r}')
        if decisions == "json" and api == "responses":
            raise SetupError('decisions="json" needs api="chat"')
        self._api = "chat" if decisions == "json" else api
        self._decisions = decisions
        super().__init__(model, **options)

    @property
    def configuration(self) -> object:
        return super().configuration, self._api, self._decisions

    @staticmethod
    def _key_header(key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def _make_wire(self, quirks: frozenset[Quirk]) -> Wire:
        # One gateway serves many vendors, so a signature holds only for its own model.
        origin, settings = f"{self._host} {self.model}", self._settings
        if "no_responses" in quirks:
            # Without reasoning, some of these models do take tools here.
            settings = {"reasoning_effort": "none", **settings}
        elif "tools_need_responses" in quirks or self._first_api() == "responses":
            from .responses import Responses

            return Responses(origin, self.model, self._max_tokens, settings, quirks)
        if self._is_openai():
            quirks |= {"new_token_cap"}
        kind = Chat
        if self._decisions == "json":
            from .json_decisions import JsonDecisions

            kind = JsonDecisions
        return kind(origin, self.model, self._max_tokens, settings, quirks)

    def _mends(self, wire: Wire, quirk: Quirk) -> bool:
        if isinstance(wire, Chat):
            moves = quirk == "tools_need_responses" and self._api is None
            return moves or quirk in _CHAT_QUIRKS
        if quirk == "no_responses":
            return "tools_need_responses" in self._quirks
        return quirk == "no_include"

    def _first_api(self) -> str:
        path = self._given_path
        if self._api or path.endswith(_RESPONSES_PATH):
            return self._api or "responses"
        # On Azure, these two are the older APIs, which have only chat completions.
        is_chat = path.endswith((Chat.path, "/models")) or "/deployments/" in path
        has_chat_settings = not _CHAT_SETTINGS.isdisjoint(self._settings)
        is_responses = self._is_openai() and not (is_chat or has_chat_settings)
        return "responses" if is_responses else "chat"

    def _is_openai(self) -> bool:
        azure = (".openai.azure.com", ".cognitiveservices.azure.com", ".ai.azure.com")
        return self._at_home or self._host.endswith((".openai.com", *azure))
