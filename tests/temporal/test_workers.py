"""Two worker processes, and the package's command line, on the real server."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.cli.operating import APP, TIMEOUT, Desk, as_input, environment
from tests.durable.back_ends import bank_package
from tests.temporal import server


class Cluster:
    def __init__(self, folder):
        self.folder, self.workers = folder, {}
        self.place = {"ADDRESS": server.address(), "QUEUE": server.new_queue()}
        self.run_id = self.place["QUEUE"]  # an id means one run on every queue
        self.store = "--store=temporal://{ADDRESS}/default/{QUEUE}".format(**self.place)
        self.desk = Desk(folder).install(bank_package(("temporal",)))
        shutil.copy(Path(__file__).with_name("worker_app.py"), folder / "app.py")

    def start_workers(self):
        for _ in range(2):
            worker = subprocess.Popen(
                [sys.executable, "-m", "desk", "worker", *APP],
                cwd=self.folder,
                env=environment(**self.place),
            )
            self.workers[worker.pid] = worker

    def __call__(self, *arguments, **options):
        return self.desk(*arguments, self.store, **options)

    def log(self, name="calls"):
        file = self.folder / f"{name}.log"
        lines = file.read_text("utf-8").splitlines() if file.exists() else []
        return [line.rsplit(" ", 1) for line in lines]

    def during(self, call, action, *arguments, **options):
        """Run a command, and do something to the worker that is making this call."""
        hold, deadline = self.folder / f"hold-{call}", time.monotonic() + TIMEOUT
        hold.touch()
        with ThreadPoolExecutor() as pool:
            running = pool.submit(self, *arguments, **options)
            while not (pid := dict(self.log()).get(call)):
                assert time.monotonic() < deadline
                assert not running.done(), running.result()
                time.sleep(0.02)
            action(self.workers[int(pid)])
            hold.unlink()
            return running.result()


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster
    for worker in cluster.workers.values():
        kill(worker)


def kill(worker):
    worker.kill()
    worker.wait()


def confirm(cluster):
    return "run", "--entry=Confirm", f"--id={cluster.run_id}", *as_input(line="a")


def test_a_killed_worker_leaves_an_unknown_call_and_the_other_goes_on(cluster):
    cluster.start_workers()
    lost = cluster.during("a", kill, *confirm(cluster), status=1)
    assert "may have acted" in lost.err
    (cluster.folder / "result.json").write_text('"a"')
    cluster.desk.paste(*lost.offered("supply"))
    paused = cluster.desk.paste(lost.offered("resume")[0], status=3)
    cluster.desk.paste(*paused.offered("approve"))
    assert cluster.desk.paste(*paused.offered("resume")).json == "a approved"
    (first, victim), (second, survivor) = cluster.log()
    assert (first, second) == ("a", "a approved") and victim != survivor
    assert cluster("replay", cluster.run_id).json["result"] == "a approved"


def test_an_idempotent_call_runs_again_on_the_other_worker_with_its_key(cluster):
    (cluster.folder / "idempotent").touch()
    cluster.start_workers()
    cluster.during("a", kill, *confirm(cluster), status=3)
    (_, victim), (_, survivor) = cluster.log()
    assert victim != survivor
    first, again = cluster.log("keys")
    assert first == again


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_a_worker_told_to_stop_finishes_its_call_however_long_it_beats(cluster):
    stopped = []

    def stop(worker):
        worker.terminate()
        stopped.append(worker)
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(4)  # longer than a silent worker would be given

    cluster.start_workers()
    cluster.during("a", stop, *confirm(cluster), status=3)
    assert stopped[0].wait(TIMEOUT) == 0
    assert len(cluster.log()) == 1


def test_a_worker_needs_a_namespace_that_exists(cluster):
    wrong = f"--store=temporal://{server.address()}/other"
    assert "other" in cluster.desk("worker", wrong, status=1).err
