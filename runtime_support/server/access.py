"""The file that says who may use `serve`. It names secrets, and holds none."""

import os
import tomllib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from ..cli.entries import find_entry
from ..declared.triggers import Trigger
from ..errors import SetupError
from .console.notices import NoticeWebhook
from .principals import DEFAULT_ACTIONS, Principal, Tokens
from .webhooks import Webhook

EXAMPLE = '[[principal]]\nid = "ana"\ntoken_env = "ANA_TOKEN"'

T = TypeVar("T", bound=msgspec.Struct)
# `Principal` and `Webhook` check these words themselves, and say what the choices are.
if TYPE_CHECKING:
    _Word = Any
else:
    _Word = str


class _Principal(msgspec.Struct):
    id: str
    token_env: str
    roles: tuple[str, ...] = ()
    labels: dict[str, str] = {}
    may: tuple[_Word, ...] = DEFAULT_ACTIONS
    session: str | None = None


class _Webhook(msgspec.Struct):
    trigger: str
    secret_env: str | list[str]
    scheme: _Word = "hmac"
    header: str | None = None
    timestamp_header: str | None = None
    event_id: str | None = None
    labels: dict[str, str] = {}

    @property
    def variables(self) -> list[str]:
        names = self.secret_env
        return [names] if isinstance(names, str) else names


class _Notify(msgspec.Struct):
    url: str
    secret_env: str


class _File(msgspec.Struct):
    principal: Any = []
    webhook: Any = []
    notify: Any = None


class Access(NamedTuple):
    tokens: Tokens | None
    webhooks: list[Webhook]
    notify: NoticeWebhook | None


def read_access(path: str) -> Access:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return _access(_table("the file", tomllib.loads(file.read()), _File))
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise SetupError(f"{path}: {error}") from None
    except SetupError as error:
        raise SetupError(*(f"{path}: {each}" for each in error.problems)) from None


def trigger_named(name: str) -> Trigger:
    trigger = find_entry(name, ["trigger"]).load()
    assert isinstance(trigger, Trigger)
    return trigger


def _access(file: _File) -> Access:
    people = list(_tables("principal", file.principal, _Principal))
    hooks = list(_tables("webhook", file.webhook, _Webhook))
    notify = None if file.notify is None else _table("[notify]", file.notify, _Notify)
    if not (people or hooks):
        raise SetupError(f"it lets nobody in. Add, for example:\n{EXAMPLE}")
    wanted = {
        **{each.token_env: f"the token of {each.id!r}" for each in people},
        **{
            n: f"the secret of {each.trigger}" for each in hooks for n in each.variables
        },
        **({notify.secret_env: "the secret of [notify]"} if notify else {}),
    }
    # A secret that comes from a file or a shell's `echo` often ends in a newline.
    secrets = {name: os.environ.get(name, "").strip() for name in wanted}
    if unset := [_not_set(name, wanted[name]) for name in wanted if not secrets[name]]:
        raise SetupError(*unset)
    tokens: dict[str, Principal] = {}
    for each in people:
        principal = Principal(each.id, each.roles, each.labels, each.may, each.session)
        first = tokens.setdefault(secrets[each.token_env], principal)
        if first is not principal:
            raise SetupError(f"{first.id!r} and {principal.id!r} have the same token")
    return Access(
        Tokens(tokens) if tokens else None,
        [_webhook(each, [secrets[n] for n in each.variables]) for each in hooks],
        NoticeWebhook(notify.url, secrets[notify.secret_env]) if notify else None,
    )


def _not_set(variable: str, holds: str) -> str:
    if variable.isidentifier() and variable.isupper():
        return f"set the environment variable {variable} to {holds}"
    # It may be the secret itself, which must not reach a log.
    return f"the environment variable that is named for {holds} is not set"


def _tables(name: str, tables: object, kind: type[T]) -> Iterator[T]:
    if not isinstance(tables, list):
        raise SetupError(f"begin each {name} with [[{name}]], in double brackets")
    for number, table in enumerate(tables, 1):
        yield _table(f"[[{name}]] number {number}", table, kind)


def _table(where: str, table: object, kind: type[T]) -> T:
    keys = kind.__struct_fields__
    for key in table if isinstance(table, dict) else ():
        if key not in keys:
            known = ", ".join(keys)
            raise SetupError(f"{where} has no key `{key}` (the keys are: {known})")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise SetupError(f"{where}: {error}") from None


def _webhook(entry: _Webhook, secrets: list[str]) -> Webhook:
    return Webhook(
        trigger_named(entry.trigger),
        secrets,
        scheme=entry.scheme,
        header=entry.header,
        timestamp_header=entry.timestamp_header,
        event_id=entry.event_id,
        labels=entry.labels,
    )
