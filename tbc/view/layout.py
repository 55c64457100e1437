"""A layered layout from left to right, by `fast_sugiyama`, in columns and rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fast_sugiyama import from_edges

from tbc.audit.graph import Graph
from tbc.check.graphs import components

_SPACING = 100
# Past this many nodes and edges in one part, the steps that are not linear are skipped.
_MOST_POLISHED = 800

Point = tuple[int, float]  # column, row


class Layout(NamedTuple):
    """`bends` are where an edge crosses the columns between its ends."""

    places: dict[str, Point]
    bends: dict[tuple[str, str], list[Point]]


def lay_out(graph: Graph) -> Layout:
    """Unconnected parts are stacked, the largest first."""
    targets: dict[str, list[str]] = {node.id: [] for node in graph.nodes}
    neighbours: dict[str, list[str]] = {node.id: [] for node in graph.nodes}
    for edge in graph.edges:
        targets[edge.source].append(edge.target)
        neighbours[edge.source].append(edge.target)
        neighbours[edge.target].append(edge.source)
    # The library would break a cycle anywhere. Callers belong on the left.
    called = {edge.target for edge in graph.edges}
    starts_first = {
        name: targets[name] for name in sorted(targets, key=called.__contains__)
    }
    upward = (name for part in components(starts_first) for name in reversed(part))
    heights = {name: height for height, name in enumerate(upward)}
    layout, top = Layout({}, {}), 0.0
    for part in sorted(components(neighbours), key=len, reverse=True):
        if len(part) == 1:
            layout.places[part[0]] = 0, top
            top += 1
        else:
            part.sort(key=lambda name: -heights[name])
            top = _add_part(layout, part, targets, top) + 1.3
    return layout


def _add_part(
    layout: Layout, names: list[str], targets: dict[str, list[str]], top: float
) -> float:
    """Lay out one connected part from the row `top`, and give its last row."""
    numbers = {name: number for number, name in enumerate(names)}
    pairs = ((numbers[a], numbers[b]) for a in names for b in targets[a] if a != b)
    links = sorted({(min(pair), max(pair)) for pair in pairs})
    is_small = len(names) + len(links) <= _MOST_POLISHED
    ((positions, _, _, segments),) = from_edges(
        links,
        vertex_spacing=_SPACING,
        dummy_vertices=is_small,
        dummy_size=0.2,
        ranking_type="minimize" if is_small else "original",
        transpose=is_small,
    )
    levels = sorted({y for _, (_, y) in positions}, reverse=True)
    columns = {y: column for column, y in enumerate(levels)}
    least = min(x for _, (x, _) in positions)
    points = {
        int(number): (columns[y], round(top + (x - least) / _SPACING, 2))
        for number, (x, y) in positions
    }
    layout.places.update({name: points[number] for name, number in numbers.items()})
    steps = [(int(a), int(b)) for a, b in segments or ()]
    for first, *between, last in _chains(steps, len(names)):
        bends = [points[number] for number in between]
        # An edge that closes a cycle was laid out backwards.
        layout.bends[names[first], names[last]] = bends
        layout.bends[names[last], names[first]] = bends[::-1]
    return max(row for _, row in points.values())


def _chains(steps: list[tuple[int, int]], nodes: int) -> Iterator[list[int]]:
    """Each edge from end to end. Numbers from `nodes` up are the library's bends."""
    onward: dict[int, list[int]] = defaultdict(list)
    for start, end in steps:
        onward[start].append(end)
    for start, end in steps:
        if start < nodes:
            chain = [start, end]
            while chain[-1] >= nodes:
                chain += onward[chain[-1]]
            yield chain
