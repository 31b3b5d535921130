"""`intact predict`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from intact_service.cli import display
from intact_service.cli.display import note, say
from intact_service.cli.session import Exit, Reading, Ref, Session, connected, grouped
from intact_service.wording.measures import competing_notices, measured, of_100_patients
from intact_service.wording.phrases import FOREST_CURVES, OWN_EFFECT, sentence
from intact_service.wording.times import moment
from intact_service.wording.verdicts import VerdictWording, failure_title, flag_notices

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
    read: Reading = None,
) -> None:
    """Give the effect for one patient, or for each row of a file."""
    basis: Basis = "prior" if prior else None
    if bool(data) == (patient is not None):
        raise typer.BadParameter("Give a file, or values as NAME=VALUE, or --id.")
    if data and len(data) == 1 and ("=" not in data[0] or Path(data[0]).is_file()):
        if contributions:
            raise typer.BadParameter("--contributions needs one patient's values.")
        if curves:
            raise typer.BadParameter("--curves needs one patient's values, or --id.")
        return _score(session, ref, Path(data[0]), output, basis, grouped(read))
    if output or read:
        raise typer.BadParameter("--output and --read need a file of patients.")
    if patient is not None:
        if prior or contributions:
            raise typer.BadParameter("--prior and --contributions do not go with --id.")
        answer = session.client.patient(ref, patient, curves=curves)
    else:
        record = {}
        for name, values in grouped(data).items():
            if len(values) > 1:
                raise typer.BadParameter(f"{name} is given more than once.")
            record[name] = values[0]
        answer = session.client.effect(
            ref, record, basis=basis, contributions=contributions, curves=curves
        )
    session.give(answer, lambda a: _show(a, session.client.model(a["model"])["study"], session))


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


def _show(answer: dict[str, Any], study: dict[str, Any], session: Session) -> None:
    figures, interval = display.wording_of(study), answer["cate_interval"]
    decimals = figures.decimals(interval)

    def row(label: str, unit: str, source: dict[str, Any], field: str) -> list[str]:
        cells = display.estimate(figures, source[field], source[f"{field}_interval"], decimals)
        return [label, *cells, unit]

    rows = [
        row(figures.control, figures.unit, answer, "mu0"),
        row(figures.treated, figures.unit, answer, "mu1"),
        row("Effect", figures.difference_unit, answer, "cate"),
    ]
    if prior := answer.get("prior"):
        rows.append(row("Effect from the prior", figures.difference_unit, prior, "cate"))
    say(f"{answer['model']} expects for {display.outcome(study)}, basis {answer['basis']}:")
    display.table(["", "Estimate", "95% interval", ""], rows)
    if "own_effect" in answer:
        say(f"Given how they fared: {figures.difference(answer['own_effect'], decimals)}.")
        say(OWN_EFFECT)
    _show_measures(answer, figures)
    _show_verdict(answer, figures, session)
    _show_curves(answer, figures)
    if parts := answer.get("contributions"):
        ranked = sorted(parts["covariates"].items(), key=lambda part: -abs(part[1]))
        ranked = [("(a typical patient)", parts["typical"]), *ranked]
        ranked += [("(their own outcome)", parts["own_outcome"])] * bool(parts["own_outcome"])
        sizes = ([name, figures.difference(part, decimals)] for name, part in ranked)
        say()
        display.table(
            [f"Part of the effect{' on the risk' if figures.timing else ''}", "Size"], sizes
        )


def _show_measures(answer: dict[str, Any], words: VerdictWording) -> None:
    for own, decimals, rows in (further := measured(words, answer)):
        say()
        say(f"{sentence(own.outcome)}. {own.meaning}".strip())
        cells = (
            [
                label,
                *display.estimate(own, value, interval, decimals),
                own.difference_unit if is_effect else own.unit,
            ]
            for label, value, interval, is_effect in rows
        )
        display.table(["", "Estimate", "95% interval", ""], cells)
    if further:
        say()


def _show_curves(answer: dict[str, Any], words: VerdictWording) -> None:
    for curve in answer.get("curves", ()):
        assert words.timing
        header, rows = [words.timing.axis_title], [[moment(time)] for time in curve["times"]]
        for label, arm in curve["arms"].items():
            header += [words.arms[label], "95% interval"]
            for row, risk, interval in zip(rows, arm["estimate"], arm["interval"], strict=True):
                row += display.estimate(words, risk, interval, 1)
        say()
        say(f"The {words.timing.risk(curve['measure'])} over time, in %:")
        display.table(header, rows)
    if "curves" in answer and answer["basis"] in ("forest", "out_of_bag"):
        say(FOREST_CURVES)


def _show_verdict(answer: dict[str, Any], words: VerdictWording, session: Session) -> None:
    warnings, checks, average = answer["model_warnings"], [], None
    if "no_report" not in warnings:
        report = session.client.report(answer["model"])
        checks = report["checks"] + report["failed_evaluations"]
        if ate := report["average_effects"]["ate"]:
            average = ate["estimate"], ate["interval"]
    say(f"{words.headline(answer)}.")
    say(words.reason(answer, average))
    if frequencies := of_100_patients(words, answer):
        say(frequencies)
    for title, message in competing_notices(words, answer, checks):
        say(f"{title}. {message}")
    for flag, title, meaning in flag_notices(answer):
        say(f"Flag {flag}: {title}. {meaning}")
    messages = {check["name"]: check["message"] for check in checks}
    for name in warnings:
        note(f"Warning: {failure_title(name)}. {messages.get(name, '')}".strip())
