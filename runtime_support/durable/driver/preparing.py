"""Gets a claimed run ready for another attempt, or leaves it unknown or held."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from ...errors import CodeChanged, Diverged
from ...running.preflight import plan_for
from ...running.setup import Launch, Setup
from .. import deploys, recovery
from ..code import build_id, declaration_named
from ..launches import Move
from ..records import Commit, StoredRun
from ..replaying import show_progress
from ..stored_errors import StoredError
from .commits import Committer
from .loading import LoadedRun
from .storage import Rest


async def prepare(
    setup: Setup,
    log: Committer,
    builds: Sequence[str],
    retry: bool,
    accept_changes: bool,
) -> Launch:
    """The launch for the next attempt, whose first commit is now pending."""
    run, launch = log.run, launch_today(setup, log.run)
    if not run.credits:  # whoever stored it may have had no models
        plan = plan_for(setup.config, launch.entry, None, setup.options.provider)
        limits = launch.limits.lowest(plan.limits)
        with_model = launch.with_model | plan.with_model
        launch = replace(launch, limits=limits, with_model=with_model)
    calls = recovery.unsafe_calls(run.unknown_calls, setup.config)
    if calls and not retry:
        await show_progress(setup, run)
        # Without its handler, nobody can tell whether a call is safe to repeat.
        handled = {tool.qualified for tool in setup.config.handlers}
        if run.status != "unknown" and any(
            c.name not in handled for c in calls.values()
        ):
            await deploys.fit(run, builds, accept_changes=accept_changes, launch=launch)
        plan_for(
            setup.config, launch.entry, launch.with_model, setup.options.provider
        ).check(setup.config, launch)
        error = recovery.outcome_unknown(run, calls)
        if run.status != "unknown":
            log.pending = Commit(error=StoredError.of(error))
            log.pending.abandoned = run.abandoned
            await log.rest(Rest("unknown"))
        raise error
    again = [*recovery.failed_effects(run, retry), *calls]
    await move(setup, log, builds, launch, again, accept_changes)
    return launch


async def move(
    setup: Setup,
    log: Committer,
    builds: Sequence[str],
    launch: Launch,
    again: Sequence[str],
    accept_changes: bool,
) -> None:
    """Void the effects to try `again`, and bring the run onto this code."""
    run = log.run
    pending, ending = recovery.retrying(run, again), (run.error, run.outage_since)
    run.apply(pending)
    run.error, run.outage_since = ending  # a worker asks how long that has lasted
    fit = partial(
        deploys.fit,
        run,
        builds,
        accept_changes=accept_changes,
        config=setup.config,
        launch=launch,
    )
    try:
        await fit()
    except Diverged:
        # After a rollback the flag says only that, and nothing of an unknown call.
        may_waive = accept_changes and not deploys.is_from_a_later_build(run, builds)
        if not (may_waive and run.calls_to_repeat):
            raise
        run.apply(waiver := recovery.waiving(run))
        run.error, run.outage_since = ending
        pending.retried |= waiver.retried
        pending.facts += waiver.facts
        await fit()
    moved, pin = Move.to(launch), run.pin
    if moved != Move(pin.code, pin.with_model, pin.limits):
        pending.move = moved
    later = moved.code == pin.code and deploys.is_from_a_later_build(run, builds)
    if run.build != build_id() and not later:
        pending.build = build_id()
    log.pending = pending


def launch_today(setup: Setup, run: StoredRun) -> Launch:
    entry = declaration_named(run.entry)
    plan = plan_for(setup.config, entry, None, setup.options.provider)
    return run.pin.launch(plan.with_model)


async def hold(log: Committer, loaded: LoadedRun, why: CodeChanged) -> None:
    """Leave the run to other code, if it is one that goes on by itself."""
    if loaded.wake is not None or log.run.status in ("paused", "held"):
        await log.mark(Rest("held", None, None, str(why), build_id()))
