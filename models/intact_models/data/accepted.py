"""Labelled data as a fitted model reads it: the study of the rows that it accepts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from intact_models.arrays import Floats
from intact_models.data.checks import as_numbers
from intact_models.data.declarations import NOTHING_DECLARED, Declared
from intact_models.data.frames import as_columns, check_indexes
from intact_models.data.outcome_data import ARGUMENTS, as_outcomes, rows_of
from intact_models.data.schema import Schema
from intact_models.data.study import Study
from intact_models.question.question import Arms

PER_ROW = "ids", "clusters", "weights"


class Accepted(NamedTuple):
    study: Study
    values: Floats
    """The study's rows, as the model encodes them."""
    refused: tuple[int, ...]
    """By arm, the patients whom the model refuses."""


def accepted_study(schema: Schema, X: Any, treatment: Any, outcome: Any, **design: Any) -> Accepted:
    """The other arguments are those of `Study.build`."""
    outcomes = as_outcomes(outcome, **{name: design.pop(name, None) for name in ARGUMENTS})
    for given in outcomes:
        check_indexes(X, treatment=treatment, **given.columns, **design)
    declared = {
        name: Declared.read(name, given)
        for name, given in (design.pop("declared", None) or {}).items()
    }
    encoded = also_reading(schema, declared).encode_columns(as_columns(X))
    kept = encoded.accepted
    arms = as_numbers("treatment", treatment, len(kept))
    design |= {name: rows_of(name, design.get(name), kept) for name in PER_ROW}
    known = design.pop("propensity", None)
    if len(design.get("arm_labels", Arms.labels)) == 2:
        known = rows_of("propensity", known, kept)
    elif np.shape(known)[:-1] == kept.shape:
        known = np.asarray(known)[kept]
    outcomes = [given.take(kept) for given in outcomes]
    study = Study.build(
        encoded, arms[kept], outcomes, declared=declared, propensity=known, **design
    )
    refused = tuple(int((arms[~kept] == arm).sum()) for arm in range(study.arms))
    return Accepted(study, encoded.values[study.source_rows], refused)


def also_reading(schema: Schema, declared: Mapping[str, Declared]) -> Schema:
    """The schema for data that has missing codes or limits of its own."""
    covariates = []
    for covariate in schema.covariates:
        own = declared.get(covariate.name, NOTHING_DECLARED)
        codes = covariate.missing_codes + own.missing_codes
        at_limit = covariate.at_limit or own.at_limit
        covariates.append(covariate.replacing(missing_codes=codes, at_limit=at_limit))
    return Schema(covariates=tuple(covariates))
