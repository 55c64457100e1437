"""Durable runs on PostgreSQL beside DBOS: `postgres.py [DSN]`.

With no DSN it starts a server of its own, with PostgreSQL's default durability. It
makes and drops a database for each measurement.
"""

import json
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import psycopg
from support import HERE, built, print_table

ROUNDS = 3
ROWS = {
    "ms": "A run, ms",
    "cpu_ms": "… of which the client's CPU",
    "rate": "100 at once, runs a second",
}


def measure(python: Path | str, peer: str, dsn: str, path: Path) -> dict[str, float]:
    with psycopg.connect(dsn, autocommit=True) as db:
        db.execute("CREATE DATABASE tbc_benchmark")
        try:
            own = urlsplit(dsn)._replace(path="/tbc_benchmark").geturl()
            output = subprocess.check_output(
                [python, "durable_postgres.py", peer, own],
                cwd=HERE / "peers",
                env={"PYTHONPATH": str(path)},
            )
        finally:
            db.execute("DROP DATABASE tbc_benchmark WITH (FORCE)")
    metrics: dict[str, float] = json.loads(output)
    return metrics


def main(dsn: str | None = None) -> None:
    sys.path += [str(HERE / "peers"), str(HERE.parent)]
    if dsn is None:
        tempfile.tempdir = "/var/tmp"  # the usual temporary folder may be in memory
        dsn = import_module("tests.postgres.server").Server().dsn()
    venv = Path.home() / ".cache/tbc-peers/dbos"
    import_module("environments").prepare(venv)
    pythons = {
        "floor": sys.executable,
        "tbc": sys.executable,
        "dbos": str(venv / "bin/python"),
    }
    with built(HERE / "peers/claims.tb", features=["postgres"]) as folder:
        rounds = [
            {peer: measure(pythons[peer], peer, dsn, folder) for peer in pythons}
            for _ in range(ROUNDS)
        ]
    rows = []
    for metric, title in ROWS.items():
        found = {
            peer: median(each[peer][metric] for each in rounds)
            for peer in pythons
            if rounds[0][peer][metric]
        }
        ratio = found["dbos"] / found["tbc"]
        cells = [f"{found[peer]:,.2f}" if peer in found else "" for peer in pythons]
        rows.append([title, *cells, f"{1 / ratio if metric == 'rate' else ratio:.2f}"])
    print_table(["Workload", *pythons, "tbc's lead"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
