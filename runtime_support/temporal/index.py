"""Searches Temporal's index, which can be a moment behind and takes few calls a second.

A test is a condition of a list filter, or `AnyKeyword`.
"""

import logging
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, TypeAlias, TypeVar

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import WorkflowExecution, WorkflowExecutionAsyncIterator
from temporalio.common import RawValue

from ..errors import TbError
from . import wire
from .connection import Connection, Execution, Refused, decoding
from .keywords import ATTRIBUTE

T = TypeVar("T")

LAG = 10  # seconds, at worst
OPEN = "ExecutionStatus = 'Running'"
ENDED_FROM_OUTSIDE = "ExecutionStatus IN ('Terminated', 'Canceled', 'TimedOut')"
_NAMES_A_QUERY = 100


class AnyKeyword(NamedTuple):
    keywords: Sequence[str]
    otherwise: Sequence[str] = ()  # conditions that will do instead


Test: TypeAlias = str | AnyKeyword


def instant(seconds: float) -> str:
    return f"'{datetime.fromtimestamp(seconds, UTC).isoformat()}'"


def _among(field: str, names: Iterable[str]) -> str:
    escaped = (name.replace("\\", "\\\\").replace("'", "\\'") for name in names)
    return f"{field} IN ('" + "', '".join(escaped) + "')"


def own(server: Connection, *types: str) -> str:
    return f"TaskQueue = '{server.task_queue}' AND {_among('WorkflowType', types)}"


def _conditions(tests: Iterable[Test], with_keywords: bool) -> Iterator[str]:
    for test in tests:
        if isinstance(test, str):
            yield test
        elif with_keywords:
            ways = [_among(ATTRIBUTE.name, test.keywords), f"{ATTRIBUTE.name} IS NULL"]
            yield f"({' OR '.join([*ways, *test.otherwise])})"


async def search(
    server: Connection, *tests: Test
) -> AsyncGenerator[WorkflowExecution, None]:
    """The open executions, latest to start first, and then the latest to close."""
    async with server.talking() as client:

        async def begin(with_keywords: bool) -> WorkflowExecutionAsyncIterator:
            pages = client.list_workflows(
                " AND ".join(_conditions(tests, with_keywords))
            )
            async with server.talking():
                await pages.fetch_next_page()
            return pages

        async for found in await server.with_keywords_if_known(begin):
            yield found


async def executions(
    server: Connection, field: str, names: Iterable[str]
) -> set[Execution]:
    """All those whose `field` is one of these."""
    listed, found = list(names), set()
    for start in range(0, len(listed), _NAMES_A_QUERY):
        test = _among(field, listed[start : start + _NAMES_A_QUERY])
        found |= {
            Execution(each.id, each.run_id) async for each in search(server, test)
        }
    return found


async def count(server: Connection, *conditions: str) -> int:
    async with server.talking() as client:
        return (await client.count_workflows(" AND ".join(conditions))).count


async def count_with(server: Connection, keyword: str, *conditions: str) -> int:
    """Unlike a search, it leaves out those that have no keywords."""

    async def counted(with_keywords: bool) -> int:
        test = _among(ATTRIBUTE.name, [keyword])
        return await count(server, test, *conditions) if with_keywords else 0

    return await server.with_keywords_if_known(counted)


async def listing(found: WorkflowExecution, kind: type[T]) -> T:
    with decoding(found.id):
        return wire.unpack(
            await found.memo_value(wire.LISTING, type_hint=RawValue), kind
        )


async def add_attribute(server: Connection) -> None:
    """Unless the namespace has it. Temporal Cloud lets no client do this."""
    with suppress(Refused):
        await count(server, own(server, wire.REGISTER), f"{ATTRIBUTE.name} IS NULL")
        return
    try:
        async with server.talking() as client:
            kind = IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD_LIST
            request = AddSearchAttributesRequest(
                namespace=client.namespace, search_attributes={ATTRIBUTE.name: kind}
            )
            await client.operator_service.add_search_attributes(request)
    except TbError as error:
        logging.getLogger(__name__).warning(
            "the inbox reads every open run until the namespace has the search "
            "attribute %s, of type KeywordList: %s",
            ATTRIBUTE.name,
            error,
        )
    else:
        server.expect_keywords()
