"""How long `eval` takes on scripted cases, each a recorded call and an answer.

python benchmarks/evaluation.py [CASES]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from support import built, print_table

MODULE = """module orders

tool LookUp
    description "An order's status."
    takes id as Int
    gives Text

agent Clerk
    takes id as Int
    gives Text
    responsibility "Say how the order stands."
    uses LookUp
"""
APP = """
from desk.runtime import Runtime
from desk.runtime.testing import Call, Give, Scripted

def model(wrong_every):
    def move(request):
        if len(request.messages) == 1:
            return Call("LookUp", request.inputs)
        return Give("sent" if (request.inputs["id"] + 1) % wrong_every else "lost")
    return Runtime(provider=Scripted(move))

good, bad = model(10**9), model(10)
"""
STEPS = {
    "All pass": (0, ["--app=app:good", "-o", "good.json"]),
    "A tenth fail, with --against": (1, ["--app=app:bad", "--against=good.json"]),
}


def measure(folder: Path, status: int, options: list[str]) -> list[str]:
    command = [sys.executable, "-m", "desk", "eval", "cases.jsonl", *options]
    began, before = time.perf_counter(), os.times()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    seconds, cpu = time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4])
    if done.returncode != status:
        sys.exit(done.stderr)
    rate = json.loads(done.stdout)["pass_rate"]
    return [f"{rate:.0%}", f"{seconds:.1f}", f"{cpu:.1f}"]


def main(count: int) -> None:
    case = {
        "tools": {"LookUp": "sent"},
        "expect": {"result": "sent", "calls": ["LookUp"]},
    }
    with TemporaryDirectory() as scratch:
        (source := Path(scratch, "orders.tb")).write_text(MODULE)
        with built(source) as folder:
            (folder / "app.py").write_text(APP)
            lines = (json.dumps({"input": {"id": n}, **case}) for n in range(count))
            (folder / "cases.jsonl").write_text("\n".join(lines))
            print_table(
                [f"{count:,} cases", "Pass rate", "Seconds", "CPU seconds"],
                ([name, *measure(folder, *step)] for name, step in STEPS.items()),
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
