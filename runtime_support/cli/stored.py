"""What the commands about stored runs have in common."""

from argparse import ArgumentParser, Namespace

from ..durable.store import Store
from ..hosting.runtime import Runtime
from .app import add_runtime_options, load_app, with_store
from .option_types import text


def add_run_argument(parser: ArgumentParser, *, model: bool = False) -> None:
    parser.add_argument("run_id", metavar="RUN", type=text, help="the run's id")
    add_runtime_options(parser, model=model)


def open_store(options: Namespace) -> Runtime:
    """A runtime whose store exists already."""
    return with_store(load_app(options), options, needed=True, create=False)


def store_of(rt: Runtime) -> Store:
    assert rt.store, "the command has asked for one"
    return rt.store
