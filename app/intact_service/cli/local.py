"""The commands that run the service, or work on its database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from intact_service.kernel_cache import provide_kernel_cache

if TYPE_CHECKING:
    from intact_service.settings import Settings

app = typer.Typer()
DataDir = Annotated[
    Path | None,
    typer.Option(help="Holds the SQLite database and the admin key.", show_default=".intact"),
]


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1")] = None,
    port: Annotated[
        int | None, typer.Option(help="0 takes a free one.", show_default="8000")
    ] = None,
    data_dir: DataDir = None,
    demo: Annotated[bool, typer.Option("--demo", help="Train models on simulated data.")] = False,
    worker: Annotated[bool, typer.Option(help="Also run training jobs.")] = True,
) -> None:
    """Migrate the database and answer requests."""
    with _configured(host=host, port=port, data_dir=data_dir) as settings:
        provide_kernel_cache()
        from intact_service import server

        server.serve(settings, demo, worker)


@app.command()
def worker(data_dir: DataDir = None) -> None:
    """Run training jobs, one at a time. Start more workers to run more at once."""
    from intact_service.jobs.worker import run_worker
    from intact_service.startup import migrate

    with _configured(data_dir=data_dir) as settings:
        provide_kernel_cache()
        migrate(settings)
        run_worker(settings)


@app.command()
def backup(file: Path, data_dir: DataDir = None) -> None:
    """Copy the SQLite database to a new file. The service may go on running."""
    from intact_service.storage.backup import back_up

    with _configured(data_dir=data_dir) as settings:
        back_up(settings, file)
    print(f"Wrote {file}. It holds patient data. To restore it, see docs/operations.md.")


@app.command()
def warm_up() -> None:
    """Compile the numerical code now. The first job then need not wait for that."""
    print("Compiling the numerical code. The first time, this takes about a minute.", flush=True)
    provide_kernel_cache()
    from intact_service.jobs import training
    from intact_service.web import outline

    training.warm_up(times=True)
    outline.warm_up()


@contextmanager
def _configured(**options: Any) -> Iterator["Settings"]:
    """Options override `INTACT_*` variables. A failure to start is a message and status 1."""
    from pydantic import ValidationError

    from intact_service.logs import configure_logging
    from intact_service.problems import StartupError, from_validation
    from intact_service.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        raise SystemExit(f"A setting is not valid. {from_validation(error)}") from None
    configure_logging(settings.log_level)
    try:
        yield settings
    except (StartupError, OSError) as error:
        raise SystemExit(str(error)) from None
