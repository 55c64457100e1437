"""Each vendor's rules for a request, and the form of its replies.

The shapes follow the types of the official SDKs (openai 3.77, anthropic 2.25).
"""

import json
import re
from types import MappingProxyType

from runtime_support.providers import Anthropic, OpenAI

NAME = r"[A-Za-z0-9_-]{1,64}"
TOKENS = {"input": 10, "output": 5, "cache_read": 20, "cache_write": 30}


class Vendor:
    options = MappingProxyType({})
    token_cap = "max_tokens"

    def __init__(self):
        self.signed = {}

    def at(self, path):
        assert path == self.path
        return self


class Chat(Vendor):
    """Chat completions, with Gemini's rule that a call's signature must come back."""

    provider = OpenAI
    path = "/v1/chat/completions"
    key_header = "authorization"
    cut_off, refused = "length", "content_filter"

    def check(self, body, headers):
        assert body["model"]
        assert body.get("tools") != []
        assert "tools" in body or "tool_choice" not in body
        assert body.get("stream") or "stream_options" not in body
        for tool in body.get("tools", ()):
            assert tool["type"] == "function"
            assert re.fullmatch(NAME, tool["function"]["name"])
            assert tool["function"]["parameters"]["type"] == "object"
        system, *messages = body["messages"]
        assert (system["role"], messages[0]["role"]) == ("system", "user")
        waiting = set()
        for message in messages:
            if message["role"] == "tool":
                assert message.keys() == {"role", "tool_call_id", "content"}
                assert isinstance(message["content"], str)
                waiting.remove(message["tool_call_id"])
                continue
            assert not waiting, "a call has no reply"
            assert message["content"] or message["tool_calls"]
            assert message.get("tool_calls") != []
            waiting = self.check_calls(message)
        assert not waiting, "a call has no reply"

    def check_calls(self, message):
        calls = message.get("tool_calls", [])
        for call in calls:
            assert call["type"] == "function" and 0 < len(call["id"]) <= 40
            assert re.fullmatch(NAME, call["function"]["name"])
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
        thinking = self.signed.get(calls[0]["function"]["arguments"]) if calls else None
        if thinking:
            assert calls[0]["extra_content"] == self.signature(thinking)
            assert message["reasoning_content"] == thinking
        else:
            assert not any("extra_content" in call for call in calls)
            assert message.keys() <= {"role", "content", "tool_calls"}
        assert len({call["id"] for call in calls}) == len(calls)
        return {call["id"] for call in calls}

    def signature(self, thinking):
        return {"google": {"thought_signature": thinking.encode().hex()}}

    def whole(self, says):
        message = {"role": "assistant", "content": says.text or None, "refusal": None}
        if says.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": n, "arguments": a}}
                for id, n, a in says.calls
            ]
        if says.thinking:
            message["reasoning_content"] = self.signed[says.calls[0][2]] = says.thinking
            message["tool_calls"][0]["extra_content"] = self.signature(says.thinking)
        finish = says.finish or ("tool_calls" if says.calls else "stop")
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": "some-model-1",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": 60,
                "completion_tokens": 5,
                "total_tokens": 65,
                "prompt_tokens_details": {
                    "cached_tokens": 20,
                    "cache_write_tokens": 30,
                },
            },
        }

    def events(self, says, body):
        whole = self.whole(says) | {"object": "chat.completion.chunk"}
        usage, [choice] = whole.pop("usage"), whole["choices"]
        deltas = [{"role": "assistant", "content": ""}]
        deltas += [{"reasoning_content": p} for p in says.pieces(says.thinking)]
        deltas += [{"content": piece} for piece in says.pieces(says.text)]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            first = call | {"function": call["function"] | {"arguments": ""}}
            pieces = says.pieces(call["function"]["arguments"])
            for part in [first, *({"function": {"arguments": p}} for p in pieces)]:
                deltas.append({"tool_calls": [{"index": index, **part}]})
        choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"delta": {}, "finish_reason": choice["finish_reason"]})
        events = [whole | {"choices": [{"index": 0, **choice}]} for choice in choices]
        if body.get("stream_options", {}).get("include_usage"):
            events.append(whole | {"choices": [], "usage": usage})
        return [*events, "[DONE]"]


class Messages(Vendor):
    """Anthropic's messages, where thinking must come back unchanged and in place."""

    provider = Anthropic
    path = "/v1/messages"
    key_header = "x-api-key"
    cut_off, refused = "max_tokens", "refusal"

    def check(self, body, headers):
        assert headers["anthropic-version"] and body["model"] and body["max_tokens"] > 0
        assert json.dumps(body).count('"cache_control"') <= 4
        for tool in body.get("tools", ()):
            assert re.fullmatch(NAME, tool["name"])
            assert tool["input_schema"]["type"] == "object"
        assert all(block["text"].strip() for block in body["system"])
        assert body["messages"][0]["role"] == body["messages"][-1]["role"] == "user"
        waiting, used = [], []
        for message in body["messages"]:
            blocks = message["content"]
            assert blocks and "thinking" not in blocks[-1]["type"]
            assert all(b["text"].strip() for b in blocks if b["type"] == "text")
            results = [b["tool_use_id"] for b in blocks[: len(waiting)]]
            assert sorted(results) == sorted(waiting), "results must come first"
            assert all(b["type"] != "tool_result" for b in blocks[len(waiting) :])
            assert all(b["content"] for b in blocks[: len(waiting)])
            waiting = self.check_calls(blocks)
            used += waiting
        assert len(set(used)) == len(used)

    def check_calls(self, blocks):
        calls = [block for block in blocks if block["type"] == "tool_use"]
        for call in calls:
            assert re.fullmatch(NAME, call["id"]) and re.fullmatch(NAME, call["name"])
            assert isinstance(call["input"], dict)
        thinking = self.signed.get(json.dumps(calls[0]["input"])) if calls else None
        if thinking:
            assert blocks[:2] == self.reasoning(thinking)
        else:
            assert not any("thinking" in block["type"] for block in blocks)
        return [call["id"] for call in calls]

    def reasoning(self, thinking):
        signature = thinking.encode().hex()
        return [
            {"type": "thinking", "thinking": thinking, "signature": signature},
            {"type": "redacted_thinking", "data": signature[::-1]},
        ]

    def whole(self, says):
        content = []
        if says.thinking:
            content += self.reasoning(says.thinking)
            self.signed[json.dumps(json.loads(says.calls[0][2]))] = says.thinking
        if says.text:
            content.append({"type": "text", "text": says.text})
        for id, name, arguments in says.calls:
            input = {} if says.finish == self.cut_off else json.loads(arguments or "{}")
            content.append({"type": "tool_use", "id": id, "name": name, "input": input})
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "some-model-1",
            "content": content,
            "stop_reason": says.finish or ("tool_use" if says.calls else "end_turn"),
            "usage": {
                "input_tokens": 10,
                "output_tokens": 5,
                "cache_read_input_tokens": 20,
                "cache_creation_input_tokens": 30,
            },
        }

    def events(self, says, body):
        whole = self.whole(says)
        usage = whole["usage"] | {"output_tokens": 1}
        start = whole | {"content": [], "stop_reason": None, "usage": usage}
        events = [{"type": "message_start", "message": start}, {"type": "ping"}]
        arguments = (call[2] for call in says.calls)
        for index, block in enumerate(whole["content"]):
            blank, deltas = self.split(block, says, arguments)
            at = {"index": index}
            events.append({"type": "content_block_start", **at, "content_block": blank})
            events += [
                {"type": "content_block_delta", **at, "delta": d} for d in deltas
            ]
            events.append({"type": "content_block_stop", **at})
        ending = {"stop_reason": whole["stop_reason"]}
        return [
            *events,
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 5}},
            {"type": "message_stop"},
        ]

    def split(self, block, says, arguments):
        """A block as it starts, and the deltas that fill it."""

        def deltas(kind, field, text):
            return [{"type": f"{kind}_delta", field: p} for p in says.pieces(text)]

        match block["type"]:
            case "text":
                return block | {"text": ""}, deltas("text", "text", block["text"])
            case "tool_use":
                pieces = deltas("input_json", "partial_json", next(arguments))
                return block | {"input": {}}, pieces
            case "thinking":
                pieces = deltas("thinking", "thinking", block["thinking"])
                pieces.append(
                    {"type": "signature_delta", "signature": block["signature"]}
                )
                return block | {"thinking": "", "signature": ""}, pieces
        return block, []


class Responses(Vendor):
    """With `store` false, reasoning must come back sealed, before the item it led to.

    See `response_reasoning_item_param.py` and `function_tool_param.py` in the SDK.
    """

    provider = OpenAI
    options = MappingProxyType({"api": "responses"})
    path = "/v1/responses"
    key_header = "authorization"
    token_cap = "max_output_tokens"
    cut_off, refused = "max_output_tokens", "content_filter"

    def check(self, body, headers):
        assert body["model"] and body["store"] is False and body.get("tools") != []
        chat_only = {"messages", "max_tokens", "reasoning_effort", "stream_options"}
        assert not chat_only & body.keys()
        for tool in body.get("tools", ()):
            assert tool["type"] == "function" and tool["strict"] is False
            assert re.fullmatch(NAME, tool["name"])
            assert tool["parameters"]["type"] == "object"
        items, waiting = body["input"], set()
        for index, item in enumerate(items):
            assert None not in item.values()
            match item.get("type", "message"):
                case "function_call":
                    self.check_call(item)
                    assert item["call_id"] not in waiting
                    waiting.add(item["call_id"])
                case "function_call_output":
                    assert item["output"]
                    waiting.remove(item["call_id"])
                case "reasoning":
                    assert item["encrypted_content"] and "summary" in item
                    assert items[index + 1]["id"], "reasoning needs its following item"
                case "message":
                    assert item["content"] and item["role"] in ("user", "assistant")
                    assert item["role"] == "assistant" or not waiting
        assert not waiting, "a call has no output"
        sent = [item for item in items if item.get("type") == "reasoning"]
        assert all(item in map(self.reasoning, self.signed.values()) for item in sent)
        for item in items:
            if thinking := self.signed.get(item.get("arguments")):
                assert self.reasoning(thinking) in sent

    def check_call(self, call):
        assert re.fullmatch(NAME, call["name"]) and 0 < len(call["call_id"]) <= 64
        assert isinstance(json.loads(call["arguments"]), dict)

    def reasoning(self, thinking):
        return {
            "type": "reasoning",
            "id": "rs_1",
            "summary": [{"type": "summary_text", "text": thinking}],
            "encrypted_content": thinking.encode().hex(),
        }

    def whole(self, says):
        output = []
        if says.thinking:
            self.signed[says.calls[0][2]] = says.thinking
            output.append(self.reasoning(says.thinking) | {"status": None})
        if says.text:
            text = {"type": "output_text", "text": says.text, "annotations": []}
            message = {"type": "message", "id": "msg_1", "role": "assistant"}
            output.append(message | {"status": "completed", "content": [text]})
        for number, (id, name, arguments) in enumerate(says.calls):
            call = {"type": "function_call", "id": f"fc_{number}", "call_id": id}
            output.append(call | {"name": name, "arguments": arguments})
        stopped = says.finish in (self.cut_off, self.refused)
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": "some-model-1",
            "status": "incomplete" if stopped else "completed",
            "incomplete_details": {"reason": says.finish} if stopped else None,
            "error": None,
            "output": output,
            "usage": {
                "input_tokens": 60,
                "input_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 30},
                "output_tokens": 5,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": 65,
            },
        }

    def events(self, says, body):
        whole = self.whole(says)
        begun = whole | {"status": "in_progress", "output": [], "usage": None}
        events = [{"type": "response.created", "response": begun}]
        for index, item in enumerate(whole["output"]):
            blank, kind, text = {
                "reasoning": (
                    {"encrypted_content": ""},
                    "reasoning_summary_text",
                    says.thinking,
                ),
                "message": ({"content": []}, "output_text", says.text),
                "function_call": (
                    {"arguments": ""},
                    "function_call_arguments",
                    item.get("arguments"),
                ),
            }[item["type"]]
            at = {"output_index": index}
            events.append(
                {"type": "response.output_item.added", **at, "item": item | blank}
            )
            delta = {"type": f"response.{kind}.delta", **at, "item_id": item["id"]}
            events += [delta | {"delta": piece} for piece in says.pieces(text)]
            events.append({"type": "response.output_item.done", **at, "item": item})
        return [*events, {"type": f"response.{whole['status']}", "response": whole}]
