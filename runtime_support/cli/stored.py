"""What the commands about stored runs have in common."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

from ..durable.records import RunSummary, Status, StoredRun
from ..errors import SetupError
from ..hosting.runtime import Runtime
from .app import add_runtime_options, load_app, with_store
from .values import text


@runtime_checkable
class Catalog(Protocol):
    """A store that can be browsed."""

    async def runs(
        self,
        *,
        status: Status | None = None,
        entry: str | None = None,
        labels: Mapping[str, str] | None = None,
        limit: int | None = None,
    ) -> Sequence[RunSummary]: ...

    async def summary(self, run_id: str) -> RunSummary: ...

    async def run(self, run_id: str) -> StoredRun: ...

    async def prune(self, *, before: float) -> int: ...


def add_run_argument(parser: ArgumentParser, *, model: bool = False) -> None:
    parser.add_argument("run_id", metavar="RUN", type=text, help="the run's id")
    add_runtime_options(parser, model=model)


def open_store(options: Namespace) -> Runtime:
    """A runtime whose store exists already."""
    return with_store(load_app(options), options, needed=True, create=False)


def catalog(rt: Runtime) -> Catalog:
    if not isinstance(store := rt.store, Catalog):
        raise SetupError(f"a {type(store).__name__} cannot list or describe its runs")
    return store
