"""Several providers as one, so that a run outlasts one vendor's outage."""

from collections.abc import Callable
from typing import Any

from ..errors import ProviderError, SetupError
from ..provider import Provider, Reply, Request
from ..running.completing import is_outage, names_of


class Fallback:
    """Asks each provider in turn, within one attempt, until one is available.

    A fault of the set-up or of the request itself is not hidden by moving on.
    """

    def __init__(self, *providers: Provider) -> None:
        if not providers or not all(hasattr(each, "complete") for each in providers):
            raise SetupError("Fallback takes providers: Fallback(first, second, ...)")
        self.providers = providers
        prices = self._each("prices")
        # This says only that `max_cost` can be held. A reply is priced by its own.
        self.prices = prices[0] if all(prices) else None

    def __repr__(self) -> str:
        return f"Fallback({', '.join(map(repr, self.providers))})"

    @property
    def context_tokens(self) -> int | None:
        return min(filter(None, self._each("context_tokens")), default=None)

    @property
    def configuration(self) -> object:
        return list(map(names_of, self.providers)), self._each("configuration")

    def problems(self) -> list[str]:
        return [
            p for problems in filter(None, self._each("problems")) for p in problems()
        ]

    async def aclose(self) -> None:
        for close in filter(None, self._each("aclose")):
            await close()

    async def complete(self, request: Request) -> Reply:
        passed: Any = _Passed(request)
        failures: list[Exception] = []
        for provider in self.providers:
            try:
                return {"by": provider, **await provider.complete(passed)}
            except Exception as error:
                if _is_our_fault(error):
                    raise
                failures.append(error)
                passed.move_on()
        waits = [getattr(failure, "retry_after", None) for failure in failures]
        reasons = [getattr(f, "message", None) or repr(f) for f in failures]
        outage = ProviderError(
            f"no provider is available: {'; '.join(reasons)}",
            retry_after=min((w for w in waits if w is not None), default=None),
        )
        outage.unavailable = any(map(is_outage, failures)) or None
        raise outage

    def _each(self, name: str) -> list[Any]:
        return [getattr(provider, name, None) for provider in self.providers]


class _Passed:
    """The request, but no answer is streamed after part of another provider's."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._streamed = False
        self.on_text: Callable[[str], None] | None = request.on_text and self._report

    def __getattr__(self, name: str) -> object:
        return getattr(self._request, name)

    def move_on(self) -> None:
        if self._streamed:
            self.on_text = None

    def _report(self, piece: str) -> None:
        self._streamed = True
        if self._request.on_text:
            self._request.on_text(piece)


def _is_our_fault(error: Exception) -> bool:
    """By its attributes, since a provider may raise another package's errors."""
    return (
        getattr(error, "family", None) == SetupError.family
        or getattr(error, "too_long", False)
        or getattr(error, "unavailable", None) is False
    )
