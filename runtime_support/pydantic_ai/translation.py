"""Our messages as pydantic-ai's, and its responses as our replies."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from ..provider import (
    AssistantMessage,
    Finish,
    Message,
    Reply,
    Request,
    ToolMessage,
    UserMessage,
)
from ..providers.files import parts_of
from ..providers.history import arguments_of, filled, own_state, wire_name
from ..providers.wire import tokens_within
from ..values import json_text

_FINISHES: dict[str | None, Finish] = {
    "length": "cut_off",
    "content_filter": "refused",
    "error": "broken",
}


class _Translated:
    """The first `count` messages of one conversation."""

    def __init__(self) -> None:
        self.count = 0
        self.messages: list[ModelMessage] = []
        self.called: dict[str, str] = {}  # the tool that each call's id names


class Translation:
    """For one model. `origin` marks the opaque state that is its own."""

    def __init__(self, origin: str) -> None:
        self._origin = origin

    def messages(self, request: Request) -> list[ModelMessage]:
        done = request.memo.get(self._origin)
        if not isinstance(done, _Translated):
            done = request.memo[self._origin] = _Translated()
        messages = request.messages
        done.messages += self._translate(messages[done.count :], done.called)
        done.count = len(messages)
        return list(done.messages)

    def reply(self, response: ModelResponse) -> Reply:
        usage = response.usage
        reply: Reply = {
            "finish": _FINISHES.get(response.finish_reason, "done"),
            "text": "".join(
                p.content for p in response.parts if isinstance(p, TextPart)
            ),
            "tokens": tokens_within(
                usage.input_tokens,
                usage.output_tokens,
                usage.cache_read_tokens,
                usage.cache_write_tokens,
            ),
        }
        if response.model_name:
            reply["model"] = response.model_name
        if reply["finish"] != "done":
            return reply
        reply["calls"] = [
            {
                "id": call.tool_call_id,
                "name": call.tool_name,
                "arguments": _arguments(call),
            }
            for call in response.tool_calls
        ]
        # Signatures ride on thinking, or as with Gemini on any part.
        if any(
            isinstance(p, ThinkingPart) or p.provider_details for p in response.parts
        ):
            kept = ModelMessagesTypeAdapter.dump_python(
                [response], mode="json", exclude_none=True
            )
            reply["opaque"] = {"origin": self._origin, "responses": kept}
        return reply

    def _translate(
        self, messages: Sequence[Message], called: dict[str, str]
    ) -> Iterator[ModelMessage]:
        asked: list[ModelRequestPart] = []
        for message in messages:
            if message["role"] != "assistant":
                asked.append(_request_part(message, called))
                continue
            if asked:
                yield ModelRequest(asked)
                asked = []
            called |= {call["id"]: wire_name(call["name"]) for call in message["calls"]}
            yield self._response(message)
        if asked:
            yield ModelRequest(asked)

    def _response(self, message: AssistantMessage) -> ModelResponse:
        calls = (
            ToolCallPart(wire_name(call["name"]), arguments_of(call), call["id"])
            for call in message["calls"]
        )
        match ModelMessagesTypeAdapter.validate_python(
            own_state(message, self._origin).get("responses", [])
        ):
            case [ModelResponse() as kept]:
                return replace(kept, parts=[_renewed(p, calls) for p in kept.parts])
        speaks = message["text"].strip() or not message["calls"]
        text = [TextPart(filled(message["text"]))] if speaks else []
        return ModelResponse([*text, *calls])


def _renewed(
    part: ModelResponsePart, calls: Iterator[ToolCallPart]
) -> ModelResponsePart:
    """The loop may have given a call another id."""
    if isinstance(part, ToolCallPart) and (call := next(calls, None)):
        call.id, call.provider_name = part.id, part.provider_name
        call.provider_details = part.provider_details
        return call
    return part


def _request_part(
    message: UserMessage | ToolMessage, called: dict[str, str]
) -> ModelRequestPart:
    text = filled(message["text"])
    files = [
        (
            part.content
            if part.kind == "text"
            else BinaryContent(b64decode(part.content), media_type=part.media_type)
        )
        for part in parts_of(message)
    ]
    content = [text, *files] if files else text
    if message["role"] == "user":
        return UserPromptPart(content)
    return ToolReturnPart(
        called[message["id"]],
        content,
        message["id"],
        outcome="failed" if message["error"] else "success",
    )


def _arguments(call: ToolCallPart) -> str:
    """As the model wrote them: the loop, not the library, says what is wrong."""
    return (
        call.args or "{}" if isinstance(call.args, str) else json_text(call.args or {})
    )
