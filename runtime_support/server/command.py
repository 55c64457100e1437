"""`python -m PACKAGE serve`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ..cli.app import add_runtime_options, context_source, load_runtime
from ..cli.entries import find_entry
from ..cli.output import DONE, log_to_stderr
from ..cli.worker import add_worker_options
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
    add("--trigger", metavar="NAME", action="append", help="serve only these")
    add("--agent", metavar="NAME", action="append", default=[], help="one to chat with")
    add(
        "--prefix",
        default="",
        metavar="PATH",
        help="put before the server's own routes",
    )
    add("--no-console", action="store_true", help="serve no pages at /console")
    add(
        "--public-url", metavar="URL", help="where people reach it, for a notice's link"
    )
    add("--host", default=serving.HOST, help="default: %(default)s")
    for flag, default, about in (
        ("--port", serving.PORT, "0 takes any that is free"),
        ("--max-body-bytes", app.MAX_BODY_BYTES, "the largest body of a request"),
        ("--max-upload-bytes", app.MAX_UPLOAD_BYTES, "the largest body with files"),
        ("--max-chats-per-day", app.MAX_CHATS_PER_DAY, "messages from each principal"),
    ):
        about += " (default: %(default)s)"
        add(flag, type=int, default=default, metavar="N", help=about)
    add_worker_options(parser)
    add_runtime_options(parser)


async def run(options: Namespace) -> int:
    if options.access is None:
        raise SetupError(
            "the server does not start without authentication. Pass --access FILE, "
            f"where the file holds, for example:\n{EXAMPLE}"
        )
    async with load_runtime(options, need_store=True) as rt:
        # After the app is loaded, since it may fill the environment.
        access = read_access(options.access)
        log_to_stderr()
        agents: list[Any] = [find_entry(n, ["agent"]).load() for n in options.agent]
        server = app.Server(
            rt,
            authenticate=access.tokens,
            webhooks=access.webhooks,
            notify=access.notify,
            console=not options.no_console,
            public_url=options.public_url,
            context=context_source(options),
            triggers=options.trigger and map(trigger_named, options.trigger),
            agents=agents,
            max_chats_per_day=options.max_chats_per_day,
            stream=options.stream,
            prefix=options.prefix,
            max_upload_bytes=options.max_upload_bytes,
            retry_outages_for=options.retry_outages_for,
            max_body_bytes=options.max_body_bytes,
            max_concurrency=options.max_concurrency,
            shutdown_seconds=options.grace,
        )
        await serving.serve(server, host=options.host, port=options.port)
    return DONE
