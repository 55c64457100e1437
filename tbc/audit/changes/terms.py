"""Compares the pins, checks and gates on a call."""

from __future__ import annotations

from typing import Final

from tbc.audit.changes.code import Code, align
from tbc.audit.changes.logic import Logic, can_fail
from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check.never.paths import is_hidden, keys_of, paths_to
from tbc.check.walk import expressions_in, within

_VARIES: Final = (e.LocalValue, e.FunctionCall, e.Now, e.PastCalls)


class TermsOf:
    def __init__(self, code: Code, callee: p.Executable) -> None:
        self._code = code
        self._findings = code.findings
        self._callee = callee

    def compare(self, old: p.Terms, new: p.Terms) -> None:
        findings, pinned = self._findings, {pin.path: pin for pin in old.pins}
        for pin in new.pins:
            if was := pinned.pop(pin.path, None):
                self._code.value("pin", was.value, pin.value)
            else:
                findings.gained(not self._only_fixes(pin), "pin", pin.span)
        for pin in pinned.values():
            findings.lost(True, "pin", pin.span)
        self._code.block(old.checks, new.checks)
        pairs = align(
            old.gates, new.gates, self._holds, lambda *_: True, self._only_holds
        )
        for before, after in pairs:
            if before and after:
                self._gate(before, after)
            elif before:
                findings.lost(True, "approval", before.span)
            elif after:
                findings.gained(not self._only_holds(after), "approval", after.span)

    def _only_fixes(self, pin: p.Pin) -> bool:
        """Whether it fixes what a model was free to choose, to a constant or label."""
        name, *fields = pin.path
        (of,) = (each.type for each in self._callee.parameters if each.name == name)
        if any(map(is_hidden, paths_to(self._findings.new.program, of, fields))):
            return False
        if self._sets_hidden(pin.value):
            return False
        return not any(isinstance(x, _VARIES) for x in within([pin.value]))

    def _sets_hidden(self, value: e.Expression) -> bool:
        program = self._findings.new.program
        return any(
            key.hidden and key.name in {field.name for field in each.fields}
            for each in within([value])
            if isinstance(each, e.NewRecord | e.Copy)
            for key in keys_of(program, each.type)
        )

    def _only_holds(self, gate: p.GateTerm) -> bool:
        exposure = self._code.exposure
        fails = gate.on_rejected or gate.on_expired
        if gate.editable or exposure.authority or (fails and exposure.business):
            return False
        return self._code.may_compute([*expressions_in(p.Terms(gates=(gate,)))])

    def _holds(self, was: p.GateTerm, now: p.GateTerm) -> bool:
        is_as_strict = self._code.is_as_strict(was.gate, now.gate)
        return is_as_strict and all(holds for _, holds in self._changes(was, now))

    def _changes(self, was: p.GateTerm, now: p.GateTerm) -> list[tuple[str, bool]]:
        """A word from each line that differs, and whether it is stricter."""
        agree, found = self._code.agree, []
        if not agree(Logic.value, was.when, now.when):
            is_safe = was.when is not None and not can_fail([was.when])
            found.append(
                ("approve", now.when is None and is_safe and self._only_holds(now))
            )
        if not agree(Logic.notice, was.context, now.context):
            found.append(("context", False))
        if set(was.editable) != set(now.editable):
            found.append(("editable", set(now.editable) < set(was.editable)))
        for word, old, new in (
            ("rejected", was.on_rejected, now.on_rejected),
            ("expired", was.on_expired, now.on_expired),
        ):
            if not agree(lambda logic, x: x and logic.statement(x), old, new):
                found.append((word, False))
        return found

    def _gate(self, was: p.GateTerm, now: p.GateTerm) -> None:
        acts = now.on_expired is not None and self._code.exposure.business
        self._code.gate(was.gate, now.gate, was.span, now.span, expiry_acts=acts)
        for word, holds in self._changes(was, now):
            if word == "approve" and was.when and now.when:
                self._code.value("approval", was.when, now.when)
            else:
                self._findings.clause(not holds, "approval", word, was.span, now.span)
