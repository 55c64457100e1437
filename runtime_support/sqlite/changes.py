"""The SQL that changes runs. Each function works inside a transaction."""

from sqlite3 import Connection

from ..durable.driver.storage import SECONDS_A_DAY, Change, Outcome, Rest
from ..durable.encoding import encode
from ..durable.records import ENDED, RunSummary, Status
from . import blobs, bulletins, requests
from .rows import checksum
from .runs import ROWS_A_RUN, find, span

_RUNNING = Rest("running", 0)
_HEAD = (
    "SELECT key, status, (SELECT max(journal.key) FROM journal WHERE journal.key "
    f"BETWEEN runs.key * {ROWS_A_RUN} AND (runs.key + 1) * {ROWS_A_RUN} - 1) "
    "FROM runs WHERE id = ?"
)
_APPEND = (
    f"INSERT OR IGNORE INTO journal SELECT key * {ROWS_A_RUN} + ?1, ?2, ?3, ?4, ?5 "
    "FROM runs WHERE id = ?6 AND status = 'running' AND EXISTS "
    f"(SELECT 1 FROM journal WHERE journal.key = runs.key * {ROWS_A_RUN} + ?1 - 1)"
)


def append(change: Change, db: Connection) -> Outcome | None:
    """Most changes only add a row, in one statement. None if this one needs `apply`."""
    if (row := change.only_row) is None:
        return None
    number, last_event, events, texts = row
    values = number, last_event, checksum(events, texts), events, texts, change.run_id
    return "written" if db.execute(_APPEND, values).rowcount else None


def apply(change: Change, db: Connection) -> Outcome:
    head = db.execute(_HEAD, (change.run_id,)).fetchone()
    if refusal := _refusal(db, change, head):
        return refusal
    key, status, _ = (_create(db, change.new), "running", None) if change.new else head
    if row := change.row:
        check = checksum(row.events, row.changes)
        db.execute(
            "INSERT INTO journal VALUES (?, ?, ?, ?, ?)",
            (key * ROWS_A_RUN + row.number, row.last_event, check, *row[2:]),
        )
    if change.blobs.digests:
        blobs.hold(db, f"run {change.run_id}", change.blobs)
    if change.session:
        blobs.put_session(db, change.session, change.session_blobs)
    if status == "cancelled":
        _set_totals(db, key, change.rest)
        return "cancelled"
    for opened in change.opened:
        requests.open_or_reopen(db, key, opened)
    for request_id in change.withdrawn:
        requests.withdraw(db, request_id, change.now)
    decided = bool(change.awaited) and requests.any_settled(db, change.awaited)
    rest = _RUNNING if decided else change.rest or _RUNNING
    if rest is not _RUNNING or status != "running":
        _set_status(db, key, rest, change.now, row.number + 1 if row else 0)
    return "decided" if decided else "written"


def _refusal(
    db: Connection, change: Change, head: tuple[int, Status, int | None] | None
) -> Outcome | None:
    if change.new and head:
        return "exists"
    if not change.new:
        if head is None:
            return "lost"
        key, _, last_row = head
        rows = 0 if last_row is None else last_row - key * ROWS_A_RUN + 1
        if change.commits not in (None, rows):
            return "lost"
    if change.session:
        if not blobs.is_next_version(db, change.session):
            return "session_moved"
        blobs.check(db, change.session_blobs)
    if change.blobs.digests:
        blobs.check(db, change.blobs)
    # Last, since it is the only one of these that writes.
    trigger = change.new and change.new.trigger
    if trigger and not _count_admission(db, trigger, change.now, change.runs_a_day):
        return "over_limit"
    return None


def _count_admission(
    db: Connection, trigger: str, now: float, most: int | None
) -> bool:
    day = (trigger, int(now // SECONDS_A_DAY))
    query = "SELECT runs FROM admitted WHERE trigger = ? AND day = ?"
    [runs] = db.execute(query, day).fetchone() or [0]
    if most is not None and runs >= most:
        return False
    db.execute("INSERT OR REPLACE INTO admitted VALUES (?, ?, ?)", (*day, runs + 1))
    return True


def _create(db: Connection, run: RunSummary) -> int:
    cursor = db.execute(
        "INSERT INTO runs (id, status, entry, labels, trigger, session, created, "
        "updated, wake, commits) VALUES (?, 'running', ?, ?, ?, ?, ?, ?, 0, 1)",
        (
            *(run.id, run.entry, encode(run.labels), run.trigger, run.session),
            *(run.created, run.updated),
        ),
    )
    assert cursor.lastrowid
    return cursor.lastrowid


def _set_status(db: Connection, key: int, rest: Rest, now: float, rows: int) -> None:
    # A list of refusals with null added to it is null, as it must be if not held.
    db.execute(
        "UPDATE runs SET status = ?, updated = ?, wake = ?, commits = max(commits, ?), "
        "reason = ?, refused = replace(coalesce(refused, ''), ?, '') || ? "
        "WHERE key = ?",
        (rest.status, now, rest.wake, rows, rest.reason, *[rest.refused_by] * 2, key),
    )
    _set_totals(db, key, rest)
    if rest.status in ENDED:
        requests.withdraw_all(db, key, now)


def _set_totals(db: Connection, key: int, rest: Rest | None) -> None:
    if totals := rest and rest.totals:
        db.execute(
            "UPDATE runs SET input_tokens = ?, output_tokens = ?, cost = ? "
            "WHERE key = ?",
            (totals.input_tokens, totals.output_tokens, totals.cost, key),
        )


def cancel(db: Connection, run_id: str, now: float) -> Status | None:
    if (found := find(db, run_id)) is None:
        return None
    if found.run.status in ("done", "stopped"):
        return found.run.status
    _set_status(db, found.key, Rest("cancelled"), now, 0)
    return "cancelled"


def delete(db: Connection, key: int, run_id: str) -> None:
    db.execute(
        "INSERT INTO retired SELECT labels, 1, input_tokens, output_tokens, cost "
        "FROM runs WHERE key = ? ON CONFLICT (labels) DO UPDATE SET runs = runs + 1, "
        "input_tokens = input_tokens + excluded.input_tokens, "
        "output_tokens = output_tokens + excluded.output_tokens, "
        "cost = cost + excluded.cost",
        (key,),
    )
    db.execute("DELETE FROM journal WHERE key BETWEEN ? AND ?", span(key))
    requests.delete_all(db, key)
    bulletins.delete(db, run_id)
    blobs.let_go(db, f"run {run_id}")
    db.execute("DELETE FROM runs WHERE key = ?", (key,))


def builds(db: Connection, first_use: str | None = None) -> list[str]:
    if first_use:
        db.execute("INSERT OR IGNORE INTO builds VALUES (NULL, ?)", (first_use,))
    return [build for [build] in db.execute("SELECT id FROM builds ORDER BY key")]
