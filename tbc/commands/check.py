"""`tbc check`: diagnostics and nothing else."""

from argparse import ArgumentParser, Namespace

from tbc.build.analysis import analyse
from tbc.build.sources import discover, read
from tbc.commands.shared import add_sources, count, project_of, report, say, tally
from tbc.diagnostics import render_json


def configure(parser: ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument(
        "--format",
        choices=["text", "json"],
        default="text",
        help="json writes a list of diagnostics to standard output",
    )


def run(options: Namespace) -> int:
    sources = read(discover(project_of(options).sources))
    analysis = analyse(sources)
    if options.format == "json":
        print(render_json(analysis.diagnostics), flush=True)
    else:
        report(analysis.diagnostics, analysis.texts)
        say(f"Checked {count(len(sources), 'file')}: {tally(analysis.diagnostics)}.")
    return int(analysis.failed)
