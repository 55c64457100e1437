"""A request's life, from the row that opens it to its settlement.

Unlike a journal, a request is written by whoever decides it, without the run's claim.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from hashlib import sha256

from ...errors import DecisionRefused, StoreError
from ...requests import Decider, HumanRequest, Settlement
from ...running.judging import Vet, barred, judge, needs_vetting
from ..encoding import decode, encode
from ..records import StoredRequest
from .blobs import Packer, has_files, unpack
from .storage import Holding, RequestRow, Scope, Storage, is_id

_ALL, _ANYONE = ("all",), ("anyone",)
_LEAST_PAGE = 50


def _tag(*parts: object) -> str:
    return sha256(encode(parts).encode()).hexdigest()[:24]


def _person(name: str) -> tuple[str, str]:
    return "person", name.strip().casefold()


def tags_of(request: HumanRequest) -> list[str]:
    """One for each way to ask for it, so that a page reads only what it shows."""
    audience: tuple[str, ...] = _ANYONE
    if request.person is not None:
        audience = _person(request.person)
    elif request.role is not None:
        audience = "role", request.role
    labels = (None, *request.labels.items())
    tags = [_tag(label, who) for label in labels for who in (_ALL, audience)]
    return [*tags, _tag(request.run_id)]


def _tags_to_find(labels: Mapping[str, str], decider: Decider | None) -> Iterator[str]:
    label = next(iter(labels.items()), None)
    if decider is None:
        yield _tag(label, _ALL)
        return
    roles = (("role", role) for role in set(decider.roles))
    for audience in (_ANYONE, _person(decider.id), *roles):
        yield _tag(label, audience)


def row_of(stored: StoredRequest, packer: Packer, version: int = 0) -> RequestRow:
    request, settlement = stored.request, stored.settlement
    return RequestRow(
        request.id,
        request.run_id,
        stored.state,
        request.deadline.timestamp() if request.deadline else None,
        packer.pack(request),
        packer.pack(settlement) if settlement else None,
        version,
        stored.closed,
        tags_of(request),
    )


def request_row(stored: StoredRequest) -> tuple[RequestRow, Holding]:
    packer = Packer()
    return row_of(stored, packer), packer.take()


class Inbox:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def read(
        self, rows: Sequence[RequestRow], files: bool = True
    ) -> list[StoredRequest]:
        found = []
        for row in rows:
            request, settlement = row.request, row.settlement or ""
            if has_files(request) or has_files(settlement):
                scope, texts = Scope(row.run_id), [request, settlement]
                request, settlement = await unpack(self._storage, scope, texts, files)
            try:
                settled = decode(settlement, Settlement) if settlement else None
                asked = decode(request, HumanRequest)
            except ValueError as error:
                raise StoreError(f"the store is damaged: {row.id}: {error}") from None
            found.append(StoredRequest(asked, row.state, settled, row.closed))
        return found

    async def _row(self, request_id: str) -> RequestRow:
        if is_id(request_id) and (row := await self._storage.request(request_id)):
            return row
        raise DecisionRefused(f"the store has no request {request_id!r}")

    async def get(self, request_id: str, files: bool = True) -> StoredRequest:
        [stored] = await self.read([await self._row(request_id)], files)
        return stored

    async def page(
        self,
        now: float,
        labels: Mapping[str, str],
        run_id: str | None,
        decider: Decider | None,
        after: str | None,
        limit: int | None,
        files: bool = True,
    ) -> list[HumanRequest]:
        if after is not None:
            await self._row(after)
        tags = [_tag(run_id)] if run_id else list(_tags_to_find(labels, decider))
        found: list[HumanRequest] = []
        size = limit
        while limit is None or len(found) < limit:
            rows = await self._storage.inbox(tags, now, after, size, run_id)
            found += (
                stored.request
                for stored in await self.read(rows, files)
                if labels.items() <= stored.request.labels.items()
                and (decider is None or not barred(stored.request, *decider))
            )
            if size is None or len(rows) < size:
                break
            after, size = rows[-1].id, max(size, _LEAST_PAGE)
        return found[:limit]

    async def decide(
        self,
        request_id: str,
        response: object,
        now: Callable[[], float],
        find_vet: Callable[[HumanRequest], Awaitable[Vet | None]],
    ) -> StoredRequest:
        while True:
            row = await self._row(request_id)
            [stored] = await self.read([row])
            request = stored.still_open()
            vet = await find_vet(request) if needs_vetting(request, response) else None
            if decided := await self._revise(
                row, request, judge(request, response, now(), vet)
            ):
                return decided

    async def settle(self, request_id: str, settlement: Settlement) -> StoredRequest:
        """The request as it then stands: another may have closed it first."""
        while True:
            row = await self._row(request_id)
            [stored] = await self.read([row])
            if stored.state != "open":
                return stored
            if settled := await self._revise(row, stored.request, settlement):
                return settled

    async def _revise(
        self, row: RequestRow, request: HumanRequest, judged: Settlement | HumanRequest
    ) -> StoredRequest | None:
        """None if someone else has changed the row since it was read."""
        if isinstance(judged, Settlement):
            stored = StoredRequest(request, "settled", judged)
        else:
            stored = StoredRequest(judged)
        packer = Packer()
        revised = row_of(stored, packer, row.version + 1)
        return stored if await self._storage.revise(revised, packer.take()) else None
