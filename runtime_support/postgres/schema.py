"""The tables, which are made in the first schema of the connection's search path."""

from typing import Any

from psycopg import Connection

from ..durable.records import FORMAT, check_format
from ..errors import SetupError
from .functions import FUNCTIONS

_MIGRATION_LOCK = int.from_bytes(b"tbcr")
# The tables that hold a run's data or its id. Each has a primary key.
WITH_CONTENT = (
    *("tbc_journal", "tbc_requests", "tbc_blobs", "tbc_holds"),
    *("tbc_bulletins", "tbc_sessions", "tbc_runs"),
)

# JSON is kept as text: `jsonb` would reorder a Map's keys, and refuses some characters.
# Statistics are off where their samples would outlast an erase.
_FORMAT_2 = """
CREATE TABLE tbc_format (version int NOT NULL);

CREATE TABLE tbc_runs (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    status text COLLATE "C" NOT NULL,
    entry text NOT NULL,
    labels text NOT NULL,
    label_pairs text[],
    trigger text,
    session text,
    created float8 NOT NULL,
    updated float8 NOT NULL,
    wake float8,  -- when it can go on by itself
    reason text,
    refused text COLLATE "C",  -- the builds that cannot continue a held run
    commits int NOT NULL,
    claim text,
    lease timestamptz,
    input_tokens bigint NOT NULL DEFAULT 0,
    output_tokens bigint NOT NULL DEFAULT 0,
    cost float8 DEFAULT 0
) WITH (fillfactor = 80);
CREATE INDEX ON tbc_runs (status, wake, key) WHERE wake IS NOT NULL;
CREATE INDEX ON tbc_runs (status, key) WHERE status NOT IN ('running', 'done');
CREATE INDEX ON tbc_runs (refused, key) WHERE refused IS NOT NULL;
CREATE INDEX ON tbc_runs (session) WHERE session IS NOT NULL;
CREATE INDEX ON tbc_runs USING gin (label_pairs) WHERE label_pairs IS NOT NULL;
ALTER TABLE tbc_runs ALTER reason SET STATISTICS 0;

CREATE TABLE tbc_journal (
    run bigint,
    number int,
    last_event int NOT NULL,
    claim text NOT NULL,  -- under which it was written
    events text NOT NULL,
    changes text NOT NULL,
    PRIMARY KEY (run, number)
);
ALTER TABLE tbc_journal ALTER events SET STATISTICS 0, ALTER changes SET STATISTICS 0;

CREATE TABLE tbc_requests (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    run bigint NOT NULL,
    run_id text NOT NULL,
    state text NOT NULL,
    deadline float8,
    request text NOT NULL,
    settlement text,
    version int NOT NULL DEFAULT 0,
    closed float8,
    notice float8 DEFAULT 0  -- when to tell of it, and null once told
);
CREATE INDEX ON tbc_requests (run);
CREATE INDEX ON tbc_requests (notice, key) WHERE state = 'open';
ALTER TABLE tbc_requests
    ALTER request SET STATISTICS 0, ALTER settlement SET STATISTICS 0;

CREATE TABLE tbc_tags (
    tag text COLLATE "C", request bigint, PRIMARY KEY (tag, request)
);
CREATE INDEX ON tbc_tags (request);

CREATE TABLE tbc_sessions (
    id text COLLATE "C" PRIMARY KEY,
    version int NOT NULL,
    labels text NOT NULL,
    label_pairs text[],
    open_run text,
    data text NOT NULL
);
ALTER TABLE tbc_sessions ALTER data SET STATISTICS 0;

CREATE TABLE tbc_blobs (
    digest text COLLATE "C" PRIMARY KEY, parent text COLLATE "C", data bytea NOT NULL
);
ALTER TABLE tbc_blobs ALTER data SET STATISTICS 0;
CREATE TABLE tbc_holds (
    holder text COLLATE "C",
    digest text COLLATE "C" REFERENCES tbc_blobs,
    PRIMARY KEY (holder, digest)
);
CREATE INDEX ON tbc_holds (digest);

CREATE TABLE tbc_bulletins (
    topic text COLLATE "C",
    number bigint,
    text text NOT NULL,
    until float8 NOT NULL,
    PRIMARY KEY (topic, number)
);
CREATE INDEX ON tbc_bulletins (until);
ALTER TABLE tbc_bulletins ALTER text SET STATISTICS 0;

CREATE TABLE tbc_admitted (
    trigger text, day int, runs int NOT NULL, PRIMARY KEY (trigger, day)
);
-- The totals of the runs that have been deleted, by a hash of their labels.
CREATE TABLE tbc_retired (
    key bytea PRIMARY KEY,
    labels text NOT NULL,
    runs bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost float8
);
CREATE TABLE tbc_builds (key int PRIMARY KEY, id text NOT NULL UNIQUE);
-- The one worker that polls for them all, where none can listen.
CREATE TABLE tbc_lookout (worker text NOT NULL, lease timestamptz NOT NULL);
INSERT INTO tbc_lookout VALUES ('', '-infinity');
"""


def _format_of(db: Connection[Any], name: str) -> int:
    # Unlike `to_regclass`, this sees a table that was made while we waited for a lock.
    if not db.execute(
        "SELECT FROM pg_tables "
        "WHERE tablename = 'tbc_format' AND schemaname = current_schema()"
    ).fetchall():
        return 0
    [(version,)] = db.execute("SELECT version FROM tbc_format")
    check_format(name, version)
    return int(version)


def prepare(db: Connection[Any], name: str) -> None:
    """Make the tables, unless they are there or another process is quicker."""
    if _format_of(db, name) == FORMAT:
        return
    # Otherwise a result with the wrong character would be refused after its tool acted.
    encoding = db.info.parameter_status("server_encoding")
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise SetupError(f"{name} must have the encoding UTF8, and has {encoding}")
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        db.execute("SET LOCAL idle_in_transaction_session_timeout = '10s'")
        db.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
        if not _format_of(db, name):
            db.execute(_FORMAT_2 + FUNCTIONS)
            db.execute("INSERT INTO tbc_format VALUES (%s)", [FORMAT])
