"""`intact predict`."""

import math
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from intact_service.cli.answer import show_answer
from intact_service.cli.display import note, say
from intact_service.cli.session import Exit, Reading, Ref, Session, connected, grouped

if TYPE_CHECKING:
    from intact_client.client import Basis
    from intact_client.output import Format

app = typer.Typer()


@app.command()
@connected
def predict(
    session: Session,
    ref: Ref,
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE | NAME=VALUE...]", help="A file of patients, or one patient's values."
        ),
    ] = None,
    patient: Annotated[
        str | None, typer.Option("--id", help="A training patient, in place of the values.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="For a file: the .csv, .parquet or .json to write."),
    ] = None,
    prior: Annotated[
        bool, typer.Option("--prior", help="Answer training patients too as unseen.")
    ] = False,
    contributions: Annotated[
        bool, typer.Option("--contributions", help="For values: each one's part in the effect.")
    ] = False,
    curves: Annotated[
        bool, typer.Option("--curves", help="For a time to event: each arm's risk over time.")
    ] = False,
    weight: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=NUMBER", help="The patient's own, once for each outcome."),
    ] = None,
    read: Reading = None,
) -> None:
    """Give the effect for one patient, or for each row of a file."""
    basis: Basis = "prior" if prior else None
    weights = _weights(weight)
    if bool(data) == (patient is not None):
        raise typer.BadParameter("Give a file, or values as NAME=VALUE, or --id.")
    if data and len(data) == 1 and ("=" not in data[0] or Path(data[0]).is_file()):
        if contributions:
            raise typer.BadParameter("--contributions needs one patient's values.")
        if curves:
            raise typer.BadParameter("--curves needs one patient's values, or --id.")
        return _score(session, ref, Path(data[0]), output, basis, grouped(read), weights)
    if output or read:
        raise typer.BadParameter("--output and --read need a file of patients.")
    if patient is not None:
        if prior or contributions:
            raise typer.BadParameter("--prior and --contributions do not go with --id.")
        answer = session.client.patient(ref, patient, curves=curves, weights=weights)
    else:
        answer = session.client.effect(
            ref,
            _once_each(data),
            basis=basis,
            contributions=contributions,
            curves=curves,
            weights=weights,
        )
    session.give(answer, lambda given: show_answer(given, session, weights))


def _once_each(texts: list[str] | None) -> dict[str, str]:
    groups = grouped(texts)
    for name, values in groups.items():
        if len(values) > 1:
            raise typer.BadParameter(f"{name} is given more than once.")
    return {name: value for name, [value] in groups.items()}


def _weights(texts: list[str] | None) -> dict[str, float] | None:
    with suppress(ValueError):
        weights = {name: float(text) for name, text in _once_each(texts).items()}
        if all(map(math.isfinite, weights.values())):
            return weights or None
    raise typer.BadParameter("Write each weight as NAME=NUMBER.")


def _score(
    session: Session,
    ref: str,
    file: Path,
    output: Path | None,
    basis: "Basis",
    reading: dict[str, list[str]],
    weights: dict[str, float] | None,
) -> None:
    score = session.client.score
    options = dict[str, Any](basis=basis, reading=reading, weights=weights)
    if output is None:
        format: Format = "json" if session.as_json else "csv"
        refused = score(ref, file, sys.stdout.buffer, format=format, **options)
    else:
        refused = score(ref, file, output, **options)
        result = {"output": str(output), "refused_rows": refused}
        session.give(result, lambda _: say(f"Wrote {output}."))
    if refused:
        note(f"Rows without an answer: {refused:,}. The column 'error' says why.")
        raise typer.Exit(Exit.ROWS_UNANSWERED)
