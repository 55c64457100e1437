"""A signature that fires one trigger, and opens nothing else."""

import hmac
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256

from starlette.datastructures import Headers

from ..declared.triggers import Route, Trigger
from ..errors import SetupError
from .bindings import part_of
from .principals import Principal, checked_secret
from .signatures import SECONDS_OF_SKEW, Claim, SchemeName, scheme_named
from .wire import Refused


class Webhook:
    """Authenticates a trigger's requests by their signature, in the sender's `scheme`.

    Several secrets are for changing over. `header` and `timestamp_header` are for the
    plain scheme. `event_id` is the dotted path of the sender's id in the body, where
    the scheme has none; without any, the body itself is the id.
    """

    def __init__(
        self,
        trigger: Trigger,
        secret: str | Sequence[str],
        *,
        scheme: SchemeName = "hmac",
        header: str | None = None,
        timestamp_header: str | None = None,
        event_id: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        if not (isinstance(trigger, Trigger) and isinstance(trigger.on, Route)):
            raise SetupError("a Webhook's first argument is an `on request` trigger")
        secrets = secret if isinstance(secret, list | tuple) and secret else [secret]
        what = f"the webhook secret of {trigger.name}"
        self.trigger = trigger
        self.scheme = scheme_named(scheme, header, timestamp_header)
        self.keys = [self.scheme.key(checked_secret(what, each)) for each in secrets]
        self.event_id = event_id
        self.principal = Principal(f"webhook:{trigger.name}", labels=labels or {})

    def fresh_claim(self, headers: Headers, now: float) -> Claim:
        """All that can be checked before a stranger's body is read."""
        claim, name = self.scheme.claim(headers), self.scheme.timestamp_header
        if (stamp := claim.timestamp) is not None and not (
            stamp.isdecimal() and abs(float(stamp) - now) <= SECONDS_OF_SKEW
        ):
            wanted = f"the Unix time, within {SECONDS_OF_SKEW} s"
            raise Refused(401, f"{name} must give {wanted}", field=name)
        return claim

    def verify(self, claim: Claim, body: bytes) -> None:
        signed, name = claim.before_body.encode("latin-1") + body, self.scheme.header
        if not any(
            hmac.compare_digest(given.encode("latin-1"), right.encode())
            for key in self.keys
            for right in self.scheme.spellings(hmac.digest(key, signed, "sha256"))
            for given in claim.signatures
        ):
            raise Refused(401, f"{name} does not match", field=name)

    def identify(self, headers: Headers, body: bytes, data: dict[str, object]) -> str:
        if self.event_id is None:
            found = self.scheme.event_id(headers, data)
        else:
            found = part_of(data, self.event_id.split("."))
        if type(found) in (str, int) and found != "":
            return str(found)
        if self.event_id is None:
            return sha256(body).hexdigest()
        problem = "expected the event's id, as text or a whole number"
        raise Refused(422, f"{self.event_id}: {problem}", field=self.event_id)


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
