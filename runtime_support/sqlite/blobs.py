"""The SQL for blobs, and for sessions, which are made of them."""

from collections.abc import Mapping, Sequence
from sqlite3 import Connection

from ..durable.driver.storage import Holding, SessionRow
from ..durable.encoding import encode
from ..errors import StoreError
from .rows import label_tests, read_labels


def read(db: Connection, digests: Sequence[str]) -> dict[str, bytes]:
    query = "SELECT digest, data FROM blobs WHERE digest = ?"
    return dict(row for digest in digests for row in db.execute(query, (digest,)))


def chain(db: Connection, last: str) -> list[bytes]:
    rows = db.execute(
        """WITH RECURSIVE links (depth, parent, data) AS (
            SELECT 0, parent, data FROM blobs WHERE digest = ?
            UNION ALL
            SELECT depth + 1, blobs.parent, blobs.data
            FROM blobs JOIN links ON digest = links.parent
        ) SELECT data FROM links ORDER BY depth DESC""",
        (last,),
    )
    return [data for [data] in rows]


def check(db: Connection, holding: Holding) -> None:
    """A prune may have taken a blob since the driver saw that it was stored."""
    needed = {*holding.digests, *(d for blob in holding.new for d in blob.holds)}
    for digest in needed.difference(blob.digest for blob in holding.new):
        if not db.execute("SELECT 1 FROM blobs WHERE digest = ?", (digest,)).fetchone():
            raise StoreError("a part of the run's history was deleted just now")


def hold(db: Connection, holder: str, holding: Holding) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)",
        [(blob.digest, blob.parent, blob.data) for blob in holding.new],
    )
    holds = [(blob.digest, held) for blob in holding.new for held in blob.holds]
    holds += ((holder, digest) for digest in holding.digests)
    db.executemany("INSERT OR IGNORE INTO holds VALUES (?, ?)", holds)


def let_go(db: Connection, holder: str) -> None:
    """Delete what only this holder kept, however deep."""
    holders = [holder]
    for each in holders:
        held = db.execute(
            "SELECT digest FROM holds WHERE holder = ?", (each,)
        ).fetchall()
        db.execute("DELETE FROM holds WHERE holder = ?", (each,))
        for [digest] in held:
            if db.execute(
                "DELETE FROM blobs WHERE digest = :digest "
                "AND NOT EXISTS (SELECT 1 FROM holds WHERE digest = :digest)",
                {"digest": digest},
            ).rowcount:
                holders.append(digest)


def session(db: Connection, session_id: str) -> SessionRow | None:
    query = "SELECT version, labels, open_run, data FROM sessions WHERE id = ?"
    for version, labels, open_run, data in db.execute(query, (session_id,)):
        return SessionRow(session_id, version, read_labels(labels), open_run, data)
    return None


def is_next_version(db: Connection, row: SessionRow) -> bool:
    current = session(db, row.id)
    return row.version - 1 == (current.version if current else 0)


def put_session(db: Connection, row: SessionRow, holding: Holding) -> None:
    db.execute(
        "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)",
        (row.id, row.version, encode(row.labels), row.open_run, row.data),
    )
    hold(db, f"session {row.id}", holding)


def erase_sessions(db: Connection, labels: Mapping[str, str], only: str | None) -> int:
    tests, values = label_tests(labels)
    if only is not None:
        tests.append("id = ?")
        values.append(only)
    query = f"SELECT id, labels FROM sessions WHERE {' AND '.join(tests)}"
    erased = [
        session_id
        for session_id, text in db.execute(query, values)
        if labels.items() <= read_labels(text).items()
    ]
    for session_id in erased:
        db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))
        let_go(db, f"session {session_id}")
    return len(erased)
