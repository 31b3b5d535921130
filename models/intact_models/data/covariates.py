"""A study's covariates: their declarations, their schema, and their encoded values."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from intact_models.arrays import Array, Floats
from intact_models.data.checks import (
    StudyError,
    attempt,
)
from intact_models.data.declarations import NOTHING_DECLARED, Declared
from intact_models.data.extremes import count_outside
from intact_models.data.fingerprint import fingerprint_rows
from intact_models.data.outcome_data import Declaring
from intact_models.data.schema import Covariate, Encoded, Schema
from intact_models.data.small_counts import discreet
from intact_models.errors import DataError


def declarations(
    columns: Mapping[str, Array],
    declared: Mapping[str, Declaring],
    bounds: Mapping[str, tuple[float, float]],
) -> dict[str, Declared]:
    if unknown := sorted(declared.keys() - columns.keys(), key=str):
        message = f"'{unknown[0]}' is declared, but there is no such covariate."
        raise DataError("unknown_column", "declared", message)
    read = {name: Declared.read(name, given) for name, given in declared.items()}
    return read | {
        name: read.get(name, NOTHING_DECLARED).model_copy(update={"bounds": tuple(ends)})
        for name, ends in bounds.items()
        if ends is not None
    }


def encode_covariates(
    columns: dict[str, Array], declared: Mapping[str, Declared], X: Any
) -> tuple[Schema, Floats, list[str]]:
    """Infer the schema, less the columns that say nothing new."""
    faults, inferred = list[DataError](), list[Covariate]()
    known = {c.name: c for c in X.schema.covariates} if isinstance(X, Encoded) else {}
    for name in sorted(columns):
        infer = known[name].narrowed if known else partial(Covariate.infer, name)
        if covariate := attempt(faults, infer, columns[name], declared.get(name, NOTHING_DECLARED)):
            inferred.append(covariate)
    if faults:
        raise StudyError(faults)
    if known:
        values = np.column_stack([c.recoded(columns[c.name], known[c.name]) for c in inferred])
    else:
        schema = Schema(covariates=tuple(inferred))
        values = Encoded(schema, *schema.parse_columns(columns)).checked().values
    warnings, kept = [], dict[int, int]()
    for j, covariate in enumerate(inferred):
        column = np.ascontiguousarray(values[:, j])
        missing = np.isnan(column)
        if missing.all():
            warnings.append(f"'{covariate.name}' is empty and was left out.")
        elif (column == column[0]).all():
            warnings.append(f"'{covariate.name}' is constant and was left out.")
        elif (first := kept.setdefault(int(fingerprint_rows(column[None])[0]), j)) != j:
            twin = inferred[first].name
            warnings.append(f"'{covariate.name}' repeats '{twin}' and was left out.")
        elif strays := count_outside(column, covariate.range):
            warnings.append(
                f"'{covariate.name}' is far from its other values in {discreet(strays)} rows. They "
                "were fitted, but a record with such a value is flagged or refused. Mend them, "
                "declare them as missing, or declare bounds that include them."
            )
    if not kept:
        raise DataError("no_covariates", "covariates", "Every covariate is constant or empty.")
    if len(kept) < len(inferred):
        values = values[:, list(kept.values())]
    return Schema(covariates=tuple(inferred[j] for j in kept.values())), values, warnings
