"""What particular services refuse, beyond their wire format. Each names its source."""

import json
import re
from hashlib import sha256
from typing import ClassVar

from tests.providers.server import Http, Refused
from tests.providers.vendors import Chat, Messages, Responses


class Kimi(Chat):
    """No forced call: `MoonshotAIProvider.model_profile` in pydantic-ai 2.85."""

    def check(self, body, headers):
        assert body.get("tool_choice", "auto") == "auto"
        super().check(body, headers)


class DeepSeek(Kimi):
    """While it thinks, each reply must come back with `reasoning_content`, even empty.

    `DeepSeekProvider.model_profile` in pydantic-ai 2.85.
    """

    def check(self, body, headers):
        replies = [m for m in body["messages"] if m["role"] == "assistant"]
        if not all("reasoning_content" in reply for reply in replies):
            raise Refused("The `reasoning_content` must be passed back to the API.")
        super().check(body, headers)

    def check_calls(self, message):
        return {call["id"] for call in message.get("tool_calls", ())}

    def whole(self, says):
        whole = super().whole(says)
        whole["choices"][0]["message"].setdefault("reasoning_content", "")
        return whole

    def events(self, says, body):
        thought = {"choices": [{"delta": {"reasoning_content": ""}}]}
        return [thought, *super().events(says, body)]


class Mistral(Chat):
    """No user straight after a tool, and ids of nine letters and digits.

    `profiles/mistral.py` in pydantic-ai 2.85.
    """

    def check(self, body, headers):
        roles = " ".join(message["role"] for message in body["messages"])
        assert "tool user" not in roles
        for message in body["messages"]:
            for call in message.get("tool_calls", ()):
                assert re.fullmatch(r"[A-Za-z0-9]{9}", call["id"])
        super().check(body, headers)


class OldServer(Chat):
    """It forbids fields that it does not know, in the way of any FastAPI server."""

    def check(self, body, headers):
        if "stream_options" in body:
            problem = {"type": "extra_forbidden", "loc": ["body", "stream_options"]}
            raise Refused({"detail": [problem]}, 422)
        super().check(body, headers)


class Ollama(Chat):
    """It takes a prompt of any length, and keeps its end. As Ollama 0.24 answers."""

    pages: ClassVar = {
        "/api/ps": Http(body={"models": [{"name": "m:latest", "context_length": 2000}]})
    }

    def whole(self, says):
        return super().whole(says) | {"system_fingerprint": "fp_ollama"}


class Gateway(Chat):
    """OpenAI behind another host, with a model that takes no tools while it reasons.

    `openai_chat_function_tools_require_reasoning_off` in pydantic-ai 2.85, and
    https://github.com/openai/openai-openapi/issues/541 for the wording.
    """

    def __init__(self, has_responses=True):
        super().__init__()
        self.responses = has_responses and Responses()

    def at(self, path):
        if path == self.path:
            return self
        if not self.responses:
            raise Refused("Unknown route.", 404)
        return self.responses.at(path)

    def check(self, body, headers):
        if "max_tokens" in body:
            raise Refused(
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead.",
                param="max_tokens",
            )
        if body.get("reasoning_effort") != "none":
            raise Refused(
                "Function tools with reasoning_effort are not supported for this model "
                "in /v1/chat/completions. To use function tools, use /v1/responses or "
                "set reasoning_effort to 'none'.",
                param="reasoning_effort",
            )
        super().check(body, headers)


class BindingClaude(Messages):
    """A thinking block holds only under the same system, tools and earlier messages.

    Blocks may be left out from the start of a history, but not from its middle:
    https://platform.claude.com/docs/build-with-claude/preserved-thinking
    """

    def check(self, body, headers):
        plain = json.loads(json.dumps(body), object_hook=_without_cache_mark)
        prefix, previous = [plain["system"], plain.get("tools")], None
        for message in plain["messages"]:
            for block in message["content"]:
                if block["type"] != "thinking":
                    prefix.append([message["role"], block])
                    continue
                digest, _, follows = block["signature"].partition(" ")
                if digest != _digest(prefix) or previous not in (None, follows):
                    raise Refused(
                        "Invalid `signature` in `thinking` block. "
                        "The block is bound to a different conversation."
                    )
                previous = digest
        self.next_signature = f"{_digest(prefix)} {previous}"
        super().check(body, headers)

    def check_calls(self, blocks):
        return [block["id"] for block in blocks if block["type"] == "tool_use"]

    def reasoning(self, thinking):
        signature = self.next_signature
        return [{"type": "thinking", "thinking": thinking, "signature": signature}]


def _without_cache_mark(fields):
    return {name: value for name, value in fields.items() if name != "cache_control"}


def _digest(prefix):
    return sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()
