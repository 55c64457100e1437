"""The set-up of each model under test and each judge, checked before any is asked."""

import json
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import TypeAlias

from msgspec.structs import replace

from ..deciding.menu import menu_of
from ..declared.declarations import AgentDeclaration, Declaration
from ..declared.reach import reach_of
from ..durable.code import fingerprint
from ..errors import SetupError
from ..hosting import checks
from ..provider import Provider
from ..running.completing import names_of
from ..running.preflight import plan_for
from ..running.setup import RunOptions, Setup
from .tools import Tools

Models: TypeAlias = Mapping[str, Provider] | Sequence[Provider]


def _name(provider: Provider) -> str:
    return ":".join(filter(None, names_of(provider)))


def setup_for(
    app: Setup, tools: Tools, entry: Declaration, provider: Provider | None
) -> Setup:
    config = replace(tools.config_for(entry), provider=provider)
    return Setup(
        config, RunOptions(limits=app.options.limits, context=app.options.context)
    )


def setups_by_name(
    app: Setup, tools: Tools, entry: Declaration, models: Models
) -> dict[str, Setup]:
    """With no `models`, the app's own is the one."""
    if not models:
        setup = setup_for(
            app, tools, entry, app.options.provider or app.config.provider
        )
        names = map(_name, plan_for(setup.config, entry).providers.values())
        return {" + ".join(dict.fromkeys(names)) or "no model": setup}
    if all(agent in app.config.providers for agent in reach_of(entry).agents):
        raise SetupError(
            f"a model would change nothing: it replaces the default provider, which no "
            f"agent of {entry!r} uses"
        )
    named = (
        dict(models) if isinstance(models, Mapping) else {_name(m): m for m in models}
    )
    if len(named) < len(models):
        raise SetupError("two of the models have one name: pass a mapping from names")
    return {
        name: setup_for(app, tools, entry, checks.provider(provider))
        for name, provider in named.items()
    }


def check_ready(runs: Iterable[tuple[Setup, Declaration]], priced: bool) -> None:
    problems = []
    for setup, entry in runs:
        plan = plan_for(setup.config, entry)
        problems += plan.problems
        problems += [problem for check in plan.self_checks for problem in check()]
        problems += [
            f"the cost has a limit, but {_name(provider)} has no prices: give it "
            "--price INPUT,OUTPUT, or in the app prices=Prices(input=..., output=...)"
            for provider in plan.providers.values()
            if priced and not getattr(provider, "prices", None)
        ]
    if problems:
        raise SetupError(*dict.fromkeys(problems))


def identity_of(runs: Iterable[tuple[Setup, Declaration]], *more: object) -> str:
    """A digest of the code, of all that its models are told, and of their settings."""
    parts = [
        [
            fingerprint(entry.qualified),
            [
                [
                    agent.responsibility,
                    menu_of(agent).everything,
                    _name(provider),
                    getattr(provider, "configuration", None),
                ]
                for agent, provider in plan_for(setup.config, entry).providers.items()
                if isinstance(agent, AgentDeclaration)
            ],
            repr([setup.config.limits, setup.options.limits]),
        ]
        for setup, entry in runs
    ]
    # Of a setting that is not JSON only the class counts: a repr may hold an address.
    text = json.dumps([parts, more], default=lambda value: type(value).__name__)
    return sha256(text.encode()).hexdigest()[:8]
