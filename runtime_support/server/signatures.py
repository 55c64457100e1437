"""How each kind of webhook sender signs a request. All use HMAC-SHA256."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias
from urllib.parse import parse_qsl

from starlette.datastructures import Headers
from starlette.responses import Response

from ..errors import SetupError
from .bodies import json_object, media_type
from .wire import PRIVATE, Refused, reply

SchemeName: TypeAlias = Literal["hmac", "stripe", "slack", "standard"]

SECONDS_OF_SKEW = 300


class Claim(NamedTuple):
    """What a request's headers say was signed."""

    signatures: Sequence[str]
    before_body: str = ""
    timestamp: str | None = None


def _header(headers: Headers, name: str) -> str:
    if not (value := headers.get(name, "").strip()):
        raise Refused(401, f"{name} is missing", field=name)
    return value


class Scheme:
    header: str  # holds the signature
    timestamp_header: str | None = None
    description: str

    def key(self, secret: bytes) -> bytes:
        return secret

    def claim(self, headers: Headers) -> Claim:
        raise NotImplementedError

    def spellings(self, digest: bytes) -> Sequence[str]:
        """The signatures that stand for this digest."""
        return [digest.hex()]

    def data(self, headers: Headers, body: bytes) -> dict[str, object]:
        return json_object(body)

    def event_id(self, headers: Headers, data: Mapping[str, object]) -> object:
        """From what is signed: whoever replays a request can change the rest."""
        return None

    def unsigned_handshake(self, headers: Headers, key: bytes) -> Response | None:
        """The reply to a request that only tests the endpoint, and has no signature."""
        return None

    def handshake(self, data: Mapping[str, object]) -> Response | None:
        """The same, for a request whose signature is right."""
        return None

    def acknowledgement(self, headers: Headers) -> Response | None:
        """For a sender that cannot take our own reply to an accepted event."""
        return None


class Hmac(Scheme):
    """GitHub's, and those of the many senders that differ only in their headers."""

    def __init__(self, header: str | None, timestamp_header: str | None) -> None:
        self.header = header or "X-Hub-Signature-256"
        self.timestamp_header = stamp = timestamp_header
        signed = f"{stamp}, a dot and the body" if stamp else "the body"
        self.description = f"The HMAC-SHA256 of {signed}, in hex or base64."

    def claim(self, headers: Headers) -> Claim:
        signature = _header(headers, self.header).removeprefix("sha256=")
        if self.timestamp_header is None:
            return Claim([signature])
        stamp = _header(headers, self.timestamp_header)
        return Claim([signature], f"{stamp}.", stamp)

    def spellings(self, digest: bytes) -> Sequence[str]:
        return [digest.hex(), digest.hex().upper(), b64encode(digest).decode()]


class Stripe(Scheme):
    header = timestamp_header = "Stripe-Signature"
    description = "Stripe's webhook signature."

    def claim(self, headers: Headers) -> Claim:
        items = [
            i.strip().partition("=") for i in _header(headers, self.header).split(",")
        ]
        stamp = next((value for name, _, value in items if name == "t"), "")
        # While a secret is being rolled there is one for each. `v0` is for tests only.
        signatures = [value for name, _, value in items if name == "v1"]
        return Claim(signatures, f"{stamp}.", stamp)

    def event_id(self, headers: Headers, data: Mapping[str, object]) -> object:
        return data.get("id")


class Slack(Scheme):
    """Events come as JSON. Slash commands and interactions come as forms."""

    header, timestamp_header = "X-Slack-Signature", "X-Slack-Request-Timestamp"
    description = "Slack's request signature."

    def claim(self, headers: Headers) -> Claim:
        signature = _header(headers, self.header)
        stamp = _header(headers, self.timestamp_header)
        return Claim([signature], f"v0:{stamp}:", stamp)

    def spellings(self, digest: bytes) -> Sequence[str]:
        return [f"v0={digest.hex()}"]

    def data(self, headers: Headers, body: bytes) -> dict[str, object]:
        # By the body, since the signature does not cover Content-Type.
        if body.lstrip()[:1] in (b"{", b""):
            return json_object(body)
        try:
            form = dict(parse_qsl(body.decode(), True, errors="strict"))
        except ValueError:
            raise Refused(400, "the body is neither JSON nor a form") from None
        return json_object(form["payload"].encode()) if "payload" in form else {**form}

    def event_id(self, headers: Headers, data: Mapping[str, object]) -> object:
        return data.get("event_id")

    def handshake(self, data: Mapping[str, object]) -> Response | None:
        if data.get("type") == "url_verification":
            return reply({"challenge": str(data.get("challenge"))})
        return Response(None, 200, PRIVATE) if "ssl_check" in data else None

    def acknowledgement(self, headers: Headers) -> Response | None:
        # Slack would show any other reply to the person who typed or clicked.
        is_form = media_type(headers) == "application/x-www-form-urlencoded"
        return Response(None, 200, PRIVATE) if is_form else None


class Standard(Scheme):
    """Standard Webhooks, with a shared secret."""

    header, timestamp_header = "webhook-signature", "webhook-timestamp"
    description = "A Standard Webhooks signature, of version v1."

    def key(self, secret: bytes) -> bytes:
        text = secret.removeprefix(b"whsec_").rstrip(b"=")
        try:
            return b64decode(text + b"=" * (-len(text) % 4), validate=True)
        except ValueError:
            raise SetupError(
                "a Standard Webhooks secret is base64, with or without `whsec_`"
            ) from None

    def claim(self, headers: Headers) -> Claim:
        signatures = _header(headers, self.header).split()
        stamp = _header(headers, self.timestamp_header)
        return Claim(signatures, f"{_header(headers, 'webhook-id')}.{stamp}.", stamp)

    def spellings(self, digest: bytes) -> Sequence[str]:
        return [f"v1,{b64encode(digest).decode()}"]

    def event_id(self, headers: Headers, data: Mapping[str, object]) -> object:
        return _header(headers, "webhook-id")

    def unsigned_handshake(self, headers: Headers, key: bytes) -> Response | None:
        if not (challenge := headers.get("webhook-challenge")):
            return None
        # Under a key of its own, so that no challenge can get an event signed.
        derived = hmac.digest(key, b"wev-v1", "sha256")
        [proof] = self.spellings(hmac.digest(derived, challenge.encode(), "sha256"))
        return Response(None, 204, {**PRIVATE, "webhook-challenge-response": proof})


def scheme_named(name: str, header: str | None, timestamp_header: str | None) -> Scheme:
    if name == "hmac":
        return Hmac(header, timestamp_header)
    vendors = {"stripe": Stripe, "slack": Slack, "standard": Standard}
    if name not in vendors:
        raise SetupError(f"scheme: {name!r} is not one of hmac, {', '.join(vendors)}")
    if header or timestamp_header:
        raise SetupError(f"the scheme {name} has its own headers: leave those out")
    return vendors[name]()
