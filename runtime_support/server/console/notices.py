"""Tells someone of each new request, at least once.

The store is the queue. Taking a notice hides it from other replicas for a while, and
only a delivery removes it, so a failure or a kill means that it is sent again.
"""

import asyncio
import hmac
import logging
import time
from collections.abc import Callable
from hashlib import sha256
from typing import TypeAlias
from urllib.parse import urlencode, urlsplit

import msgspec

from ... import connections
from ...durable.encoding import encode
from ...durable.store import Store
from ...errors import SetupError, StoreError
from ...requests import HumanRequest
from ...running.callables import as_async, said_by
from ..principals import checked_secret
from ..signatures import Standard
from ..wire import JSON
from .routes import PATH

_SECONDS_TO_DELIVER = 30
_SECONDS_TO_NEXT_TRY = 60
_SECONDS_IDLE = 0.5
_SECONDS_AFTER_A_FAULT = 5
_AT_ONCE = 16

_log = logging.getLogger(__name__.rsplit(".", 2)[0])


class Notice(msgspec.Struct, frozen=True):
    """`id` is the same each time that this notice is sent."""

    id: str
    request: HumanRequest
    link: str | None  # to the request in the console, unless that is off


Notify: TypeAlias = Callable[[Notice], object]


class NotDelivered(Exception):
    """Its message leaves out the URL, which is often a secret too."""


class NoticeWebhook:
    """Posts each notice to `url`, signed as Standard Webhooks says."""

    def __init__(self, url: str, secret: str) -> None:
        self._url = _checked_url("the notice webhook's url", url)
        self._scheme = Standard()
        self._key = self._scheme.key(checked_secret("the notice secret", secret))

    async def __call__(self, notice: Notice) -> None:
        body = encode(_event(notice)).encode()
        pool = await connections.join(self)
        try:
            with pool:
                async with pool.session.post(
                    self._url,
                    data=body,
                    headers=self._headers(notice.id, body),
                    allow_redirects=False,
                ) as response:
                    status = response.status
        except Exception as error:
            raise NotDelivered(f"the webhook gave {type(error).__name__}") from None
        if not 200 <= status < 300:
            raise NotDelivered(f"the webhook answered {status}")

    def _headers(self, notice_id: str, body: bytes) -> dict[str, str]:
        sent = int(time.time())  # the receiver compares it with the real time
        digest = hmac.digest(
            self._key, f"{notice_id}.{sent}.".encode() + body, "sha256"
        )
        return {
            "content-type": JSON,
            "webhook-id": notice_id,
            "webhook-timestamp": str(sent),
            "webhook-signature": self._scheme.spellings(digest)[0],
        }


def _event(notice: Notice) -> dict[str, object]:
    """No arguments: those are for people who have signed in."""
    asked = notice.request
    names = ("id", "run_id", "kind", "tool", "role", "person", "labels", "deadline")
    data = {name: getattr(asked, name) for name in names}
    summary = asked.summary if isinstance(asked.summary, str) else None
    return {
        "type": "request.opened",
        "timestamp": asked.opened,
        "data": {**data, "summary": summary, "link": notice.link},
    }


def console_address(public_url: str | None, prefix: str) -> str:
    """A request's `Host` is whatever its sender says, so a link is never made of it."""
    if public_url is None:
        raise SetupError(
            "a notice links to the console, so say where people reach this server: "
            'public_url="https://example.com/agents" (--public-url)'
        )
    if "?" in _checked_url("public_url", public_url) or "#" in public_url:
        raise SetupError("public_url cannot have a query or a fragment")
    return public_url.rstrip("/") + prefix + PATH


def _checked_url(what: str, url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise SetupError(f"{what} is not a URL: {error}") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise SetupError(f"{what} must begin with https:// or http:// and a host")
    return url


class Notifier:
    def __init__(
        self,
        store: Store,
        now: Callable[[], float],
        notify: Notify,
        console: str | None,
    ) -> None:
        if not callable(notify):
            raise SetupError("notify takes NoticeWebhook(...) or a function")
        self._store = store
        self._now = now
        self._notify = notify
        self._console = console

    async def run(self) -> None:
        try:
            while True:
                if await self._send_due() < _AT_ONCE:
                    await asyncio.sleep(_SECONDS_IDLE)
        finally:
            await connections.leave(self._notify)

    async def _send_due(self) -> int:
        try:
            due = await self._store.take_notices(
                self._now(), hide_for=_SECONDS_TO_NEXT_TRY, limit=_AT_ONCE
            )
        except StoreError as error:
            _log.error("notices wait for the store: %s", error)
            await asyncio.sleep(_SECONDS_AFTER_A_FAULT)
            return 0
        delivered = await asyncio.gather(*map(self._send, due))
        if len(due) == _AT_ONCE and not any(delivered):  # a backlog, and nobody there
            await asyncio.sleep(_SECONDS_AFTER_A_FAULT)
        return len(due)

    async def _send(self, asked: HumanRequest) -> bool:
        # With the time, since a run's id is free again once the run is pruned.
        name = sha256(encode([asked.id, asked.opened]).encode()).hexdigest()[:32]
        link = self._console and f"{self._console}?{urlencode({'request': asked.id})}"
        try:
            async with asyncio.timeout(_SECONDS_TO_DELIVER):
                await as_async(self._notify)(Notice(f"msg_{name}", asked, link))
            await self._store.noticed(asked.id)
        except (Exception, SystemExit) as error:
            _log.warning(
                "the notice of request %r is sent again in %d s: %s",
                asked.id,
                _SECONDS_TO_NEXT_TRY,
                said_by(error),
            )
            return False
        return True
