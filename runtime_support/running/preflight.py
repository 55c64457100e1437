"""The check before a run's first effect: one error that lists all that is missing."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from .._sources import SECRETS
from ..declared.declarations import Declaration
from ..declared.reach import AgentCall, reach_of
from ..errors import SetupError
from ..provider import Provider
from ..values import Mismatch, Slot
from .secrecy import NO_SECRETS, Secrets
from .setup import Config, Launch


class Plan:
    """The part of the check that is the same for every run of one entry."""

    def __init__(
        self, config: Config, entry: Declaration, with_model: frozenset[str] | None
    ) -> None:
        """`with_model` names the agents that had a provider when a stored run began."""
        self.reach = reach = reach_of(entry)
        self.limits = reach.limits.lowest(config.limits)
        self.providers: dict[Declaration, Provider] = {}
        self.problems = list(self._tool_problems(config))
        for agent in reach.agents:
            provider = config.providers.get(agent, config.provider)
            if provider is not None and (
                with_model is None or agent.qualified in with_model
            ):
                self.providers[agent] = provider
            elif with_model and agent.qualified in with_model:
                self.problems.append(
                    f"{agent!r} had a provider when this run began: pass one again"
                )
        self.with_model = with_model or frozenset(
            agent.qualified for agent in self.providers
        )
        self.self_checks = list(
            {
                id(provider): check
                for provider in self.providers.values()
                if (check := getattr(provider, "problems", None))
            }.values()
        )
        # What automatic selection will need from the run's `inputs`.
        self.wanted: list[tuple[AgentCall, Slot]] = []
        for call in reach.agent_calls:
            if call.agent.qualified not in self.with_model:
                self.problems += self._selection_problems(call)
        if reach.asks_a_person and config.human is None and not config.keeps_runs:
            self.problems.append(
                f"{reach.asks_a_person!r} can wait for a person: pass human= to "
                "decide at once, or store= to pause"
            )
        self.asks_who = reach.reads_initiator or reach.reads_label or reach.reads_calls
        self.secrets = {name: tool for tool in reach.tools for name in tool.secrets}
        self.scrubber = NO_SECRETS  # the latest, which holds its compiled patterns
        # Most plans leave so little to each run that `check` has a short cut for them.
        more = self.problems or self.self_checks or self.wanted or reach.reads_initiator
        self._asks_only_labels = not (more or SECRETS)

    def _tool_problems(self, config: Config) -> Iterator[str]:
        ungranted: dict[str, Declaration] = {}  # each label's first tool
        for tool in self.reach.tools:
            if tool not in config.handlers:
                yield (
                    f"{tool!r} has no handler: add {tool.python}.handler(...) to "
                    "handlers="
                )
            for label in tool.requires:
                if label not in config.grants:
                    ungranted.setdefault(label, tool)
        for label, first in ungranted.items():
            yield f'{first!r} requires {label}: add "{label}" to grants='
        for tool, agent in self.reach.tool_calls:
            for name in tool.secrets:
                if agent and name not in config.agent_secrets.get(agent, ()):
                    yield (
                        f"{agent!r} reaches {tool!r}, whose secret {name} is not "
                        "scoped to it: pass "
                        f'agent_secrets={{{agent.python}: ["{name}"]}}'
                    )

    def _selection_problems(self, call: AgentCall) -> Iterator[str]:
        agent = call.agent
        if len(agent.uses) != 1:
            yield (
                f"{agent!r} has {len(agent.uses)} capabilities, so it needs a model to "
                "decide: pass provider="
            )
            return
        (target,) = agent.uses
        if agent.has_signature and not agent.result.accepts(target.result):
            yield _needs_provider(
                call, f"it gives {agent.result.name}, not {target.result.name}"
            )
        pinned = agent.uses[target].pins
        for slot in target.parameters.slots:
            if slot.name in pinned:
                continue
            if given := call.given_by.parameters.by_name.get(slot.name):
                if not slot.codec.accepts(given.codec):
                    mismatch = f"is {given.codec.name}, not {slot.codec.name}"
                    yield _needs_provider(call, f"its input `{slot.name}` {mismatch}")
            elif agent.has_signature:
                if slot.required:
                    yield _needs_provider(call, f"it has no input `{slot.name}`")
            elif slot.python not in call.lent:
                self.wanted.append((call, slot))

    def check(self, config: Config, launch: Launch) -> Secrets:
        """Raise what is missing for this run, or return its secrets."""
        if (
            self._asks_only_labels
            and self.reach.reads_label.keys() <= launch.labels.keys()
            and not (launch.history or launch.limits.max_cost)
        ):
            return NO_SECRETS
        problems = [*self.problems]
        for self_check in self.self_checks:
            problems += self_check()
        if self.wanted:
            problems += self._input_problems(launch.inputs)
        if self.asks_who:
            problems += launch_problems(launch)
        if launch.limits.max_cost:
            problems += [
                f"max_cost is set, but the provider of {agent!r} has no prices: give "
                "it prices=Prices(input=..., output=...)"
                for agent, provider in self.providers.items()
                if not getattr(provider, "prices", None)
            ]
        secrets = NO_SECRETS
        if SECRETS:
            secrets = self.scrubber = package_secrets(config, self.scrubber)
            problems += self._secret_problems(secrets)
        if problems:
            raise SetupError(*dict.fromkeys(problems), source=launch.entry.source)
        return secrets

    def _secret_problems(self, secrets: Secrets) -> Iterator[str]:
        for name, tool in self.secrets.items():
            if name not in secrets.values:
                yield (
                    f"{tool!r} needs the secret {name}: set it as text in secrets=, "
                    "which is the environment by default"
                )

    def _input_problems(self, inputs: Mapping[str, object]) -> Iterator[str]:
        for call, slot in self.wanted:
            if slot.name not in inputs and not slot.required:
                continue
            if slot.name not in inputs:
                missing = f"it has no input `{slot.name}` ({slot.codec.name})"
                fix = f'for_run(inputs={{"{slot.name}": ...}})'
                yield f"{_needs_provider(call, missing)}, or {fix}"
                continue
            try:
                slot.codec.decode(inputs[slot.name])
            except Mismatch as mismatch:
                problem = mismatch.invalid(slot.name).message
                yield f"an input does not fit {call.agent!r}: {problem}"


def launch_problems(launch: Launch) -> list[str]:
    """What only the run's caller can mend, and no worker that drives it."""
    reach, problems = reach_of(launch.entry), []
    if reach.reads_initiator and not launch.initiator:
        problems.append(
            f"{reach.reads_initiator!r} needs to know who started the run: say who "
            "did, with for_run(initiator=...)"
        )
    for name in reach.reads_label:
        if name not in launch.labels:
            problems.append(
                f"{reach.reads_label[name]!r} reads the label {name}: give it, with "
                f'for_run(labels={{"{name}": ...}})'
            )
    if launch.history and reach.reads_calls and launch.session is None:
        problems.append(
            f"{reach.reads_calls!r} reads earlier calls, which `history` does not "
            "carry, so a cap would start again: use for_run(session=...)"
        )
    return problems


def check_launch(launch: Launch) -> None:
    if problems := launch_problems(launch):
        raise SetupError(*problems, source=launch.entry.source)


def package_secrets(config: Config, earlier: Secrets = NO_SECRETS) -> Secrets:
    """All that are set, whichever entry runs: any handler might leak any of them."""
    values = {}
    for name in SECRETS:
        if isinstance(value := config.secrets.get(name), str) and value:
            values[name] = value
    return earlier if values == earlier.values else Secrets(values)


def _needs_provider(call: AgentCall, because: str) -> str:
    (target,) = call.agent.uses
    return (
        f"{call.agent!r} cannot run {target.name} by itself, because {because}: "
        "pass provider="
    )


def plan_for(
    config: Config,
    entry: Declaration,
    with_model: frozenset[str] | None = None,
    provider: Provider | None = None,
) -> Plan:
    """`provider` is one run's own, in place of the default."""
    if provider is not None:
        return Plan(replace(config, provider=provider), entry, with_model)
    plan: Plan | None = config.plans.get(entry)
    if plan is None:
        plan = config.plans[entry] = Plan(config, entry, None)
    if with_model is None or with_model == plan.with_model:
        return plan
    return Plan(config, entry, with_model)
