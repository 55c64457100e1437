"""The data of the pages for runs: the list, one run as it goes, and what mends it."""

from starlette.requests import Request
from starlette.responses import Response

from ...cli.entries import entries
from ...durable.records import ENDED, RunSummary
from ...durable.store import Store
from ...errors import InvalidValue, RunConflict, SetupError, UnknownRun
from ...running.setup import Setup
from ...values import AnyJson, Fields, Slot
from .. import views
from ..bodies import read_body
from ..principals import Principal
from ..runs import STATUSES, readable_run, runs_for, visible_run
from ..wire import Refused, reply, whole_number
from .files import Attachments
from .messages import parameter, refused_value
from .run_view import run_view

PAGE = 50
_EVENTS_A_READ = 5000
_OPERATION = Fields(
    [
        Slot("action", str),
        Slot("commits", int),
        Slot("position", str, False),
        Slot("value", AnyJson, False),
    ]
)


class Runs:
    def __init__(self, setup: Setup, store: Store) -> None:
        self._setup = setup
        self._store = store
        self._now = setup.config.clock.now

    async def list_filters(self, request: Request, principal: Principal) -> Response:
        names = sorted(entry.qualified for entry in entries())
        return reply({"statuses": list(STATUSES), "entries": names})

    async def list_runs(self, request: Request, principal: Principal) -> Response:
        found = await runs_for(self._store, request, principal, PAGE + 1)
        return reply(
            {
                "runs": [views.listed(run, principal) for run in found[:PAGE]],
                "more": len(found) > PAGE,
                "now": self._now(),
            }
        )

    async def follow(self, request: Request, principal: Principal) -> Response:
        """The events `after` a sequence, and the rest unless it is as it was `seen`."""
        query = request.query_params
        after = whole_number("after", query.get("after", "0"))
        run = await readable_run(self._store, parameter(request, "id"), principal)
        events = await self._store.events(run.id, after, _EVENTS_A_READ)
        version = await self._version(run)
        news = {"events": events, "version": version, "now": self._now()}
        if len(events) == _EVENTS_A_READ:
            return reply({**news, "more": True})
        if events or query.get("seen") != version:
            news |= (await self._attachments(run, principal)).page_data()
        return reply(news)

    async def read_file(self, request: Request, principal: Principal) -> Response:
        run = await readable_run(self._store, parameter(request, "id"), principal)
        attachments = await self._attachments(run, principal)
        return attachments.response(parameter(request, "key"))

    async def operate(self, request: Request, principal: Principal) -> Response:
        run = await visible_run(self._store, parameter(request, "id"), principal)
        body = await read_body(request, _OPERATION)
        store, setup, action = self._store, self._setup, body["action"]
        # A retry is for the attempt that the operator looked into, and no later one.
        stored = await store.run(run.id, events=False, files=False)
        if action != "cancel" and stored.commits != body["commits"]:
            raise Refused(409, "this run has changed since you looked at it")
        try:
            match action:
                case "retry":
                    await store.requeue(setup, run.id, retry=True)
                case "supply":
                    position = body.get("position", "")
                    await store.supply(setup, run.id, position, body.get("value"))
                case "cancel":
                    await store.cancel(setup, run.id)
                case _:
                    wanted = "action: expected retry, supply or cancel"
                    raise Refused(422, wanted, field="action")
        except InvalidValue as error:
            return refused_value(error, error.message)
        except UnknownRun:
            raise
        except (RunConflict, SetupError) as error:
            raise Refused(409, error.message) from None
        return reply({})

    async def _version(self, run: RunSummary) -> str:
        """A decision changes neither a run's summary nor its events."""
        waiting = []
        if run.status not in ENDED:
            waiting = await self._store.requests(
                self._now(), run_id=run.id, files=False
            )
        approvals = sum(len(each.approvals) for each in waiting)
        return f"{run.status} {run.updated} {len(waiting)} {approvals}"

    async def _attachments(self, run: RunSummary, reader: Principal) -> Attachments:
        stored = await self._store.run(run.id, events=False)
        return Attachments({"run": run_view(stored, reader)})
