"""A run's first record: its `Launch` as JSON, and the code that it began on."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any, get_args

import msgspec

from .. import sources
from ..deciding.history import checked_history
from ..declared.declarations import Declaration, Kind, declaration_of
from ..declared.limits import NO_LIMITS, Limits
from ..declared.reach import reach_of
from ..errors import CodeChanged, RunConflict
from ..running.setup import Launch
from ..values.scalars import Mismatch
from .encoding import same

_MOST_DIFFERENCES_SHOWN = 10


class Pin(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    entry: str  # qualified, like every name here
    arguments: dict[str, Any] = {}
    inputs: dict[str, Any] = {}
    initiator: str | None = None
    labels: dict[str, str] = {}
    history: dict[str, Any] = {}
    limits: Limits = NO_LIMITS
    guided: tuple[str, ...] = ()
    # The digest of each declaration that the entry can reach.
    code: dict[str, str] = {}

    @classmethod
    def of(cls, launch: Launch) -> Pin:
        entry = launch.entry
        return cls(
            id=launch.id,
            entry=entry.qualified,
            arguments=entry.arguments_json(launch.arguments),
            inputs=dict(launch.inputs),
            initiator=launch.initiator,
            labels=dict(launch.labels),
            history=dict(launch.history),
            limits=launch.limits,
            guided=tuple(sorted(launch.with_model)),
            code=fingerprint(entry.qualified),
        )

    def launch(self, guided_now: frozenset[str] = frozenset()) -> Launch:
        """The launch again, on today's code, or `CodeChanged` if it cannot fit.

        New code can lower a limit, and `guided_now` counts only for its new agents.
        """
        entry = declaration_named(self.entry)
        try:
            arguments = entry.parameters.decode(self.arguments, 0, False)
        except Mismatch as mismatch:
            raise CodeChanged(
                f"the arguments of run {self.id} no longer fit {entry!r}: "
                f"{mismatch.invalid().message}"
            ) from None
        return Launch(
            self.id,
            entry,
            arguments,
            self.inputs,
            self.initiator,
            self.labels,
            {name: checked_history(name, said) for name, said in self.history.items()},
            self.limits.lowest(reach_of(entry).limits),
            frozenset(self.guided) | guided_now.difference(self.code),
        )

    def conflicts(self, again: Pin) -> list[str]:
        """The fields by which a second call with this run's id is another run."""
        fields = ["entry", "arguments", "initiator", "labels"]
        if again.inputs:
            fields.append("inputs")
        return [f for f in fields if not same(getattr(self, f), getattr(again, f))]

    def refuse_other(self, again: Pin) -> None:
        if fields := self.conflicts(again):
            raise RunConflict(
                f"the id {self.id} belongs to a run that differs in its "
                f"{' and '.join(fields)}"
            )

    def changes(self) -> list[str]:
        """How today's code differs from this run's, such as "shop.Refund changed"."""
        return differences(self.code, fingerprint(self.entry))

    def refuse_changes(self) -> None:
        if changes := self.changes():
            shown = changes[:_MOST_DIFFERENCES_SHOWN]
            if more := len(changes) - len(shown):
                shown.append(f"and {more} more")
            raise CodeChanged(
                f"run {self.id} began on other code: {', '.join(shown)}. Resume it on "
                "that code, or with accept_changes=True (--accept-changes)"
            )


def differences(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    both = sorted(then.keys() & now.keys())
    return [
        *(f"{name} changed" for name in both if then[name] != now[name]),
        *(f"{name} is new" for name in sorted(now.keys() - then.keys())),
        *(f"{name} is no longer used" for name in sorted(then.keys() - now.keys())),
    ]


@cache
def _declared() -> dict[str, tuple[str, sources.DeclarationSource]]:
    """Every declaration of this package, with the Python module that holds it."""
    return {
        f"{module['module']}.{name}": (python_module, declaration)
        for python_module, module in sources.modules().items()
        for name, declaration in module["declarations"].items()
    }


@cache
def fingerprint(entry: str) -> dict[str, str]:
    """The digest of each declaration that `entry` can reach. Do not change it."""
    declared, digests, pending = _declared(), {}, [entry]
    for name in pending:
        if name in declared and name not in digests:
            _, declaration = declared[name]
            digests[name] = declaration["digest"]
            pending += declaration["needs"]
    return digests


def entry_of(qualified: str) -> Any:
    """Import the generated function, tool or agent class of that name."""
    module, declaration = _declared().get(qualified, ("", None))
    if declaration is None or declaration["kind"] not in get_args(Kind):
        raise CodeChanged(
            f"the package {sources.PACKAGE} has nothing to run named {qualified}"
        )
    return getattr(import_module(module), declaration["python"] or "")


def declaration_named(qualified: str) -> Declaration:
    return declaration_of(entry_of(qualified))
