"""Three replicas on one PostgreSQL take 10,000 events while replicas are killed and
frozen, the database crashes and two deploys roll out.

It exits with 1 if an accepted event was lost, an effect repeated or a cap passed.
"""

import asyncio
import sys
import time
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from support import HERE, print_table

SECONDS_AT_MOST = 1800


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sys.path.append(str(HERE.parent))
    with TemporaryDirectory() as folder:
        trial = import_module("tests.server.replicas").Trial(
            Path(folder), options.events, options.seed, rounds=3, lost_after=3
        )
        began = time.perf_counter()
        violations = asyncio.run(asyncio.wait_for(trial.run(), SECONDS_AT_MOST))
    rows = [[what, f"{count:,}"] for what, count in sorted(trial.tally.items())]
    rows.append(["seconds", f"{time.perf_counter() - began:,.0f}"])
    rows.append(["violations", str(sum(map(len, violations.values())))])
    print_table(["What", "Count"], rows)
    for kind, cases in violations.items():
        print(f"{kind}: {cases[:20]}", file=sys.stderr)
    return bool(violations)


if __name__ == "__main__":
    sys.exit(main())
