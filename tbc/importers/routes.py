"""Which other operations a path's parameters could be made to spell.

routes = Routes([("POST", "/jobs/{id}"), ("POST", "/jobs/{id}:cancel")])
routes.rivals("POST", "/jobs/{id}")  # ("/jobs/?*:cancel",), a pattern for `fnmatch`
"""

import glob
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from urllib.parse import unquote

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_HOLE = "\0"


class Routes:
    def __init__(self, operations: Iterable[tuple[str, str]]) -> None:
        # Routes by method, length, position and the segment there, or else a hole.
        self._with: defaultdict[tuple[str, int, int, str], set[str]] = defaultdict(set)
        self._of: defaultdict[str, set[str]] = defaultdict(set)
        for method, path in operations:
            segments = (route := _route(path)).split("/")
            self._of[method].add(route)
            for at, segment in enumerate(segments):
                key = _HOLE if _HOLE in segment else segment
                self._with[method, len(segments), at, key].add(route)

    def rivals(
        self, method: str, path: str, spanning: Collection[str] = ()
    ) -> tuple[str, ...]:
        """A route that takes every such path is this one, or one that it overrides.

        `spanning` are the parameters that may fill several segments.
        """
        route = _route(path)
        others = {o for o in self._candidates(method, route) if _overlap(route, o)}
        wide = [
            at
            for at, segment in enumerate(path.split("/"))
            if any(name in spanning for name in PLACEHOLDER.findall(segment))
        ]
        if wide:
            others |= {o for o in self._of[method] if _stretches(route, wide, o)}
        patterns = map(_pattern, others - {route})
        return tuple(sorted(p for p in patterns if not fnmatchcase(route, p)))

    def _candidates(self, method: str, route: str) -> set[str]:
        """Those with the same text or a hole wherever `route` has fixed text."""
        segments = route.split("/")
        fitting = [
            [self._with[method, len(segments), at, key] for key in (segment, _HOLE)]
            for at, segment in enumerate(segments)
            if _HOLE not in segment
        ]
        found = set[str]().union(*min(fitting, key=lambda both: sum(map(len, both))))
        for same, open in fitting:
            found = found & same | found & open
        return found


def _route(path: str) -> str:
    """As the most lenient server reads it."""
    return unquote(PLACEHOLDER.sub(_HOLE, path)).lower().rstrip("/")


def _pattern(route: str) -> str:
    return "?*".join(map(glob.escape, route.split(_HOLE)))


def _overlap(route: str, other: str) -> bool:
    return all(
        (_HOLE in a and _HOLE in b) or _spells(a, b) or _spells(b, a)
        for a, b in zip(route.split("/"), other.split("/"), strict=True)
    )


def _stretches(route: str, wide: list[int], other: str) -> bool:
    """Whether a longer route has the same ends, outside the segments at `wide`."""
    own, longer = route.split("/"), other.split("/")
    if len(longer) <= len(own):
        return False
    after = len(own) - wide[-1] - 1
    ends = (parts[: wide[0]] + parts[len(parts) - after :] for parts in (own, longer))
    return _overlap(*map("/".join, ends))


def _spells(template: str, segment: str) -> bool:
    if _HOLE not in template:
        return template == segment
    return fnmatchcase(segment, _pattern(template))
