"""Sends the changes of many runs to `tbc_write`, in one statement."""

import selectors
import time
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
import psycopg
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from ..durable.driver.storage import SECONDS_A_DAY, Change
from ..durable.driver.threads import QUICK_SECONDS, Temporary
from ..durable.encoding import encode
from ..errors import StoreError
from .claims import Claim
from .links import Connection, Link, Server, fetch

# Longer than a failover takes, since a commit may hold the only record of a result.
_PATIENCE_SECONDS = 120.0
_MOST_BYTES_A_STATEMENT = 16 << 20
_MOST_BYTES_AT_ONCE = 16 << 10  # a socket takes this much without waiting


class Job(NamedTuple):
    text: bytes  # a `tbc_job`, as JSON
    claim: Claim
    rests: bool  # if it is written, the claim is given up


def label_pairs(labels: Mapping[str, str]) -> list[str] | None:
    """Digests, since an index takes only so much of a text."""
    return [
        sha256(encode(pair).encode()).hexdigest()[:32] for pair in labels.items()
    ] or None


def about_claim(action: str, claim: Claim) -> Job:
    fields = {"action": action, "id": claim.run_id, "claim": claim.token}
    return Job(msgspec.json.encode(fields), claim, action == "release")


def job_for(change: Change, claim: Claim) -> Job:
    fields: dict[str, Any] = {
        "id": change.run_id,
        "claim": claim.token,
        "now": change.now,
        "commits": change.commits,
    }
    if row := change.row:
        fields.update(last_event=row.last_event, events=row.events, changes=row.changes)
    if new := change.new:
        fields.update(
            entry=new.entry,
            labels=encode(new.labels),
            label_pairs=label_pairs(new.labels),
            trigger=new.trigger,
            session=new.session,
            day=int(change.now // SECONDS_A_DAY),
            runs_a_day=change.runs_a_day,
        )
    if rest := change.rest:
        fields.update(msgspec.structs.asdict(rest.totals) if rest.totals else {})
        fields.update(status=rest.status, wake=rest.wake, refused_by=rest.refused_by)
        fields["reason"] = rest.reason and encode(rest.reason)  # text cannot hold a NUL
    for name in ("opened", "withdrawn", "awaited"):
        if listed := getattr(change, name):
            fields[name] = listed
    if change.blobs.digests:
        fields["blobs"] = change.blobs
    if session := change.session:
        fields["session_blobs"] = change.session_blobs
        fields["next_session"] = msgspec.structs.asdict(session) | {
            "labels": encode(session.labels),
            "label_pairs": label_pairs(session.labels),
        }
    return Job(msgspec.json.encode(fields), claim, rest is not None)


class Writer(Link):
    def __init__(self, server: Server, lost_after: float) -> None:
        super().__init__(server)
        self._query = f"SELECT tbc_write(%s::json, '{lost_after} seconds')"
        self._raw_query = self._query.replace("%s", "$1").encode()
        self._selector: selectors.BaseSelector | None = None
        self._result: PGresult | None = None
        # The job that `commit_at_once` sent and gave up waiting for, and when.
        self._sent: tuple[Job, float] | None = None

    def commit(self, jobs: Sequence[Job]) -> Sequence[object]:
        done = (self._sent and self._answer(None)) or []
        rest = _chunks(jobs[len(done) :])
        return [*done, *(outcome for some in rest for outcome in self._commit(some))]

    def _commit(self, jobs: Sequence[Job]) -> Sequence[object]:
        text = f"[{b','.join(job.text for job in jobs).decode()}]"

        def send(db: Connection) -> Sequence[object]:
            sent = time.monotonic()
            [(outcomes,)] = fetch(db, self._query, [text])
            return _noted(jobs, outcomes, sent)

        try:
            return self.patiently(send, _PATIENCE_SECONDS)
        except StoreError as error:
            if len(jobs) == 1 or isinstance(error, Temporary):
                return [StoreError(error.message) for _ in jobs]
        # One run's fault must not be the others'.
        return [outcome for job in jobs for outcome in self._commit([job])]

    def commit_at_once(self, job: Job) -> Sequence[object] | None:
        """Below psycopg's cursors, since those cannot stop waiting for an answer."""
        if self.db is None or len(job.text) > _MOST_BYTES_AT_ONCE:
            return None
        connection, self._sent = self.db.pgconn, (job, time.monotonic())
        try:
            connection.send_query_params(self._raw_query, [b"[%b]" % job.text])
            if connection.flush():
                raise psycopg.OperationalError
        except psycopg.Error:
            self.close()
            return None
        return self._answer(2 * QUICK_SECONDS)

    def _answer(self, seconds: float | None) -> list[str] | None:
        """None if it is late, or is an error: `commit` sees to both."""
        assert self.db and self._sent
        connection, (job, sent) = self.db.pgconn, self._sent
        try:
            if self._selector is None:
                self._selector = selectors.DefaultSelector()
                self._selector.register(connection.socket, selectors.EVENT_READ)
            while True:
                while connection.is_busy():
                    if not self._selector.select(seconds):
                        return None
                    connection.consume_input()
                if (result := connection.get_result()) is None:
                    break
                self._result = result  # a failed commit follows its statement's row
        except psycopg.Error:
            self.close()
            return None
        result, self._result, self._sent = self._result, None, None
        if result is None or result.status != ExecStatus.TUPLES_OK:
            return None
        return _noted([job], bytes(result.get_value(0, 0) or b"").decode(), sent)

    def close(self) -> None:
        if self._selector:
            self._selector.close()
        self._selector = self._sent = None
        super().close()


def _chunks(jobs: Sequence[Job]) -> Iterator[Sequence[Job]]:
    start = size = 0
    for index, job in enumerate(jobs):
        size += len(job.text)
        if size > _MOST_BYTES_A_STATEMENT and index > start:
            yield jobs[start:index]
            start, size = index, len(job.text)
    if jobs:
        yield jobs[start:]


def _noted(jobs: Sequence[Job], answer: str, sent: float) -> list[str]:
    outcomes = answer.split()
    for job, outcome in zip(jobs, outcomes, strict=True):
        if outcome in ("written", "cancelled", "decided"):
            job.claim.renewed = sent
            job.claim.in_database = outcome == "decided" or not job.rests
    return outcomes
