"""Answers an editor's requests from the compiler's own trees."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from tbc import __version__
from tbc.check.index import Occurrence
from tbc.diagnostics import Diagnostic, Span
from tbc.fmt import format_source
from tbc.lsp import protocol
from tbc.lsp.completion import suggestions
from tbc.lsp.hover import summary
from tbc.lsp.projects import Projects
from tbc.lsp.protocol import View, path_of
from tbc.lsp.surroundings import Surroundings

# Long enough to take keystrokes that queued up during a check as one edit.
_SETTLE_SECONDS = 0.01
_PAUSE_SECONDS = 0.3


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls would apply a partial edit by Python's idea of a
        # line break, which is wider than the protocol's.
        super().__init__("tbc", __version__, lsp.TextDocumentSyncKind.Full)
        self.projects = Projects()
        self._shown: dict[str, list[lsp.Diagnostic]] = {}
        self._edited: set[str] = set()
        self._checking: asyncio.Task[None] | None = None
        self._aside = ThreadPoolExecutor(1)  # Requests are answered meanwhile.

    def view(self, uri: str) -> View:
        workspace = self.workspace
        documents = {path_of(d.uri): d for d in workspace.text_documents.values()}
        folders = [folder.uri for folder in workspace.folders.values()]
        snapshot = self.projects.snapshot(
            path_of(uri),
            {path: document.source for path, document in documents.items()},
            [Path(path_of(each)) for each in (*folders, workspace.root_uri) if each],
        )
        uris = {path: document.uri for path, document in documents.items()}
        return View(snapshot, workspace.position_codec, uris)

    def name_at(
        self, document: lsp.TextDocumentIdentifier, position: lsp.Position
    ) -> tuple[View, Occurrence | None]:
        view = self.view(document.uri)
        return view, view.snapshot.name_at(view.place(path_of(document.uri), position))

    def check_soon(self, edited: str | None = None) -> None:
        if edited:
            self._edited.add(edited)
        if self._checking:
            self._checking.cancel()
        self._checking = asyncio.create_task(self._check())

    async def _check(self) -> None:
        """Report on every project that has a file open, and clear the rest.

        In a large one the edited files come first, and the rest when typing pauses.
        """
        await asyncio.sleep(_SETTLE_SECONDS)
        documents = self.workspace.text_documents.values()
        edited = {d.uri: self.view(d.uri) for d in documents if d.uri in self._edited}
        if any(view.snapshot.is_slow for view in edited.values()):
            for uri, view in edited.items():
                self._show(uri, view, view.snapshot.diagnostics_in(path_of(uri)))
            await asyncio.sleep(_PAUSE_SECONDS)
        self.projects.forget_contents()
        views = [self.view(each.uri) for each in documents]
        for snapshot in {view.snapshot for view in views}:
            if snapshot.is_slow:
                await asyncio.wrap_future(self._aside.submit(snapshot.diagnostics))
        left = set(self._shown)
        for view in {view.snapshot: view for view in views}.values():
            for path, found in view.snapshot.diagnostics().items():
                left.discard(uri := view.uri(path))
                self._show(uri, view, found)
        for uri in left:
            del self._shown[uri]
            self.text_document_publish_diagnostics(
                lsp.PublishDiagnosticsParams(uri, [])
            )

    def _show(self, uri: str, view: View, found: list[Diagnostic]) -> None:
        now = [view.diagnostic(each) for each in found]
        if now != self._shown.get(uri, []) or uri in self._edited:
            self._shown[uri] = now
            self._edited.discard(uri)
            self.text_document_publish_diagnostics(
                lsp.PublishDiagnosticsParams(uri, now)
            )


server = Server()


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def opened(params: lsp.DidOpenTextDocumentParams) -> None:
    server.projects.forget_layout()
    server.check_soon(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: lsp.DidChangeTextDocumentParams) -> None:
    server.check_soon(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
@server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def disk_changed(*_: object) -> None:
    server.projects.forget_layout()
    server.check_soon()


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    view, name = server.name_at(params.text_document, params.position)
    return view.location(name.definition) if name and name.definition else None


@server.feature(lsp.TEXT_DOCUMENT_REFERENCES)
def references(params: lsp.ReferenceParams) -> list[lsp.Location]:
    view, name = server.name_at(params.text_document, params.position)
    return [
        view.location(each.span)
        for each in (view.snapshot.references(name) if name else ())
        if params.context.include_declaration or each.span != each.definition
    ]


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    view, name = server.name_at(params.text_document, params.position)
    if name is None:
        return None
    text = protocol.markdown(*summary(view.snapshot, name))
    return lsp.Hover(text, view.range(name.span))


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(["."]))
def completion(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    view = server.view(uri := params.text_document.uri)
    at = Surroundings(view.snapshot, view.place(path_of(uri), params.position))
    return [protocol.completion_item(each) for each in suggestions(at)]


@server.feature(lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def outline(params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol]:
    uri = params.text_document.uri
    return list(server.view(uri).outline(path_of(uri)))


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def formatting(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    view = server.view(uri := params.text_document.uri)
    file = view.snapshot.files[path_of(uri)]
    text = format_source(file.path, file.text)
    if not isinstance(text, str) or text == file.text:
        return []
    whole = Span(file.path, 1, 1, len(file.lines), len(file.lines[-1]) + 1)
    return [lsp.TextEdit(view.range(whole), text)]


@server.feature(
    lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix])
)
def quick_fixes(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    view = server.view(uri := params.text_document.uri)
    first, last = params.range.start.line + 1, params.range.end.line + 1
    return [
        view.quick_fix(each)
        for each in view.snapshot.diagnostics_in(path_of(uri))
        if each.edits and each.span.line <= last and first <= each.span.end_line
    ]
