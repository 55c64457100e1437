"""The SQL that reads runs and their journals. Each function needs a transaction."""

from collections.abc import Iterator
from heapq import merge
from sqlite3 import Connection
from typing import Any

from ..durable.driver.storage import JournalRow, RunFilter, RunRow
from ..durable.records import ENDED, Status, Totals
from .rows import checksum, label_tests, read_labels

ROWS_A_RUN = 1 << 32
# Most runs have only these two statuses, so they write nothing to the index of others.
UNUSUAL = "status NOT IN ('running', 'done')"
WAKING: tuple[Status, ...] = ("accepted", "running", "interrupted", "paused")
_SELECT = (
    "SELECT key, id, status, entry, labels, trigger, created, updated, session, "
    "reason, wake, commits FROM runs"
)


class Keyed(RunRow, kw_only=True):
    key: int


def _keyed(found: tuple[Any, ...]) -> Keyed:
    return Keyed(
        key=found[0],
        id=found[1],
        status=found[2],
        entry=found[3],
        labels=read_labels(found[4]),
        trigger=found[5],
        created=found[6],
        updated=found[7],
        session=found[8],
        reason=found[9],
        wake=found[10],
        commits=found[11],
    )


def _select(db: Connection, rest: str, *values: object) -> Iterator[Keyed]:
    return map(_keyed, db.execute(f"{_SELECT} WHERE {rest}", values))


def span(key: int) -> tuple[int, int]:
    return key * ROWS_A_RUN, (key + 1) * ROWS_A_RUN - 1


def find(db: Connection, run_id: str) -> Keyed | None:
    return next(_select(db, "id = ?", run_id), None)


def matching(db: Connection, wanted: RunFilter) -> Iterator[Keyed]:
    """Newest first, and with no limit. `interrupted` takes in all that are running."""
    tests, values = label_tests(wanted.labels)
    for test, value in (
        ("entry = ?", wanted.entry),
        ("session = ?", wanted.session),
        ("key < (SELECT key FROM runs WHERE id = ?)", wanted.before),
    ):
        if value is not None:
            tests.append(test)
            values.append(value)
    statuses = [wanted.status, *["running"] * (wanted.status == "interrupted")]
    queries = [" AND ".join([*tests, _has_status(status)]) for status in statuses]
    found = (_select(db, f"{query} ORDER BY key DESC", *values) for query in queries)
    newest_first = merge(*found, key=lambda each: -each.key)
    if not (labels := wanted.labels.items()):
        return iter(newest_first)
    return (run for run in newest_first if labels <= run.labels.items())


def _has_status(status: str | None) -> str:
    """A partial index serves only a query that repeats its condition."""
    if status is None:
        return "1"
    index = {"running": "wake = 0", "done": "1"}.get(status, UNUSUAL)
    return f"status = '{status}' AND {index}"


def waking(db: Connection, status: Status, now: float) -> Iterator[Keyed]:
    return _select(db, "status = ? AND wake <= ? ORDER BY wake, key", status, now)


def next_wake(db: Connection, now: float) -> float | None:
    query = "SELECT min(wake) FROM runs WHERE status = ? AND wake > ?"
    wakes = (db.execute(query, (status, now)).fetchone()[0] for status in WAKING)
    return min((wake for wake in wakes if wake is not None), default=None)


def held_for(db: Connection, build: str) -> Iterator[Keyed]:
    """Held runs share few lists of refusals, so each list is looked at only once."""
    refused, query = "", "SELECT min(refused) FROM runs WHERE refused > ?"
    while refused := db.execute(query, (refused,)).fetchone()[0]:
        if build not in refused:
            yield from _select(db, "refused = ? ORDER BY key", refused)


def ended(db: Connection, before: float, after: str | None) -> Iterator[Keyed]:
    return _select(
        db,
        f"id > ? AND updated < ? AND +status IN {ENDED} AND NOT EXISTS ("
        "SELECT 1 FROM sessions WHERE sessions.id = session AND open_run = runs.id"
        ") ORDER BY id",
        after or "",
        before,
    )


def count(db: Connection, status: Status) -> int:
    query = f"SELECT count(*) FROM runs WHERE {_has_status(status)}"
    return int(db.execute(query).fetchone()[0])


def totals(db: Connection) -> list[tuple[dict[str, str], Totals]]:
    rows = db.execute(
        "SELECT labels, count(*), sum(input_tokens), sum(output_tokens), "
        "CASE count(cost) WHEN count(*) THEN total(cost) END FROM runs GROUP BY labels "
        "UNION ALL SELECT * FROM retired"
    )
    return [(read_labels(labels), Totals(*sums)) for labels, *sums in rows]


def journal(db: Connection, key: int, first: int = 0) -> Iterator[JournalRow]:
    start, end = span(key)
    for row_key, last_event, check, events, changes in db.execute(
        "SELECT key, last_event, checksum, events, changes FROM journal "
        "WHERE key BETWEEN ? AND ? ORDER BY key",
        (start + first, end),
    ):
        if check != checksum(str(events), str(changes)):
            raise ValueError(f"row {row_key - start} of a journal fails its checksum")
        yield JournalRow(row_key - start, last_event, events, changes)


def events(db: Connection, key: int, after: int) -> Iterator[str]:
    """Searching from the end costs nothing for a reader who is up to date."""
    start, end = span(key)
    [seen] = db.execute(
        "SELECT key FROM journal WHERE key BETWEEN ? AND ? AND last_event <= ? "
        "ORDER BY key DESC LIMIT 1",
        (start, end, after),
    ).fetchone() or [start - 1]
    rows = journal(db, key, seen + 1 - start)
    return (row.events for row in rows if row.events != "[]")
