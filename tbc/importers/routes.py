"""Which values of a path parameter would select another operation.

routes = Routes([("DELETE", "/orders/all"), ("DELETE", "/orders/{id}")])
routes.taken("DELETE", "/orders/{id}", "id")  # ["all"]
"""

import re
from collections import defaultdict
from collections.abc import Iterable

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class Routes:
    def __init__(self, operations: Iterable[tuple[str, str]]) -> None:
        self._fixed: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        for method, path in operations:
            for at, segment in enumerate(path.split("/")):
                if "{" not in segment:
                    self._fixed[_around(method, path, at)].add(segment)

    def taken(self, method: str, path: str, name: str) -> list[str]:
        found = set()
        for at, segment in enumerate(path.split("/")):
            before, hole, after = segment.partition(f"{{{name}}}")
            if hole:
                found |= {
                    fixed.removeprefix(before).removesuffix(after)
                    for fixed in self._fixed.get(_around(method, path, at), ())
                    if fixed.startswith(before) and fixed.endswith(after)
                }
        return sorted(found - {""})


def _around(method: str, path: str, at: int) -> tuple[str, str, str]:
    """The route but for one segment."""
    segments = [PLACEHOLDER.sub("{}", segment) for segment in path.split("/")]
    return method, "/".join(segments[:at]), "/".join(["", *segments[at + 1 :]])
