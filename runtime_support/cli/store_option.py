"""What `--store` names. It may hold a password, so it is never shown as given."""

import os
import re
from importlib import import_module
from typing import Any

from ..durable.store import Store
from ..errors import SetupError
from .features import require_feature

KINDS = (
    "a SQLite file, postgresql://USER@HOST/DATABASE or "
    "temporal://HOST:PORT/NAMESPACE/QUEUE"
)
# A URL, a login before a host, or a driver's settings. One letter is a Windows drive.
_NO_PATH = re.compile(
    r"://|^\s*[a-z][\w+.-]+:[/\\]|^(?![a-z]:[/\\])[^/]*:.*@"
    r"|^(jdbc|sqlite|postgres|postgresql|temporal):"
    r"|(^|[\s;?&])(host|hostaddr|dbname|password|pwd|server|service)\s*=",
    re.IGNORECASE | re.DOTALL,
)
_IN_LOGIN = re.compile(r"(://[^:/]*):[^/]*@")  # as libpq finds it
_IN_SETTINGS = re.compile(r"(?<=[?&])(ssl)?password=[^&]*&?", re.IGNORECASE)


class NoRuns(SetupError):
    """There is no such store, and a command that only reads will not make one."""


def store_at(where: str, create: bool) -> Store:
    store: Store
    if where.startswith(("postgresql://", "postgres://")):
        store = _back_end("postgres").PostgresStore(where)
    elif where.startswith("temporal://"):
        store = _back_end("temporal").TemporalStore.at(where)
    elif not where or names_a_server(where):
        raise SetupError(f"--store takes {KINDS}, and this is none of them")
    elif not (create or os.path.exists(where)):
        raise NoRuns(
            f"no runs are stored at {where}: say where they are, with --store or --app"
        )
    else:
        from ..sqlite import SqliteStore

        store = SqliteStore(where)
    return store


def _back_end(feature: str) -> Any:
    require_feature(feature, "this --store")
    return import_module(f"..{feature}", __package__)


def names_a_server(word: str) -> bool:
    return bool(_NO_PATH.search(word))


def without_password(url: str) -> str:
    rest, count = _IN_SETTINGS.subn("", url)
    return _IN_LOGIN.sub(r"\1@", rest.rstrip("?&") if count else rest)
