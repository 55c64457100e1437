"""Emitting only the modules that an edit can have changed, on several cores."""

import os
import sys
from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter

from tbc.build.cache import compiler_digest, digest
from tbc.check.program import Program
from tbc.emit import EmittedModule, emit_module

_MODULES_PER_WORKER = 6  # Fewer do not repay the start of a process.

_job: tuple[Program, Mapping[str, str]]  # Set once in each worker.


def module_keys(
    program: Program, texts: Mapping[str, str], files: Mapping[str, str]
) -> dict[str, bytes]:
    """For each module, a digest of all that its generated code depends on."""
    common = digest(compiler_digest(), list(program.modules))
    imports = {
        name: sorted({ref.module for ref in module.imports})
        for name, module in program.modules.items()
    }
    keys: dict[str, bytes] = {}
    for name in TopologicalSorter(imports).static_order():
        text = texts[program.modules[name].span.path]
        imported = [keys[other] for other in imports[name]]
        keys[name] = digest(common, files[name], text, imported)
    return keys


def emit_each(
    program: Program, files: Mapping[str, str], names: list[str]
) -> Iterator[EmittedModule]:
    """The modules called `names`, in that order."""
    workers = min(_cores(), len(names) // _MODULES_PER_WORKER)
    if workers < 2:
        yield from (emit_module(program, name, files[name]) for name in names)
        return

    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Forked workers inherit the program, and all that the first module made us import.
    yield emit_module(program, names[0], files[names[0]])
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (program, files))
    try:
        yield from pool.map(_emit_in_worker, names[1:])
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _start_worker(program: Program, files: Mapping[str, str]) -> None:
    import multiprocessing
    import signal
    import threading

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _job
    _job = program, files
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent reports Ctrl-C, once.
    threading.Thread(target=leave_with_parent, daemon=True).start()


def _emit_in_worker(name: str) -> EmittedModule:
    program, files = _job
    return emit_module(program, name, files[name])
