"""What a model's plain text holds besides an answer: its thinking, or a botched call.

A server that does not know a model's template passes both on as text.
"""

import re
from collections.abc import Callable, Sequence

from ..provider import ToolSpec

_THINKING_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>"}
_THINKING = r"(?s)\s*(?:<(think|thinking)>.*?(?:</\1>|\Z)\s*)+"
# Some templates open the block themselves, so that only its end is in the reply.
_LONE_END = "\n</think>\n"

# How the templates of Qwen, Llama, Mistral, DeepSeek, Kimi, gpt-oss and Claude begin.
_CALL_TAGS = (
    "<tool_call>",
    "<function=",
    "<|python_tag|>",
    "[TOOL_CALLS]",
    "<\uff5ctool",
    "<\uff5cDSML",
    "<|tool_call",
    "<|channel|>",
    "<function_calls>",
    "<invoke",
)
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_FIRST_KEYS = (*_NAME_KEYS, "type", "id", "tool_calls", "arguments", "parameters")
_JSON_CALL_STARTS = tuple(
    f'{fence}{bracket}{{"{key}"'
    for fence in ("", "```", "```json")
    for bracket in ("", "[")
    for key in _FIRST_KEYS
)
_CALL_STARTS = _CALL_TAGS + _JSON_CALL_STARTS
_LONGEST_START = 100  # with its white space

# In backticks, a tag is being talked about.
_TAGGED = "(?<!`)(?:" + "|".join(map(re.escape, _CALL_TAGS)) + ")"
_NAMED = rf'"(?:{"|".join(_NAME_KEYS)})"\s*:\s*"(?:functions\.)?([\w-]+)"'
_ARGUMENTS = r'"(?:arguments|parameters|args|input|action_input)"\s*:'
_JSON_CALL = r'\s*(?:```\w*\s*)?(?:\[\s*)?\{\s*"name"\s*:\s*"[^"]*"\s*,\s*"arguments"'
_PYTHON_CALL = r"\[?([\w-]+)\((?:\w+ ?=|\{|\))"


def without_thinking(text: str) -> str:
    """The text after the blocks of thinking that open it."""
    if "think" not in text:
        return text
    before, end, after = text.partition(_LONE_END)
    if end and "<think>" not in before:
        text = after.lstrip()
    blocks = re.match(_THINKING, text)
    return text[blocks.end() :] if blocks else text


def is_written_call(text: str, tools: Sequence[ToolSpec]) -> bool:
    """Whether the model meant to call. It never runs, as it may be a quotation."""
    names = {tool["name"] for tool in tools}
    if re.search(_TAGGED, text) or re.match(_JSON_CALL, text):
        return True
    if (python := re.match(_PYTHON_CALL, text.lstrip())) and python[1] in names:
        return True
    named = not names.isdisjoint(re.findall(_NAMED, text))
    return named and re.search(_ARGUMENTS, text) is not None


class AnswerFilter:
    """Passes on a streamed answer, less its thinking and all that may be a call.

    What it still holds when the reply ends is reported if it proves to be the answer.
    """

    def __init__(
        self,
        tools: Sequence[ToolSpec],
        on_text: Callable[[str], None],
        on_reasoning: Callable[[str], None],
    ) -> None:
        self._on_text = on_text
        self._on_reasoning = on_reasoning
        calls = [f"{open}{tool['name']}(" for tool in tools for open in ("", "[")]
        self._python_calls = tuple(calls)
        self._held = ""
        self._awaited_end: str | None = None
        self._thought = self._begun = self._stopped = False

    def __call__(self, piece: str) -> None:
        if self._stopped:
            return
        self._held += piece
        if self._begun or self._passed_opening():
            self._begun = True
            self._release()

    def _passed_opening(self) -> bool:
        """Take any thinking off the front, and say whether the answer has begun."""
        while self._passed_thinking():
            start = self._held.lstrip()
            if tag := _thinking_tag(start):
                self._held, self._awaited_end = start[len(tag) :], _THINKING_TAGS[tag]
                self._thought = True
                continue
            if self._thought:
                self._held = start
            self._stopped = start.startswith(self._python_calls)
            openings = (*_THINKING_TAGS, *self._python_calls)
            return not (self._stopped or any(o.startswith(start) for o in openings))
        return False

    def _passed_thinking(self) -> bool:
        if end := self._awaited_end:
            thinking, found, self._held = self._held.partition(end)
            if found:
                self._awaited_end = None
            elif (cut := thinking.rfind("<")) >= 0 and end.startswith(thinking[cut:]):
                thinking, self._held = thinking[:cut], thinking[cut:]
            self._on_reasoning(thinking)
        return self._awaited_end is None

    def _release(self) -> None:
        text, end = self._held, len(self._held)
        for found in re.finditer(r"[<\[{`]", text):
            start = found.start()
            squeezed = "".join(text[start : start + _LONGEST_START].split())
            self._stopped = squeezed.startswith(_CALL_STARTS)
            undecided = len(text) - start < _LONGEST_START and any(
                opening.startswith(squeezed) for opening in _CALL_STARTS
            )
            if self._stopped or undecided:
                end = start
                break
        self._held = text[end:]
        self._on_text(text[:end])


def _thinking_tag(text: str) -> str | None:
    return next((tag for tag in _THINKING_TAGS if text.startswith(tag)), None)
