"""Syntax trees from the cache: loading one is much quicker than parsing it."""

import pickle
from contextlib import suppress

from tbc.build.analysis import Parsed
from tbc.build.cache import Cache, compiler_digest, digest
from tbc.syntax import parse


class Trees:
    """`fresh` holds the cache entries of the files that had to be parsed."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self.fresh: dict[bytes, object] = {}

    def parse(self, path: str, text: str) -> Parsed:
        # The key holds the inodes and times of tbc's libraries on this machine, so no
        # cache that came with a checkout can get a pickle loaded.
        key = digest(compiler_digest(), "tree", path, text)
        if stored := self._cache.get(key, bytes):
            loaded: Parsed = pickle.loads(stored)
            return loaded
        parsed = parse(path, text)
        with suppress(RecursionError):  # The deepest trees are parsed every time.
            self.fresh[key] = pickle.dumps(parsed)
        return parsed
