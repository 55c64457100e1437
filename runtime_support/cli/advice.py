"""After a run has broken off: what to do next, in the command line's own terms."""

from argparse import Namespace
from collections.abc import Iterator

from ..declared.declarations import Declaration
from ..errors import (
    CodeChanged,
    HandlerError,
    OutcomeUnknown,
    ProviderError,
    SetupError,
    TbError,
)
from ..hosting.runtime import Runtime
from ..running.preflight import plan_for
from .guidance import Commands


def set_up_advice(rt: Runtime, entry: Declaration, options: Namespace) -> Iterator[str]:
    """A `SetupError` advises Python. These options stand for its advice here."""
    config = rt.setup.config
    plan = plan_for(config, entry)
    if not options.app and plan.reach.tools:
        yield "No --app was given, so no tool has a handler or a grant."
    lacks_model = any(agent not in plan.providers for agent in plan.reach.agents)
    if lacks_model and (plan.problems or plan.wanted):
        yield "On the command line, --model VENDOR:NAME gives the agents a provider."
    if plan.wanted:
        yield "On the command line, inputs are keys of --input."


def require_identity(rt: Runtime, entry: Declaration) -> None:
    """Refuse a run that could read a label or an initiator that no option has given."""
    reach, given = plan_for(rt.setup.config, entry).reach, rt.setup.options
    problems = [
        f"{reader!r} reads the label {name}: give it, with --label {name}=VALUE"
        for name, reader in reach.reads_label.items()
        if name not in given.labels
    ]
    if reach.reads_initiator and not given.initiator:
        problems.append(
            f"{reach.reads_initiator!r} needs to know who started the run: say who "
            "did, with --initiator NAME"
        )
    if problems:
        raise SetupError(*problems, source=entry.source)


def next_steps(
    error: TbError, run_id: str, commands: Commands, *, on_later_build: bool
) -> Iterator[str]:
    """For a run that is stored."""
    match error:
        case OutcomeUnknown():
            yield "Find out whether it acted. If it did, save its result and supply it:"
            yield from (commands.supply(run_id, at) for at in error.positions)
            yield commands.resume(run_id)
            yield f"If it did not:\n{commands.resume(run_id, '--retry')}"
        case ProviderError() if error.positions:
            yield f"To ask the model again:\n{commands.resume(run_id)}"
        case HandlerError():
            yield f"To call the tool again:\n{commands.resume(run_id, '--retry')}"
        case CodeChanged() if on_later_build:
            accepting = commands.resume(run_id, "--accept-changes")
            yield f"To move it back to this code:\n{accepting}"
        case CodeChanged():
            yield "Resume it with code that it fits, or end it:"
            yield commands.cancel(run_id)
