"""Connections. Each statement is a whole transaction, so it passes through a pooler."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeAlias, TypeVar

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from ..durable.driver.threads import PATIENCE_SECONDS, Temporary, patiently
from ..errors import SetupError, StoreError
from . import schema

T = TypeVar("T")
Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]
Values: TypeAlias = Sequence[object] | Mapping[str, object] | None

# Where the DSN does not say. A server that vanishes is noticed within half a minute.
_DEFAULTS = {
    "fallback_application_name": "tbc",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_LONGEST_NAP = 0.25
# Two writes met: either may be tried again.
_COLLISIONS = (
    errors.DeadlockDetected,
    errors.SerializationFailure,
    errors.LockNotAvailable,
    errors.UniqueViolation,
)
_EXTEND_LEASES = """
UPDATE tbc_runs SET lease = greatest(lease, clock_timestamp() + %s)
WHERE key = ANY(ARRAY(
    SELECT key FROM tbc_runs WHERE status = 'running' AND wake = 0 AND claim IS NOT NULL
    FOR UPDATE SKIP LOCKED))
"""


class Server:
    """A database's address, which is never shown with its password."""

    def __init__(self, dsn: str, lost_after: float) -> None:
        try:
            given = conninfo_to_dict(dsn)
        except (psycopg.Error, TypeError, AttributeError):
            given = None
        host, port, database = (
            str((given or {}).get(key, "")) for key in ("host", "port", "dbname")
        )
        # A password's unescaped @ or / would put a part of it in one of these.
        if given is None or "@" in host + database or not re.fullmatch(r"[\d,]*", port):
            raise SetupError(
                "a PostgreSQL store is postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with any special character of the password percent-encoded"
            )
        self.name = f"postgresql://{host}{':' * bool(port)}{port}/{database}"
        self.lost_after = lost_after
        # Of several hosts, libpq would otherwise take the first, even if it stands by.
        primary = {"target_session_attrs": "read-write"} if "," in host else {}
        self._options: dict[str, Any] = _DEFAULTS | primary | given
        self._options["client_encoding"] = "UTF8"
        # Until it has answered once, a failure is more likely a slip than an outage.
        self.has_answered = False
        self._away_since: float | None = None

    def connect(self) -> Connection:
        began = time.monotonic()
        try:
            db = psycopg.connect(
                autocommit=True, prepare_threshold=None, **self._options
            )
        except psycopg.Error:
            self._away_since = self._away_since or began
            raise
        try:
            schema.prepare(db, self.name)
            # The others could not renew their leases either, and may be a moment later.
            if began - (self._away_since or began) > self.lost_after / 5:
                db.execute(_EXTEND_LEASES, [timedelta(seconds=self.lost_after)])
        except BaseException:
            db.close()
            raise
        self.has_answered, self._away_since = True, None
        return db


class Link:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.db: Connection | None = None

    def rows(self, query: str, values: Values = None) -> list[tuple[Any, ...]]:
        """It waits out a restart of the database, so it may run the query twice."""
        return self.patiently(lambda db: fetch(db, query, values))

    def patiently(
        self, job: Callable[[Connection], T], seconds: float = PATIENCE_SECONDS
    ) -> T:
        def twice(db: Connection) -> T:
            try:
                return job(db)
            except errors.ForeignKeyViolation:  # a blob was held and deleted at once
                return job(db)

        return patiently(lambda: self.once(twice), _LONGEST_NAP, seconds)

    def once(self, job: Callable[[Connection], T]) -> T:
        try:
            self.db = self.db or self.server.connect()
            return job(self.db)
        except psycopg.Error as error:
            # After a failover, the old primary may still answer as a standby.
            demoted = isinstance(error, errors.ReadOnlySqlTransaction)
            is_away = self.db is None or self.db.closed or demoted
            if is_away:
                self.close()
            passes = isinstance(error, _COLLISIONS) or (
                is_away and self.server.has_answered
            )
            # The rest of a server's message may quote a run's data.
            said = error.diag.message_primary or str(error).partition("\n")[0]
            kind = Temporary if passes else StoreError
            raise kind(f"cannot use {self.server.name}: {said}") from None

    def close(self) -> None:
        db, self.db = self.db, None
        if db:
            db.close()


def fetch(db: Connection, query: str, values: Values = None) -> list[tuple[Any, ...]]:
    cursor = db.execute(query, values)
    return cursor.fetchall() if cursor.description else []


def is_direct(db: Connection) -> bool:
    """A pooler greets its clients with a process id of its own making."""
    return fetch(db, "SELECT pg_backend_pid()") == [(db.info.backend_pid,)]
