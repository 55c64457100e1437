"""The SQL for bulletins. Each function works inside a transaction."""

from sqlite3 import Connection

from ..durable.records import Bulletin


def post(db: Connection, bulletin: Bulletin, now: float) -> None:
    db.execute("INSERT OR REPLACE INTO bulletins VALUES (?, ?, ?, ?)", bulletin)
    db.execute("DELETE FROM bulletins WHERE until <= ?", (now,))


def read(db: Connection, topic: str, now: float, after: int) -> list[Bulletin]:
    rows = db.execute(
        "SELECT * FROM bulletins WHERE topic = ? AND number > ? AND until > ? "
        "ORDER BY number",
        (topic, after, now),
    )
    return [Bulletin(*row) for row in rows]


def delete(db: Connection, topic: str) -> None:
    db.execute("DELETE FROM bulletins WHERE topic = ?", (topic,))
