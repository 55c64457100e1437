"""How soon the language server answers an edit, through a real protocol client."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from lsprotocol import types as lsp
from projects import write_project
from pytest_lsp import make_test_lsp_client
from support import print_table


async def measure(folder: Path) -> list[str]:
    file = sorted(folder.rglob("*.tb"))[-1]
    uri, text, versions = file.as_uri(), file.read_text("utf-8"), count(2)
    client = make_test_lsp_client()
    await client.start_io(sys.executable, "-m", "tbc", "lsp")
    start = lsp.InitializeParams(lsp.ClientCapabilities(), root_uri=folder.as_uri())
    await client.initialize_session(start)
    typed = (
        "function Typed\n    takes n as Int\n    gives Int\n    do\n        give n +"
    )

    def edit() -> None:
        version = next(versions)
        change = lsp.TextDocumentContentChangeWholeDocument(f"{text}{typed} #{version}")
        document = lsp.VersionedTextDocumentIdentifier(version, uri)
        client.text_document_did_change(
            lsp.DidChangeTextDocumentParams(document, [change])
        )

    async def diagnostics() -> None:
        await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        assert client.diagnostics[uri]

    async def completion() -> None:
        at = lsp.Position(f"{text}{typed}".count("\n"), len("        give "))
        params = lsp.CompletionParams(lsp.TextDocumentIdentifier(uri), at)
        items = await client.text_document_completion_async(params)
        assert isinstance(items, list | tuple) and items[0].label == "n"

    async def after_an_edit(answer: Callable[[], Awaitable[None]]) -> str:
        times = []
        for _ in range(9):
            started = perf_counter()
            edit()
            await answer()
            times.append(perf_counter() - started)
            if answer is completion:  # let the check that follows it finish
                await asyncio.sleep(2 * times[-1] + 0.05)
        return f"{median(times) * 1e3:.0f}"

    item = lsp.TextDocumentItem(uri, "tb", 1, text)
    client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
    await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    row = [await after_an_edit(diagnostics), await after_an_edit(completion)]
    await client.shutdown_session()
    await client.stop()
    return row


def row_for(lines: int) -> list[str]:
    with TemporaryDirectory() as folder:
        write_project(Path(folder), lines, lines // 100)
        return [f"{lines:,}", *asyncio.run(measure(Path(folder).resolve()))]


if __name__ == "__main__":
    header = ["Lines", "Edit to diagnostics, ms", "Edit to completion, ms"]
    print_table(header, map(row_for, (1000, 10_000, 100_000)))
