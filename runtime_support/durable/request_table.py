"""The SQL for requests to people. Each function works inside a transaction.

Unlike a journal, a request is written by whoever decides it, without the run's lock.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from sqlite3 import Connection
from typing import Any

from ..errors import DecisionRefused
from ..requests import HumanRequest, Settlement
from ..running.judging import judge
from .encoding import checksum, decode, encode
from .records import StoredRequest

_STORED = "SELECT request, state, settlement, checksum FROM requests"


def _stored(row: tuple[Any, ...]) -> StoredRequest:
    request, state, settlement, check = row
    states = ("settled",) if settlement else ("open", "withdrawn")
    if state not in states or check != checksum(str(request), str(settlement or "")):
        raise ValueError("the row of a request fails its checksum")
    settled = decode(settlement, Settlement) if settlement else None
    return StoredRequest(decode(request, HumanRequest), state, settled)


def get(db: Connection, request_id: str) -> StoredRequest:
    if isinstance(request_id, str) and request_id.isprintable():
        for row in db.execute(f"{_STORED} WHERE id = ?", (request_id,)):
            return _stored(row)
    raise DecisionRefused(f"the store has no request {request_id!r}")


def of_run(db: Connection, run: int) -> list[StoredRequest]:
    rows = db.execute(f"{_STORED} WHERE run = ? ORDER BY key", (run,))
    return [_stored(row) for row in rows]


def label_tests(labels: Mapping[str, str]) -> tuple[list[str], list[object]]:
    """SQL that rules out most runs without these labels. Check those that it leaves."""
    pairs: list[object] = [encode({k: v})[1:-1] for k, v in labels.items()]
    return ["instr(labels, ?)"] * len(pairs), pairs


def inbox(
    db: Connection, labels: Mapping[str, str], run: int | None, now: float
) -> list[HumanRequest]:
    tests, values = label_tests(labels)
    if run is not None:
        tests.append("run = ?")
        values.append(run)
    tests += ["state = 'open'", "(deadline IS NULL OR deadline > ?)"]
    rows = db.execute(
        f"{_STORED} JOIN runs ON runs.key = run "
        f"WHERE {' AND '.join(tests)} ORDER BY requests.key",
        (*values, now),
    )
    found = (_stored(row).request for row in rows)
    return [request for request in found if labels.items() <= request.labels.items()]


def open_or_reopen(db: Connection, run: int, request: HumanRequest) -> None:
    deadline = request.deadline and request.deadline.timestamp()
    text = encode(request)
    db.execute(
        "INSERT INTO requests VALUES (NULL, ?, ?, 'open', ?, ?, NULL, ?) "
        "ON CONFLICT (id) DO UPDATE SET state = 'open' WHERE state = 'withdrawn'",
        (request.id, run, deadline, checksum(text, ""), text),
    )


def settle(db: Connection, request_id: str, settlement: Settlement) -> Settlement:
    """The settlement that stands: this one, unless another came first."""
    stored = get(db, request_id)
    if stored.state == "open":
        texts = encode(stored.request), encode(settlement)
        db.execute(
            "UPDATE requests SET state = 'settled', checksum = ?, request = ?, "
            "settlement = ? WHERE id = ?",
            (checksum(*texts), *texts, request_id),
        )
    return stored.settlement or settlement


def decide(db: Connection, request_id: str, response: object, now: float) -> None:
    request = get(db, request_id).still_open()
    settle(db, request_id, judge(request, response, now))
    db.execute(
        "UPDATE runs SET wake = 0 WHERE id = ? AND status = 'paused'",
        (request.run_id,),
    )


def any_settled(db: Connection, requests: Iterable[HumanRequest]) -> bool:
    query = "SELECT 1 FROM requests WHERE id = ? AND state = 'settled'"
    return any(db.execute(query, (request.id,)).fetchone() for request in requests)


def withdraw(db: Connection, request_ids: Iterable[str]) -> None:
    db.executemany(
        "UPDATE requests SET state = 'withdrawn' WHERE id = ? AND state = 'open'",
        [(request_id,) for request_id in request_ids],
    )


def withdraw_all(db: Connection, run: int) -> None:
    db.execute(
        "UPDATE requests SET state = 'withdrawn' WHERE run = ? AND state = 'open'",
        (run,),
    )
