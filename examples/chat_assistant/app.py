"""The assistant's two handlers. The store keeps the chats, and the server streams."""

import re
from pathlib import Path

from desk.chat import Article, OpenTicket, SearchHelp
from desk.runtime import Runtime
from desk.runtime.providers import Provider
from desk.runtime.sqlite import SqliteStore

ARTICLES = {
    "teashop": {
        "Returns": "Return any teapot within 30 days.",
        "Shipping": "Parcels leave on Mondays.",
    },
    "bikeshop": {"Returns": "Return an unridden bike within 7 days."},
}
TICKETS: list[tuple[str, str]] = []


@SearchHelp.handler
async def search_help(tenant: str, keywords: str) -> list[Article]:
    words = re.findall(r"\w+", keywords.lower())
    articles = ARTICLES.get(tenant, {}).items()
    return [Article(title=t, body=body) for t, body in articles if t.lower() in words]


@OpenTicket.handler
async def open_ticket(tenant: str, summary: str) -> int:
    TICKETS.append((tenant, summary))
    return len(TICKETS)


def make_runtime(
    model: Provider | None = None, store: Path = Path("chats.sqlite")
) -> Runtime:
    handlers = [search_help, open_ticket]
    return Runtime(handlers=handlers, provider=model, store=SqliteStore(store))
