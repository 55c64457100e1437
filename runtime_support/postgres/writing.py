"""Sends the changes of many runs to `tbc_write`, in one statement."""

import selectors
import time
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any, Literal, NamedTuple

import msgspec
import psycopg
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from ..durable.driver.storage import SECONDS_A_DAY, Change
from ..durable.driver.threads import QUICK_SECONDS, Temporary
from ..durable.encoding import encode
from ..errors import StoreError
from .claims import Claim
from .links import Connection, Link, Server, fetch, is_direct

# Longer than a failover takes, since a commit may hold the only record of a result.
_PATIENCE_SECONDS = 120.0
_MOST_BYTES_A_STATEMENT = 16 << 20
_MOST_BYTES_AT_ONCE = 16 << 10  # a socket takes this much without waiting


class Job(NamedTuple):
    claim: Claim
    what: Change | Literal["claim", "release"]

    @property
    def rests(self) -> bool:
        """If it is written, the claim is given up."""
        what = self.what
        return what.rest is not None if isinstance(what, Change) else what == "release"

    def as_json(self) -> bytes:
        """A `tbc_job`."""
        what = self.what
        fields = _fields(what) if isinstance(what, Change) else {"action": what}
        whose = {"id": self.claim.run_id, "claim": self.claim.token}
        return msgspec.json.encode({**fields, **whose})


def label_pairs(labels: Mapping[str, str]) -> list[str] | None:
    """Digests, since an index takes only so much of a text."""
    return [
        sha256(encode(pair).encode()).hexdigest()[:32] for pair in labels.items()
    ] or None


def _fields(change: Change) -> dict[str, Any]:
    fields: dict[str, Any] = {"now": change.now, "commits": change.commits}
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
    return fields


class Writer(Link):
    def __init__(self, server: Server) -> None:
        super().__init__(server)
        lease = f"interval '{server.lost_after} seconds'"
        self._query = f"SELECT tbc_write(%s::json, {lease})"
        append = f"SELECT tbc_append($1, $2, $3, $4, $5, $6, {lease})"
        self._statements = {
            b"tbc_write": self._query.replace("%s", "$1").encode(),
            b"tbc_append": append.encode(),
        }
        self._prepared: bool | None = None  # None until this connection is asked
        self._selector: selectors.BaseSelector | None = None
        self._result: PGresult | None = None
        # The job that `commit_at_once` sent and gave up waiting for, and when.
        self._sent: tuple[Job, float] | None = None

    def commit(self, jobs: Sequence[Job]) -> Sequence[object]:
        done = (self._sent and self._answer(None)) or []
        rest = _chunks([(job, job.as_json()) for job in jobs[len(done) :]])
        return [*done, *(outcome for some in rest for outcome in self._commit(some))]

    def _commit(self, encoded: Sequence[tuple[Job, bytes]]) -> Sequence[object]:
        jobs, texts = zip(*encoded, strict=True)

        def send(db: Connection) -> Sequence[object]:
            if self._prepared is None:
                self._prepare(db)
            sent = time.monotonic()
            [(outcomes,)] = fetch(db, self._query, [f"[{b','.join(texts).decode()}]"])
            return _noted(jobs, outcomes, sent)

        try:
            return self.patiently(send, _PATIENCE_SECONDS)
        except StoreError as error:
            if len(jobs) == 1 or isinstance(error, Temporary):
                return [StoreError(error.message) for _ in jobs]
        # One run's fault must not be the others'.
        return [outcome for one in encoded for outcome in self._commit([one])]

    def _prepare(self, db: Connection) -> None:
        """Only a connection of our own keeps a prepared statement."""
        if direct := is_direct(db):
            for name, statement in self._statements.items():
                db.execute(b"PREPARE %b AS %b" % (name, statement))
        self._prepared = direct

    def commit_at_once(self, job: Job) -> Sequence[object] | None:
        """Below psycopg's cursors, since those cannot stop waiting for an answer."""
        change = job.what
        if isinstance(change, Change) and (row := change.only_row):
            name, fields = b"tbc_append", (change.run_id, job.claim.token, *row)
            values = [str(field).encode() for field in fields]
        else:
            name, values = b"tbc_write", [b"[%b]" % job.as_json()]
        if self.db is None or sum(map(len, values)) > _MOST_BYTES_AT_ONCE:
            return None
        connection, self._sent = self.db.pgconn, (job, time.monotonic())
        try:
            if self._prepared:
                connection.send_query_prepared(name, values)
            else:
                connection.send_query_params(self._statements[name], values)
            if connection.flush():
                raise psycopg.OperationalError
        except psycopg.Error:
            self.close()
            return None
        return self._answer(2 * QUICK_SECONDS)

    def _answer(self, seconds: float | None) -> list[str] | None:
        """None if it is late, an error or no outcome: `commit` sees to those."""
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
        succeeded = result and result.status == ExecStatus.TUPLES_OK
        outcome = result.get_value(0, 0) if result and succeeded else None
        return _noted([job], bytes(outcome).decode(), sent) if outcome else None

    def close(self) -> None:
        if self._selector:
            self._selector.close()
        self._selector = self._sent = self._prepared = None
        super().close()


def _chunks(jobs: Sequence[tuple[Job, bytes]]) -> Iterator[Sequence[tuple[Job, bytes]]]:
    start = size = 0
    for index, (_, text) in enumerate(jobs):
        size += len(text)
        if size > _MOST_BYTES_A_STATEMENT and index > start:
            yield jobs[start:index]
            start, size = index, len(text)
    if jobs:
        yield jobs[start:]


def _noted(jobs: Sequence[Job], answer: str, sent: float) -> list[str]:
    outcomes = answer.split()
    for job, outcome in zip(jobs, outcomes, strict=True):
        if outcome in ("written", "cancelled", "decided"):
            job.claim.renewed = sent
            job.claim.in_database = outcome == "decided" or not job.rests
    return outcomes
