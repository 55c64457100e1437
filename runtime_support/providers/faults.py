"""What a failed attempt means: fix the set-up, give up, or wait and ask again."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, TypeAlias

import msgspec

# "key" and "setup" need a person. "final" fails this turn. "transient" may pass.
Kind: TypeAlias = Literal["key", "setup", "final", "transient"]

# Seconds. The official SDKs use the same three.
FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 8.0
LONGEST_WAIT = 120.0

# Vendors report these under statuses that would otherwise mean something else: OpenAI
# an empty account as 429, Anthropic as 400, and Gemini a bad key as 400.
_BAD_KEY = r"API_KEY_INVALID|API key not valid|pass a valid API key"
_NO_CREDIT = (
    r"insufficient_quota|billing_(error|not_active|hard_limit)|credit.balance"
    r"|(spend|usage)_limit_exceeded|specified (workspace )?API usage limits"
)
_NO_MODEL = r"model_not_found|is not a valid model"

# An error inside a successful response has no status of its own, only a type.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
}


class Fault(Exception):
    """A failed attempt. Its text may hold a key, so it never leaves this package."""

    def __init__(self, kind: Kind, text: str, wait: float | None = None) -> None:
        super().__init__(text)
        self.kind = kind
        self.wait = wait


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> Fault:
    """The fault that an unsuccessful response reports."""
    if 300 <= status < 400:
        return Fault(
            "setup",
            f"redirected the request ({status}), and redirects are not followed. "
            "Set base_url to the final address",
        )
    text = body.decode(errors="replace")
    kind, fix = _meaning(status, text)
    if kind in ("final", "transient") and (told := headers.get("x-should-retry")):
        kind = "transient" if told == "true" else "final"
    wait = _wait_in_headers(headers)
    return Fault(
        kind,
        f"answered {status}{fix}: {_message(body) or text}",
        _wait_in_body(text) if wait is None else wait,
    )


def from_event(error: object) -> Fault:
    """The fault that an `error` member reports after a status of 200."""
    fields = error if isinstance(error, dict) else {}
    code = fields.get("code")
    if not isinstance(code, int) or not 400 <= code < 600:
        code = _STATUS_OF_TYPE.get(str(fields.get("type")), 500)
    return from_response(code, {}, msgspec.json.encode({"error": error}))


def backoff(attempt: int) -> float:
    """Doubling waits, spread out so that a batch does not come back all at once."""
    from random import uniform

    longest = min(FIRST_BACKOFF * 2.0 ** min(attempt, 32), LONGEST_BACKOFF)
    return uniform(longest / 2, longest)


def _meaning(status: int, text: str) -> tuple[Kind, str]:
    if status == 401 or re.search(_BAD_KEY, text):
        return "key", ""
    if status == 402 or re.search(_NO_CREDIT, text):
        return "setup", " (check the account's credit and spending limits)"
    if status in (404, 405) or re.search(_NO_MODEL, text):
        return "setup", " (check the model's name and base_url)"
    # OpenRouter answers 403 to one flagged input, which must not stop a whole batch.
    if status == 407 or (status == 403 and "flagged" not in text):
        return "setup", " (check the key's permissions, and any proxy's)"
    return "transient" if status in (408, 409, 429) or status >= 500 else "final", ""


def _message(body: bytes) -> str | None:
    try:
        found = msgspec.json.decode(body)
    except (ValueError, RecursionError):
        return None
    if isinstance(found, list) and found:  # as Gemini's is
        found = found[0]
    match found:
        case {"error": {"message": str(text)}} | {"error": str(text)}:
            return text
        case {"message": str(text)}:
            return text
    return None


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


def _wait_in_body(text: str) -> float | None:
    """Reads Gemini's `"retryDelay": "7s"`, or prose such as "try again in 1m2.5s"."""
    found = re.search(
        r'(?i)(?:"retryDelay":\s*"|(?:try again|retry) (?:in|after) )'
        r"(?:(\d{1,9})m)?(\d{1,9}(?:\.\d+)?) ?(ms|s)",
        text,
    )
    if found is None:
        return None
    minutes, number, unit = found.groups("0")
    return 60 * int(minutes) + float(number) / (1000 if unit == "ms" else 1)
