"""The tables of a store's file, and the steps from each format to the next."""

from contextlib import suppress
from sqlite3 import Connection

from ..durable.driver.inbox import tags_of
from ..durable.encoding import decode
from ..durable.records import FORMAT, Commit, StoredEffect, check_format
from ..errors import StoreError
from ..requests import HumanRequest
from . import requests, runs

_APPLICATION_ID = int.from_bytes(b"tbcr")
_FORMAT_1 = (
    # `wake` is when the run can go on by itself, and null if it cannot.
    """CREATE TABLE runs (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL,
        entry TEXT NOT NULL, labels TEXT NOT NULL, trigger TEXT, created REAL NOT NULL,
        updated REAL NOT NULL, wake REAL, commits INTEGER NOT NULL)""",
    # The key is the run's key and the row's number, so a commit writes to one tree.
    """CREATE TABLE journal (
        key INTEGER PRIMARY KEY, last_event INTEGER NOT NULL, checksum INTEGER NOT NULL,
        events TEXT NOT NULL, changes TEXT NOT NULL)""",
    """CREATE TABLE requests (
        key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, run INTEGER NOT NULL,
        state TEXT NOT NULL, deadline REAL, checksum INTEGER NOT NULL, settlement TEXT,
        request TEXT NOT NULL)""",
    "CREATE INDEX requests_of ON requests (run)",
    """CREATE TABLE admitted (
        trigger TEXT NOT NULL, day INTEGER NOT NULL, runs INTEGER NOT NULL,
        PRIMARY KEY (trigger, day))""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)
_FORMAT_2 = (
    "ALTER TABLE runs ADD session TEXT",
    "ALTER TABLE runs ADD reason TEXT",
    "ALTER TABLE runs ADD refused TEXT",  # the builds that cannot continue a held run
    "ALTER TABLE runs ADD input_tokens INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE runs ADD output_tokens INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE runs ADD cost REAL DEFAULT 0",
    "DROP INDEX IF EXISTS waking",
    "CREATE INDEX waking ON runs (status, wake) WHERE wake IS NOT NULL",
    f"CREATE INDEX by_status ON runs (status) WHERE {runs.UNUSUAL}",
    "CREATE INDEX held ON runs (refused) WHERE refused IS NOT NULL",
    "CREATE INDEX by_session ON runs (session) WHERE session IS NOT NULL",
    "ALTER TABLE requests ADD version INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE requests ADD closed REAL",
    "ALTER TABLE requests ADD notice REAL",  # when to tell of it, and null once told
    "DROP INDEX IF EXISTS inbox",
    "CREATE INDEX open_requests ON requests (notice, deadline) WHERE state = 'open'",
    """CREATE TABLE tags (
        tag TEXT NOT NULL, request INTEGER NOT NULL, PRIMARY KEY (tag, request)
    ) WITHOUT ROWID""",
    "CREATE INDEX tags_of ON tags (request)",
    """CREATE TABLE sessions (
        id TEXT PRIMARY KEY, version INTEGER NOT NULL, labels TEXT NOT NULL,
        open_run TEXT, data TEXT NOT NULL)""",
    "CREATE TABLE blobs (digest TEXT PRIMARY KEY, parent TEXT, data BLOB NOT NULL)",
    """CREATE TABLE holds (
        holder TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (holder, digest)
    ) WITHOUT ROWID""",
    "CREATE INDEX holders ON holds (digest)",
    # The totals of the runs that have been deleted.
    """CREATE TABLE retired (
        labels TEXT PRIMARY KEY, runs INTEGER NOT NULL, input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL, cost REAL)""",
    "CREATE TABLE builds (key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE)",
    """CREATE TABLE bulletins (
        topic TEXT NOT NULL, number INTEGER NOT NULL, text TEXT NOT NULL,
        until REAL NOT NULL, PRIMARY KEY (topic, number))""",
    "CREATE INDEX expiring ON bulletins (until)",
)


def format_of(db: Connection, path: str) -> int:
    """0 for a file that is blank."""
    [(application, version, tables)] = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    )
    if application == _APPLICATION_ID:
        check_format(path, version)
        return int(version)
    if application or tables:
        raise StoreError(f"{path} is some other database: give the store its own file")
    return 0


def upgrade(db: Connection, path: str) -> None:
    db.execute("BEGIN IMMEDIATE")
    with db:
        found = format_of(db, path)
        for statements in (_FORMAT_1, _FORMAT_2)[found:]:
            for statement in statements:
                db.execute(statement)
        if found == 1:
            _fill_in_format_2(db)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _fill_in_format_2(db: Connection) -> None:
    # A damaged row is left for whoever reads that run to report.
    query = "SELECT key, request FROM requests WHERE state = 'open'"
    for key, text in db.execute(query).fetchall():
        with suppress(ValueError):
            requests.tag(db, key, tags_of(decode(text, HumanRequest)))
    for key, status in db.execute("SELECT key, status FROM runs").fetchall():
        with suppress(ValueError):
            _fill_in_run(db, key, status)


def _fill_in_run(db: Connection, key: int, status: str) -> None:
    records: dict[str, StoredEffect | None] = {}
    usage = None
    for row in runs.journal(db, key):
        commit = decode(row.changes, Commit)
        records |= commit.records
        usage = commit.usage or usage
    # Format 1 called a run failed when `max_run_ms` had cut one of its calls short.
    cut_short = any(r and r.kind == "tool" and not r.ended for r in records.values())
    if usage:
        db.execute(
            "UPDATE runs SET status = ?, input_tokens = ?, output_tokens = ?, cost = ? "
            "WHERE key = ?",
            (
                "unknown" if cut_short and status == "failed" else status,
                *(usage.input_tokens, usage.output_tokens, usage.cost, key),
            ),
        )
