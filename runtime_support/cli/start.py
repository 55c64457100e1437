"""`start`: store a run, and leave it to a worker or a server."""

from argparse import ArgumentParser, Namespace

from .app import add_runtime_options, load_app, with_store
from .launching import ChosenEntry, add_launch_options
from .output import DONE, print_result
from .stored import store_of


def configure(parser: ArgumentParser) -> None:
    add_launch_options(parser)
    add_runtime_options(parser, model=False)
    parser.set_defaults(drives=True)  # its runs get the app's limits


async def run(options: Namespace) -> int:
    app = load_app(options)
    chosen = ChosenEntry.by(options, app)
    async with with_store(app, options, needed=True) as rt:
        this = chosen.run_on(rt, options)
        launch = this.launch(chosen.declaration, chosen.arguments)
        admission = await store_of(rt).start(this.setup, launch)
    print_result({"run_id": launch.id, "repeated": admission == "repeated"})
    return DONE
