"""What a failed attempt means: fix the set-up, give up, or wait and ask again."""

import math
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal, TypeAlias

import msgspec

from ..errors import ProviderError
from ..running.secrecy import NO_SECRETS
from ..values import json_text

# "key" and "setup" need a person. "transient" may pass, and "final" will not. The rest
# are about this one request: "broken" is the model's own slip in writing a call, and
# "stale" is reasoning that is no longer accepted back.
Kind: TypeAlias = Literal[
    "key", "setup", "transient", "final", "rejected", "too_long", "broken", "stale"
]
# What a server turns out to need, which its address does not tell.
Quirk: TypeAlias = Literal[
    "new_token_cap",
    "tools_need_responses",
    "no_responses",
    "no_stream_options",
    "no_include",
    "reasoning_on_every_reply",
]

# Seconds. The official SDKs use the same three.
FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 8.0
LONGEST_WAIT = 120.0

LONGEST_EXCERPT = 700
# Shorter values, like the "x" that a local server takes as a key, occur in any text.
SHORTEST_SECRET = 6

# Vendors report these under statuses that would otherwise mean something else: OpenAI
# an empty account as 429, Anthropic as 400, and Gemini a bad key as 400. Each is
# matched at the start of a code or a message, where nothing that a model wrote stands.
_BAD_KEY = r"API_KEY_INVALID|API key not valid|Please pass a valid API key"
_NO_CREDIT = (
    r"insufficient_quota|billing_(error|not_active|hard_limit)|credit_balance"
    r"|\w+_(spend|usage)_limit_|usage_limit_reached|exceeded_current_quota"
    r"|Your credit balance|You have reached your specified"
)
_NO_MODEL = r"model_not_found|\S+ is not a valid model"
# From Groq, llama.cpp and Ollama. What follows it is the model's.
_BROKEN_CALL = (
    r"tool_use_failed|output_parse_failed|Failed to parse (input|tool call)"
    r"|error parsing tool call"
)
# From llama.cpp and Ollama as 500, and from OpenRouter as 404.
_NO_PICTURES = (
    r"image input is not supported|Failed to load image|this model is missing data"
    r"|No endpoints found that support image"
)
_TOO_LONG_CODE = (
    r"context_length_exceeded|exceed_context_size|request_too_large"
    r"|string_above_max_length|Context size has been exceeded"
)

# These are looked for in the server's own words, when it refuses a request.
_TOO_LONG = (
    r"(?i)maximum (context|prompt) length|(prompt|input) is too long|prompt too long"
    r"|reduce the length of the messages|ContextWindowExceeded|input token count"
    r"|exceed(s|ed)? (the )?(available |max |model )?(context|token limit)"
    r"|(greater|larger) than the (max )?context|context window exceeds limit"
    r"|input tokens exceed|number of tokens allowed"
)
_WINDOW = (
    r"(?:maximum (?:context|prompt) length is|tokens >|tokens allowed|context size) "
    r"\(?(\d{3,9})\b"
)
_STALE = (
    r"bound to a different conversation|Invalid `?signature`? in `?thinking"
    r"|invalid_encrypted_content|encrypted content .*could not be"
)
_QUIRKS: dict[Quirk, str] = {
    "tools_need_responses": r"/v1/responses",
    "new_token_cap": r"max_completion_tokens",
    "no_stream_options": r"stream_options",
    "no_include": r"Encrypted content is not supported|^include$",
    "reasoning_on_every_reply": r"reasoning_content",
}
# Quoted phrases and JSON may be the request's own content, echoed.
_QUOTATION = r"""(?s)(?<!\w)(['"`])(?:(?!\1)\S)*+\s.*?(\1|$)|\{.*"""
_LONGEST_READ = 2000

# An error inside a successful response has no status of its own, only a type or code.
_STATUS_OF_CODE = {
    r"authentication_error|invalid_api_key": 401,
    r"permission_error": 403,
    r"not_found_error": 404,
    r"rate_limit_\w+": 429,
    r"invalid_\w+|\w*image_\w+|\w+_policy(_violation)?|data_residency_mismatch": 400,
}


class Fault(Exception):
    """A failed attempt. Its text may hold a key, so it never leaves this package."""

    def __init__(self, kind: Kind, text: str) -> None:
        super().__init__(text)
        self.kind = kind
        self.wait: float | None = None
        self.quirk: Quirk | None = None
        self.context_tokens: int | None = None


class _Report:
    """An error's body, with what the server says kept apart from what it quotes."""

    def __init__(self, body: bytes) -> None:
        self.codes: list[str] = []
        self.messages: list[str] = []
        self.wait: float | None = None
        self.flagged = False
        self._read(body.decode(errors="replace"), nested=False)
        self.words = [
            re.sub(_QUOTATION, "", message[:_LONGEST_READ]) for message in self.messages
        ]

    def begins(self, pattern: str) -> bool:
        return any(re.match(pattern, text) for text in self.codes + self.words)

    def says(self, pattern: str) -> re.Match[str] | None:
        found = (re.search(pattern, text) for text in self.codes + self.words)
        return next(filter(None, found), None)

    def _read(self, text: str, nested: bool) -> None:
        try:
            error = msgspec.json.decode(text)
        except (ValueError, RecursionError):
            error = None
        if isinstance(error, list) and error:  # as Gemini's is
            error = error[0]
        if isinstance(error, dict):
            error = error.get("error") or error
        fields = error if isinstance(error, dict) else {"message": error}
        message = fields.get("message") or fields.get("detail")
        self.messages.append(message if isinstance(message, str) else text)
        for part in [fields, *_objects(fields.get("details"))]:
            names = ("code", "type", "param", "reason", "error_code")
            self.codes += [c for c in map(part.get, names) if isinstance(c, str)]
            if delay := part.get("retryDelay"):
                self.wait = _wait_in_words(f"retry in {delay}")
        # Mistral, and servers made with FastAPI, list the fields that they refuse.
        listed = message.get("detail") if isinstance(message, dict) else message
        self.codes += [f"at {problem.get('loc')}" for problem in _objects(listed)]
        for metadata in _objects(fields.get("metadata")):  # OpenRouter's
            self.flagged = "flagged_input" in metadata or "reasons" in metadata
            if (raw := metadata.get("raw")) and not nested:
                inner = raw if isinstance(raw, str) else json_text(raw)
                self._read(inner, nested=True)


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> Fault:
    """The fault that an unsuccessful response reports."""
    if 300 <= status < 400:
        return Fault(
            "setup",
            f"redirected the request ({status}), and redirects are not followed. "
            "Set base_url to the final address",
        )
    report = _Report(body)
    kind, fix = _meaning(status, report)
    told = headers.get("x-should-retry")
    if told == "true" and kind == "rejected":
        kind = "transient"
    elif told == "false" and kind == "transient":
        kind = "final"
    fault = Fault(kind, f"answered {status}{fix}: {': '.join(report.messages)}")
    waits = _wait_in_headers(headers), report.wait, *map(_wait_in_words, report.words)
    fault.wait = next((wait for wait in waits if wait is not None), None)
    if kind == "rejected":
        fault.quirk = next((q for q, p in _QUIRKS.items() if report.says(p)), None)
    elif status in (404, 405) and not report.begins(_NO_MODEL):
        fault.quirk = "no_responses"
    elif kind == "too_long" and (window := report.says(_WINDOW)):
        fault.context_tokens = int(window[1])
    return fault


def from_event(error: object) -> Fault:
    """The fault that an `error` member reports after a status of 200."""
    fields = error if isinstance(error, dict) else {}
    code, kind = str(fields.get("code")), str(fields.get("type"))
    implied = (
        status
        for name in (code, kind)
        for pattern, status in _STATUS_OF_CODE.items()
        if re.fullmatch(pattern, name)
    )
    status = int(code) if re.fullmatch("[45][0-9]{2}", code) else next(implied, 500)
    return from_response(status, {}, msgspec.json.encode({"error": error}))


def retryable(
    text: str, asked_wait: float | None, attempt: int, max_retries: int
) -> ProviderError:
    """The error for a fault that may pass: it says when to ask again, if at all."""
    from random import uniform

    # Doubling waits, spread out so that a batch does not come back all at once.
    longest = min(FIRST_BACKOFF * 2.0 ** min(attempt, 32), LONGEST_BACKOFF)
    wait = uniform(longest / 2, longest) if asked_wait is None else asked_wait
    if attempt >= max_retries:
        error = ProviderError(f"{text} (attempt {attempt + 1}, the last)")
    elif wait > LONGEST_WAIT:
        error = ProviderError(f"{text} (it asks for a wait of {wait:.0f} s)")
    else:
        error = ProviderError(text, retry_after=wait)
    error.unavailable = True
    return error


def rejection(text: str) -> ProviderError:
    """The error for a request that is itself at fault, and so would fail anywhere."""
    error = ProviderError(text)
    error.unavailable = False
    return error


def excerpt(text: str, secrets: Iterable[str]) -> str:
    """A server's words made fit for an error: one short line with no credential."""
    long_enough = {secret for secret in secrets if len(secret) >= SHORTEST_SECRET}
    text = NO_SECRETS.beside(long_enough).scrub(text)
    shown = (c if c.isprintable() else " " for c in text[:LONGEST_EXCERPT])
    return " ".join("".join(shown).split()).rstrip(".: ")


def _meaning(status: int, report: _Report) -> tuple[Kind, str]:
    if report.begins(_BROKEN_CALL):
        return "broken", ""
    if report.begins(_NO_PICTURES):
        return "rejected", ""
    if status == 401 or report.begins(_BAD_KEY):
        return "key", ""
    if status == 402 or report.begins(_NO_CREDIT):
        return "setup", " (check the account's credit and spending limits)"
    if status in (404, 405) or report.begins(_NO_MODEL):
        return "setup", " (check the model's name and base_url)"
    # OpenRouter answers 403 to one flagged input, which must not stop a whole batch.
    flagged = report.flagged or report.says("flagged")
    if status == 407 or (status == 403 and not flagged):
        return "setup", " (check the key's permissions, and any proxy's)"
    if status == 413 or report.begins(_TOO_LONG_CODE):
        return "too_long", ""
    if status in (408, 409, 429):  # A limit on the rate also speaks of tokens.
        return "transient", ""
    if report.says(_TOO_LONG):
        return "too_long", ""
    if status >= 500:
        return "transient", ""
    return "stale" if report.says(_STALE) else "rejected", ""


def _objects(found: object) -> list[dict[str, object]]:
    listed = found if isinstance(found, list) else [found]
    return [each for each in listed if isinstance(each, dict)]


def _wait_in_headers(headers: Mapping[str, str]) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            wait = float(headers[name]) / per_second
            if 0 <= wait < math.inf:
                return wait
    with suppress(ValueError, OverflowError):
        if moment := parsedate_tz(headers.get("retry-after")):
            return max(0.0, mktime_tz(moment) - time.time())
    return None


def _wait_in_words(text: str) -> float | None:
    """Reads prose such as "try again in 1m2.5s"."""
    found = re.search(
        r"(?i)(?:try again|retry) (?:in|after) "
        r"(?:(\d{1,9})m)?(\d{1,9}(?:\.\d+)?) ?(ms|s)",
        text,
    )
    if found is None:
        return None
    minutes, number, unit = found.groups("0")
    return 60 * int(minutes) + float(number) / (1000 if unit == "ms" else 1)
