"""Checks what a host gives `Server`, so that a slip stops the start and no request."""

import re
from collections.abc import Iterable, Mapping, Sequence

from ..cli.entries import entries
from ..declared.triggers import Route, Trigger
from ..durable.store import Store
from ..errors import SetupError
from ..hosting import checks
from ..hosting.runtime import Runtime
from .bindings import Binding
from .intake import Intake, missing_labels
from .webhooks import Webhook


def store_of(rt: Runtime) -> Store:
    if not (isinstance(rt, Runtime) and rt.store):
        raise SetupError(
            "the server stores each event before it replies: give it a Runtime with a "
            "store, such as SqliteStore(path)"
        )
    return rt.store


def check_prefix(prefix: str) -> None:
    if prefix and not re.fullmatch(r"(/[^/{}?#%\s]+)+", prefix):
        raise SetupError(f'prefix is a path such as "/api", not {prefix!r}')


def check_sizes(**sizes: int) -> None:
    for name, size in sizes.items():
        if not (type(size) is int and size > 0):
            raise SetupError(f"{name} must be a positive number, not {size!r}")


def check_times(**times: float) -> None:
    for name, seconds in times.items():
        if not seconds >= 0:
            raise SetupError(f"{name} cannot be {seconds!r}")


def agent_bindings(agents: Iterable[object], prefix: str, most: int) -> list[Binding]:
    chosen = dict.fromkeys(checks.declared("agents", each, "agent") for each in agents)
    return [
        Binding(a, Route("POST", f"{prefix}/agents/{a.name}"), runs_a_day=most)
        for a in chosen
    ]


def triggers(chosen: Iterable[object] | None) -> Sequence[Trigger]:
    found = (e.load() for e in entries(["trigger"])) if chosen is None else chosen
    triggers = {}
    for trigger in found:
        if not isinstance(trigger, Trigger):
            raise SetupError(f"triggers: {trigger!r} is no trigger of this package")
        triggers[trigger.name] = trigger
    return list(triggers.values())


def check_bindings(
    bindings: Sequence[Binding],
    webhooks: Mapping[str, Webhook],
    intake: Intake,
    authenticates: bool,
) -> None:
    if not (authenticates or webhooks):
        raise SetupError(
            "the server does not start without authentication: pass "
            "authenticate=Tokens({token: Principal(...)}) or webhooks=[...]"
        )
    problems = [p for b in bindings for p in intake.problems(b)]
    for binding in (each for each in bindings if isinstance(each.on, Route)):
        if webhook := webhooks.get(binding.name):
            missing = missing_labels(binding, webhook.principal)
            problems += (f"{each}: add it to that webhook's labels" for each in missing)
        elif not authenticates:
            problems.append(
                f"nobody could fire {binding.title}: add a principal or a webhook "
                "for it, or do not serve it"
            )
    if problems:
        raise SetupError(*dict.fromkeys(problems))
