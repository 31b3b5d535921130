"""What the commands that call a service share: its address and key, `--json`, and exit codes."""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from intact_service.cli.display import note

if TYPE_CHECKING:
    from intact_client import Client

Ref = Annotated[
    str, typer.Argument(metavar="MODEL", help="name:3, name@alias, or name for name@current.")
]
Reading = Annotated[
    list[str] | None,
    typer.Option("--read", metavar="NAME=VALUE", help="How to read the file, as in sheet=Visit1."),
]


class Exit(IntEnum):
    """2 is the parser's, for wrong usage."""

    REFUSED = 1
    UNAVAILABLE = 3
    KEY_REFUSED = 4
    JOB_FAILED = 5
    ROWS_UNANSWERED = 6


@dataclass(frozen=True)
class Session:
    client: "Client"
    as_json: bool

    def give(self, result: Any, show: Callable[[Any], None]) -> None:
        """Put a command's result on standard output, for a program or for a person."""
        (_print_json if self.as_json else show)(result)


@contextmanager
def _session(
    url: Annotated[
        str | None,
        typer.Option(help="The service. [default: INTACT_URL, or http://127.0.0.1:8000]"),
    ] = None,
    key_file: Annotated[
        Path | None,
        typer.Option(help="Holds a key. [default: INTACT_KEY, or the local admin key]"),
    ] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Where the local admin key is. [default: .intact]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> Iterator[Session]:
    from intact_client import Client, IntactError, JobFailed, ServiceError, Unreachable

    try:
        key = key_file.read_text(errors="replace") if key_file else None
        if key is not None and not key.strip():
            raise IntactError(f"{key_file} holds no key.")
        with Client(url, key, data_dir=data_dir) as client:
            yield Session(client, as_json)
    except BrokenPipeError:
        raise  # a reader such as `head` has had enough, and typer ends quietly
    except (IntactError, OSError) as error:
        status, message, details = Exit.REFUSED, str(error), None
        match error:
            case ServiceError():
                details = error.problem
                if error.status in (401, 403):
                    status = Exit.KEY_REFUSED
                elif error.status >= 500 or error.status == 429:
                    status = Exit.UNAVAILABLE
                elif error.code == "missing_field":
                    message += " `intact models show MODEL` lists the covariates."
            case Unreachable():
                status = Exit.UNAVAILABLE
            case JobFailed():
                status, details = Exit.JOB_FAILED, dict(error.job)
            case OSError(filename=name) if name:
                message = f"{name}: {error.strerror}."
        for line in message.splitlines():
            note(f"Error: {line}")
        if as_json:
            _print_json(details or {"detail": message})
        raise typer.Exit(status) from None


def connected(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `_session`, and the session as its first argument."""
    shared = inspect.signature(_session).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def run(**arguments: Any) -> None:
        with _session(**{name: arguments.pop(name) for name in shared}) as session:
            command(session, **arguments)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters}
    return run


def pairs(texts: list[str] | None) -> list[tuple[str, str]]:
    """From NAME=VALUE arguments."""
    if any("=" not in text for text in texts or ()):
        raise typer.BadParameter("Write each as NAME=VALUE.")
    return [(name, value) for name, _, value in (text.partition("=") for text in texts or ())]


def grouped(texts: list[str] | None) -> dict[str, list[str]]:
    """The same, where a name may come several times."""
    groups: dict[str, list[str]] = {}
    for name, value in pairs(texts):
        groups.setdefault(name, []).append(value)
    return groups


def _print_json(result: Any) -> None:
    print(json.dumps(result, indent=2))
