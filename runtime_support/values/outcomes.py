"""The language's two built-in records. Only a program that meets one loads them."""

from collections.abc import Sequence
from dataclasses import dataclass

from .records import Record


@dataclass(frozen=True, slots=True, kw_only=True)
class Approval(Record):
    """How a `human.approve` or `human.review` was settled."""

    decision: str
    request_id: str
    run_id: str
    accepted_at: str
    subject_ref: str | None
    comment: str | None
    attested_roles: Sequence[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure(Record):
    """What an `on failure` caught."""

    family: str
    message: str
