"""`tbc lsp` in its own process, through a real protocol client."""

import asyncio
import os
import re
import sys

import pytest
import pytest_asyncio
import pytest_lsp
from lsprotocol import types as lsp

from tests.syntax.trees import EVERYTHING, POLICY

pytestmark = pytest.mark.asyncio(loop_scope="module")

TYPES = """\
module shop.types

enum Tier
    basic
    gold

type Order
    id is Text
    tier is Tier

agent Clerk
    takes order as Order
    gives Text
    responsibility "Handle it."
    callable_by strategy shop.desk.Serve

tool Pay
    description "Pay *back* [it](x)."
    takes order as Order, cents as Int
    requires network
"""
DESK = """\
module shop.desk

import type Order from shop.types
import agent Clerk from shop.types
import tool Pay from shop.types

strategy Serve
    takes order as Order
    gives Text
    uses Clerk
    uses Pay
    do
        Pay
            with order as order
            with cents as 5
        Clerk
            with order as order
            into reply
        give "😀\u2028" ++ reply ++ order.id
"""
COMMAND = [sys.executable, "-m", "tbc", "lsp"]
ASCII = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


class Editor:
    def __init__(self, client, folder):
        self.client, self.folder, self.texts = client, folder, {}

    def uri(self, name):
        return name if name.startswith("untitled:") else (self.folder / name).as_uri()

    def document(self, name):
        return lsp.TextDocumentIdentifier(self.uri(name))

    async def write(self, name, text):
        """Open or change a file, and give its diagnostics."""
        uri, client = self.uri(name), self.client
        client.diagnostics.pop(uri, None)
        if name in self.texts:
            document = lsp.VersionedTextDocumentIdentifier(version=2, uri=uri)
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            client.text_document_did_change(
                lsp.DidChangeTextDocumentParams(document, [change])
            )
        else:
            item = lsp.TextDocumentItem(uri, "tb", 1, text)
            client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        self.texts[name] = text
        await self.until(lambda: uri in client.diagnostics)
        return list(client.diagnostics[uri])

    def close(self, name):
        del self.texts[name]
        closed = lsp.DidCloseTextDocumentParams(self.document(name))
        self.client.text_document_did_close(closed)

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.005)

    def at(self, name, marked):
        """The position of the `|` in a piece of the file, in UTF-16 units."""
        text = self.texts[name]
        before = text[: text.index(marked.replace("|", "")) + marked.index("|")]
        column = len(before.rpartition("\n")[2].encode("utf-16-le")) // 2
        position = lsp.Position(before.count("\n"), column)
        return {"text_document": self.document(name), "position": position}

    async def hover(self, name, marked):
        params = lsp.HoverParams(**self.at(name, marked))
        return (await self.client.text_document_hover_async(params)).contents.value

    async def apply(self, edits):
        """Make edits that are on lines of plain ASCII, or take in whole lines."""
        for uri, changes in edits.items():
            name = uri.rpartition("/")[2]
            text = self.texts.get(name) or (self.folder / name).read_text("utf-8")
            starts = [0, *(found.end() for found in re.finditer("\n", text))]
            for edit in reversed(changes):
                ends = edit.range.start, edit.range.end
                start, end = (starts[at.line] + at.character for at in ends)
                text = text[:start] + edit.new_text + text[end:]
            await self.write(name, text)


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig(COMMAND, server_env=ASCII),
    scope="module",
    loop_scope="module",
)
async def client(lsp_client: pytest_lsp.LanguageClient):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    await lsp_client.initialize_session(lsp.InitializeParams(capabilities))
    yield
    await lsp_client.shutdown_session()


@pytest_asyncio.fixture(loop_scope="module")
async def editor(client, tmp_path):
    """A new project in the one server, which outlives projects as it does in use."""
    folder = tmp_path.resolve() / "é agents"
    folder.mkdir()
    (folder / "types.tb").write_text(TYPES, "utf-8")
    (folder / "desk.tb").write_text(DESK, "utf-8")
    editor = Editor(client, folder)
    assert await editor.write("desk.tb", DESK) == []
    yield editor
    for name in list(editor.texts):
        editor.close(name)


async def test_diagnostics_follow_unsaved_edits_across_modules(editor):
    (problem,) = await editor.write("desk.tb", DESK.replace("order.id", "order.idd"))
    assert problem.range.start == editor.at("desk.tb", "order.|idd")["position"]
    assert "`id`" in problem.message
    assert await editor.write("desk.tb", DESK.replace("\n", "\r\n")) == []

    shown, desk = editor.client.diagnostics, editor.uri("desk.tb")
    await editor.write("types.tb", TYPES.replace("cents as Int", "cents as Text"))
    await editor.until(lambda: shown[desk])
    editor.close("types.tb")
    await editor.until(lambda: not shown[desk])


async def test_a_large_project_is_checked_after_the_edited_file(editor):
    (editor.folder / "large.tb").write_text(f"module large\n#{'.' * 70_000}\n", "utf-8")
    (problem,) = await editor.write("types.tb", TYPES.replace("as Int", "as Integer"))
    assert "`Int`" in problem.message
    assert await editor.write("types.tb", TYPES.replace("as Int", "as Text")) == []
    await editor.until(lambda: editor.client.diagnostics[editor.uri("desk.tb")])


async def test_the_project_is_what_its_settings_name(editor):
    root = editor.folder
    (root / "pyproject.toml").write_text('[tool.tbc]\nsources = ["."]\n', "utf-8")
    (root / "deep").mkdir()
    text = "module x\nimport type Order from shop.types\ntype T\n    order is Order\n"
    assert await editor.write("deep/x.tb", text) == []
    (problem,) = await editor.write("untitled:Untitled-1", text)
    assert "shop.types" in problem.message


async def test_definition_and_references_cross_modules(editor):
    params = lsp.DefinitionParams(**editor.at("desk.tb", "order.i|d"))
    found = await editor.client.text_document_definition_async(params)
    assert (found.uri, found.range.start) == (
        editor.uri("types.tb"),
        lsp.Position(7, 4),
    )

    at = editor.at("desk.tb", "uses Pay|")
    params = lsp.ReferenceParams(lsp.ReferenceContext(True), **at)
    found = await editor.client.text_document_references_async(params)
    places = [(each.uri.rpartition("/")[2], each.range.start.line) for each in found]
    assert places == [
        ("desk.tb", 4),
        ("desk.tb", 10),
        ("desk.tb", 12),
        ("types.tb", 16),
    ]


async def test_hover_shows_types_and_keeps_descriptions_plain(editor):
    assert await editor.hover("desk.tb", "++ |reply") == "```tb\nreply as Text\n```"
    assert await editor.hover("desk.tb", "uses P|ay") == (
        "```tb\ntool shop.types.Pay\n    takes order as Order\n    takes cents as Int\n"
        "    requires network\n```\n" + r"Pay \*back\* \[it\]\(x\)\."
    )


@pytest.mark.parametrize(
    ("old", "new", "offered", "withheld"),
    [
        ("order.id", "order.|", {"id", "tier"}, {"order"}),
        ("with cents as 5", "with |", {"order", "cents"}, {"reply"}),
        ("with cents as 5", "with cents as |", {"order", "size"}, {"reply"}),
        ("++ reply ++ order.id", "++ re|", {"order", "reply"}, {"Pay"}),
        ("++ reply ++ order.id", "++ record Order { |", {"id"}, {"reply"}),
        ("++ reply ++ order.id", '++ "order.|', set(), {"id"}),
        ("    uses Pay", "    uses |", {"Pay", "Clerk"}, {"Order"}),
        ("    uses Pay", "    u|", {"uses", "do"}, {"requires"}),
        ("gives Text", "gives List of |", {"Order", "Int"}, {"Pay"}),
        ("        Pay\n", "        |\n        Pay\n", {"Pay", "bind"}, {"Order"}),
        ("tool Pay from shop.types", "type |", {"Tier from shop.types"}, set()),
        (
            "        Pay\n",
            "        for n in [1]\n            bind m as Int = n\n"
            "        for k in [1]\n            bind z as Int = |\n        Pay\n",
            {"k", "order"},
            {"n", "m", "z"},
        ),
    ],
)
async def test_completion_on_a_half_written_line(editor, old, new, offered, withheld):
    await editor.write("desk.tb", DESK.replace(old, new.replace("|", "")))
    marked = DESK.replace(old, new)
    params = lsp.CompletionParams(**editor.at("desk.tb", marked))
    items = await editor.client.text_document_completion_async(params)
    labels = {item.label for item in items}
    assert (offered - labels, withheld & labels) == (set(), set())


@pytest.mark.parametrize(
    ("marked", "offered", "withheld"),
    [
        ("    check amount + sum([c.|", {"amount", "order", "at"}, {"result"}),
        ("    check amount + sum([c.amount for c in calls(|", {"Pay"}, {"Clerk"}),
        ("        with customer as |", {"message", "label", "Left"}, {"Pay"}),
        ("        check size(|", {"claim", "message"}, {"result"}),
        ("    uses FindOrder\n        |", {"with", "check", "human.approve"}, {"do"}),
        ("    uses FindOrder\n        with |", {"customer", "id"}, {"message"}),
        ("\n    check size(|", {"result", "message"}, {"claim"}),
        ("as 2\n        |", {"editable", "on rejected"}, {"into"}),
        ("            fail or_else(approval.|", {"comment"}, set()),
        ("            undo |", {"Reverse"}, {"Refund"}),
        ("        bind entry = |", {"Post", "order"}, {"entry"}),
        ("                give round(|", {"voucher", "rate"}, set()),
        ("    left is Decimal |", {"places", "hidden", "default"}, {"size"}),
        ("union Note\n    |", {"Text", "Card", "Map of"}, set()),
        ("\nnever |", {"Card", "model", "FindOrder"}, {"Left"}),
        ("never model reaches Pay.|", {"order", "amount"}, set()),
        ("    except through |", {"Left", "Pay"}, {"Clerk"}),
    ],
)
async def test_completion_in_policy(editor, marked, offered, withheld):
    """The rest of the line is still there, as when one goes back to change it."""
    await editor.write("policy.tb", POLICY)
    params = lsp.CompletionParams(**editor.at("policy.tb", marked))
    items = await editor.client.text_document_completion_async(params)
    labels = {item.label for item in items}
    assert (offered - labels, withheld & labels) == (set(), set())


async def test_hover_shows_constraints_and_terms(editor):
    assert await editor.write("policy.tb", POLICY) == []
    claim = await editor.hover("policy.tb", "claim as Cl|aim")
    assert "amount is Decimal places 2 min 0" in claim
    assert "human.approve when …" in await editor.hover("policy.tb", "uses Re|fund,")
    assert "amount is Decimal" in await editor.hover(
        "policy.tb", "editable claim.am|ount"
    )


async def test_a_broken_never_shows_with_its_path(editor):
    leaky = POLICY.replace('[0-9]{16}" hidden', '[0-9]{16}"')
    (problem,) = await editor.write("policy.tb", leaky)
    assert problem.code == "E409"
    assert len(problem.related_information) > 1


async def test_look_ups_work_inside_a_declaration_that_does_not_parse(editor):
    assert len(await editor.write("desk.tb", DESK.replace("as 5", "as 5 +"))) == 1
    assert "reply as Text" in await editor.hover("desk.tb", "into re|ply")


async def test_outline(editor):
    params = lsp.DocumentSymbolParams(editor.document("types.tb"))
    symbols = await editor.client.text_document_document_symbol_async(params)
    assert [(s.name, [c.name for c in s.children or ()]) for s in symbols] == [
        ("Tier", ["basic", "gold"]),
        ("Order", ["id", "tier"]),
        ("Clerk", []),
        ("Pay", []),
    ]


async def test_formatting_leaves_a_broken_file_alone(editor):
    options = lsp.FormattingOptions(4, True)
    params = lsp.DocumentFormattingParams(editor.document("types.tb"), options)
    await editor.write("types.tb", TYPES.replace("    ", "\t"))
    edits = await editor.client.text_document_formatting_async(params)
    await editor.apply({editor.uri("types.tb"): edits})
    assert "\n    id is Text\n" in editor.texts["types.tb"]
    await editor.write("types.tb", TYPES.replace("    ", "\t") + "type")
    assert not await editor.client.text_document_formatting_async(params)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("desk.tb", "    uses Pay\n"),
        ("desk.tb", "import tool Pay from shop.types\n"),
        ("types.tb", "    callable_by strategy shop.desk.Serve\n"),
    ],
)
async def test_a_quick_fix_adds_the_missing_line(editor, name, line):
    whole = (editor.folder / name).read_text("utf-8")
    await editor.write(name, whole.replace(line, ""))
    problem, *_ = await editor.write("desk.tb", editor.texts["desk.tb"])
    context = lsp.CodeActionContext([problem])
    params = lsp.CodeActionParams(editor.document("desk.tb"), problem.range, context)
    fix, *_ = await editor.client.text_document_code_action_async(params)
    await editor.apply(fix.edit.changes)
    assert line in editor.texts[name]
    assert await editor.write("desk.tb", editor.texts["desk.tb"]) == []


@pytest.mark.parametrize("text", [EVERYTHING, POLICY], ids=["everything", "policy"])
async def test_every_request_is_answered_while_a_file_is_typed(editor, text):
    client, completed = editor.client, 0
    for end in range(0, len(text), 73):
        await editor.write("typed.tb", text[:end])
        at = editor.at("typed.tb", text[:end].replace("|", "") + "|")
        completed += bool(
            await client.text_document_completion_async(lsp.CompletionParams(**at))
        )
        await client.text_document_hover_async(lsp.HoverParams(**at))
        outline = lsp.DocumentSymbolParams(at["text_document"])
        await client.text_document_document_symbol_async(outline)
    assert completed > 20
