"""Labelled data as a fitted model reads it: the study of the rows that it accepts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from intact_models.arrays import Floats
from intact_models.data.checks import as_numbers, as_outcome, check_length
from intact_models.data.declarations import NOTHING_DECLARED, Declared
from intact_models.data.frames import as_column, as_columns, check_indexes
from intact_models.data.schema import Schema
from intact_models.data.study import Study

PER_ROW = "ids", "clusters", "weights", "propensity", "event", "competing"


class Accepted(NamedTuple):
    study: Study
    values: Floats
    """The study's rows, as the model encodes them."""
    refused: tuple[int, int]
    """The controls and the treated whom the model refuses."""


def accepted_study(schema: Schema, X: Any, treatment: Any, outcome: Any, **design: Any) -> Accepted:
    """The other arguments are those of `Study.build`."""
    check_indexes(X, treatment=treatment, outcome=outcome, **design)
    declared = {
        name: Declared.read(name, given)
        for name, given in (design.pop("declared", None) or {}).items()
    }
    encoded = also_reading(schema, declared).encode_columns(as_columns(X))
    kept = encoded.accepted
    arms = as_numbers("treatment", treatment, len(kept))
    y = as_outcome(outcome, len(kept), Declared.read("outcome", design.get("declared_outcome")))
    for name in PER_ROW:
        if np.ndim(design.get(name, 0)):
            check_length(name, column := as_column(design[name]), len(kept))
            design[name] = column[kept]
    study = Study.build(encoded, arms[kept], y[kept], declared=declared, **design)
    control, treated = (int((arms[~kept] == arm).sum()) for arm in (0, 1))
    return Accepted(study, encoded.values[study.source_rows], (control, treated))


def also_reading(schema: Schema, declared: Mapping[str, Declared]) -> Schema:
    """The schema for data that has missing codes or limits of its own."""
    covariates = []
    for covariate in schema.covariates:
        own = declared.get(covariate.name, NOTHING_DECLARED)
        codes = covariate.missing_codes + own.missing_codes
        at_limit = covariate.at_limit or own.at_limit
        covariates.append(covariate.replacing(missing_codes=codes, at_limit=at_limit))
    return Schema(covariates=tuple(covariates))
