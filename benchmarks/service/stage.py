"""A database and the means to start `intact` commands on it, for one benchmark."""

import argparse
import http.client
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from intact_service.demo.cohort import NEW_PATIENT, simulate_cohort
from tests.service.harness import Intact, Postgres, running

Start = Callable[..., Intact]


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--database", choices=["postgresql", "sqlite"], default="postgresql")
    return arguments


@contextmanager
def stage(database: str) -> Iterator[Start]:
    """The service's default settings, and a database that syncs to disk."""
    with ExitStack() as stack:
        settings = {"admin_key": "benchmark"}
        if database == "postgresql":
            settings["database_url"] = stack.enter_context(Postgres(durable=True)).new_database()
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield partial(stack.enter_context(running(folder)), **settings)


def upload(api: Intact, rows: int, seed: int = 0) -> str:
    file = pl.DataFrame(simulate_cohort(rows, seed)).write_csv()
    return api.http.post("/v1/datasets", content=file).raise_for_status().json()["id"]


def logged_errors(api: Intact) -> list[str]:
    """Those of every command on the same stage, even one that has been killed."""
    lines = (line for log in api.folder.glob("*.log") for line in log.read_text().splitlines())
    return [line for line in lines if '"level":"ERROR"' in line]


def asker(api: Intact, path: str) -> Callable[[], tuple[float, int, bytes]]:
    """Gives one call's milliseconds, status and body, through a client that adds little time."""
    request = api.http.build_request("GET", path, params=NEW_PATIENT)
    connection = http.client.HTTPConnection(request.url.host, request.url.port)
    target, headers = request.url.raw_path.decode(), dict(request.headers)

    def ask() -> tuple[float, int, bytes]:
        start = time.perf_counter()
        connection.request("GET", target, headers=headers)
        response = connection.getresponse()
        body = response.read()
        return 1000 * (time.perf_counter() - start), response.status, body

    return ask
