"""What Temporal's index can find a workflow by. They are part of the stored format.

Keywords only narrow a search. A workflow that has none is found by every search, and
the memo has the last word. No payload codec covers them, so with one, those that would
give away a label or a person are left out.
"""

from collections.abc import Collection, Iterable, Mapping
from hashlib import sha256

from temporalio.common import (
    SearchAttributeKey,
    SearchAttributePair,
    TypedSearchAttributes,
)

from ..durable.encoding import encode

ATTRIBUTE = SearchAttributeKey.for_keyword_list("TbKeywords")
ONE_REQUEST, SEVERAL_REQUESTS = "requests-one", "requests-several"
UNNOTICED, SHELVED = "unnoticed", "shelved"

_MOST_OF_A_KIND = 40  # an attribute holds 2 KB


def attributes(keywords: list[str] | None) -> TypedSearchAttributes:
    pairs = [SearchAttributePair(ATTRIBUTE, keywords)] if keywords else []
    return TypedSearchAttributes(pairs)


def digest(value: object) -> str:
    return sha256(encode(value).encode()).hexdigest()[:8]


def of_status(status: str) -> str:
    return f"status-{status}"


def of(kind: str, value: object) -> str:
    return f"{kind}-{digest(value)}"


def of_private(kind: str, values: Collection[object], hidden: bool) -> list[str]:
    if values and (hidden or len(values) > _MOST_OF_A_KIND):
        return [f"{kind}-any"]
    return sorted(of(kind, value) for value in values)


def of_labels(labels: Mapping[str, str], hidden: bool) -> list[str]:
    return of_private("label", labels.items(), hidden) or ["label-none"]


def to_find(kind: str, values: Iterable[object]) -> list[str]:
    """A workflow with any of these private values has one of these keywords."""
    return [f"{kind}-any", *(of(kind, value) for value in values)]
