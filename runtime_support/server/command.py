"""`python -m PACKAGE serve`."""

import logging
from argparse import ArgumentParser, Namespace
from pkgutil import resolve_name

from ..cli.app import add_runtime_options, load_runtime
from ..cli.output import DONE
from ..durable.contexts import ContextSource
from ..durable.store import MAX_CONCURRENCY
from ..errors import SetupError
from . import app, serving
from .access import EXAMPLE, read_access, trigger_named


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--access",
        metavar="FILE",
        help="who may call: principals and webhooks, in TOML",
    )
    add("--context", metavar="MODULE:NAME", help="a function from a run to its context")
    add("--trigger", metavar="NAME", action="append", help="serve only these")
    add("--prefix", default="", metavar="PATH", help="put before /runs and /requests")
    add("--host", default=serving.HOST, help="default: %(default)s")
    for flag, default, about in (
        ("--port", serving.PORT, "0 takes any that is free"),
        ("--max-body-bytes", app.MAX_BODY_BYTES, "the largest body of a request"),
        ("--max-concurrency", MAX_CONCURRENCY, "how many runs go on at once"),
        ("--shutdown-seconds", app.SHUTDOWN_SECONDS, "for tool calls to finish"),
    ):
        about += " (default: %(default)s)"
        add(flag, type=type(default), default=default, metavar="N", help=about)
    add_runtime_options(parser)


async def run(options: Namespace) -> int:
    if options.access is None:
        raise SetupError(
            "the server does not start without authentication. Pass --access FILE, "
            f"where the file holds, for example:\n{EXAMPLE}"
        )
    async with load_runtime(options, need_store=True) as rt:
        # After the app is loaded, since it may fill the environment and set up logging.
        tokens, webhooks = read_access(options.access)
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        server = app.Server(
            rt,
            authenticate=tokens,
            webhooks=webhooks,
            context=_context(options.context) if options.context else None,
            triggers=options.trigger and map(trigger_named, options.trigger),
            prefix=options.prefix,
            max_body_bytes=options.max_body_bytes,
            max_concurrency=options.max_concurrency,
            shutdown_seconds=options.shutdown_seconds,
        )
        await serving.serve(server, host=options.host, port=options.port)
    return DONE


def _context(reference: str) -> ContextSource:
    try:
        source: ContextSource = resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(f"--context {reference}: {error}") from None
    return source
