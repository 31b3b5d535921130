"""The input schema: it types, checks and encodes every record, in training and at prediction."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from intact_models.arrays import Array, Floats, Mask
from intact_models.errors import DataError
from intact_models.spelling import MISSING_WORDS, TRUTH_WORDS, fold, read_number

MAX_LEVELS = 200
BOOLEAN_WORDS = {word: float(truth) for word, truth in TRUTH_WORDS.items()} | {"1": 1.0, "0": 0.0}
ABSENT = object()
"""Stands for a field that a record does not have, which is not the same as a missing value."""


def as_columns(table: Any) -> dict[str, Array]:
    """The named columns of a mapping, a pandas or polars frame, or a 2-D array (x0, x1, ...)."""
    if isinstance(table, Mapping):
        names = list(table)
    elif hasattr(table, "columns"):
        names = list(table.columns)
    else:
        matrix = np.asarray(table, dtype=None if isinstance(table, np.ndarray) else object)
        if matrix.ndim != 2:
            raise DataError("invalid_shape", "covariates", "Covariates must be rows by columns.")
        return {f"x{j}": matrix[:, j] for j in range(matrix.shape[1])}
    columns = {str(name): as_column(table[name]) for name in names}
    if len(columns) < len(names):
        raise DataError("duplicate_column", "covariates", "Two covariates have the same name.")
    if len({column.shape for column in columns.values()}) > 1:
        raise DataError("invalid_shape", "covariates", "The covariates differ in length.")
    return columns


def as_column(values: Any) -> Array:
    """One column as an array, with each kind of null as None or NaN."""
    if isinstance(values, list | tuple):
        return np.fromiter(values, object, len(values))
    column = np.asarray(values)
    if column.dtype == object and hasattr(values, "isna"):
        column = np.where(values.isna(), None, column)  # type: ignore[call-overload]
    return column


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def as_label(value: Any) -> str:
    """A category or an id as text. The numbers 7 and 7.0 are "7"; the text "007" stays itself."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


class Covariate(BaseModel):
    """One input of a model, as its training data had it."""

    model_config = ConfigDict(frozen=True)

    name: str
    type: Literal["numeric", "boolean", "categorical"]
    levels: tuple[str, ...] = Field((), description="The categories that a record may have.")
    range: tuple[float, float] | None = Field(
        None, description="The training range. A value outside it is flagged `extrapolated`."
    )
    bounds: tuple[float, float] | None = Field(
        None, description="A value outside these is refused."
    )
    allows_missing: bool = Field(False, description="Whether training had missing values here.")
    unit: str | None = Field(None, description="The unit that values must be in, if declared.")
    missing_codes: tuple[str, ...] = Field((), description="Values that stand for a missing one.")

    @classmethod
    def infer(cls, name: str, column: Array, bounds: tuple[float, float] | None = None) -> Self:
        """Describe a training column. Text is categorical, whatever it looks like."""
        if column.dtype.kind in "fiu":
            present = column[~np.isnan(column)]
            kinds: set[type] = {float}
        elif column.dtype.kind in "bOUT":
            present = np.array([v for v in column.tolist() if not is_missing(v)], dtype=object)
            kinds = set(map(type, present))
        else:
            raise DataError("invalid_type", name, f"'{name}' must hold numbers, booleans or text.")
        allows_missing = len(present) < len(column)
        if all(issubclass(kind, bool | np.bool_) for kind in kinds) or not len(present):
            return cls(name=name, type="boolean", allows_missing=allows_missing)
        if all(issubclass(kind, Real) for kind in kinds):
            low, high = float(present.min()), float(present.max())
            if not math.isfinite(high - low):
                raise DataError("not_finite", name, f"'{name}' has an infinite value.")
            if bounds and (outside := int(((present < bounds[0]) | (present > bounds[1])).sum())):
                message = (
                    f"'{name}' lies outside its declared bounds, {bounds[0]:g} to {bounds[1]:g}, "
                    f"in {outside} rows. Mend them, or declare them as missing."
                )
                raise DataError("out_of_range", name, message)
            return cls(
                name=name,
                type="numeric",
                range=(low, high),
                bounds=bounds or _plausible_bounds(low, high),
                allows_missing=allows_missing,
            )
        if not all(issubclass(kind, str) for kind in kinds):
            raise DataError(
                "mixed_types", name, f"'{name}' mixes text with other values; give it one type."
            )
        levels = sorted({as_label(v) for v in set(present)}, key=lambda text: (fold(text), text))
        if len(levels) > MAX_LEVELS:
            raise DataError(
                "too_many_levels",
                name,
                f"'{name}' has {len(levels)} different texts, and a category may have "
                f"{MAX_LEVELS}. Group them, make the column numeric, or leave it out.",
            )
        return cls(
            name=name, type="categorical", levels=tuple(levels), allows_missing=allows_missing
        )

    def __getstate__(self) -> dict[Any, Any]:
        """The fields alone: the cached parser cannot be pickled."""
        return super().__getstate__() | {"__dict__": self.model_dump()}

    @cached_property
    def parse(self) -> Callable[[Any], float]:
        """Turns one value into its number, or NaN when missing. Raises DataError."""
        name, numeric, boolean = self.name, self.type == "numeric", self.type == "boolean"
        coded = {number for code in self.missing_codes if (number := read_number(code)) is not None}
        exact = {level: float(code) for code, level in enumerate(self.levels)}
        if boolean:
            exact = {word: self._words[word] for word in BOOLEAN_WORDS}
        interpret = self._interpret

        def parse(value: Any) -> float:
            if numeric and (type(value) is float or (type(value) is int and abs(value) < 2**53)):
                return math.nan if value in coded else float(value)
            if type(value) is str and value in exact:
                return exact[value]
            if type(value) is bool and boolean:
                return float(value)
            if value is ABSENT:
                raise DataError("missing_field", name, f"The record has no field '{name}'.")
            if type(value) is str:
                label = value.strip()
            else:
                label = "" if is_missing(value) else as_label(value)
            if label in exact:
                return exact[label]
            if label in MISSING_WORDS:
                return math.nan
            number = read_number(label)
            if number in coded:
                return math.nan
            return number if numeric and number is not None else interpret(label, number)

        return parse

    @cached_property
    def _words(self) -> dict[str, float]:
        """The number for each word, folded. Levels that differ only in case must match exactly."""
        words = BOOLEAN_WORDS if self.type == "boolean" or self.range == (0, 1) else {}
        keys = Counter(map(fold, self.levels))
        levels = {fold(v): float(code) for code, v in enumerate(self.levels) if keys[fold(v)] == 1}
        return words | dict.fromkeys(map(fold, self.missing_codes), math.nan) | levels

    def _interpret(self, label: str, number: float | None) -> float:
        """A value in another spelling than the usual: `FEMALE`, `2.0` for level 2, or `5 mg`."""
        for word in fold(label), as_label(number) if number is not None else "":
            if word in self._words:
                return self._words[word]
        if self.type == "categorical":
            message = f"'{self.name}' must be one of: {', '.join(self.levels)}."
            raise DataError("unknown_category", self.name, message)
        if self.type == "boolean":
            message = f"'{self.name}' must be a boolean: true, false, yes, no, 1 or 0."
            raise DataError("invalid_value", self.name, message)
        if (number := read_number(label.removesuffix(self.unit or "").strip())) is not None:
            return number
        unit = f", in {self.unit}" if self.unit else ""
        message = f"'{self.name}' must be a number, written like 1234.5{unit}."
        raise DataError("invalid_value", self.name, message)

    def refusal(self, value: float) -> DataError:
        """Why a parsed value is not accepted."""
        name = self.name
        if math.isnan(value):
            message = f"'{name}' needs a value: the model was trained with none missing."
            return DataError("missing_value", name, message)
        if math.isinf(value) or self.bounds is None:
            return DataError("not_finite", name, f"'{name}' must be a finite number.")
        low, high = self.bounds
        unit = f" {self.unit}" if self.unit else ""
        message = f"'{name}' must lie between {low:g} and {high:g}{unit}. Check its value and unit."
        return DataError("out_of_range", name, message)


def _plausible_bounds(low: float, high: float) -> tuple[float, float]:
    """Beyond twice the range's width, or under a tenth of a size such as height, lies a slip."""
    floor, ceiling = low - 2 * (high - low), high + 2 * (high - low)
    if low > 0 and high < 10 * low:
        floor = max(floor, low / 10)
    return floor, ceiling


@dataclass(frozen=True)
class Encoded:
    """Records as numbers. The arrays hold the records that have no error, in order."""

    values: Floats
    """Rows by covariates, float64: a category is its level's position, and missing is NaN."""
    extrapolated: Mask
    errors: dict[int, DataError]
    """The first fault of each refused record, by its position among all the records."""

    def checked(self) -> Self:
        """The same, after raising the first record's error if there is one."""
        if self.errors:
            row = min(self.errors)
            error = self.errors[row]
            raise DataError(error.code, error.field, f"Row {row}: {error.message}")
        return self


class Schema(BaseModel):
    """A model's covariates, sorted by name so that the order of columns never matters."""

    model_config = ConfigDict(frozen=True)

    covariates: tuple[Covariate, ...]

    def encode_records(self, records: Sequence[Mapping[str, Any]]) -> Encoded:
        """Encode records of field names and values. Extra fields are ignored."""
        errors: dict[int, DataError] = {}
        parsers = [(covariate.name, covariate.parse) for covariate in self.covariates]
        values = np.zeros((len(records), len(parsers)))
        for row, record in enumerate(records):
            try:
                values[row] = [parse(record.get(name, ABSENT)) for name, parse in parsers]
            except DataError as error:
                errors[row] = error
        return self._check(values, errors)

    def encode_columns(self, columns: Mapping[str, Array]) -> Encoded:
        """Encode a table. Extra columns are ignored; an absent one raises DataError."""
        for covariate in self.covariates:
            if covariate.name not in columns:
                name = covariate.name
                raise DataError("missing_field", name, f"The table has no column '{name}'.")
        errors: dict[int, DataError] = {}
        values = np.zeros((len(columns[self.covariates[0].name]), len(self.covariates)))
        for j, covariate in enumerate(self.covariates):
            column = columns[covariate.name]
            ready = {"numeric": "fiu", "boolean": "b"}.get(covariate.type, "")
            if column.dtype.kind in ready and not covariate.missing_codes:
                values[:, j] = column
                continue
            parse, target = covariate.parse, values[:, j]
            cells = column.tolist()
            with suppress(DataError):  # only then is it worth finding the rows at fault
                target[:] = list(map(parse, cells))
                continue
            for row, value in enumerate(cells):
                try:
                    target[row] = parse(value)
                except DataError as error:
                    errors.setdefault(row, error.with_traceback(None))
        return self._check(values, errors)

    @cached_property
    def _limits(self) -> tuple[Floats, Floats, Mask]:
        anything = (0.0, float(MAX_LEVELS))
        return (
            np.array([covariate.bounds or anything for covariate in self.covariates]).T,
            np.array([covariate.range or anything for covariate in self.covariates]).T,
            np.array([covariate.allows_missing for covariate in self.covariates]),
        )

    def _check(self, values: Floats, errors: dict[int, DataError]) -> Encoded:
        (floor, ceiling), (low, high), allows_missing = self._limits
        accepted = ((values >= floor) & (values <= ceiling)) | (np.isnan(values) & allows_missing)
        for row in (~accepted.all(1)).nonzero()[0].tolist():
            j = int(accepted[row].argmin())
            errors.setdefault(row, self.covariates[j].refusal(values[row, j]))
        if errors:
            values = np.delete(values, list(errors), axis=0)
        return Encoded(values, ((values < low) | (values > high)).any(1), errors)
