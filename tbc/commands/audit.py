"""`tbc audit`: what each entry can reach, or how that changed since a git commit."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping

from tbc.audit import Sources, audit, compare, formats
from tbc.audit.graph import authority_graph
from tbc.audit.guarding import Guarding
from tbc.build.analysis import analyse
from tbc.build.errors import BuildError, UsageError
from tbc.build.memory import rarely_collecting
from tbc.build.sources import discover, read
from tbc.commands.shared import add_sources, count, project_of, report, say, tally


def configure(parser: ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument(
        "--format",
        choices=["table", "json", "mermaid"],
        default="table",
        help="what to write to standard output (default: table)",
    )
    parser.add_argument(
        "--against",
        metavar="GIT_REF",
        help="print how authority changed since this commit; exit with 1 if it widened",
    )


@rarely_collecting()
def run(options: Namespace) -> int:
    places = project_of(options).sources
    sources = sound(read(discover(places)))
    if options.against is None:
        _print_audit(sources, options.format)
        return 0

    from tbc.commands.revisions import read_at

    ref = options.against
    earlier = read_at(ref, places)
    if not earlier:
        say(f"There were no such sources at {ref}, so everything is new.")
    before = sound(earlier, f"The sources at {ref}", UsageError)
    changes = compare(before, sources)
    widened = [c.name for c in changes if c.effect == "widened"]
    if options.format == "json":
        _print_json(formats.changes_json(changes))
    elif options.format == "mermaid":
        _print(formats.mermaid(authority_graph(Guarding(sources)), set(widened)))
    else:
        _print(formats.changes_table(changes))
    if widened:
        say(f"Authority widened in {count(len(widened), 'way')} since {ref}.")
    else:
        say(f"Authority has not {'widened' if changes else 'changed'} since {ref}.")
    return int(bool(widened))


def sound(
    sources: Mapping[str, bytes],
    title: str = "The sources",
    failure: type[BuildError] = BuildError,
) -> Sources:
    """The checked sources. A partial program would understate authority."""
    analysis = analyse(sources)
    if analysis.failed:
        errors = [each for each in analysis.diagnostics if each.severity == "error"]
        report(errors, analysis.texts)
        raise failure(f"{title} have {tally(errors)}, so their authority is not known")
    return Sources(analysis.program, analysis.texts)


def _print_audit(sources: Sources, format: str) -> None:
    if format == "mermaid":
        _print(formats.mermaid(authority_graph(Guarding(sources))))
    elif format == "json":
        _print_json(formats.entries_json(audit(sources), sources.nevers))
    elif entries := audit(sources):
        _print(formats.table(entries, sources.nevers))
    else:
        say("There is no trigger, strategy, agent or skill to audit.")


def _print_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)


def _print(lines: Iterable[str]) -> None:
    print("".join(f"{line}\n" for line in lines), end="", flush=True)
