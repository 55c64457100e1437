"""The app of the worker processes. A call notes its process, and waits while held."""

import os
import time
from pathlib import Path

from desk.bank import LookUp, Note, Pay
from desk.runtime import Runtime, current_call
from desk.runtime.temporal import TemporalStore


def act(what):
    with open("calls.log", "a", encoding="utf-8") as log:
        print(what, os.getpid(), file=log)
    while Path(f"hold-{what}").exists():
        time.sleep(0.02)
    return what


def note(line):
    with open("keys.log", "a", encoding="utf-8") as log:
        print(line, current_call().idempotency_key, file=log)
    return act(line)


rt = Runtime(
    handlers=[
        Note.handler(note, idempotent=Path("idempotent").exists()),
        LookUp.handler(lambda id: None),
        Pay.handler(lambda id, cents: id),
    ],
    store=TemporalStore(
        os.environ["ADDRESS"], task_queue=os.environ["QUEUE"], lost_after=3
    ),
)
