"""`intact train`."""

import csv
import inspect
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from intact_service.cli import display
from intact_service.cli.display import note, say
from intact_service.cli.session import Reading, Session, connected, grouped, pairs
from intact_service.studies.cautions import CAUTIONS
from intact_service.studies.spec import PLAIN_FIELDS, POOLED_FIELDS, ROLES, is_flag

if TYPE_CHECKING:
    from intact_client import Job

app = typer.Typer()
FLAG_NAMES = {"higher_is_better": "--higher-is-better/--lower-is-better"}
HELP = {
    "treated_value": "The treated arm, unless the arms are 0/1, -1/1, false/true or no/yes. Repeat "
    "it to pool several.",
    "control_value": "The arm that the others are compared with. Needed with over two; with "
    "--treated-value too, only those two are kept. Repeat it to pool several.",
    "propensity": "The chance of treatment if known by design: a number or a column. By arm, as "
    """JSON: '{"placebo": 0.5, "low": 0.25, "high": 0.25}'.""",
    "status_column": "Says how each time ended, and makes the outcome a time to an event.",
    "event_value": "The event. Needed with a status, and for an outcome whose values do not say. "
    "Repeat it to pool several.",
    "censored_value": "A status that means censored, or '' if none does. Needed with over two "
    "statuses; the rest are competing events. May be repeated.",
}
"""Where the API's own words, with their nulls and lists, would not fit an option."""
KEYWORD = inspect.Parameter.KEYWORD_ONLY


def _each(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} May be repeated.")


def _with_job_fields(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of a job, in place of its `**given`."""
    session, *own, _ = inspect.signature(command).parameters.values()
    added = []
    for name, field in (ROLES | PLAIN_FIELDS).items():
        repeated = name in ("covariates", *POOLED_FIELDS)
        kind: Any = list[str] if repeated else bool if is_flag(name) else str
        flags = [FLAG_NAMES.get(name, f"--{name.replace('_', '-')}")]
        metavar = "A,B,C" if name == "covariates" else "COLUMN" if name in ROLES else None
        help = HELP.get(name, field.description)
        option = typer.Option(*flags, help=help, metavar=metavar)
        default = inspect.Parameter.empty if name in ROLES and field.is_required() else None
        annotation = Annotated[kind | None, option]
        added.append(inspect.Parameter(name, KEYWORD, default=default, annotation=annotation))
    parameters = [p.replace(kind=KEYWORD) for p in (session, *added, *own)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


@app.command()
@connected
@_with_job_fields
def train(
    session: Session,
    file: Annotated[
        Path | None, typer.Argument(help="CSV, Excel, Parquet, JSON, Stata, SPSS, SAS or R.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="ID", help="An earlier upload, in place of the file.")
    ] = None,
    outcomes: Annotated[
        list[str] | None,
        _each(
            "JSON",
            "One of several outcomes, in place of --outcome, as in "
            """'{"outcome": "bleed", "higher_is_better": false, "weight": 0.5}'.""",
        ),
    ] = None,
    no_status_column: Annotated[
        bool,
        typer.Option("--no-status-column", help="The outcome is a time, but none is censored."),
    ] = False,
    categorical: Annotated[
        list[str] | None, _each("A,B,C", "Categories that are coded as numbers.")
    ] = None,
    unit: Annotated[list[str] | None, _each("COLUMN=UNIT", "A column's unit.")] = None,
    missing: Annotated[
        list[str] | None, _each("COLUMN=CODE", "What stands for a missing value.")
    ] = None,
    real: Annotated[
        list[str] | None, _each("COLUMN=NUMBER", "A true value that looks like a missing code.")
    ] = None,
    at_limit: Annotated[
        list[str] | None, _each("A,B,C", "Columns in which >90 is read as 90, and <0.5 as 0.5.")
    ] = None,
    bounds: Annotated[
        list[str] | None, _each("COLUMN=LOW:HIGH", "The lowest and highest value to accept.")
    ] = None,
    match_case: Annotated[
        list[str] | None, _each("A,B,C", "Columns in which a and A are different categories.")
    ] = None,
    option: Annotated[list[str] | None, _each("NAME=VALUE", "An option of the method.")] = None,
    read: Reading = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check the study.")] = False,
    wait: Annotated[bool, typer.Option(help="Wait for the job to end.")] = True,
    **given: Any,
) -> None:
    """Train a new version of a model on a study. By default the model has the file's name."""
    if (file is None) == (dataset is None):
        raise typer.BadParameter("Give either a file or --dataset.")
    if not (name := given["name"] or _model_name(file)):
        raise typer.BadParameter("Give the model a --name.")
    if (given["outcome"] is None) == (not outcomes):
        raise typer.BadParameter("Give either --outcome or --outcomes.")
    if no_status_column and outcomes:
        raise typer.BadParameter('With --outcomes, write "status_column": null in the outcome.')
    if no_status_column and given["status_column"] is not None:
        raise typer.BadParameter("Give either --status-column or --no-status-column.")
    declarations: dict[str, dict[str, Any]] = {
        "type": dict.fromkeys(_names(categorical), "categorical"),
        "unit": dict(pairs(unit)),
        "missing": grouped(missing),
        "real": grouped(real),
        "at_limit": dict.fromkeys(_names(at_limit), True),
        "bounds": {column: _bounds(text) for column, text in pairs(bounds)},
        "match_case": dict.fromkeys(_names(match_case), True),
    }
    columns: dict[str, dict[str, Any]] = {}
    for field, values in declarations.items():
        for column, value in values.items():
            columns.setdefault(column, {})[field] = value
    fields = given | {
        "name": name,
        "dataset_id": dataset,
        "covariates": _names(given["covariates"]),
        "propensity": _propensity(given["propensity"]),
        "outcomes": _outcomes(outcomes) if outcomes else None,
        **{field: _pooled(given[field]) for field in POOLED_FIELDS},
        "columns": columns,
        "options": {key: _parsed_or_text(json.loads, value) for key, value in pairs(option)},
    }
    study: Any = {field: value for field, value in fields.items() if value is not None}
    if no_status_column:
        study["status_column"] = None
    for caution in CAUTIONS:
        note(f"Caution: {caution}")
    if dry_run:
        session.give(session.client.check(file, reading=grouped(read), **study), _show_preview)
        return
    job = session.client.submit(file, reading=grouped(read), **study)
    for warning in job["warnings"]:
        note(f"Warning: {warning}")
    if wait:
        follow(session, job)
    else:
        session.give(job, lambda job: say(job["id"]))


def follow(session: Session, queued: "Job") -> None:
    """Wait for a job, and say what it made."""
    try:
        job = session.client.wait(queued["id"])
    except KeyboardInterrupt:
        note(f"The job goes on. To stop it: intact jobs cancel {queued['id']}")
        raise
    for warning in job["warnings"]:
        if warning not in queued["warnings"]:
            note(f"Warning: {warning}")

    def show(job: "Job") -> None:
        if (model := job["model"]) is None or job["evaluates"]:
            return say(f"Job {job['id']} succeeded.")
        say(f"{model} is ready. For its evidence: intact report {model}")
        if "current" not in session.client.model(model)["aliases"]:
            say(f"It answers for '{job['name']}' only after: intact models promote {model}")

    session.give(job, show)


def _show_preview(preview: dict[str, Any]) -> None:
    study = preview["study"]
    for warning in preview["warnings"]:
        note(f"Warning: {warning}")
    say(f"The study can be trained: {display.comparison(study)}.")
    if len(study["arms"]) > 2:
        counts = ", ".join(f"{rows:,} in {arm}" for arm, rows in study["arm_rows"].items())
        say(f"{study['rows']:,} rows: {counts}.")
    else:
        say(f"{study['rows']:,} rows, of which {study['treated_rows']:,} are treated.")
    say()
    display.inputs(preview["input_schema"])


def _names(lists: list[str] | None) -> list[str]:
    """Each is a line of CSV, so a name that holds a comma goes in double quotes."""
    lines = (line for text in lists or () for line in text.splitlines())
    rows = csv.reader(lines, skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def _pooled(values: list[str] | None) -> str | list[str] | None:
    if not values:
        return None
    return values[0] if len(values) == 1 and values[0] else [value for value in values if value]


def _outcomes(texts: list[str]) -> list[Any]:
    """Each is an outcome, or a list of them."""
    given = (_json("--outcomes", text) for text in texts)
    return [one for own in given for one in (own if isinstance(own, list) else [own])]


def _propensity(text: str | None) -> Any:
    if text and text.lstrip().startswith("{"):
        return _json("--propensity", text)
    return _parsed_or_text(float, text)


def _json(option: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise typer.BadParameter(f"{option} is not JSON: {error}.") from None


def _bounds(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise typer.BadParameter("Write --bounds as in age=18:110.") from None
    return low, high


def _model_name(file: Path | None) -> str:
    stem = Path(file.name.removesuffix(".gz")).stem if file else ""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", stem).strip("._-")[:100]


def _parsed_or_text(parse: Callable[[str], Any], text: str | None) -> Any:
    with suppress(ValueError):
        return parse(text or "")
    return text
