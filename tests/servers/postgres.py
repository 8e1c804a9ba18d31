"""A real PostgreSQL with pgvector, on loopback."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from memory.postgres.store import PostgresStore
from tests.support import TEST_CACHE, missing

PREFIX = TEST_CACHE / "conda"
INSTALL = f"micromamba create -p {PREFIX} -c conda-forge postgresql pgvector"


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


class Postgres:
    """A context manager. Unless `durable`, it does not wait for the disk."""

    def __init__(self, *, durable=False):
        if not list(PREFIX.glob("share/**/vector.control")):
            missing(f"needs PostgreSQL with pgvector: {INSTALL}")
        self._durable, self._password = durable, secrets.token_hex(8)
        self._prefix, self._user = PREFIX, {}
        self._sweeper = ThreadPoolExecutor(1)
        self.process = None

    def __enter__(self):
        # No longer than the shortest PREFIX, /mynah-tests/conda, as it may replace that in the programs.
        self._folder = Path(tempfile.mkdtemp(prefix="mpg-", dir="/tmp"))
        self.data = self._folder / "data"
        (self._folder / "password").write_text(self._password)
        if os.geteuid() == 0:
            self._hand_to_nobody()
        options = ["-U", "mynah", "-A", "password", "--pwfile", "password", "-E", "UTF8", "--no-locale", "-N"]
        initdb = [self._prefix / "bin/initdb", "-D", self.data, *options]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, cwd=self._folder, **self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.start()
        PostgresStore.connect(self.url(self.create("prepared", template="template0"))).close()
        return self

    def __exit__(self, *error):
        self._sweeper.shutdown(wait=False, cancel_futures=True)
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self._folder)

    def _hand_to_nobody(self):
        """PostgreSQL does not run as root, and other users cannot read root's cache."""
        self._prefix, self._user = self._folder, {"user": "nobody", "group": 65534, "extra_groups": []}
        for part in ("lib", "share"):
            shutil.copytree(PREFIX / part, self._folder / part, symlinks=True, copy_function=link_or_copy)
        # The programs have their prefix compiled in. As conda does, put in another of the same length.
        old = bytes(PREFIX)
        assert len(bytes(self._folder)) <= len(old), "a longer prefix would corrupt the programs"
        (self._folder / "bin").mkdir()
        for name in ("bin/initdb", "bin/postgres"):
            moved = (PREFIX / name).read_bytes().replace(old, bytes(self._folder).ljust(len(old), b"/"))
            (self._folder / name).write_bytes(moved)
            (self._folder / name).chmod(0o755)
        for path in (self._folder, self._folder / "password"):
            shutil.chown(path, "nobody")

    def start(self):
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        settings |= {"fsync": "on" if self._durable else "off", "max_connections": 200}
        command = [
            self._prefix / "bin/postgres",
            "-D",
            self.data,
            *(f"--{k}={v}" for k, v in settings.items()),
        ]
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._folder, **self._user)
        while self.process.poll() is None:
            try:
                return self.execute("SELECT 1")
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError((self._folder / "log").read_text())

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        self.process.wait()

    def url(self, name):
        return f"postgresql://mynah:{self._password}@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def create(self, name=None, template="prepared"):
        """A new database, which by default has Mynah's tables already."""
        name = name or f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def drop(self, name):
        """In the background, as it waits for a checkpoint."""
        self._sweeper.submit(self.execute, f"DROP DATABASE {name} WITH (FORCE)")
