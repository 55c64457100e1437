"""The SQL that changes runs. Each function works inside a transaction."""

from sqlite3 import Connection, IntegrityError

from ..durable.driver.storage import SECONDS_A_DAY, Change, JournalRow, Outcome, Rest
from ..durable.encoding import encode
from ..durable.records import ENDED, RunSummary, Status
from . import blobs, bulletins, requests
from .rows import checksum
from .runs import ROWS_A_RUN, find, span

_RUNNING = Rest("running", 0)
_HEAD = (
    "SELECT key, status, (SELECT max(journal.key) FROM journal WHERE journal.key "
    f"BETWEEN runs.key * {ROWS_A_RUN} AND (runs.key + 1) * {ROWS_A_RUN} - 1), "
    "EXISTS (SELECT 1 FROM requests WHERE run = runs.key) FROM runs WHERE id = ?"
)
# `INSERT ... SELECT` would pass the row through a temporary table. So when there is no
# key to give it, it gets one that is refused.
_APPEND = (
    f"INSERT INTO journal VALUES (coalesce((SELECT key * {ROWS_A_RUN} + ?1 FROM runs "
    "WHERE id = ?6 AND status = 'running' AND EXISTS (SELECT 1 FROM journal "
    f"WHERE journal.key = runs.key * {ROWS_A_RUN} + ?1 - 1)), 'none'), ?2, ?3, ?4, ?5)"
)


def append(db: Connection, run_id: str, row: JournalRow) -> bool:
    """Add a running run's next row, in one statement: it needs no transaction."""
    number, last_event, events, texts = row
    values = number, last_event, checksum(events, texts), events, texts, run_id
    try:
        db.execute(_APPEND, values)
    except IntegrityError:
        return False
    return True


def apply(change: Change, db: Connection) -> Outcome:
    if change.new:
        more = change.rest or change.session or change.blobs.digests or change.opened
        if not (more or change.new.trigger):
            return _begin(db, change, change.new)
    elif (row := change.only_row) and append(db, change.run_id, row):
        return "written"
    head = db.execute(_HEAD, (change.run_id,)).fetchone()
    if refusal := _refusal(db, change, head):
        return refusal
    if change.new:
        head = _create(db, change.new), "running", None, False
    key, status, _, has_requests = head
    if row := change.row:
        _insert_row(db, key, row)
    if change.blobs.digests:
        blobs.hold(db, f"run {change.run_id}", change.blobs)
    if change.session:
        blobs.put_session(db, change.session, change.session_blobs)
    if status == "cancelled":
        if totals := change.rest and change.rest.totals:
            db.execute(
                "UPDATE runs SET input_tokens = ?, output_tokens = ?, cost = ? "
                "WHERE key = ?",
                (totals.input_tokens, totals.output_tokens, totals.cost, key),
            )
        return "cancelled"
    for opened in change.opened:
        requests.open_or_reopen(db, key, opened)
    for request_id in change.withdrawn:
        requests.withdraw(db, request_id, change.now)
    decided = bool(change.awaited) and requests.any_settled(db, change.awaited)
    rest = _RUNNING if decided else change.rest or _RUNNING
    if rest is not _RUNNING or status != "running":
        _set_status(db, key, rest, change.now, row.number + 1 if row else 0)
        if (has_requests or change.opened) and rest.status in ENDED:
            requests.withdraw_all(db, key, change.now)
    return "decided" if decided else "written"


def _begin(db: Connection, change: Change, run: RunSummary) -> Outcome:
    """A host's run and its first row, with nothing else to check or store."""
    try:
        key = _create(db, run)
    except IntegrityError:
        return "exists"
    if change.row:
        _insert_row(db, key, change.row)
    return "written"


def _insert_row(db: Connection, key: int, row: JournalRow) -> None:
    number, last_event, events, texts = row
    values = (
        key * ROWS_A_RUN + number,
        last_event,
        checksum(events, texts),
        events,
        texts,
    )
    db.execute("INSERT INTO journal VALUES (?, ?, ?, ?, ?)", values)


def _refusal(
    db: Connection, change: Change, head: tuple[int, Status, int | None, bool] | None
) -> Outcome | None:
    if change.new and head:
        return "exists"
    if not change.new:
        if head is None:
            return "lost"
        key, _, last_row, _ = head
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
    # `sqlite3` binds a None far more slowly than a text.
    texts = run.id, run.entry, encode(run.labels), run.trigger or "", run.session or ""
    key = db.execute(
        "INSERT INTO runs (id, entry, labels, trigger, session, created, updated, "
        "status, wake, commits) "
        "VALUES (?, ?, ?, nullif(?, ''), nullif(?, ''), ?, ?, 'running', 0, 1)",
        (*texts, run.created, run.updated),
    ).lastrowid
    assert key
    return key


def _set_status(db: Connection, key: int, rest: Rest, now: float, rows: int) -> None:
    totals = rest.totals
    # A list of refusals with null added to it is null, as it must be if not held.
    db.execute(
        "UPDATE runs SET status = ?2, updated = ?3, wake = ?4, reason = ?5, "
        "refused = replace(coalesce(refused, ''), ?6, '') || ?6, "
        "commits = max(commits, ?7), input_tokens = coalesce(?8, input_tokens), "
        "output_tokens = coalesce(?9, output_tokens), "
        "cost = CASE WHEN ?8 IS NULL THEN cost ELSE ?10 END WHERE key = ?1",
        (key, rest.status, now, rest.wake, rest.reason, rest.refused_by, rows)
        + (
            (totals.input_tokens, totals.output_tokens, totals.cost)
            if totals
            else (None,) * 3
        ),
    )


def cancel(
    db: Connection, run_id: str, now: float, idle_at: int | None
) -> Status | None:
    if (found := find(db, run_id)) is None:
        return None
    has_moved = idle_at is not None and not found.is_idle_at(idle_at, now)
    if has_moved or found.status in ("done", "stopped"):
        return found.status
    _set_status(db, found.key, Rest("cancelled"), now, 0)
    requests.withdraw_all(db, found.key, now)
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
