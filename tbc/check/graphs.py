"""Walks over a graph that maps each node to those it points at.

None recurses, so a chain of any length is safe. A node that is not a key is ignored.
"""

from collections import deque
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def components(graph: Mapping[Node, Collection[Node]]) -> Iterator[list[Node]]:
    """Tarjan's strongly connected components, each after all that it points at."""
    lowest: dict[Node, int] = {}
    open_nodes: list[Node] = []
    closed = len(graph)  # Higher than any place in `open_nodes`.
    for root in graph:
        if root in lowest:
            continue
        lowest[root] = 0
        open_nodes.append(root)
        path = [(root, 0, iter(graph[root]))]
        while path:
            node, place, targets = path[-1]
            for target in targets:
                if target in lowest:
                    lowest[node] = min(lowest[node], lowest[target])
                elif target in graph:
                    lowest[target] = len(open_nodes)
                    path.append((target, len(open_nodes), iter(graph[target])))
                    open_nodes.append(target)
                    break
            else:
                path.pop()
                if lowest[node] == place:
                    component = open_nodes[place:]
                    del open_nodes[place:]
                    lowest.update(dict.fromkeys(component, closed))
                    yield component
                else:
                    parent = path[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[node])


def tangles(graph: Mapping[Node, Collection[Node]]) -> Iterator[list[Node]]:
    """The components that hold a cycle."""
    for component in components(graph):
        if len(component) > 1 or component[0] in graph[component[0]]:
            yield component


def cycles(graph: Mapping[Node, Collection[Node]]) -> Iterator[list[Node]]:
    """For each tangle, a shortest way from its first node back to that node."""
    for tangle in tangles(graph):
        start = tangle[0]
        parents = explore({node: graph[node] for node in tangle}, start)
        yield path_to(start, parents, start)


def explore(graph: Mapping[Node, Collection[Node]], start: Node) -> dict[Node, Node]:
    """All that `start` leads to, nearest first, each with the node before it."""
    parents: dict[Node, Node] = {}
    pending = deque([start])
    while pending:
        node = pending.popleft()
        for target in graph[node]:
            if target in graph and target not in parents:
                parents[target] = node
                pending.append(target)
    return parents


def path_to(end: Node, parents: Mapping[Node, Node], start: Node) -> list[Node]:
    """The way that `explore` found from `start` to `end`, with both."""
    path = [end, parents[end]]
    while path[-1] != start:
        path.append(parents[path[-1]])
    return path[::-1]
