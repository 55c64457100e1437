"""Real PostgreSQL servers and poolers, on loopback."""

import atexit
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from tests.components import free_port, need, program

_INSTALL = "micromamba create -p .components/postgres -c conda-forge postgresql"
_databases = itertools.count(1)


def _folder():
    """With the arguments to start a program there: neither will run as root."""
    is_root = os.name == "posix" and os.geteuid() == 0
    folder = Path(
        tempfile.mkdtemp(prefix="tbc-postgres-", dir="/tmp" if is_root else None)
    )
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    quiet = {"stdout": subprocess.DEVNULL, "cwd": folder}
    if is_root:
        shutil.chown(folder, "nobody")
        return folder, quiet | {"user": "nobody", "extra_groups": []}
    return folder, quiet


class Server:
    def __init__(self, *settings):
        need(find_spec("psycopg"), "pip install 'psycopg[binary]'")
        folder, self._how = _folder()
        self.data, self.port = folder / "data", free_port()
        options = ["listen_addresses=127.0.0.1", "unix_socket_directories=", *settings]
        self._options = f"-p {self.port} " + " ".join(f"-c {o}" for o in options)
        initdb = [program("initdb", _INSTALL), "-U", "tbc", "-A", "trust", "--no-sync"]
        subprocess.run([*initdb, "-D", self.data], check=True, **self._how)
        self.start()
        atexit.register(self.stop)

    def _control(self, *arguments, check=True):
        command = [program("pg_ctl", _INSTALL), "-s", "-w", "-D", self.data, *arguments]
        subprocess.run(command, check=check, **self._how)

    def start(self):
        self._control("-l", self.data / "log", "-o", self._options, "start")

    def stop(self):
        """As a crash would."""
        if (self.data / "postmaster.pid").exists():
            self._control("-m", "immediate", "stop", check=False)

    def dsn(self, database="postgres", port=None):
        return f"postgresql://tbc@127.0.0.1:{port or self.port}/{database}"

    def sql(self, statement, dsn=None):
        import psycopg

        with psycopg.connect(dsn or self.dsn(), autocommit=True) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        name = f"runs_{os.getpid()}_{next(_databases)}"
        self.sql(f"CREATE DATABASE {name}")
        return name

    def new_dsn(self):
        """An empty store. A schema is much quicker to make than a database."""
        name = f"runs_{os.getpid()}_{next(_databases)}"
        self.sql(f"CREATE SCHEMA {name}")
        return f"{self.dsn()}?options=-csearch_path%3D{name}"


@cache
def shared():
    """For tests that leave the server be. It loses only what the machine does."""
    return Server("fsync=off", "max_connections=300")


@cache
def pooler_port():
    """PgBouncer before the shared server, giving each transaction any connection."""
    os.environ["PATH"] += f"{os.pathsep}/usr/sbin"
    pgbouncer = program("pgbouncer", "apt-get install pgbouncer")
    (folder, how), port = _folder(), free_port()
    (folder / "users").write_text('"tbc" ""\n')
    (folder / "pooler.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={shared().port}\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = trust\nauth_file = users\npool_mode = transaction\n"
        "default_pool_size = 2\nserver_round_robin = 1\n"
    )
    pooler = subprocess.Popen([pgbouncer, "-q", "pooler.ini"], **how)
    atexit.register(pooler.wait)
    atexit.register(pooler.kill)
    while True:
        assert pooler.poll() is None
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return port
        time.sleep(0.02)
