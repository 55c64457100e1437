"""Puts a file's items together into a module, and recovers from those that fail."""

from functools import cached_property
from itertools import pairwise

from msgspec.structs import replace

from tbc.diagnostics import Diagnostic, Remark, Span
from tbc.diagnostics.syntax_codes import SyntaxCode
from tbc.syntax import nodes
from tbc.syntax.grammar import terminals
from tbc.syntax.lexer import Lexer, normalized
from tbc.syntax.limits import MAX_ERRORS, MAX_FILE_BYTES, large_file, past_limit
from tbc.syntax.mending import mend
from tbc.syntax.parser import parse_item
from tbc.syntax.tokens import DECLARATION_WORDS, NEWLINE, Fault, Item, Token

_KINDS = {str(word): word for word in DECLARATION_WORDS}
_OPENING_WORDS = {"module", "import", "limits", "never", *DECLARATION_WORDS}


def parse(path: str, text: str) -> tuple[nodes.Module, list[Diagnostic]]:
    """The tree of all that parses, and an error for each line that does not."""
    module = _ModuleBuilder(Span(path, 1, 1, 1, 1), text)
    if len(text) > MAX_FILE_BYTES:
        module.errors.append(large_file(path))
    else:
        for item in Lexer(path, text).items():
            module.add(item)
            if len(module.errors) + module.unreported >= MAX_ERRORS:
                module.give_up()
                break
    return module.finish(), module.errors


class _ModuleBuilder:
    def __init__(self, start: Span, text: str) -> None:
        self._text = text
        self.errors: list[Diagnostic] = []
        self.unreported = 0  # Stray lines, after the first of a run.
        self._span = start
        self._first: Span | None = None
        self._name: nodes.Name | None = None
        self._imports: list[nodes.Import] = []
        self._limits: nodes.Limits | None = None
        self._declarations: list[nodes.Declaration] = []
        self._nevers: list[nodes.Never] = []
        self._first_declaration: Span | None = None
        self._header_may_be_broken = False
        self._after_stray_line = False

    def add(self, item: Item) -> None:
        try:
            node = parse_item(item)
        except Fault as fault:
            self._recover(item, fault.diagnostic)
        else:
            self._after_stray_line = False
            self._place(node, item.tokens[0].span)
            self._first = self._first or item.tokens[0].span
        if item.tokens:
            self._span = self._span.to(item.tokens[-1].span)

    def give_up(self) -> None:
        what = "This file has too many syntax errors"
        hint = "The rest of it was not read."
        span = self.errors[-1].span
        self.errors.append(past_limit(span, what, MAX_ERRORS, hint).diagnostic)
        # Half a module would only cause more errors.
        self._name, self._header_may_be_broken = None, True
        self._imports, self._limits, self._declarations = [], None, []
        self._nevers = []

    def finish(self) -> nodes.Module:
        unread = self.errors and not self._first
        if not (self._name or self._header_may_be_broken or unread):
            span = self._first or self._span
            message = "This file has no `module` line"
            hint = "Start it with a line such as `module shop.orders`."
            self.errors.insert(0, SyntaxCode.MODULE_LINE.at(span, message, hint=hint))
        imports, declarations = tuple(self._imports), tuple(self._declarations)
        return nodes.Module(
            self._span,
            self._name,
            imports,
            self._limits,
            declarations,
            tuple(self._nevers),
        )

    def _place(self, node: nodes.Node, keyword: Span) -> None:
        if isinstance(node, nodes.Name):
            self._place_header(node, keyword)
        elif isinstance(node, nodes.Import):
            self._imports.append(node)
            later = self._limits.span if self._limits else self._first_declaration
            self._refuse_after(later, node.span, "Imports come right after `module`")
        elif isinstance(node, nodes.Limits):
            if self._limits:
                first = Remark(self._limits.span, "the first one")
                message = "A module has only one `limits run`"
                hint = "Move these lines into the first."
                error = SyntaxCode.ORDER.at(
                    node.span, message, related=[first], hint=hint
                )
                self.errors.append(error)
                return
            self._limits = node
            message = "`limits run` comes before the declarations"
            self._refuse_after(self._first_declaration, node.span, message)
        else:
            if isinstance(node, nodes.Never):
                self._nevers.append(node)
            else:
                assert isinstance(node, nodes.Declaration)
                self._declarations.append(node)
            self._first_declaration = self._first_declaration or node.span

    def _place_header(self, name: nodes.Name, keyword: Span) -> None:
        line = keyword.to(name.span)
        if self._name:
            first = Remark(self._name.span, "the first one")
            message = "A file has only one `module` line"
            hint = "Put each module in a file of its own."
            error = SyntaxCode.MODULE_LINE.at(line, message, related=[first], hint=hint)
            self.errors.append(error)
            return
        self._name = name
        if self._first:
            message = "Only comments can come before the `module` line"
            header = Remark(line, "move this to the top")
            error = SyntaxCode.MODULE_LINE.at(self._first, message, related=[header])
            self.errors.append(error)

    def _refuse_after(self, later: Span | None, span: Span, message: str) -> None:
        if later:
            place = Remark(later, "move it above this")
            self.errors.append(SyntaxCode.ORDER.at(span, message, related=[place]))

    @cached_property
    def _lines(self) -> list[str]:
        return normalized(self._text).split("\n")

    def _recover(self, item: Item, error: Diagnostic) -> None:
        """Report an item's errors, and keep the names that it would have declared."""
        self._header_may_be_broken |= not self._first
        stray = _is_stray_line(item.tokens)
        if stray and self._after_stray_line:
            self.unreported += 1
        else:
            self.errors.append(error)
        self._after_stray_line = stray
        if not stray:
            mended, further = mend(item, error, self._lines)
            self.errors += further
            names = _declared_names(item.tokens)
            if names and isinstance(mended, nodes.Declaration):
                names[0] = replace(names[0], mended=mended)
            self._declarations += names
        elif self._declarations:
            # The declaration above has lost this line, so it cannot be judged.
            above = self._declarations[-1]
            if not isinstance(above, nodes.Define | nodes.Memory):
                whole = above.mended if isinstance(above, nodes.Broken) else above
                broken = nodes.Broken(above.span, above.kind, above.name, whole)
                self._declarations[-1] = broken


def _is_stray_line(tokens: list[Token]) -> bool:
    """Whether an item looks like a line of a body that has lost its indentation."""
    if len(tokens) < 2 or not tokens[0].text.isidentifier():
        return False
    first, second = tokens[:2]
    if first.text in _OPENING_WORDS:
        return False
    return (
        (first.text in terminals() and first.text not in ("record", "from"))
        or second.type == NEWLINE
        or second.text in ("is", "are")
    )


def _declared_names(tokens: list[Token]) -> list[nodes.Broken]:
    """The name on an item's first line, and of any declaration indented by mistake."""
    lines: list[list[Token]] = [[]]
    for token in tokens:
        if token.type == NEWLINE:
            lines.append([])
        elif token.text.strip():
            lines[-1].append(token)
    opening, *inner = lines
    heads = [line for line in inner if len(line) == 2 and line[0].text in _KINDS]
    if opening and opening[0].text not in ("module", "limits", "never"):
        heads.insert(0, opening)
    if opening and opening[0].text == "import":
        heads += ([*opening[:1], b] for a, b in pairwise(opening) if a.text == ",")
    return [broken for head in heads if (broken := _broken(head))]


def _broken(line: list[Token]) -> nodes.Broken | None:
    kind = next((_KINDS[t.text] for t in line[:3] if t.text in _KINDS), None)
    name = next((token for token in line[1:] if token.type == "SYMBOL"), None)
    if line[0].text in _KINDS:
        name = line[1] if len(line) > 1 and line[1].text.isidentifier() else None
    if not name:
        return None
    span = line[0].span.to(line[-1].span)
    return nodes.Broken(span, kind, nodes.Name(name.span, name.text))
