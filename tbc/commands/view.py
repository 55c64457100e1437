"""`tbc view`: the authority graph, and perhaps one run, as a self-contained page."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tbc.build.errors import UsageError
from tbc.build.memory import rarely_collecting
from tbc.build.project import nearby
from tbc.build.sources import discover, read, short_names
from tbc.commands.audit import sound
from tbc.commands.shared import add_sources, project_of, say
from tbc.view import render_page


def configure(parser: ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE.html", help="the page"
    )
    parser.add_argument(
        "--run",
        metavar="ID",
        help="add the timeline of this run: an id in the store, or an exported file",
    )
    parser.add_argument(
        "--store",
        metavar="PATH",
        help="its SQLite file or postgresql:// address (default: .tbc/runs.sqlite)",
    )


@rarely_collecting()
def run(options: Namespace) -> int:
    output: Path = options.output
    # This also keeps a slip from overwriting a source or the store.
    if output.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The output must be an .html file, which {output} is not")
    if options.store and options.run is None:
        raise UsageError("--store needs --run, to say which run to show")
    project = project_of(options)
    sources = sound(read(discover(project.sources)))
    recorded = None
    if options.run is not None:
        from tbc.commands.stored_runs import read_run

        store = options.store or nearby(project.root / ".tbc" / "runs.sqlite")
        recorded = read_run(store, options.run)
    page = render_page(sources, short_names(sources.texts), recorded)
    output.parent.mkdir(parents=True, exist_ok=True)
    with output.open("wb") as file:
        if recorded:
            os.chmod(output, 0o600)  # A run may hold customers' data.
        file.write(page.encode())
    say(f"Wrote {output}.")
    return 0
