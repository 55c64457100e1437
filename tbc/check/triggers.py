"""Triggers: when they fire, the strategy that they run, and its arguments."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping

from tbc.check import expressions as e
from tbc.check import program as p
from tbc.check.arguments import pair
from tbc.check.budgets import Limits, read_limits
from tbc.check.clauses import Clauses
from tbc.check.data import fixed_value
from tbc.check.definitions import Slot
from tbc.check.headers import Header
from tbc.check.literals import is_literal
from tbc.check.phrases import listing
from tbc.check.report import Report, opening
from tbc.check.scope import Scope
from tbc.check.types import Ref
from tbc.diagnostics import Remark, Span
from tbc.diagnostics.check_codes import CheckCode as Code
from tbc.syntax import nodes

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
MAX_INTERVAL_DAYS = 3650

TRIGGER_CLAUSES = ("on schedule", "on request", "runs", "with", "limits")
TRIGGER_LIMITS = ("max_runs_per_day", "timeout_ms")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Triggers:
    def __init__(self, report: Report, headers: Mapping[Ref, Header]) -> None:
        self._report = report
        self._headers = headers
        self._routes: dict[p.Route, Span] = {}

    def check(self, scope: Scope, ref: Ref, node: nodes.Trigger) -> p.Trigger | None:
        report, owner = self._report, f"The trigger `{ref.name}`"
        clauses = Clauses(report, owner, node.name.span, node.clauses, TRIGGER_CLAUSES)
        on = self._source(clauses)
        runs = clauses.required(nodes.Runs, "strategy Name")
        strategy = self._strategy(scope, runs) if runs else None
        # A request's other parameters come from its body.
        is_scheduled = isinstance(on, p.Schedule)
        whole_at = runs.target.span if runs and is_scheduled else None
        shape = strategy.shape if strategy else None
        arguments = [
            self._argument(scope, given, slot, is_scheduled)
            for given, slot in pair(scope, clauses.all(nodes.With), shape, whole_at)
        ]
        limits = self._limits(scope, clauses)
        if not (on and strategy and len(limits) == len(TRIGGER_LIMITS)):
            return None
        return p.Trigger(
            ref=ref,
            span=node.span,
            on=on,
            runs=strategy.ref,
            arguments=tuple(filter(None, arguments)),
            max_runs_per_day=limits["max_runs_per_day"].value,
            timeout_ms=limits["timeout_ms"].value,
        )

    def _source(self, clauses: Clauses) -> p.Schedule | p.Route | None:
        schedule = clauses.optional(nodes.OnSchedule)
        request = clauses.optional(nodes.OnRequest)
        if schedule and request:
            first, second = sorted([schedule.span, request.span])
            self._report.repeated(second, first, "`on`")
            return None
        if request:
            return self._route(request)
        if schedule is None:
            hint = 'Add `on schedule "every hour"` or `on request POST "/path"`.'
            clauses.missing("`on`", hint)
            return None
        if problem := _schedule_problem(schedule.schedule.value):
            self._report.add(
                Code.SCHEDULE,
                schedule.schedule.span,
                problem,
                hint="Write `every 30s` (or `m`, `h`, `d`), `every hour` (or `minute`, "
                "`day`),\nor five cron fields in UTC, as in `0 8 * * 1-5`.",
            )
        return p.Schedule(schedule.schedule.value)

    def _route(self, node: nodes.OnRequest) -> p.Route:
        report, route = self._report, p.Route(node.method.text, node.path.value)
        report.is_one_of(node.method, METHODS, "a method that a trigger can serve")
        if not (re.fullmatch(r"/[^ ?#]*", route.path) and route.path.isprintable()):
            message = "A path starts with `/`, and has no spaces, `?` or `#`"
            report.add(Code.ROUTE, node.path.span, message)
        elif self._routes.setdefault(route, node.span) != node.span:
            report.add(
                Code.ROUTE_TAKEN,
                node.span,
                f"Another trigger already serves {route.method} {route.path}",
                Remark(self._routes[route], "served here"),
            )
        return route

    def _strategy(self, scope: Scope, runs: nodes.Runs) -> Header | None:
        if runs.kind.text != "strategy":
            self._report.add(
                Code.WRONG_KIND,
                runs.kind.span,
                "A trigger can run only a strategy",
                hint="Write `runs strategy Name`; the strategy can call anything else.",
            )
            return None
        symbol = scope.find(runs.target, ("strategy",), "a strategy")
        return self._headers[symbol.ref] if symbol else None

    def _argument(
        self, scope: Scope, given: nodes.With, slot: Slot, is_scheduled: bool
    ) -> e.Argument | p.Payload | None:
        name, value = given.name.text, given.value
        if is_literal(value) or isinstance(value, nodes.Constant):
            checked = fixed_value(scope, value, slot.type, slot.span)
            return e.Argument(name, checked, given.span)
        path = _payload_path(value)
        if not path:
            message = "A trigger passes a literal, a constant or `payload.field`"
            self._report.add(Code.NOT_CONSTANT, value.span, message)
        elif is_scheduled:
            message, hint = "A schedule has no payload", "Pass a literal or a constant."
            self._report.add(Code.PAYLOAD, value.span, message, hint=hint)
        else:
            return p.Payload(name, path, given.span)
        return None

    def _limits(self, scope: Scope, clauses: Clauses) -> Limits:
        block = clauses.optional(nodes.Limits)
        limits = read_limits(scope, block, TRIGGER_LIMITS)
        written = {entry.name.text for entry in block.entries} if block else set()
        missing = [name for name in TRIGGER_LIMITS if name not in written]
        if missing and written.issubset(TRIGGER_LIMITS):
            lines = listing(f"{name} as N" for name in missing)
            clauses.missing(listing(missing), f"Add {lines} under `limits`.")
        return limits


def refuse_labels_on_schedules(
    report: Report, program: p.Program, headers: Mapping[Ref, Header]
) -> None:
    """Nobody starts a scheduled run, so nobody can give it a label."""
    reached: dict[Ref, e.RunLabel] = {}
    for component in program.graph.order:
        own = (
            each for ref in component if ref in headers for each in headers[ref].labels
        )
        below = (reached.get(t) for ref in component for t in program.graph.calls[ref])
        if read := next(own, None) or next(filter(None, below), None):
            reached |= dict.fromkeys(component, read)
    for ref, read in reached.items():
        trigger = program.declarations.get(ref)
        if isinstance(trigger, p.Trigger) and isinstance(trigger.on, p.Schedule):
            report.add(
                Code.SCHEDULED_LABEL,
                opening(trigger, f"trigger {ref.name}"),
                f'A scheduled run has no labels, but this one can read "{read.name}"',
                Remark(read.span, "read here"),
                hint="Pass the value as a parameter, and set it with `with` here.",
            )


def _payload_path(node: nodes.Expression) -> tuple[str, ...]:
    path: list[str] = []
    while isinstance(node, nodes.FieldAccess):
        path.insert(0, node.field.text)
        node = node.record
    is_payload = isinstance(node, nodes.Variable) and node.name.text == "payload"
    return tuple(path) if is_payload else ()


def _schedule_problem(text: str) -> str | None:
    if text in ("every minute", "every hour", "every day"):
        return None
    if interval := re.fullmatch(r"every ([0-9]{1,15})([smhd])", text):
        seconds = int(interval[1]) * _SECONDS[interval[2]]
        if 0 < seconds <= MAX_INTERVAL_DAYS * _SECONDS["d"]:
            return None
        return f"An interval is from one second to {MAX_INTERVAL_DAYS} days"
    if text.startswith("every") or len(text.split()) != 5:
        return "This is neither an interval nor five cron fields"

    from cronsim import CronSim, CronSimError

    try:
        CronSim(text, datetime.datetime(2000, 1, 1, tzinfo=datetime.UTC))
    except (CronSimError, ValueError) as error:
        return f"This is not valid cron: {str(error).lower()}"
    return None
