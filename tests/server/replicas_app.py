"""A replica's app. Each effect is one unbuffered write, which a kill cannot lose."""

import asyncio
import json
import os

from desk.desk import Note, Pay, Tick, Wire
from desk.runtime import Runtime, current_call
from desk.runtime.postgres import PostgresStore

LEDGER = os.open(os.environ["LEDGER"], os.O_WRONLY | os.O_APPEND)
HOLD = os.environ["LEDGER"] + ".hold"


def handler(tool, idempotent=False):
    async def act(**arguments):
        call = current_call()
        effect = {
            "tool": tool.__name__,
            "run": call.run_id,
            "key": call.idempotency_key,
        }
        os.write(
            LEDGER,
            json.dumps(effect | arguments | {"pid": os.getpid()}).encode() + b"\n",
        )
        while tool is Pay and os.path.exists(HOLD):  # so that a fault finds it
            await asyncio.sleep(0.02)
        return arguments.get("amount", 0 if tool is Wire else None)

    return tool.handler(act, idempotent=idempotent)


rt = Runtime(
    handlers=[handler(Note, idempotent=True), *map(handler, (Pay, Wire, Tick))],
    store=PostgresStore(os.environ["DSN"], lost_after=int(os.environ["LOST_AFTER"])),
)
