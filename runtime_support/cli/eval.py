"""`eval`: score a live model on cases, and compare it with an earlier report."""

import os
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from math import inf

from ..errors import SetupError
from ..evaluation.evaluating import CONCURRENCY, FOLDER, Progress, evaluate
from ..evaluation.report import HTML_FILE, JSON_FILE
from ..provider import Prices, Provider
from . import option_types
from .app import add_app_options, add_context_option, context_source, imported, load_app
from .entries import find_entry, obvious_entry
from .launching import add_identity_options, identified
from .output import DONE, FAILED, PAUSED, print_result, prints_to_stderr, say

_SECONDS_BETWEEN_LINES = {True: 0.1, False: 10}  # on a terminal, and in a log


def configure(parser: ArgumentParser) -> None:
    parser.epilog = (
        "exit status: 0 done, 1 worse or below --min-pass-rate, 2 usage or set-up, "
        "3 some trials have no score yet"
    )
    add, count, output = parser.add_argument, option_types.count, option_types.output
    add(
        "cases",
        metavar="CASES",
        help='JSON Lines such as {"input": {...}, "labels": {...}, "expect": {...}}; '
        "`expect` has result, calls, no_calls or failure",
    )
    add("--entry", metavar="NAME", help="what to run, if there is a choice")
    add_identity_options(parser)
    add("--repeat", metavar="K", type=count, default=1, help="trials of each case")
    add("--against", metavar="EARLIER", help="a report's JSON, to compare with")
    add("--min-pass-rate", metavar="0..1", type=_share, default=0.0, help="or exit 1")
    for flag, metavar, about in (
        ("--scorer", "NAME|MODULE:NAME", "a .tb function or agent, or a callable"),
        ("--allow", "TOOL", "run this handler, though it is not read_only"),
        ("--model", "VENDOR:NAME", "such as openai:NAME or groq:NAME"),
        ("--price", "INPUT,OUTPUT", "of a million tokens, for each --model in turn"),
    ):
        add(
            flag,
            metavar=metavar,
            action="append",
            default=[],
            help=f"{about} (may repeat)",
        )
    add("--base-url", metavar="URL", help="a server that speaks VENDOR's protocol")
    add_app_options(parser)
    add_context_option(parser)
    add(
        "--concurrency",
        "--max-concurrency",
        metavar="N",
        type=count,
        default=CONCURRENCY,
        help="how many trials go on at once (default: %(default)s)",
    )
    add("--max-cost", metavar="AMOUNT", type=float, help="of the whole evaluation")
    add("--fresh", action="store_true", help="do not go on with an unfinished one")
    add(
        "-o",
        "--output",
        "--json",
        metavar="FILE",
        type=output,
        help="save the report as JSON",
    )
    add("--html", metavar="FILE", type=output, help="save the report as a page")
    add("--folder", metavar="DIR", default=FOLDER, help="default: %(default)s")


def _share(given: str) -> float:
    try:
        if 0 <= (share := float(given)) <= 1:
            return share
    except ValueError:
        pass
    raise ArgumentTypeError(f"expected a share such as 0.9, got {given!r}")


async def run(options: Namespace) -> int:
    _check_outputs(options)
    # The app keeps its own provider, for the scorers that are agents.
    rt = load_app(
        Namespace(**vars(options) | {"model": None, "base_url": None, "drives": True})
    )
    models, meter = _models(options), _Meter()
    entry = obvious_entry() if options.entry is None else find_entry(options.entry)
    scorers = [
        imported("--scorer", given, options.app_dir) if ":" in given else given
        for given in options.scorer
    ]
    try:
        with prints_to_stderr():
            report = await evaluate(
                identified(rt, options),
                entry.load(),
                options.cases,
                repeat=options.repeat,
                models=models,
                scorers=scorers,
                against=options.against,
                allow=options.allow,
                concurrency=options.concurrency,
                max_cost=options.max_cost,
                context=context_source(options),
                folder=options.folder,
                resume=not options.fresh,
                progress=meter.show,
            )
    except BaseException:
        if meter.end():
            say("What was paid for is kept: the same command goes on from here.")
        raise
    finally:
        for each in (rt, *models.values()):
            if aclose := getattr(each, "aclose", None):
                await aclose()
    meter.end()
    say(f"{report}\n")
    if not sys.stdout.isatty():
        print_result(report)
    if options.output:
        report.save(options.output)
    if options.html:
        report.save_html(options.html)
    say(f"Report: {options.output or os.path.join(report.folder, JSON_FILE)}")
    say(f"Page:   {options.html or os.path.join(report.folder, HTML_FILE)}")
    if not report.complete:
        say("The same command tries just the trials that have no score.")
    if objections := report.objections(options.min_pass_rate):
        say(f"failed: {'; '.join(objections)}")
        return FAILED
    return DONE if report.complete else PAUSED


def _check_outputs(options: Namespace) -> None:
    taken = {os.path.realpath(options.cases): "the cases"}
    for flag, path in (("--output", options.output), ("--html", options.html)):
        if path is None:
            continue
        real = os.path.realpath(path)
        if os.path.isdir(real) or not os.path.isdir(os.path.dirname(real)):
            raise SetupError(f"{flag} {path}: expected a file, in a folder that exists")
        if real in taken:
            raise SetupError(f"{flag} {path} would overwrite {taken[real]}")
        taken[real] = "the report"


def _models(options: Namespace) -> dict[str, Provider]:
    names = options.model
    if not names:
        if options.base_url or options.price:
            raise SetupError("--base-url and --price go with --model")
        return {}
    if len(set(names)) < len(names):
        raise SetupError("a --model is given twice: --repeat tries one several times")
    if len(options.price) not in (0, len(names)):
        raise SetupError("give one --price for each --model, in the same order")
    from ..providers import named

    providers = [named(name, base_url=options.base_url) for name in names]
    for provider, price in zip(providers, options.price, strict=False):
        provider.prices = _prices(price)
    return dict(zip(names, providers, strict=True))


def _prices(given: str) -> Prices:
    try:
        read, written = map(float, given.split(","))
        if 0 <= read < inf and 0 <= written < inf:
            return Prices(read, written)
    except ValueError:
        pass
    raise SetupError(f"--price takes INPUT,OUTPUT such as 2.5,10, not {given!r}")


class _Meter:
    """One line that is redrawn on a terminal, and a new one now and then in a log."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty()
        self._shown_at: float | None = None

    def show(self, progress: Progress) -> None:
        now = time.monotonic()
        if self._shown_at is None:
            if progress.earlier:
                say(
                    f"Going on with an unfinished evaluation, which has scored "
                    f"{progress.earlier:,} trials. --fresh starts again."
                )
        elif (
            progress.done < progress.total
            and now - self._shown_at < _SECONDS_BETWEEN_LINES[self._redraws]
        ):
            return
        self._shown_at = now
        line = (
            f"{progress.done:,}/{progress.total:,} trials: {progress.passed:,} passed, "
            f"{progress.failed:,} failed"
        )
        line += f", {progress.unscored:,} not scored" if progress.unscored else ""
        line += f", cost {progress.cost:,.4f}" if progress.cost else ""
        print(line, end="\r" if self._redraws else "\n", file=sys.stderr, flush=True)

    def end(self) -> bool:
        """Whether any trial had begun."""
        if began := self._shown_at is not None:
            say("\n" if self._redraws else "")
        return began
