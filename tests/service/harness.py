"""Real server processes on real databases."""

import os
import random
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg

from intact_service.demo.cohort import NEW_PATIENT, STUDY, simulate_cohort

PATIENCE_SECONDS = 240
QUICK = {"method": "causal_forest", "options": {"trees": 100}}
"""The fields of the quickest job."""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


class Intact:
    """One `intact` command, running. For `serve`, `http` calls it with the admin key."""

    def __init__(self, folder, *arguments, through=(), **settings):
        """`through` is a command that sets something up and then becomes this one."""
        self.folder = folder
        self.log_file = folder / f"{uuid.uuid4().hex}.log"
        environment = {k: v for k, v in os.environ.items() if not k.startswith("INTACT_")}
        settings = {"data_dir": folder / "data", "port": 0, "fit_niceness": 0, **settings}
        settings.setdefault("demo_survival", False)
        environment |= {f"INTACT_{name.upper()}": str(value) for name, value in settings.items()}
        with self.log_file.open("w") as log:
            command = [*through, sys.executable, "-m", "intact_service", *arguments]
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        self.key = settings.get("admin_key")
        self.http = httpx.Client(timeout=PATIENCE_SECONDS + 10, trust_env=False)

    def connect(self):
        self.http.base_url = self.wait_for_output(r"listening on (\S+)")[1]
        key = self.key or (self.folder / "data" / "admin.key").read_text().strip()
        self.http.headers["Authorization"] = f"Bearer {key}"

    @property
    def output(self):
        return self.log_file.read_text()

    def wait_for_output(self, pattern):
        def found():
            assert self.process.poll() is None, self.output
            return re.search(pattern, self.output)

        return wait_for(found)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self, kill=False):
        """End the command, and check that nothing it started outlives it."""
        self.http.close()
        if self.process.poll() is None:
            descendants = self.descendants()
            self.process.kill() if kill else self.process.terminate()
            self.process.wait(PATIENCE_SECONDS)
            wait_for(lambda: not any(map(_is_running, descendants)))

    def fit_process(self):
        """The process that fits, for `serve` or `worker`; None while there is none."""
        depth = 2 if "serve" in self.process.args else 1
        for child in self.descendants():
            with suppress(psutil.NoSuchProcess):
                spawned = "--multiprocessing-fork" in child.cmdline()
                if spawned and child.parents()[depth - 1].pid == self.process.pid:
                    return child

    def headers_for(self, *scopes):
        key = self.http.post("/v1/keys", json={"name": "test", "scopes": scopes}).json()["key"]
        return {"Authorization": f"Bearer {key}"}

    def submit(self, headers=None, **fields):
        """A quick job on a small simulated cohort, unless the fields say otherwise."""
        job = STUDY | {"name": uuid.uuid4().hex, "options": {"folds": 2}} | fields
        if "dataset_id" not in job:
            job.setdefault("records", simulate_cohort(300))
        return self.http.post("/v1/jobs", json=job, headers=headers)

    def effect(self, ref, record=NEW_PATIENT, **arguments):
        return self.http.get(f"/v1/models/{ref}/effect", params=record, **arguments)

    def job(self, job_id, wait=0):
        return self.http.get(f"/v1/jobs/{job_id}", params={"wait": wait}).json()

    def train(self, **fields):
        response = self.submit(**fields)
        assert response.status_code == 202, response.text
        job = self.job(response.json()["id"], wait=PATIENCE_SECONDS)
        assert job["status"] == "succeeded", (job, self.output)
        return job

    def wait_for_status(self, job_id, status):
        wait_for(lambda: self.job(job_id)["status"] == status)


def _is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@contextmanager
def running(folder):
    started = []

    def start(*arguments, **settings):
        started.append(command := Intact(folder, *arguments, **settings))
        if arguments[0] == "serve":
            command.connect()
        return command

    try:
        yield start
    finally:
        for command in started:
            command.stop()


class Postgres:
    """A PostgreSQL server on loopback, with its files in a temporary folder."""

    INITDB = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )

    def __init__(self, durable=False):
        self._folder, self._durable = tempfile.TemporaryDirectory(), durable
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._port, self._password = _unused_port(), secrets.token_hex()

    def __enter__(self):
        Path(self._folder.name, "password").write_text(self._password)
        if self._user:
            shutil.chown(self._folder.name, self._user)
        access = "--username=intact", "--auth=scram-sha-256", "--pwfile=password"
        self._run("initdb", *access, "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *error):
        with self._folder:
            self.crash()

    def program(self, name):
        return Path(self.INITDB).resolve().with_name(name)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync={self._durable}"
        self._run("pg_ctl", "start", "-l", "log", "-t", str(PATIENCE_SECONDS), "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self):
        """The URL of an empty database."""
        server = f"postgresql://intact:{self._password}@127.0.0.1:{self._port}"
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command, folder = [self.program(program), "-D", "data", *arguments], self._folder.name
        subprocess.run(command, user=self._user, cwd=folder, check=True, stdout=subprocess.DEVNULL)


PGBOUNCER = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


@contextmanager
def pgbouncer(database_url):
    """The database's URL through a pooler that gives each transaction another connection."""
    url, port = httpx.URL(database_url), _unused_port()
    name, user = url.path.lstrip("/"), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "users").write_text(f'"{url.username}" "{url.password}"\n')
        Path(folder, "ini").write_text(
            f"[databases]\n{name} = host={url.host} port={url.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\nserver_round_robin = 1\ndefault_pool_size = 5\n"
        )
        if user:
            shutil.chown(folder, user)
        pooled = str(url.copy_with(port=port))

        def listening():
            assert process.poll() is None
            with suppress(psycopg.OperationalError), psycopg.connect(pooled):
                return True

        with subprocess.Popen([PGBOUNCER, "--quiet", "ini"], cwd=folder, user=user) as process:
            try:
                wait_for(listening)
                yield pooled
            finally:
                process.kill()


def _unused_port():
    """One below those that the system hands out, so that it stays free over a restart."""
    while True:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", random.randrange(20000, 30000))) as probe,
        ):
            return probe.getsockname()[1]
