"""`tbc lsp`: the language server, on standard input and output."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from tbc.build.memory import rarely_collecting
from tbc.commands.shared import need_extra


def configure(parser: ArgumentParser) -> None:
    # Editors pass this whether or not a server has any other transport.
    parser.add_argument("--stdio", action="store_true", help=SUPPRESS)


@rarely_collecting()
def run(options: Namespace) -> int:
    need_extra("lsp", "pygls")
    from tbc.lsp.server import server

    server.start_io()
    return 0
