"""The runs that this process is driving, and the thread that renews their leases.

It is a thread so that a handler which blocks the event loop loses nothing.
"""

import os
import threading
import time
from contextlib import suppress
from datetime import timedelta

from ..errors import StoreError
from .links import Link, Server, fetch

_RENEW = """
UPDATE tbc_runs SET lease = clock_timestamp() + %s WHERE key = ANY(ARRAY(
    SELECT key FROM tbc_runs WHERE id = ANY(%s) AND claim = ANY(%s)
    FOR UPDATE SKIP LOCKED
)) RETURNING claim
"""
_RENEWALS_A_LEASE = 5


class Claim:
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.token = os.urandom(12).hex()
        self.in_database = False  # perhaps
        # When the last statement was sent that found it still ours, and renewed it.
        self.renewed = time.monotonic()


class Claims:
    def __init__(self, server: Server) -> None:
        self.held: dict[str, Claim] = {}
        self._server = server
        self._lost_after = server.lost_after
        self._mutex = threading.Lock()
        self._stop: threading.Event | None = None

    def add(self, run_id: str) -> Claim | None:
        claim = Claim(run_id)
        with self._mutex:
            if self._stop is None:
                stop = self._stop = threading.Event()
                threading.Thread(
                    target=self._renew, args=[stop], name="tbc-leases", daemon=True
                ).start()
            return claim if self.held.setdefault(run_id, claim) is claim else None

    def is_fresh(self, run_id: str) -> bool:
        """With a margin, for the effect that is about to start."""
        age = time.monotonic() - self.held[run_id].renewed
        return age < self._lost_after * (1 - 1 / _RENEWALS_A_LEASE)

    def close(self) -> None:
        with self._mutex:
            if self._stop and not self.held:
                self._stop.set()
                self._stop = None

    def _renew(self, stop: threading.Event) -> None:
        link, interval = Link(self._server), self._lost_after / _RENEWALS_A_LEASE
        while not stop.wait(interval):
            sent = time.monotonic()
            aging = [c for c in list(self.held.values()) if c.renewed < sent - interval]
            if aging:
                with suppress(StoreError):  # each run's own next commit will say so
                    self._renew_some(link, aging, sent)
        link.close()

    def _renew_some(self, link: Link, claims: list[Claim], sent: float) -> None:
        by_token = {claim.token: claim for claim in claims}
        ids = [claim.run_id for claim in claims]
        values = timedelta(seconds=self._lost_after), ids, list(by_token)
        for [token] in link.once(lambda db: fetch(db, _RENEW, values)):
            by_token[token].renewed = sent
