"""Records and tools shared by the peers that validate with pydantic."""

from pydantic import BaseModel
from script import read_slowly, summary


class Finding(BaseModel):
    summary: str
    score: float


class Verdict(BaseModel):
    verdict: str
    score: float


async def search(query: str, limit: int) -> Finding:
    """Search for documents."""
    return Finding(summary=summary("search", query), score=limit / 10)


async def fetch(query: str, limit: int) -> Finding:
    """Fetch a document."""
    if query.startswith("slow"):
        await read_slowly(query)
    return Finding(summary=summary("fetch", query), score=limit / 10)


async def rank(query: str, limit: int) -> Finding:
    """Rank the documents."""
    return Finding(summary=summary("rank", query), score=limit / 10)


TOOLS = (search, fetch, rank)
