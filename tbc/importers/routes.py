"""Which other operations a path's parameters could be made to spell.

routes = Routes([("POST", "/jobs/{id}"), ("POST", "/jobs/{id}:cancel")])
routes.rivals("POST", "/jobs/{id}")  # ("/jobs/?*:cancel",), a pattern for `fnmatch`
"""

import glob
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import unquote

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_HOLE = "\0"


@dataclass
class _Branch:
    """The routes that begin alike, by their next segment."""

    fixed: dict[str, "_Branch"] = field(default_factory=dict)
    open: dict[str, "_Branch"] = field(default_factory=dict)
    pattern: str | None = None  # of the route that ends here

    def reached_by(self, segment: str) -> list["_Branch"]:
        if _HOLE not in segment:
            same = [self.fixed[segment]] if segment in self.fixed else []
            return same + [b for s, b in self.open.items() if _spells(s, segment)]
        fixed = [b for s, b in self.fixed.items() if _spells(segment, s)]
        return [*fixed, *self.open.values()]


class Routes:
    def __init__(self, operations: Iterable[tuple[str, str]]) -> None:
        self._roots: dict[tuple[str, int], _Branch] = {}
        for method, path in operations:
            route = _route(path)
            branch = self._roots.setdefault((method, route.count("/")), _Branch())
            for segment in route.split("/"):
                onward = branch.open if _HOLE in segment else branch.fixed
                branch = onward.setdefault(segment, _Branch())
            branch.pattern = _pattern(route)

    def rivals(self, method: str, path: str) -> tuple[str, ...]:
        """A route that takes every such path is this one, or one that it overrides."""
        route = _route(path)
        branches = [self._roots[method, route.count("/")]]
        for segment in route.split("/"):
            branches = [b for branch in branches for b in branch.reached_by(segment)]
        patterns = (branch.pattern for branch in branches)
        return tuple(sorted(p for p in patterns if p and not fnmatchcase(route, p)))


def _route(path: str) -> str:
    """As the most lenient server reads it."""
    return unquote(PLACEHOLDER.sub(_HOLE, path)).lower().rstrip("/")


def _pattern(route: str) -> str:
    return "?*".join(map(glob.escape, route.split(_HOLE)))


def _spells(template: str, segment: str) -> bool:
    return fnmatchcase(segment, _pattern(template))
