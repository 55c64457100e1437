"""The names in `callable_by`, which need no import."""

from typing import get_args

from tbc.check.modules import Symbol
from tbc.check.phrases import a, listing
from tbc.check.program import CallerKind
from tbc.check.scope import Scope
from tbc.check.types import Ref
from tbc.diagnostics import Edit, one_of
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes


def find_caller(
    scope: Scope, callee_kind: str, kind: nodes.Name, node: nodes.Caller
) -> Ref | None:
    """`kind` is the word that stands before `node`, or before an earlier caller."""
    report, modules = scope.report, scope.definitions.modules
    module, name = node.module, node.name
    kinds = ("strategy", "agent") if callee_kind == "agent" else get_args(CallerKind)
    wanted = one_of([*map(a, kinds)])
    if kind.text not in kinds:
        report.misspelt(
            Code.CALLER_KIND,
            kind,
            f"Only {wanted} can call {a(callee_kind)}, not `{kind.text}`",
            report.closest(kind.text, kinds),
            otherwise=f"Write {listing(kinds, 'or')} before the name.",
        )
        return None
    if module is None:
        symbol = _nearby(scope, name, kinds, wanted)
    elif module.text in modules.by_name:
        symbol = modules.member(module, name)
    elif modules.has_nameless:
        return None
    else:
        report.misspelt(
            Code.OUTSIDE_CALLER,
            module,
            f"The module `{module.text}` is not in the build, "
            "so this caller cannot be checked",
            modules.meant_module(module, name),
        )
        return Ref(module.text, name.text)
    if symbol and symbol.kind != kind.text:
        can_call = symbol.kind in kinds
        edit = Edit(kind.span, symbol.kind) if node.kind else None
        report.add(
            Code.WRONG_KIND,
            name.span,
            f"`{name.text}` is {symbol.noun}, not {a(kind.text)}",
            symbol.remark,
            hint=f"Write `{symbol.kind} {name.text}`." if can_call else None,
            edit=edit if can_call else None,
        )
        return None
    return symbol.ref if symbol else None


def _nearby(
    scope: Scope, name: nodes.Name, kinds: tuple[str, ...], wanted: str
) -> Symbol | None:
    is_visible = name.text in scope.namespace.visible
    namesake = None if is_visible else scope.elsewhere(name, kinds)
    if namesake is None:
        return scope.find(name, kinds, wanted)
    # The usual fix, an import, would close a circle: the caller imports this module.
    message = f"`{name.text}` is neither declared nor imported"
    meant = str(namesake.ref)
    scope.report.misspelt(Code.UNKNOWN_NAME, name, message, meant, namesake.remark)
    return None
