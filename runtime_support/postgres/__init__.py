"""Durable runs in PostgreSQL, which any number of machines may share.

rt = Runtime(handlers=[...], store=PostgresStore("postgresql://db.internal/desk"))
"""

from ..durable.driver.store import DrivenStore
from ..errors import SetupError

try:
    import psycopg  # noqa: F401
except ImportError as error:
    raise SetupError(
        "the `postgres` feature needs psycopg 3: pip install 'psycopg[binary]'"
    ) from error

from .links import Server
from .storage import PostgresStorage

__all__ = ["PostgresStore"]


class PostgresStore(DrivenStore):
    """It connects on first use, and makes its tables then if they are missing.

    A process that is silent for `lost_after` seconds loses its runs to the others.
    `listen` is a direct connection, for hearing of new work when `dsn` is a pooler's.
    """

    def __init__(
        self, dsn: str, *, lost_after: float = 10, listen: str | None = None
    ) -> None:
        if not (isinstance(lost_after, int | float) and 1 <= lost_after <= 86_400):
            raise SetupError(f"lost_after is 1 to 86400 seconds, not {lost_after!r}")
        server = Server(dsn, lost_after)
        self._name = server.name
        direct = server if listen is None else Server(listen, lost_after)
        super().__init__(PostgresStorage(server, direct))

    def __repr__(self) -> str:
        return f"PostgresStore({self._name!r})"
