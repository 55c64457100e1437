"""The compiler's records as the protocol's, and positions in both directions."""

import os
from collections.abc import Iterator
from pathlib import Path
from string import punctuation

from lsprotocol import types as lsp
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from tbc.diagnostics import Diagnostic, Span
from tbc.lsp.completion import Suggestion
from tbc.lsp.snapshot import Place, Snapshot
from tbc.syntax import nodes

# A name in both of the protocol's lists of kinds, for each of ours.
_KINDS = {
    "function": "Function",
    "tool": "Interface",
    "skill": "Method",
    "strategy": "Method",
    "agent": "Class",
    "type": "Struct",
    "union": "Struct",
    "enum": "Enum",
    "define": "Constant",
    "memory": "Variable",
    "trigger": "Event",
    "local": "Variable",
    "field": "Field",
    "member": "EnumMember",
    "module": "Module",
    "keyword": "Keyword",
}
_ESCAPES = {ord(mark): f"\\{mark}" for mark in punctuation}


def path_of(uri: str) -> str:
    """One spelling for each file. A buffer that was never saved goes by its URI."""
    path = to_fs_path(uri)
    # A URI holds the name's bytes as UTF-8, whatever the locale makes of them.
    return str(Path(os.fsdecode(path.encode())).resolve() if path else Path(uri))


def markdown(code: str, description: str | None) -> lsp.MarkupContent:
    plain = (description or "").translate(_ESCAPES)
    text = f"```tb\n{code}\n```\n{plain}".rstrip()
    return lsp.MarkupContent(lsp.MarkupKind.Markdown, text)


def completion_item(suggestion: Suggestion) -> lsp.CompletionItem:
    kind = lsp.CompletionItemKind[_KINDS[suggestion.kind]]
    return lsp.CompletionItem(suggestion.text, kind=kind, detail=suggestion.detail)


class View:
    """A snapshot as one client sees it: in its units, and under its URIs."""

    def __init__(
        self, snapshot: Snapshot, codec: PositionCodec, uris: dict[str, str]
    ) -> None:
        self.snapshot = snapshot
        self._codec = codec
        self._uris = uris

    def uri(self, path: str) -> str:
        return self._uris.get(path) or Path(path).as_uri()

    def place(self, path: str, position: lsp.Position) -> Place:
        lines = self.snapshot.files[path].lines
        line = min(position.line, len(lines) - 1)
        column = units = 0
        for character in lines[line]:
            if (
                units := units + self._codec.client_num_units(character)
            ) > position.character:
                break
            column += 1
        return Place(path, line + 1, column + 1)

    def range(self, span: Span) -> lsp.Range:
        lines = self.snapshot.files[span.path].lines

        def position(line: int, column: int) -> lsp.Position:
            before = lines[line - 1][: column - 1] if line <= len(lines) else ""
            return lsp.Position(line - 1, self._codec.client_num_units(before))

        start, end = (span.line, span.column), (span.end_line, span.end_column)
        return lsp.Range(position(*start), position(*end))

    def location(self, span: Span) -> lsp.Location:
        return lsp.Location(self.uri(span.path), self.range(span))

    def diagnostic(self, diagnostic: Diagnostic) -> lsp.Diagnostic:
        return lsp.Diagnostic(
            self.range(diagnostic.span),
            "\n".join(filter(None, (diagnostic.message, diagnostic.hint))),
            severity=lsp.DiagnosticSeverity[diagnostic.severity.title()],
            code=diagnostic.code,
            source="tbc",
            related_information=[
                lsp.DiagnosticRelatedInformation(self.location(each.span), each.message)
                for each in diagnostic.related
            ],
        )

    def quick_fix(self, diagnostic: Diagnostic) -> lsp.CodeAction:
        changes: dict[str, list[lsp.TextEdit]] = {}
        for edit in diagnostic.edits:
            change = lsp.TextEdit(self.range(edit.span), edit.text)
            changes.setdefault(self.uri(edit.span.path), []).append(change)
        return lsp.CodeAction(
            " ".join((diagnostic.hint or diagnostic.message).split()),
            kind=lsp.CodeActionKind.QuickFix,
            diagnostics=[self.diagnostic(diagnostic)],
            edit=lsp.WorkspaceEdit(changes=changes),
        )

    def outline(self, path: str) -> Iterator[lsp.DocumentSymbol]:
        for node in self.snapshot.files[path].mended.tree.declarations:
            kind = node.kind or "define"
            symbol = self._symbol(node.name, node.span, kind)
            if isinstance(node, nodes.Record):
                symbol.children = [
                    self._symbol(field.name, field.span, "field")
                    for field in node.fields
                ]
            elif isinstance(node, nodes.Enum):
                symbol.children = [
                    self._symbol(m.name, m.span, "member") for m in node.members
                ]
            elif isinstance(node, nodes.Runnable):
                symbol.detail = kind
            yield symbol

    def _symbol(self, name: nodes.Name, whole: Span, kind: str) -> lsp.DocumentSymbol:
        shown = lsp.SymbolKind[_KINDS[kind]]
        return lsp.DocumentSymbol(
            name.text, shown, self.range(whole), self.range(name.span)
        )
