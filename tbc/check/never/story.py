"""The error for a `never` that does not hold: its path as a story, and the fixes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from tbc.check import program as p
from tbc.check.never.graph import Graph, Step
from tbc.check.never.paths import Held, Key, Read
from tbc.check.never.search import Hop
from tbc.check.phrases import listing
from tbc.check.report import Report
from tbc.check.types import Ref
from tbc.diagnostics import Remark
from tbc.diagnostics.check_codes import CheckCode as Code


def tell(
    report: Report,
    graph: Graph,
    never: p.Never,
    hops: Sequence[Hop],
    reached: Sequence[Ref],
) -> None:
    """`hops` lead to the first of the tools or agents that are `reached`."""
    first, *others = (ref.name for ref in reached)
    source, sink = f"`{never.source}`", f"`{never.sink}`"
    if isinstance(never.source, p.Model):
        writer = f"the model of {source}" if never.source.agent else "a model"
        source = f"What {writer} writes"
    elif isinstance(never.source, p.ResultOf):
        source = f"What {source} gives"
    if isinstance(never.sink, p.Model):
        sink = f"the model of `{first}`"
    elif isinstance(never.sink, p.Requiring):
        sink = f"`{first}`, which requires {sink}"
    fixes = [*dict.fromkeys(_fixes(graph, never, hops))]
    if others:
        fixes.append(f"It also reaches {listing(others)}.")
    start, *steps = [hop.step for hop in hops if hop.step]
    if isinstance(never.source, p.OfType) and never.source.path:
        start = Step(start.span, f"{start.text}, with `{never.source}` in it")
    report.add(
        Code.FORBIDDEN_FLOW,
        never.span,
        f"{source} can reach {sink}",
        *_remarks([start, *steps]),
        hint="\n".join(fixes) or "Pass a value that is not computed from it.",
        is_story=True,
    )


def _remarks(steps: Sequence[Step]) -> Iterator[Remark]:
    """One for each line in turn, with all that happens on it."""
    lines = groupby(steps, lambda step: (step.span.path, step.span.line))
    for number, (_, group) in enumerate(lines, 1):
        on_line = list(group)
        texts = dict.fromkeys(step.text for step in on_line)
        yield Remark(on_line[0].span, f"{number}. {'; '.join(texts)}")


def _fixes(graph: Graph, never: p.Never, hops: Sequence[Hop]) -> Iterator[str]:
    passed: list[str] = []
    origin = next((hop.fact.node.owner for hop in hops if hop.fact), None)
    for step, fact, edge in hops:
        if fact and edge and edge.move is Read.VISIBLE:
            yield from _hide(never.source, fact.path)
        if step and step.fix:
            yield step.fix
        if fact and _can_be_trusted(graph.program[fact.node.owner], origin):
            interface = graph.interface(fact.node.owner)
            if fact.node in (interface.result, interface.failure):
                passed.append(fact.node.owner.name)
    if passed:
        names = listing(dict.fromkeys(passed), "or")
        yield (
            f"If {names} can be trusted not to pass it on, say so under the `never`: "
            f"`except through {passed[0]}`."
        )
    elif any(edge and edge.move is Read.WHOLE for _, _, edge in hops):
        yield (
            "If a step on the way makes it safe, move that step into a function, "
            "and trust it with `except through`."
        )


def _hide(source: p.Source, path: Sequence[Key | Held]) -> Iterator[str]:
    """The innermost field that holds what is shown, if it is in just one."""
    fields = [
        f"{key.record.name}.{key.name}"
        for key in path
        if isinstance(key, Key) and key.record and key.record.module
    ]
    is_by_type = path and isinstance(path[-1], Held)
    if is_by_type and isinstance(source, p.OfType) and source.path:
        fields.append(f"{source.type}.{source.path[0]}")
    if fields:
        yield f"Hide it from models: mark `{fields[-1]}` as `hidden`."


def _can_be_trusted(own: p.Declaration, origin: Ref | None) -> bool:
    """To trust what the data starts in would be to give up the `never`."""
    return isinstance(own, p.Function | p.Tool | p.Skill) and own.ref != origin
