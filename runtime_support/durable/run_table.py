"""The SQL for runs and their journals. Each function works inside a transaction."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from sqlite3 import Connection
from typing import Any, NamedTuple

from ..errors import RunConflict, StoreError, UnknownRun
from ..events import AnyEvent
from . import request_table
from .encoding import checksum, decode, encode
from .pins import Pin
from .records import ENDED, Commit, RunSummary, Status, StoredRun

_ROWS_A_RUN = 1 << 32
_SECONDS_A_DAY = 86_400
_SUMMARY = "id, status, entry, labels, trigger, created, updated"


class Row(NamedTuple):
    """A commit and its events, ready for the journal."""

    number: int
    last_event: int
    events: str
    changes: str


class Head(NamedTuple):
    key: int
    status: Status


def _span(key: int) -> tuple[int, int]:
    return key * _ROWS_A_RUN, (key + 1) * _ROWS_A_RUN - 1


def find(db: Connection, run_id: str) -> Head | None:
    if not (isinstance(run_id, str) and run_id.isprintable()):
        return None
    row = db.execute("SELECT key, status FROM runs WHERE id = ?", (run_id,)).fetchone()
    return Head(*row) if row else None


def head(db: Connection, run_id: str) -> Head:
    if found := find(db, run_id):
        return found
    raise UnknownRun(f"the store has no run {run_id!r}")


def create(
    db: Connection, pin: Pin, status: Status, now: float, trigger: str | None = None
) -> Head:
    cursor = db.execute(
        "INSERT OR IGNORE INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0, 1)",
        (pin.id, status, pin.entry, encode(pin.labels), trigger, now, now),
    )
    if not (cursor.rowcount and cursor.lastrowid):
        raise RunConflict(f"run {pin.id} was started elsewhere just now")
    return Head(cursor.lastrowid, status)


def head_before(db: Connection, run_id: str, number: int) -> Head:
    """The run, if it has the row before `number`: a journal never has a hole."""
    row = db.execute(
        "SELECT runs.key, status FROM runs, journal "
        "WHERE id = ? AND journal.key = runs.key * ? + ?",
        (run_id, _ROWS_A_RUN, number - 1),
    ).fetchone()
    if row is None:
        raise StoreError(f"an earlier write of run {run_id} did not reach the store")
    return Head(*row)


def append(db: Connection, key: int, row: Row) -> None:
    number, last_event, events, changes = row
    check = checksum(events, changes)
    cursor = db.execute(
        "INSERT OR IGNORE INTO journal VALUES (?, ?, ?, ?, ?)",
        (key * _ROWS_A_RUN + number, last_event, check, events, changes),
    )
    if not cursor.rowcount:  # the lock file was removed, or its disk cannot lock
        raise RunConflict("something else has written to this run while it was locked")


def set_status(
    db: Connection,
    key: int,
    status: Status,
    now: float,
    wake: float | None,
    commits: int = 0,
) -> None:
    db.execute(
        "UPDATE runs SET status = ?, updated = ?, wake = ?, commits = max(commits, ?) "
        "WHERE key = ?",
        (status, now, wake, commits, key),
    )
    if status in ENDED:
        request_table.withdraw_all(db, key)


def count_admission(db: Connection, trigger: str, now: float, most: int | None) -> bool:
    """Count one more run of the trigger on this UTC day, unless it has had `most`."""
    day = (trigger, int(now // _SECONDS_A_DAY))
    query = "SELECT runs FROM admitted WHERE trigger = ? AND day = ?"
    [runs] = db.execute(query, day).fetchone() or [0]
    if most is not None and runs >= most:
        return False
    db.execute("INSERT OR REPLACE INTO admitted VALUES (?, ?, ?)", (*day, runs + 1))
    return True


def _summary(row: tuple[Any, ...]) -> RunSummary:
    run_id, status, entry, labels, trigger, created, updated = row
    return RunSummary(
        id=run_id,
        status=status,
        entry=entry,
        labels={} if labels == "{}" else decode(labels, dict[str, str]),
        trigger=trigger,
        created=created,
        updated=updated,
    )


def summary(db: Connection, key: int) -> RunSummary:
    query = f"SELECT {_SUMMARY} FROM runs WHERE key = ?"
    return _summary(db.execute(query, (key,)).fetchone())


def summaries(
    db: Connection,
    statuses: tuple[Status, ...],
    entry: str | None,
    labels: Mapping[str, str],
    before: str | None,
) -> Iterator[RunSummary]:
    """Newest first."""
    tests, values = request_table.label_tests(labels)
    if statuses:
        tests.append(f"status IN ({', '.join('?' * len(statuses))})")
        values += statuses
    if entry is not None:
        tests.append("entry = ?")
        values.append(entry)
    if before is not None:
        tests.append("key < ?")
        values.append(head(db, before).key)
    where = " AND ".join(tests) or "1"
    query = f"SELECT {_SUMMARY} FROM runs WHERE {where} ORDER BY key DESC"
    found = map(_summary, db.execute(query, values))
    return (run for run in found if labels.items() <= run.labels.items())


def due(db: Connection, now: float) -> Iterator[RunSummary]:
    query = f"SELECT {_SUMMARY} FROM runs WHERE wake <= ? ORDER BY wake, key"
    return map(_summary, db.execute(query, (now,)))


def _rows(db: Connection, key: int, after_event: int = -1) -> Iterator[Row]:
    first, last = _span(key)
    for row_key, last_event, check, events, changes in db.execute(
        "SELECT key, last_event, checksum, events, changes FROM journal "
        "WHERE key BETWEEN ? AND ? AND last_event > ? ORDER BY key",
        (first, last, after_event),
    ):
        if check != checksum(str(events), str(changes)):
            raise ValueError(f"row {row_key - first} of a journal fails its checksum")
        yield Row(row_key - first, last_event, events, changes)


def first_pin(db: Connection, key: int) -> Pin:
    row = next(_rows(db, key), None)
    if row is None or (pin := decode(row.changes, Commit).pin) is None:
        raise ValueError("a journal lacks its first row")
    return pin


def load(db: Connection, run_id: str) -> StoredRun:
    key = head(db, run_id).key
    listed = summary(db, key)
    fields = {name: getattr(listed, name) for name in listed.__struct_fields__}
    run = StoredRun(**fields, pin=first_pin(db, key))
    [(commits,)] = db.execute("SELECT commits FROM runs WHERE key = ?", (key,))
    for row in _rows(db, key):
        if row.number != run.commits:
            commits = row.number
            break
        run.apply(decode(row.changes, Commit))
        run.events += decode(row.events, list[AnyEvent])
        run.commits += 1
    if run.commits < commits:
        raise ValueError(f"the journal of run {run_id} lacks row {run.commits}")
    if run.status == "cancelled":  # while its last step was under way, perhaps
        run.result = run.error = None
    run.requests = request_table.of_run(db, key)
    return run


def events(db: Connection, run_id: str, after: int) -> list[AnyEvent]:
    rows = _rows(db, head(db, run_id).key, after)
    found = (event for row in rows for event in decode(row.events, list[AnyEvent]))
    return [event for event in found if event.sequence > after]


def ended(
    db: Connection, before: float, after_key: int, most: int
) -> list[tuple[int, str]]:
    return db.execute(
        "SELECT key, id FROM runs WHERE key > ? AND updated < ? "
        f"AND status IN {ENDED} ORDER BY key LIMIT ?",
        (after_key, before, most),
    ).fetchall()


def delete(db: Connection, key: int) -> None:
    db.execute("DELETE FROM journal WHERE key BETWEEN ? AND ?", _span(key))
    db.execute("DELETE FROM requests WHERE run = ?", (key,))
    db.execute("DELETE FROM runs WHERE key = ?", (key,))
