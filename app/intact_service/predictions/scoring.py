"""Batch scoring: a file's rows, with their effects beside them."""

import csv
from io import IOBase, StringIO
from typing import IO, cast

import numpy as np
import polars as pl

from intact_models import MISSING_WORDS, NUMBER_PATTERNS, Array, Schema, VerdictRule, normalise
from intact_service.access.keys import Caller
from intact_service.datasets.options import ReadOptions
from intact_service.datasets.reading import read_file
from intact_service.datasets.table import Columns, as_frame, quoted
from intact_service.predictions.columns import answer_columns, is_answer_column, sparse
from intact_service.predictions.resident import MAX_ESTIMATES, NOT_FINITE, ResidentModel, Weights
from intact_service.predictions.schemas import Format
from intact_service.problems import Fault, from_faults, over_limit
from intact_service.settings import Settings

MEDIA_TYPES: dict[Format, str] = {
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
    "json": "application/json",
}
CHUNK_ROWS = 20_000
FORMULA_START = r"^\s*[=+\-@＝＋－＠]"


def score_file(
    resident: ResidentModel,
    source: IO[bytes],
    caller: Caller,
    settings: Settings,
    options: ReadOptions,
    prior: bool,
    weights: Weights | None = None,
) -> Columns:
    """Every row of the file, in order, with its answer or with the reason that it has none."""
    schema, rule = resident.estimator.schema_, resident.rule(weights)
    levels = {level for covariate in schema.covariates for level in covariate.levels}
    as_trained = {
        "text": [*options.text, *(c.name for c in schema.covariates if c.type == "categorical")],
        "not_missing": [*options.not_missing, *(levels & MISSING_WORDS)],
    }
    table = read_file(source, settings, options.model_copy(update=as_trained)).columns
    covariates = _find_covariates(schema, table)
    rows = len(next(iter(covariates.values())))
    if resident.is_several and 3 * resident.estimates_each * rows > settings.max_cells:
        raise over_limit("numbers in a scored file", settings.max_cells, "max_cells")
    size = min(CHUNK_ROWS, MAX_ESTIMATES // resident.estimates_each)
    answers = pl.concat(
        _score(resident, _chunk(covariates, start, size), caller, prior, rule)
        for start in range(0, rows, size)
    )
    columns, taken = {}, set(answers.columns)
    for name, column in table.items():
        # `cate` must be this model's, even in a file that has been scored before.
        if name in taken or (resident.is_several and is_answer_column(name)):
            while (name := f"input_{name}") in table:
                pass
        columns[name] = column
    return columns | answers.to_dict()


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
    for name in schema.names:
        matches = [name] if name in table else [n for n in table if normalise(n) == normalise(name)]
        if len(matches) == 1:
            covariates[name] = table[matches[0]]
        else:
            message = f"The file has no column {quoted(name, 200)}."
            faults.append(Fault(code="missing_field", field=name, message=message))
    if faults:
        raise from_faults(faults)
    return covariates


def _chunk(covariates: Columns, start: int, size: int) -> dict[str, Array]:
    return {name: column.slice(start, size).to_numpy() for name, column in covariates.items()}


def _score(
    resident: ResidentModel,
    columns: dict[str, Array],
    caller: Caller,
    prior: bool,
    rule: VerdictRule,
) -> pl.DataFrame:
    encoded = resident.estimator.schema_.encode_columns(columns)
    prediction, errors = resident.predict(encoded, caller, prior), dict(encoded.errors)
    rows = len(prediction) + len(errors)
    accepted = np.delete(np.arange(rows), list(errors))
    answers = pl.DataFrame(answer_columns(prediction, rule))
    finite = prediction.finite
    if errors := errors | dict.fromkeys(accepted[~finite].tolist(), NOT_FINITE):
        answered = answers.with_columns(row=accepted).filter(finite)
        every = pl.DataFrame({"row": np.arange(rows)})
        answers = every.join(answered, "row", "left", maintain_order="left").drop("row")
    return answers.with_columns(
        sparse("error_code", {row: error.code for row, error in errors.items()}, rows),
        sparse("error", {row: error.message for row, error in errors.items()}, rows),
        model=pl.lit(resident.model),
    )
