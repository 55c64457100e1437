"""The limits on a run, and what a run has used."""

from functools import cached_property
from sys import maxsize

import msgspec
from msgspec.structs import astuple

from ..errors import SetupError


class Limits(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, dict=True):
    """Each limit is the lowest that the host or any reachable module sets."""

    max_run_ms: int | None = None
    max_steps: int | None = None
    max_tool_calls: int | None = None
    max_agent_invocations: int | None = None
    max_provider_calls: int | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    max_agent_steps: int | None = None
    max_loop_iterations: int | None = None

    def __post_init__(self) -> None:
        for name, value in zip(self.__struct_fields__, astuple(self), strict=True):
            kinds = (int, float) if name == "max_cost" else (int,)
            if value is not None and not (type(value) in kinds and value > 0):
                raise SetupError(f"{name} must be a positive number, not {value!r}")

    @cached_property
    def ceilings(self) -> tuple[int, ...]:
        """Of the counts of `Usage`, in its order."""
        return (
            self.max_steps or maxsize,
            self.max_tool_calls or maxsize,
            self.max_agent_invocations or maxsize,
            self.max_provider_calls or DEFAULT_PROVIDER_CALLS,
        )

    def lowest(self, other: "Limits") -> "Limits":
        pairs = zip(self.__struct_fields__, astuple(self), astuple(other), strict=True)
        return Limits(**{n: min(a, b) if a and b else a or b for n, a, b in pairs})


NO_LIMITS = Limits()
# These hold where nobody sets the limit.
DEFAULT_PROVIDER_CALLS = 1000
DEFAULT_AGENT_STEPS = 25
DEFAULT_LOOP_ITERATIONS = 100
DEFAULT_ATTEMPTS = 3
MAX_CALL_DEPTH = 64


class Usage(msgspec.Struct, frozen=True):
    """What a run has used, in all its branches and across its pauses."""

    steps: int = 0
    tool_calls: int = 0
    agent_invocations: int = 0
    provider_calls: int = 0
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cost: float | None = 0.0  # None once a model with no price has replied
    run_ms: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens
