"""Keeps each file and message once, by its content.

In stored text, a file's base64 gives way to a mark and its digest. A list that grows at
its end, such as a conversation, is a chain: each link is a blob of one item, whose
digest covers all the links before it. So one digest names the whole list, and two
lists share the links of their common start.
"""

import re
import threading
from base64 import b64encode
from binascii import a2b_base64
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

from ...errors import StoreError
from ..encoding import decode, encode
from .storage import NO_BLOBS, Blob, Holding, Scope, Storage

T = TypeVar("T")

# JSON escapes every control character, so no data can pass for the mark.
_MARK = "\x01"
_FILE_KEY = '"data":"'
_SHORTEST_FILE = 64  # in base64; a digest is as long
_MARKED = re.compile(f"{_MARK}([0-9a-f]{{64}})")
# Any other field that is named `data` may have been marked too.
_OF_A_FILE = re.compile(f'("media_type":"[^"]*",{_FILE_KEY}){_MARKED.pattern}')
_MOST_BYTES_CACHED = 64 << 20
# How far from its end a host's history is looked for: it usually grew by one turn.
_PROBES = (*range(1, 9), *(1 << power for power in range(4, 20)))


class Packer:
    """Takes the files out of texts, and gathers what their holder must store."""

    def __init__(self, held: Iterable[str] = ()) -> None:
        self._held = set(held)
        self.digests: list[str] = []  # since the last `take`
        self._new: list[Blob] = []
        self._known: dict[str, str] = {}  # a file is in a call's beginning and its end

    def pack(self, data: object) -> str:
        text = encode(data)
        if _FILE_KEY not in text:
            return text
        if sum(map(len, self._known)) > _MOST_BYTES_CACHED or len(self._known) > 64:
            self._known.clear()
        text, files = _without_files(text, self._known)
        for file in files:
            self.hold(file.digest, [file])
        return text

    def hold(self, digest: str | None, new: Sequence[Blob] = ()) -> None:
        if digest and digest not in self._held:
            self._held.add(digest)
            self.digests.append(digest)
            self._new += new

    def take(self) -> Holding:
        if not self.digests:
            return NO_BLOBS
        holding = Holding(self.digests, self._new)
        self.digests, self._new = [], []
        return holding


def _without_files(text: str, known: dict[str, str]) -> tuple[str, list[Blob]]:
    """`known` has the digests of files that are held already, by their base64."""
    parts: list[str] = []
    files, done, end = {}, 0, 0
    while (found := text.find(_FILE_KEY, end)) >= 0:
        start = found + len(_FILE_KEY)
        end = text.index('"', start)
        if end - start < _SHORTEST_FILE:
            continue
        if (digest := known.get(written := text[start:end])) is None:
            if (data := _from_base64(written)) is None:
                continue
            digest = known[written] = _file_digest(data)
            files[digest] = Blob(digest, data)
        parts += text[done:start], _MARK, digest
        done = end
    return "".join([*parts, text[done:]]), list(files.values())


def _from_base64(text: str) -> bytes | None:
    """None unless encoding the bytes again gives this very text."""
    try:
        data = a2b_base64(text, strict_mode=True)
    except ValueError:
        return None
    tail = b64encode(data[-(len(data) % 3 or 3) :]).decode()
    return (
        data if len(text) == (len(data) + 2) // 3 * 4 and text.endswith(tail) else None
    )


def _file_digest(data: bytes) -> str:
    digest = sha256(b"file")
    digest.update(data)
    return digest.hexdigest()


def files_in(texts: Iterable[str]) -> set[str]:
    return {d for text in texts if _MARK in text for d in _MARKED.findall(text)}


def has_files(text: str) -> bool:
    return _MARK in text


async def unpack(
    storage: Storage, scope: Scope, texts: Sequence[str], files: bool = True
) -> Sequence[str]:
    """The texts with their files back in, or without `files`, with empty ones."""
    if not files:
        texts = [_OF_A_FILE.sub(r"\1", t) if _MARK in t else t for t in texts]
    if not (digests := files_in(texts)):
        return texts
    found = await storage.blobs(scope, sorted(digests))
    if any(_file_digest(found.get(d, b"")) != d for d in digests):
        raise StoreError("the store is damaged: a file is missing or altered")
    inline = {digest: b64encode(data).decode() for digest, data in found.items()}
    return [_MARKED.sub(lambda mark: inline[mark[1]], text) for text in texts]


def _link_digest(parent: str | None, data: bytes) -> str:
    return sha256(f"link{parent or ''}".encode() + data).hexdigest()


def _links(last: str | None, items: Iterable[object]) -> list[list[Blob]]:
    """For each item, its files and then its link."""
    links = []
    for item in items:
        text, files = _without_files(encode(item), {})
        holds = [file.digest for file in files] + ([last] if last else [])
        data, parent = text.encode(), last
        last = _link_digest(parent, data)
        links.append([*files, Blob(last, data, parent, holds)])
    return links


class _Cached(NamedTuple):
    items: list[Any]
    size: int


class Chains:
    """A chain never changes, so the latest stay in memory: a turn reads none again."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._cache: dict[str, _Cached] = {}
        self._size = 0
        self._mutex = threading.Lock()

    async def read(
        self, scope: Scope, last: str | None, kind: type[list[T]], files: bool = True
    ) -> list[T]:
        """The list, which others share: do not change it."""
        if last is None:
            return []
        if files and (cached := self._cache.get(last)):
            return cached.items
        links, digest = await self._storage.chain(scope, last), None
        for link in links:
            digest = _link_digest(digest, link)
        if digest != last:
            raise StoreError("the store is damaged: a conversation is not whole")
        texts = await unpack(
            self._storage, scope, [link.decode() for link in links], files
        )
        items = decode(f"[{','.join(texts)}]", kind)
        if files:
            self._remember(last, _Cached(items, sum(map(len, texts))))
        return items

    def extend(
        self, packer: Packer, last: str | None, items: Sequence[T], kind: type[list[T]]
    ) -> str | None:
        """Add to a chain that is stored, and give its new last digest."""
        if not items:
            return last
        blobs = [blob for link in _links(last, items) for blob in link]
        packer.hold(blobs[-1].digest, blobs)
        if earlier := self._forget(last) if last else _Cached([], 0):
            text = encode(items)
            whole = [*earlier.items, *decode(text, kind)]
            self._remember(blobs[-1].digest, _Cached(whole, earlier.size + len(text)))
        return blobs[-1].digest

    async def store(self, packer: Packer, scope: Scope, items: Sequence[object]) -> str:
        """Add a list of which a start may be stored already, and give its digest."""
        links = _links(None, items)
        probes = {links[-n][-1].digest: n for n in _PROBES if n <= len(links)}
        found = await self._storage.blobs(scope, list(probes))
        known = max((len(links) + 1 - probes[digest] for digest in found), default=0)
        last = links[-1][-1].digest
        packer.hold(last, [blob for link in links[known:] for blob in link])
        return last

    def forget_all(self) -> None:
        with self._mutex:
            self._cache, self._size = {}, 0

    def _forget(self, last: str) -> _Cached | None:
        with self._mutex:
            cached = self._cache.pop(last, None)
            self._size -= cached.size if cached else 0
            return cached

    def _remember(self, last: str, cached: _Cached) -> None:
        with self._mutex:
            if self._cache.setdefault(last, cached) is cached:
                self._size += cached.size
            while self._size > _MOST_BYTES_CACHED:
                self._size -= self._cache.pop(next(iter(self._cache))).size
