"""Phrases that the messages of every phase share."""

from collections.abc import Iterable, Sequence


def one_of(choices: Sequence[str]) -> str:
    """`a, b or c`"""
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last


def closest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` is most likely a slip for, if any is near."""
    from difflib import get_close_matches

    by_lower_case = {candidate.lower(): candidate for candidate in sorted(candidates)}
    matches = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[matches[0]] if matches else None
