"""Times each peer on each workload in a fresh process, and prints a Markdown table."""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from environments import HERE, PEERS, installed_megabytes, prepare

AGENTS = [peer for peer in PEERS if peer != "dbos"]
FRAMEWORKS = [peer for peer in AGENTS if peer != "floor"]
# Each durable peer at the same settings: WAL, synchronous FULL.
DURABLE = ["floor agent", "tbc agent", "langgraph agent", "dbos agent wal"]
# workload: (cells, processes a round). A cell is a peer, then any arguments.
PLAN = {
    "loop": (AGENTS, 5),
    "policy": (FRAMEWORKS, 5),
    "reads": (FRAMEWORKS, 1),
    "long": (AGENTS, 2),
    "http": (AGENTS, 7),
    "responses": (FRAMEWORKS, 7),
    "fanout": (AGENTS, 1),
    "cold": (AGENTS, 5),
    "cold_http": (AGENTS, 5),
    "durable": (DURABLE, 5),
    "size": (AGENTS, 1),
}
QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "AGNO_TELEMETRY": "false",
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "DO_NOT_TRACK": "1",
}


class Row(NamedTuple):
    workload: str
    metric: str
    title: str
    target: int | None


ROWS = [
    Row("loop", "us_per_run", "Agent loop, µs a run", 20),
    Row("policy", "us_per_run", "… with a pin, a check and a cap on every tool", 14),
    Row("reads", "ms_per_run", "Five slow reads in one reply, ms", 1),
    Row("long", "us_per_turn_20", "20 turns, µs a turn", None),
    Row("long", "us_per_turn_200", "200 turns, µs a turn", 10),
    Row("http", "cpu_ms_per_run", "Over HTTP, CPU ms a run", 9),
    Row("responses", "cpu_ms_per_run", "… on Responses", 9),
    Row("http", "bytes", "Request bytes a run", 1),
    Row("responses", "bytes", "… on Responses", 1),
    Row("fanout", "fanout_s", "1,000 runs at once, s", 3),
    Row("fanout", "peak_mib", "1,000 runs at once, peak MiB", 2),
    Row("cold", "wall_ms", "Cold start, ms", 3),
    Row("cold_http", "wall_ms", "Cold start with a real client, ms", 4),
    Row("durable", "ms_per_run", "Durable run on SQLite, ms", 6),
    Row("size", "mb", "Installed size, MB", 3),
]
Metrics = dict[str, Any]
Results = dict[str, dict[str, list[Metrics]]]


def measure(venv: Path, workload: str, cell: str, env: dict[str, str]) -> Metrics:
    if workload == "size":
        return {"mb": installed_megabytes(venv)}
    command = [str(venv / "bin" / "python"), "worker.py", workload, *cell.split()]
    start = perf_counter()
    with subprocess.Popen(command, cwd=HERE, env=env, stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    elapsed = perf_counter() - start
    if status:
        raise SystemExit(f"{workload} / {cell} failed:\n{output.decode()}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {**json.loads(output), "wall_ms": elapsed * 1e3, "peak_mib": peak}


def table(results: Results, peers: list[str]) -> str:
    lines = [["Workload", *peers, "Best rival ÷ tbc", "Target"]]
    lines.append(["---"] * len(lines[0]))
    for row in ROWS:
        runs = results.get(row.workload, {})
        medians = {p: median(m[row.metric] for m in runs[p]) for p in runs}
        rivals = [v for peer, v in medians.items() if peer not in ("floor", "tbc")]
        ratio = min(rivals) / medians["tbc"] if rivals and "tbc" in medians else None
        if medians:
            cells = [_rounded(medians.get(peer)) for peer in peers]
            lines.append([row.title, *cells, _rounded(ratio), _rounded(row.target)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _rounded(value: float | None) -> str:
    return "" if value is None else f"{float(f'{value:.3g}'):,g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PLAN, default=list(PLAN))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument(
        "--check",
        action="store_true",
        help="run each cell once, briefly, refusing any host but loopback",
    )
    parser.add_argument("--envs", type=Path, default=Path.home() / ".cache/tbc-peers")
    options = parser.parse_args()
    root = options.envs.resolve()
    for peer in options.peers:
        prepare(root / peer)

    jobs = [
        (workload, cell)
        for _ in range(options.rounds)
        for workload in options.only
        for _ in range(1 if options.check else PLAN[workload][1])
        for cell in PLAN[workload][0]  # innermost, so that peers share a noisy spell
        if cell.split()[0] in options.peers
    ]
    results: Results = defaultdict(lambda: defaultdict(list))
    serve = [sys.executable, str(HERE / "stub.py")]
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as stub:
        try:
            assert stub.stdout
            # Nothing is inherited: no keys, proxies or exporters. Databases go beside
            # the environments, because the usual temporary folder may be in memory.
            env = QUIET | {
                "BENCH_URL": f"http://127.0.0.1:{int(stub.stdout.readline())}/v1",
                "BENCH_CHECK": "1" if options.check else "",
                "HOME": str(root),
                "TMPDIR": str(root),
            }
            for workload, cell in jobs:
                peer = cell.split()[0]
                metrics = measure(root / peer, workload, cell, env)
                results[workload][peer].append(metrics)
        finally:
            stub.terminate()
    print(table(results, options.peers))


if __name__ == "__main__":
    main()
