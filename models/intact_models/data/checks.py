"""What makes a study impossible to fit. Every fault is found before any is raised."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from intact_models.arrays import Array, Floats
from intact_models.data.declarations import Declared, numbers_among
from intact_models.data.extremes import Tally, count_outside, extreme
from intact_models.data.frames import as_column, is_category, only_column
from intact_models.data.schema import Covariate
from intact_models.data.small_counts import discreet
from intact_models.errors import DataError
from intact_models.question.outcomes import Outcome, is_zero_or_one

T = TypeVar("T")


class StudyError(DataError):
    """All that is wrong with a study. Its `code` and `field` are the first fault's."""

    def __init__(self, faults: Sequence[DataError]) -> None:
        super().__init__(faults[0].code, faults[0].field, " ".join(map(str, faults)))
        self.faults = list(faults)
        self.args = (self.faults,)


def attempt(faults: list[DataError], step: Callable[..., T], *arguments: Any) -> T | None:
    """The step's result, or None with its faults added to the others."""
    try:
        return step(*arguments)
    except DataError as error:
        faults += error.faults if isinstance(error, StudyError) else [error]
        return None


def as_numbers(field: str, values: Any, rows: int, may_lack: bool = False) -> Floats:
    """One finite number for each row, or NaN where it `may_lack` one. One number stands for all."""
    try:
        values = only_column(values)
        numbers = np.asarray(as_column(values) if hasattr(values, "isna") else values, np.float64)
    except (TypeError, ValueError):
        raise DataError("invalid_type", field, f"The {field} must be numeric.") from None
    if numbers.ndim == 0:
        numbers = np.full(rows, numbers)
    check_length(field, numbers, rows)
    if unusable := int((np.isinf(numbers) if may_lack else ~np.isfinite(numbers)).sum()):
        where = "wherever it is given" if may_lack else "in every row"
        message = f"The {field} must be a finite number {where}; in {unusable} rows it is not."
        raise DataError("not_finite", field, message)
    return numbers


def as_outcome(values: Any, rows: int, declared: Declared) -> Floats:
    """With NaN where it is missing."""
    categorical = is_category(only_column(values))
    if declared.at_limit and np.ndim(values):
        reader = Covariate(name="outcome", type="numeric", unit=declared.unit, at_limit=True)
        values = reader.as_declared(as_column(values))
    outcome = as_numbers("outcome", values, rows, may_lack=True)
    lost = np.isnan(outcome) | np.isin(outcome, numbers_among(declared.missing_codes))
    if lost.all():
        raise DataError("missing_value", "outcome", "The outcome is missing in every row.")
    if categorical and not is_zero_or_one(outcome[~lost]):
        message = (
            "The outcome is categorical, and categories have no mean. Code it as 0 and 1, or make "
            "it numeric if its codes are amounts."
        )
        raise DataError("invalid_outcome", "outcome", message)
    return np.where(lost, np.nan, outcome)


def check_length(field: str, column: Array, rows: int) -> None:
    if column.shape != (rows,):
        message = f"The {field} must have one value for each of the {rows} rows."
        raise DataError("invalid_shape", field, message)


def check_outcome(outcome: Floats, kind: Outcome, declared: Declared) -> Iterator[DataError]:
    if outside := count_outside(outcome, declared.bounds):
        message = f"The outcome is outside its declared bounds in {outside} rows."
        yield DataError("out_of_range", "outcome", message)
    elif kind.horizon is None and (outcome == outcome[0]).all():
        message = f"The outcome is the same in all {len(outcome)} rows."
        yield DataError("constant_outcome", "outcome", message)
    else:
        yield from kind.check(outcome, declared)


def outcome_warnings(outcome: Floats) -> Iterator[str]:
    tally = Tally.of(outcome)
    if rows := tally.take(extreme(tally)).rows:
        yield (
            f"The outcome is extreme in {discreet(rows)} rows. Estimates are means, so these rows "
            "count in full and widen the intervals. Check that they are true."
        )


def check_weights(weights: Floats | None) -> Iterator[DataError]:
    if weights is not None and (count := int((weights <= 0).sum())):
        message = f"Every weight must be above 0; {count} are not."
        yield DataError("invalid_weights", "weights", message)


def check_nesting(ids: Sequence[str], clusters: Sequence[str]) -> Iterator[DataError]:
    """A patient whose rows lay in two clusters could end up on both sides of a split."""
    if len(set(zip(ids, clusters, strict=True))) > len(set(ids)):
        message = (
            "Some ids occur in more than one cluster. Give each patient their own id, and all "
            "their rows one cluster."
        )
        yield DataError("id_in_several_clusters", "clusters", message)
