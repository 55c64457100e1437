"""A run's first record: its `Launch` as JSON, and the code that it is on."""

from contextlib import suppress
from typing import Any, Self

import msgspec

from ..deciding.showing import Shown
from ..declared.limits import NO_LIMITS, Limits
from ..declared.reach import reach_of
from ..errors import CodeChanged, RunConflict
from ..running.ledger import Fact
from ..running.setup import Launch
from ..values import Mismatch
from .code import declaration_named, differences, fingerprint
from .comparing import difference
from .encoding import encode


class Move(msgspec.Struct, frozen=True):
    """The part of a `StoredLaunch` that changes when other code takes the run over."""

    code: dict[str, str]
    with_model: tuple[str, ...]
    limits: Limits

    @classmethod
    def to(cls, launch: Launch) -> Self:
        code = fingerprint(launch.entry.qualified)
        return cls(code, tuple(sorted(launch.with_model)), launch.limits)


class StoredLaunch(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    entry: str  # qualified, like every name here
    arguments: dict[str, Any] = {}
    inputs: dict[str, Any] = {}
    inputs_shown: Shown | None = None
    initiator: str | None = None
    labels: dict[str, str] = {}
    session: str | None = None
    history: dict[str, Any] = {}
    facts: list[Fact] = []  # of the session's earlier runs
    limits: Limits = NO_LIMITS
    with_model: tuple[str, ...] = msgspec.field(default=(), name="guided")
    with_context: bool = False
    # The digest of each declaration that the entry can reach.
    code: dict[str, str] = {}

    @classmethod
    def of(cls, launch: Launch) -> Self:
        """Without its history, which a store keeps apart."""
        entry = launch.entry
        return cls(
            id=launch.id,
            entry=entry.qualified,
            arguments=entry.arguments_json(launch.arguments),
            inputs=dict(launch.inputs),
            inputs_shown=launch.inputs_shown,
            initiator=launch.initiator,
            labels=dict(launch.labels),
            session=launch.session,
            limits=launch.limits,
            with_model=tuple(sorted(launch.with_model)),
            with_context=launch.with_context,
            code=fingerprint(entry.qualified),
        )

    def launch(self, with_model_now: frozenset[str] = frozenset()) -> Launch:
        """The launch again, on today's code, or `CodeChanged` if it cannot fit.

        New code can lower a limit, and `with_model_now` counts only for its new agents.
        """
        entry = declaration_named(self.entry)
        try:
            arguments = entry.parameters.decode(self.arguments)
        except Mismatch as mismatch:
            raise CodeChanged(
                f"the arguments of run {self.id} no longer fit {entry!r}: "
                f"{mismatch.invalid().message}"
            ) from None
        return Launch(
            id=self.id,
            entry=entry,
            arguments=arguments,
            inputs=self.inputs,
            inputs_shown=self.inputs_shown,
            initiator=self.initiator,
            labels=self.labels,
            history=self.history,
            limits=self.limits.lowest(reach_of(entry).limits),
            with_model=frozenset(self.with_model)
            | with_model_now.difference(self.code),
            session=self.session,
            with_context=self.with_context,
        )

    def refuse_other(self, launch: Launch) -> None:
        """Raise if a second call with this run's id is another run."""
        again = self.of(launch)
        fields = [
            field
            for field in ("entry", "initiator", "labels", "session")
            if getattr(self, field) != getattr(again, field)
        ]
        if "entry" not in fields and not self._has_arguments(again.arguments):
            fields.append("arguments")
        if again.inputs and difference(self.inputs, again.inputs):
            fields.append("inputs")
        if fields:
            raise RunConflict(
                f"the id {self.id} belongs to a run that differs in its "
                f"{' and '.join(fields)}"
            )

    def _has_arguments(self, others: dict[str, Any]) -> bool:
        if encode(arguments := self.arguments) == encode(others):
            return True
        with suppress(CodeChanged):  # as today's code reads them, defaults included
            arguments = self.of(self.launch()).arguments
        return not (difference(arguments, others) or difference(others, arguments))

    def changes(self) -> list[str]:
        """How today's code differs from this run's, such as "shop.Refund changed"."""
        return differences(self.code, fingerprint(self.entry))
