"""Triage one alert across three services."""

import argparse
import asyncio
import json
import sys

from app import LOGS, diagnose
from desk.runtime import TbError
from desk.runtime.providers import Request, named
from desk.runtime.sinks import Tree
from desk.runtime.testing import Call, Give, Scripted


def next_move(request: Request) -> Call | Give:
    """Plays all three agents. A function, as branches take turns in any order."""
    last = request.messages[-1]
    data = json.loads(last["text"])
    match request.agent, last["role"]:
        case "LogReader", "user":
            return Call("SearchLogs", {**data, "word": "ERROR"})
        case "LogReader", _:
            return Give({"suspect": bool(data), "evidence": "; ".join(data)})
        case "MetricsReader", "user":
            return Call("ReadHealth", data)
        case "MetricsReader", _:
            rate = data["error_rate"]
            return Give({"suspect": rate > 0.05, "evidence": f"error rate {rate}"})
    worst = max(data["suspects"], key=lambda report: report["metrics"]["suspect"])
    return Give({"culprit": worst["service"], "summary": worst["logs"]["evidence"]})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="openai:NAME or anthropic:NAME")
    name = parser.parse_args().model
    try:
        model = named(name) if name else Scripted(next_move)
        work = diagnose("Checkout is slow.", sorted(LOGS), model, Tree(sys.stdout))
        print(f"\nResult: {asyncio.run(work)!r}")
    except TbError as error:
        sys.exit(f"error: {error}")
