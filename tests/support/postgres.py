"""A throw-away PostgreSQL server on loopback."""

import importlib.util
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path


def programs():
    """The folder of the server's programs, if they and the driver are installed."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and importlib.util.find_spec("psycopg") and Path(found).resolve().parent


class Cluster:
    """It sorts text as English does, like most real ones. Unless `durable`, it does not wait for the disk."""

    def __init__(self, *, durable=True):
        self.folder = Path(tempfile.mkdtemp(prefix="whichnext-postgres-"))
        self.password = secrets.token_hex(12)
        (self.folder / "password").write_text(self.password)
        # The server refuses to run as root.
        self._user = {"user": "nobody"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}
        if self._user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        locale = "--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"
        self._run("initdb", "--no-sync", "--username=whichnext", "--auth=scram-sha-256", "--pwfile=password", *locale)
        with (self.folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses='127.0.0.1'\nport={self.port}\nunix_socket_directories=''\n")
            settings.write(f"fsync={durable}\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self._run("pg_ctl", "start", "--log=log")

    def stop(self, mode="immediate"):
        """By default as in a crash: without a checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "stop", f"--mode={mode}")

    def url(self, name):
        return f"postgresql://whichnext:{self.password}@127.0.0.1:{self.port}/{name}"

    def database(self, options=""):
        """The URL of a new, empty one."""
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def tablespace(self, folder):
        """The name of a new one."""
        if self._user:
            shutil.chown(folder, "nobody")
        self._execute(f"CREATE TABLESPACE {folder.name} LOCATION '{folder}'")
        return folder.name

    def _execute(self, statement):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        command = [programs() / program, "--pgdata=data", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False, **self._user)
        assert done.returncode == 0, done.stdout + done.stderr
