"""`intact predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from intact_service.cli import display
from intact_service.cli.display import note, say
from intact_service.cli.session import Exit, Reading, Ref, Session, connected, grouped
from intact_service.wording.figures import includes_no_effect
from intact_service.wording.phrases import FLAG_WORDS, INCLUDES_NO_EFFECT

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
    read: Reading = None,
) -> None:
    """Give the effect for one patient, or for each row of a file."""
    basis: Basis = "prior" if prior else None
    if bool(data) == (patient is not None):
        raise typer.BadParameter("Give a file, or values as NAME=VALUE, or --id.")
    if data and len(data) == 1 and ("=" not in data[0] or Path(data[0]).is_file()):
        if contributions:
            raise typer.BadParameter("--contributions needs one patient's values.")
        return _score(session, ref, Path(data[0]), output, basis, grouped(read))
    if output or read:
        raise typer.BadParameter("--output and --read need a file of patients.")
    if patient is not None:
        if prior or contributions:
            raise typer.BadParameter("--prior and --contributions do not go with --id.")
        answer = session.client.patient(ref, patient)
    else:
        record = {}
        for name, values in grouped(data).items():
            if len(values) > 1:
                raise typer.BadParameter(f"{name} is given more than once.")
            record[name] = values[0]
        answer = session.client.effect(ref, record, basis=basis, contributions=contributions)
    session.give(answer, lambda a: _show(a, session.client.model(a["model"])["study"]))
    if not session.as_json:
        _warn_of_evidence(session, answer["model"])


def _warn_of_evidence(session: Session, model: str) -> None:
    """What a patient's page also says above its numbers."""
    from intact_client import ServiceError

    try:
        report = session.client.report(model)
    except ServiceError as error:
        if error.status != 404:
            raise
        return note("Warning: This version has no evidence report.")
    for check in report["checks"]:
        if check["status"] == "fail":
            note(f"Warning: The model failed a check. {check['message']}")
    if not report["heterogeneity"]["detected"]:
        note(f"Warning: {report['heterogeneity']['verdict']}")


def _score(
    session: Session,
    ref: str,
    file: Path,
    output: Path | None,
    basis: "Basis",
    reading: dict[str, list[str]],
) -> None:
    score, options = session.client.score, dict[str, Any](basis=basis, reading=reading)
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


def _show(answer: dict[str, Any], study: dict[str, Any]) -> None:
    arms = {
        arm: f"{study['treatment']} = {study[f'{arm}_value']}" for arm in ("control", "treated")
    }
    figures, interval = display.figures_of(study), answer["cate_interval"]
    decimals = figures.decimals(interval)

    def row(label: str, unit: str, source: dict[str, Any], field: str) -> list[str]:
        cells = display.estimate(figures, source[field], source[f"{field}_interval"], decimals)
        return [label, *cells, unit]

    rows = [
        row(arms["control"], figures.unit, answer, "mu0"),
        row(arms["treated"], figures.unit, answer, "mu1"),
        row("Effect", figures.difference_unit, answer, "cate"),
    ]
    if prior := answer.get("prior"):
        rows.append(row("Effect from the prior", figures.difference_unit, prior, "cate"))
    say(f"{answer['model']} expects for {display.outcome(study)}, basis {answer['basis']}:")
    display.table(["", "Estimate", "95% interval", ""], rows)
    if includes_no_effect(interval):
        say(INCLUDES_NO_EFFECT)
    elif (favoured := answer.get("favoured_arm")) in arms and "no_support" not in answer["flags"]:
        say(f"The estimate favours {arms[favoured]}.")
    for flag, (_, meaning) in FLAG_WORDS.items():
        if flag in answer["flags"]:
            say(f"Flag {flag}: {meaning}")
    if parts := answer.get("contributions"):
        ranked = sorted(parts["covariates"].items(), key=lambda part: -abs(part[1]))
        ranked = [("(a typical patient)", parts["typical"]), *ranked]
        ranked += [("(their own outcome)", parts["own_outcome"])] * bool(parts["own_outcome"])
        sizes = ([name, figures.difference(part, decimals)] for name, part in ranked)
        say()
        display.table(["Part of the effect", "Size"], sizes)
