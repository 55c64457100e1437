"""The specialists' handlers, on log files and an HTTP service."""

from collections.abc import Callable, Sequence
from pathlib import Path
from secrets import token_hex

from aiohttp import ClientSession
from desk.incident.logs import SearchLogs
from desk.incident.metrics import Health, MetricsReader, ReadHealth
from desk.incident.triage import Diagnosis, triage
from desk.runtime import BusinessError, Event, Runtime, current_call, from_json
from desk.runtime.providers import Provider
from metrics_service import metrics_service

# A model's argument picks from this table, and never becomes part of a path.
LOGS = {file.stem: file for file in Path(__file__).with_name("logs").iterdir()}


@SearchLogs.handler
def search_logs(service: str, word: str) -> Sequence[str]:
    if service not in LOGS:
        raise BusinessError(f"the services are {', '.join(sorted(LOGS))}")
    lines = LOGS[service].read_text("utf-8").splitlines()
    return [line for line in lines if word.lower() in line.lower()][-20:]


@ReadHealth.handler(timeout=5)
async def read_health(service: str) -> Health:
    call = current_call()
    headers = {"Authorization": f"Bearer {call.secret('METRICS_TOKEN')}"}
    http = call.context(ClientSession)
    async with http.get("/health", params={"service": service}, headers=headers) as got:
        if got.status == 404:
            raise BusinessError(f"there are no metrics for {service}")
        got.raise_for_status()
        return from_json(Health, await got.json())


async def diagnose(
    alert: str, services: Sequence[str], model: Provider, trace: Callable[[Event], None]
) -> Diagnosis:
    token = token_hex()
    rt = Runtime(
        handlers=[search_logs, read_health],
        provider=model,
        grants=["filesystem_read", "network_local", "secret_read"],
        secrets={"METRICS_TOKEN": token},
        agent_secrets={MetricsReader: ["METRICS_TOKEN"]},
        trace=trace,
    )
    async with rt, metrics_service(token) as url, ClientSession(url) as http:
        return await triage(rt.for_run(context=http), alert=alert, services=services)
