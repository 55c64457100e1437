"""The SQL for requests to people. Each function works inside a transaction."""

from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Any

from ..durable.driver.storage import RequestRow
from .rows import checksum

_SELECT = (
    "SELECT requests.key, checksum, requests.id, runs.id, state, deadline, "
    "requests.request, settlement, version, closed "
    "FROM requests JOIN runs ON runs.key = run"
)
_IN_TIME = "(deadline IS NULL OR deadline > ?)"


def _row(found: tuple[Any, ...]) -> RequestRow:
    _, check, *fields = found
    row = RequestRow(*fields)
    states = ("settled",) if row.settlement else ("open", "withdrawn")
    texts = str(row.request), str(row.settlement or "")
    if row.state not in states or check != checksum(*texts):
        raise ValueError("the row of a request fails its checksum")
    return row


def get(db: Connection, request_id: str) -> RequestRow | None:
    found = db.execute(f"{_SELECT} WHERE requests.id = ?", (request_id,)).fetchone()
    return _row(found) if found else None


def of_run(db: Connection, run: int) -> list[RequestRow]:
    rows = db.execute(f"{_SELECT} WHERE run = ? ORDER BY requests.key", (run,))
    return list(map(_row, rows))


def inbox(
    db: Connection,
    tags: Sequence[str],
    now: float,
    after: str | None,
    limit: int | None,
) -> list[RequestRow]:
    query = "SELECT key FROM requests WHERE id = ?"
    [past] = db.execute(query, (after,)).fetchone() or [0]
    query = (
        f"{_SELECT} JOIN tags ON tags.request = requests.key "
        f"WHERE tag = ? AND tags.request > ? AND {_IN_TIME} "
        "ORDER BY tags.request LIMIT ?"
    )
    most = -1 if limit is None else limit
    found = [row for tag in tags for row in db.execute(query, (tag, past, now, most))]
    return list(map(_row, sorted(found)[:limit]))


def count_open(db: Connection, now: float) -> int:
    query = f"SELECT count(*) FROM requests WHERE state = 'open' AND {_IN_TIME}"
    return int(db.execute(query, (now,)).fetchone()[0])


def tag(db: Connection, key: int, tags: Iterable[str]) -> None:
    db.executemany("INSERT OR IGNORE INTO tags VALUES (?, ?)", [(t, key) for t in tags])


def open_or_reopen(db: Connection, run: int, row: RequestRow) -> None:
    db.execute(
        "INSERT INTO requests (id, run, state, deadline, checksum, request, notice) "
        "VALUES (?, ?, 'open', ?, ?, ?, 0) ON CONFLICT (id) "
        "DO UPDATE SET state = 'open', closed = NULL WHERE state = 'withdrawn'",
        (row.id, run, row.deadline, checksum(row.request, ""), row.request),
    )
    query = "SELECT key FROM requests WHERE id = ? AND state = 'open'"
    for [key] in db.execute(query, (row.id,)).fetchall():
        tag(db, key, row.tags)


def revise(db: Connection, row: RequestRow) -> bool:
    check = checksum(row.request, row.settlement or "")
    changed = db.execute(
        "UPDATE requests SET state = ?, checksum = ?, request = ?, settlement = ?, "
        "version = version + 1 WHERE id = ? AND state = 'open' AND version = ?",
        (row.state, check, row.request, row.settlement, row.id, row.version - 1),
    ).rowcount
    if changed and row.state == "settled":
        _untag(db, "id = ?", row.id)
        db.execute(
            "UPDATE runs SET wake = 0 WHERE id = ? AND status = 'paused'", (row.run_id,)
        )
    return bool(changed)


def any_settled(db: Connection, request_ids: Iterable[str]) -> bool:
    query = "SELECT 1 FROM requests WHERE id = ? AND state = 'settled'"
    return any(db.execute(query, (each,)).fetchone() for each in request_ids)


def withdraw(db: Connection, request_id: str, now: float) -> None:
    _withdraw(db, "id = ?", request_id, now)


def withdraw_all(db: Connection, run: int, now: float) -> None:
    _withdraw(db, "run = ?", run, now)


def _withdraw(db: Connection, test: str, value: object, now: float) -> None:
    # The plus keeps SQLite from searching all the open requests instead.
    if db.execute(
        "UPDATE requests SET state = 'withdrawn', closed = ? "
        f"WHERE {test} AND +state = 'open'",
        (now, value),
    ).rowcount:
        _untag(db, test, value)


def _untag(db: Connection, test: str, value: object) -> None:
    keys = f"SELECT key FROM requests WHERE {test}"
    db.execute(f"DELETE FROM tags WHERE request IN ({keys})", (value,))


def delete_all(db: Connection, run: int) -> None:
    _untag(db, "run = ?", run)
    db.execute("DELETE FROM requests WHERE run = ?", (run,))


def notices(db: Connection, now: float, limit: int) -> list[RequestRow]:
    rows = db.execute(
        f"{_SELECT} WHERE state = 'open' AND notice <= ? AND {_IN_TIME} "
        "ORDER BY notice LIMIT ?",
        (now, now, limit),
    )
    return list(map(_row, rows))


def set_notice(db: Connection, request_id: str, when: float | None) -> None:
    db.execute("UPDATE requests SET notice = ? WHERE id = ?", (when, request_id))
