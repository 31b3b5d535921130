"""Batch scoring: a file's rows, with their effects beside them."""

import csv
from io import IOBase, StringIO
from typing import IO, cast

import numpy as np
import polars as pl

from intact_models import Schema
from intact_models.arrays import Array
from intact_models.prediction import FLAGS
from intact_models.spelling import MISSING_WORDS, NUMBER_PATTERNS, fold
from intact_service.access.keys import Caller
from intact_service.datasets.options import AUTOMATIC, ReadOptions
from intact_service.datasets.reading import read_file
from intact_service.datasets.table import Columns, Table, as_frame, quoted
from intact_service.predictions.resident import NOT_FINITE, ResidentModel
from intact_service.predictions.schemas import Format
from intact_service.problems import Fault, from_faults
from intact_service.settings import Settings

MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "json": "application/json",
}
NUMBERS = [f"{name}{end}" for name in ("mu0", "mu1", "cate") for end in ("", "_low", "_high")]
CHUNK_ROWS = 20_000
FORMULA_START = r"^\s*[=+\-@＝＋－＠]"


def score_file(
    resident: ResidentModel,
    source: bytes | IO[bytes],
    caller: Caller,
    settings: Settings,
    options: ReadOptions = AUTOMATIC,
    prior: bool = False,
) -> Table:
    """Every row of the file, in order, with its answer or with the reason that it has none."""
    schema = resident.estimator.schema_
    levels = {level for covariate in schema.covariates for level in covariate.levels}
    as_trained = {
        "text": [*options.text, *(c.name for c in schema.covariates if c.type == "categorical")],
        "not_missing": [*options.not_missing, *(levels & MISSING_WORDS)],
    }
    table = read_file(source, settings, options.model_copy(update=as_trained))
    covariates = _find_covariates(schema, table.columns)
    rows = len(next(iter(covariates.values())))
    answers = pl.concat(
        _score(resident, _chunk(covariates, start), caller, prior)
        for start in range(0, rows, CHUNK_ROWS)
    )
    columns = {}
    for name, column in table.columns.items():
        # `cate` must be this model's, even in a file that has been scored before.
        if name in answers.columns:
            while (name := f"input_{name}") in table.columns:
                pass
        columns[name] = column
    return Table(columns | answers.to_dict(), table.notes)


def write_table(table: Columns, format: Format, file: IO[bytes]) -> None:
    match format:
        case "csv":
            names = _inert(pl.DataFrame([list(table)])).to_series().to_list()
            csv.writer(header := StringIO(), "unix").writerow(names)
            file.write(header.getvalue().encode())
            file.flush()
            _inert(as_frame(table)).write_csv(file, include_header=False, quote_style="non_numeric")
        case "parquet":
            pl.DataFrame(table).write_parquet(file)
        case "json":
            pl.DataFrame(table).write_json(cast(IOBase, file))


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    text = pl.col(pl.String)
    starts = text.str.contains(FORMULA_START)
    if not any(frame.select(starts.any()).row(0)):
        return frame
    runs = starts & ~text.str.contains(NUMBER_PATTERNS["."])
    return frame.with_columns(pl.when(runs).then("'" + text).otherwise(text).name.keep())


def _find_covariates(schema: Schema, table: Columns) -> Columns:
    """Each covariate's column: the one of its name, or else the only one but for letter case."""
    covariates, faults = {}, []
    for name in (covariate.name for covariate in schema.covariates):
        matches = [name] if name in table else [n for n in table if fold(n) == fold(name)]
        if len(matches) == 1:
            covariates[name] = table[matches[0]]
        else:
            message = f"The file has no column {quoted(name, 200)}."
            faults.append(Fault(code="missing_field", field=name, message=message))
    if faults:
        raise from_faults(faults)
    return covariates


def _chunk(covariates: Columns, start: int) -> dict[str, Array]:
    return {name: column.slice(start, CHUNK_ROWS).to_numpy() for name, column in covariates.items()}


def _score(
    resident: ResidentModel, columns: dict[str, Array], caller: Caller, prior: bool
) -> pl.DataFrame:
    encoded = resident.estimator.schema_.encode_columns(columns)
    errors = dict(encoded.errors)
    rows = len(encoded.values) + len(errors)
    names = NUMBERS + ["cate_se"] * resident.estimator.has_standard_errors
    numbers = np.full((rows, len(names)), np.nan)
    direction = resident.higher_is_better
    labels = ["basis", "flags", *([] if direction is None else ["favoured_arm"])]
    text = {name: np.full(rows, None) for name in (*labels, "error_code", "error")}
    if len(encoded.values):
        prediction = resident.predict(encoded, caller, prior)
        accepted = np.delete(np.arange(rows), list(errors))
        numbers[accepted, : len(NUMBERS)] = prediction.table.reshape(-1, len(NUMBERS))
        if prediction.cate_se is not None:
            numbers[accepted, -1] = prediction.cate_se
        text["basis"][accepted] = prediction.basis
        if direction is not None:
            text["favoured_arm"][accepted] = prediction.favoured_arms(direction)
        for flag, flagged in zip(FLAGS, prediction.flagged.T, strict=True):
            at = accepted[flagged]
            text["flags"][at] = [
                f"{other} {flag}" if other else flag for other in text["flags"][at]
            ]
        for row in accepted[~np.isfinite(numbers[accepted]).all(1)].tolist():
            errors[row] = NOT_FINITE
    for row, error in errors.items():
        numbers[row] = np.nan
        for name in labels:
            text[name][row] = None
        text["error_code"][row], text["error"][row] = error.code, error.message
    return pl.DataFrame(
        [pl.Series(name, numbers[:, j], nan_to_null=True) for j, name in enumerate(names)]
        + [pl.Series(name, cells.tolist(), pl.String) for name, cells in text.items()]
    ).with_columns(model=pl.lit(resident.model))
