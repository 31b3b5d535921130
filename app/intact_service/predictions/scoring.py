"""Batch scoring: a file's rows, with their effects beside them."""

import csv
from collections.abc import Iterator, Mapping
from io import IOBase, StringIO
from typing import IO, cast

import numpy as np
import orjson
import polars as pl

from intact_models import (
    MISSING_WORDS,
    NUMBER_PATTERNS,
    Array,
    Prediction,
    Schema,
    VerdictRule,
    normalise,
)
from intact_service.access.keys import Caller
from intact_service.datasets.options import ReadOptions
from intact_service.datasets.reading import read_file
from intact_service.datasets.table import Columns, as_frame, quoted
from intact_service.predictions.resident import NOT_FINITE, ResidentModel
from intact_service.predictions.schemas import Format
from intact_service.problems import Fault, from_faults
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
) -> Columns:
    """Every row of the file, in order, with its answer or with the reason that it has none."""
    schema = resident.estimator.schema_
    levels = {level for covariate in schema.covariates for level in covariate.levels}
    as_trained = {
        "text": [*options.text, *(c.name for c in schema.covariates if c.type == "categorical")],
        "not_missing": [*options.not_missing, *(levels & MISSING_WORDS)],
    }
    table = read_file(source, settings, options.model_copy(update=as_trained)).columns
    covariates = _find_covariates(schema, table)
    rows = len(next(iter(covariates.values())))
    answers = pl.concat(
        _score(resident, _chunk(covariates, start), caller, prior)
        for start in range(0, rows, CHUNK_ROWS)
    )
    columns = {}
    for name, column in table.items():
        # `cate` must be this model's, even in a file that has been scored before.
        if name in answers.columns:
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


def _chunk(covariates: Columns, start: int) -> dict[str, Array]:
    return {name: column.slice(start, CHUNK_ROWS).to_numpy() for name, column in covariates.items()}


def _score(
    resident: ResidentModel, columns: dict[str, Array], caller: Caller, prior: bool
) -> pl.DataFrame:
    encoded = resident.estimator.schema_.encode_columns(columns)
    prediction, errors = resident.predict(encoded, caller, prior), dict(encoded.errors)
    rows = len(prediction) + len(errors)
    accepted = np.delete(np.arange(rows), list(errors))
    answers = pl.DataFrame(_answer_columns(prediction, resident.evidence.rule))
    finite = prediction.finite
    if errors := errors | dict.fromkeys(accepted[~finite].tolist(), NOT_FINITE):
        answered = answers.with_columns(row=accepted).filter(finite)
        every = pl.DataFrame({"row": np.arange(rows)})
        answers = every.join(answered, "row", "left", maintain_order="left").drop("row")
    return answers.with_columns(
        _sparse("error_code", {row: error.code for row, error in errors.items()}, rows),
        _sparse("error", {row: error.message for row, error in errors.items()}, rows),
        model=pl.lit(resident.model),
    )


def _answer_columns(prediction: Prediction, rule: VerdictRule) -> Iterator[pl.Series]:
    rows, (verdicts, favoured, *_) = len(prediction), prediction.judge(rule)
    for name in "mu0", "mu1", "cate":
        yield pl.Series(name, getattr(prediction, name))
        ends = getattr(prediction, f"{name}_interval").T
        yield from map(pl.Series, (f"{name}_low", f"{name}_high"), ends)
    if prediction.cate_se is not None:
        yield pl.Series("cate_se", prediction.cate_se)
    yield pl.Series("basis", prediction.basis.tolist(), pl.String)
    yield pl.Series("flags", [" ".join(flags) or None for flags in prediction.flags], pl.String)
    if rule.higher_is_better is not None:
        yield pl.Series("favoured_arm", favoured, pl.String)
    yield pl.Series("verdict", verdicts, pl.String)
    yield pl.Series("favoured_by", [rule.favoured_by] * rows, pl.String)
    yield pl.Series("model_warnings", [" ".join(rule.warnings) or None] * rows, pl.String)
    named = {row: orjson.dumps(own).decode() for row, own in prediction.flagged_values.items()}
    yield _sparse("flagged_values", named, rows)
    if prediction.own_effect is not None:
        yield pl.Series("own_effect", prediction.own_effect, nan_to_null=True)
    yield from _further_measures(prediction)


def _further_measures(prediction: Prediction) -> Iterator[pl.Series]:
    """The columns of the first measure, for each of the others and after its name."""
    question, levels, effects = prediction.question, prediction.levels, prediction.effects
    for place, measure in enumerate(question.measures[1:], 1):
        parts = {
            f"mu{arm}": levels.table[:, place, arm] for arm in range(len(question.arms.labels))
        }
        for name, table in (parts | {"cate": effects.table[:, place, 0]}).items():
            for end, column in zip(("", "_low", "_high"), table.T, strict=True):
                yield pl.Series(f"{measure.name}_{name}{end}", column)


def _sparse(name: str, cells: Mapping[int, str], rows: int) -> pl.Series:
    """Text in some rows, and null in the others."""
    return pl.Series(name, list(map(cells.get, range(rows))), pl.String)
