"""The file that says who may use `serve`. It names secrets, and holds none."""

import os
import tomllib
from typing import NamedTuple

import msgspec

from ..cli.entries import find_entry
from ..declared.triggers import Trigger
from ..errors import SetupError
from .console.notices import NoticeWebhook
from .principals import DEFAULT_ACTIONS, Action, Principal, Tokens
from .signatures import SchemeName
from .webhooks import Webhook

EXAMPLE = '[[principal]]\nid = "ana"\ntoken_env = "ANA_TOKEN"'


class _Principal(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    token_env: str
    roles: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    may: tuple[Action, ...] = DEFAULT_ACTIONS


class _Webhook(msgspec.Struct, forbid_unknown_fields=True):
    trigger: str
    secret_env: str | list[str]
    scheme: SchemeName = "hmac"
    header: str | None = None
    timestamp_header: str | None = None
    event_id: str | None = None
    labels: dict[str, str] = {}


class _Notify(msgspec.Struct, forbid_unknown_fields=True):
    url: str
    secret_env: str


class _Access(msgspec.Struct, forbid_unknown_fields=True):
    principal: list[_Principal] = []
    webhook: list[_Webhook] = []
    notify: _Notify | None = None


class Access(NamedTuple):
    tokens: Tokens | None
    webhooks: list[Webhook]
    notify: NoticeWebhook | None


def read_access(path: str) -> Access:
    try:
        with open(path, encoding="utf-8-sig") as file:
            access = msgspec.convert(tomllib.loads(file.read()), _Access)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise SetupError(f"{path}: {error}") from None
    if not (access.principal or access.webhook):
        raise SetupError(f"{path} lets nobody in. Add, for example:\n{EXAMPLE}")
    tokens: dict[str, Principal] = {}
    for entry in access.principal:
        principal = Principal(entry.id, entry.roles, entry.labels, entry.may)
        first = tokens.setdefault(_secret(entry.token_env), principal)
        if first is not principal:
            raise SetupError(f"{first.id!r} and {principal.id!r} have the same token")
    notify = access.notify
    return Access(
        Tokens(tokens) if tokens else None,
        list(map(_webhook, access.webhook)),
        NoticeWebhook(notify.url, _secret(notify.secret_env)) if notify else None,
    )


def trigger_named(name: str) -> Trigger:
    trigger = find_entry(name, ["trigger"]).load()
    assert isinstance(trigger, Trigger)
    return trigger


def _webhook(entry: _Webhook) -> Webhook:
    names = (
        [entry.secret_env] if isinstance(entry.secret_env, str) else entry.secret_env
    )
    return Webhook(
        trigger_named(entry.trigger),
        list(map(_secret, names)),
        scheme=entry.scheme,
        header=entry.header,
        timestamp_header=entry.timestamp_header,
        event_id=entry.event_id,
        labels=entry.labels,
    )


def _secret(variable: str) -> str:
    if not (value := os.environ.get(variable)):
        raise SetupError(f"the environment variable {variable} is not set")
    return value
