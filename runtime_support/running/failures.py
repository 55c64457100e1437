"""Which failures are the end of a call, and which one stands for several."""

from collections.abc import Sequence

from ..errors import OutcomeUnknown, RunCancelled, RunFailed, Stopped


def ends_for_good(error: BaseException) -> bool:
    """After anything else, the run may yet go on or be settled by an operator."""
    return isinstance(error, RunFailed | Stopped) and not isinstance(
        error, OutcomeUnknown | RunCancelled
    )


def foremost(errors: Sequence[BaseException]) -> BaseException:
    """The first, naming every effect that a retry must repeat: an outage fails many."""
    first = errors[0]
    alike: Sequence[OutcomeUnknown | RunFailed]
    if isinstance(first, OutcomeUnknown):
        alike = [error for error in errors if isinstance(error, OutcomeUnknown)]
    elif isinstance(first, RunFailed):
        failures = [error for error in errors if isinstance(error, RunFailed)]
        alike = [error for error in failures if error.family == first.family]
        if not all(error.positions for error in failures):
            alike = []  # one is final, so no retry could get past them all
    else:
        return first
    first.positions = tuple(dict.fromkeys(p for e in alike for p in e.positions))
    return first
