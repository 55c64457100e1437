"""Each tenant's articles and conversations, in SQLite."""

import json
import re
import sqlite3
from collections.abc import Sequence

from desk.chat import Article
from desk.runtime.providers import Message

SCHEMA = """
CREATE VIRTUAL TABLE articles
    USING fts5(tenant UNINDEXED, title, body, tokenize=porter);
CREATE TABLE chats (tenant, chat, messages, PRIMARY KEY (tenant, chat));
INSERT INTO articles VALUES
    ('teashop', 'Returns', 'Return any teapot within 30 days.'),
    ('teashop', 'Shipping', 'Parcels leave on Mondays.'),
    ('bikeshop', 'Returns', 'Return an unridden bike within 7 days.');
"""


class Helpdesk:
    def __init__(self) -> None:
        # The event loop's thread is the only one to use it, but need not make it.
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.db.executescript(SCHEMA)

    def search(self, tenant: str, keywords: str) -> list[Article]:
        # Quoted word by word, so that a model's text is never query syntax.
        query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", keywords))
        rows = self.db.execute(
            "SELECT title, body FROM articles WHERE tenant = ? AND articles MATCH ? "
            "ORDER BY rank LIMIT 3",
            (tenant, query or '""'),
        )
        return [Article(title=title, body=body) for title, body in rows]

    def history(self, tenant: str, chat: str) -> list[Message]:
        row = self.db.execute(
            "SELECT messages FROM chats WHERE tenant = ? AND chat = ?", (tenant, chat)
        ).fetchone()
        return list(json.loads(row[0])) if row else []

    def save(self, tenant: str, chat: str, messages: Sequence[Message]) -> None:
        with self.db:
            row = tenant, chat, json.dumps(messages)
            self.db.execute("REPLACE INTO chats VALUES (?, ?, ?)", row)
