"""A signature that fires one trigger, and opens nothing else."""

import hmac
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256

from starlette.datastructures import Headers

from ..declared.triggers import Route, Trigger
from ..errors import SetupError
from .bindings import at_path
from .principals import Principal, checked_secret
from .wire import Refused

SIGNATURE_HEADER = "X-Hub-Signature-256"
_SECONDS_OF_SKEW = 300


class Webhook:
    """Authenticates a trigger's requests by an HMAC-SHA256 of their body.

    Several secrets are for changing over. With `timestamp_header`, what is signed is
    `TIMESTAMP.BODY`, and it lapses. `event_id` is the dotted path of the sender's id in
    the body; without one, the body itself is the id. A header never is, because whoever
    replays a body can change the headers.
    """

    def __init__(
        self,
        trigger: Trigger,
        secret: str | Sequence[str],
        *,
        header: str = SIGNATURE_HEADER,
        timestamp_header: str | None = None,
        event_id: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        if not (isinstance(trigger, Trigger) and isinstance(trigger.on, Route)):
            raise SetupError("a Webhook's first argument is an `on request` trigger")
        secrets = secret if isinstance(secret, list | tuple) and secret else [secret]
        what = f"the webhook secret of {trigger.name}"
        self.trigger = trigger
        self.keys = frozenset(checked_secret(what, each) for each in secrets)
        self.header = header
        self.timestamp_header = timestamp_header
        self.event_id = event_id
        self.principal = Principal(f"webhook:{trigger.name}", labels=labels or {})

    def signature(self, headers: Headers) -> bytes:
        if not (signature := headers.get(self.header)):
            raise Refused(401, f"{self.header} is missing", field=self.header)
        return signature.strip().removeprefix("sha256=").encode("latin-1")

    def verify(self, headers: Headers, body: bytes, now: float) -> None:
        signature, signed = self.signature(headers), self._stamp(headers, now) + body
        matches = False
        for key in self.keys:
            digest = hmac.digest(key, signed, "sha256")
            matches |= hmac.compare_digest(signature.lower(), digest.hex().encode())
            matches |= hmac.compare_digest(signature, b64encode(digest))
        if not matches:
            raise Refused(401, f"{self.header} does not match", field=self.header)

    def _stamp(self, headers: Headers, now: float) -> bytes:
        if (name := self.timestamp_header) is None:
            return b""
        stamp = headers.get(name, "")
        if not (stamp.isdecimal() and abs(float(stamp) - now) <= _SECONDS_OF_SKEW):
            wanted = f"the Unix time, within {_SECONDS_OF_SKEW} s"
            raise Refused(401, f"{name} must be {wanted}", field=name)
        return f"{stamp}.".encode()

    def identify(self, body: bytes, data: dict[str, object]) -> str:
        if self.event_id is None:
            return sha256(body).hexdigest()
        found = at_path(data, self.event_id.split("."))
        if type(found) not in (str, int) or found == "":
            problem = "expected the event's id, as text or a whole number"
            raise Refused(422, f"{self.event_id}: {problem}", field=self.event_id)
        return str(found)


def by_trigger(
    webhooks: Iterable[Webhook], served: Sequence[Trigger]
) -> dict[str, Webhook]:
    found: dict[str, Webhook] = {}
    owners: dict[bytes, str] = {}
    names = {trigger.name for trigger in served}
    for webhook in webhooks:
        if (name := webhook.trigger.name) not in names:
            raise SetupError(f"trigger {name} has a webhook, but is not served")
        if found.setdefault(name, webhook) is not webhook:
            raise SetupError(f"trigger {name} has two webhooks: give one two secrets")
        for key in webhook.keys:
            # A signature does not cover the path, so one body would fire both.
            if (owner := owners.setdefault(key, name)) != name:
                raise SetupError(f"the webhooks of {owner} and {name} share a secret")
    return found
