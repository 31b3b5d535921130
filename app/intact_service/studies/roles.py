"""From a table and the roles of its columns to a study, or to all that is wrong with it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from intact_models import (
    DataError,
    Encoded,
    LeftOutRows,
    Mask,
    Study,
    StudyError,
)
from intact_service.datasets.table import Columns
from intact_service.problems import Fault, from_faults
from intact_service.registry.schemas import StudyDesign
from intact_service.studies import values
from intact_service.studies.coding import Coding, code_pair
from intact_service.studies.design import ByArm, describe, missing_warnings
from intact_service.studies.hidden_censoring import check_censoring
from intact_service.studies.leaks import find_leaks
from intact_service.studies.names import check_names
from intact_service.studies.outcomes import ReadOutcome, check_time_fields, read_outcome
from intact_service.studies.review import Review
from intact_service.studies.size import check_size
from intact_service.studies.spec import JobSpec

JOB_FIELDS = {
    "ids": "id_column",
    "clusters": "cluster_column",
    "weights": "weight_column",
    "event": "status_column",
    "competing": "status_column",
}
"""The job's name for each of the library's arguments, where they differ."""


@dataclass(frozen=True)
class PreparedStudy:
    study: Study
    design: StudyDesign
    warnings: list[str]
    kept: Mask
    """Of the rows that were offered, those in the study."""
    left_out: LeftOutRows
    """Exact counts, for the report. The design and the warnings hide the small ones."""


def prepare_study(table: Columns, spec: JobSpec, encoded: Encoded | None = None) -> PreparedStudy:
    """Code the columns, and leave out the rows without a treatment.

    For an evaluation, the model has `encoded` the covariates, and the rows that it refused are
    left out.
    Raises one Problem whose `faults` are everything that stands in the way.
    """
    found = Review()
    misplaced = check_names(spec, table, found)
    check_time_fields(spec, found)
    columns = {
        name: values.declared_column(name, table[name], spec.declared(name), found)
        for name in dict.fromkeys(
            n for role, n in spec.roles() if role != "covariates" or not encoded
        )
        if name in table and name not in (spec.id_column, spec.cluster_column)
    }
    arms, outcome = None, ReadOutcome()
    if spec.treatment in columns:
        arms = code_pair(columns[spec.treatment], "treatment", spec, found)
    if spec.outcome in columns and spec.outcome != spec.treatment:
        blank = table[spec.outcome].is_null()
        outcome = read_outcome(columns, blank, spec, encoded is not None, found)
    if outcome.columns and not outcome.described:
        check_censoring(outcome.columns["outcome"], table, spec, found)
    treatment = arms.values if arms else None

    accepted = (
        encoded.accepted if encoded else np.ones(max(map(len, table.values()), default=0), bool)
    )
    kept = pl.Series(accepted)
    if treatment is not None:
        kept &= treatment.is_not_null()
    covariates, offered = {}, kept.to_numpy()[accepted]
    if encoded:
        encoded = replace(encoded, values=encoded.values[offered])
        covariates = {name: pl.Series(codes) for name, codes in encoded.columns.items()}
    for name in sorted(set(spec.covariates) - misplaced - set(covariates)):
        # A stray mark is named by its row in the file, so rows are left out only afterwards.
        column = columns[name] if name in columns else _labels(table, name, spec)
        if (typed := values.as_covariate(name, column, spec.declared(name), found)) is not None:
            covariates[name] = typed.filter(kept)

    def rows(column: pl.Series | None) -> pl.Series | None:
        return None if column is None else column.filter(kept)

    def numbers(name: object) -> pl.Series | None:
        if not isinstance(name, str) or name not in columns:
            return None
        return rows(values.as_numbers(name, columns[name], spec.declared(name), found))

    def labels(name: str | None) -> pl.Series | None:
        # With a missing value beside them, long whole numbers would otherwise be rounded.
        return rows(values.as_labels(_labels(table, name, spec))) if name in table else None

    outcomes = {name: column.filter(kept) for name, column in outcome.columns.items()}
    design = {
        "treatment": rows(treatment),
        "outcome": None,
        **outcomes,
        "ids": labels(spec.id_column),
        "clusters": labels(spec.cluster_column),
        "weights": numbers(spec.weight_column),
        "propensity": numbers(spec.propensity),
    }
    study = _build(encoded, covariates, design, spec, found, arms, outcome)
    if study is not None:
        check_size(study, found)
    unordered = {c.name for c in encoded.schema.covariates if c.levels} if encoded else set()
    find_leaks(
        covariates,
        unordered,
        design["treatment"],
        outcomes,
        spec.horizon,
        design["clusters"],
        found,
    )
    if found.faults or study is None or arms is None:
        raise from_faults(found.faults)

    lost = ByArm.of(arms.values.filter(~kept & pl.Series(accepted)))
    described = describe(study, spec, outcome, lost)
    return PreparedStudy(
        study=study,
        design=described,
        warnings=[*missing_warnings(study, described, lost), *study.warnings, *found.warnings],
        kept=offered,
        left_out={
            "missing_treatment": lost,
            "refused_by_model": ByArm.of(arms.values.filter(~accepted)),
        },
    )


def _labels(table: Columns, name: str, spec: JobSpec) -> pl.Series:
    """Ids that differ in case are different patients. Sites that do are one site."""
    declared = spec.declared(name)
    kept_apart = {"match_case": declared.match_case or name == spec.id_column}
    as_text = declared.model_copy(update={"type": "categorical"} | kept_apart)
    return values.declared_column(name, table[name], as_text, Review())


def _build(
    encoded: Encoded | None,
    covariates: Columns,
    design: dict[str, pl.Series | None],
    spec: JobSpec,
    found: Review,
    arms: Coding | None,
    outcome: ReadOutcome,
) -> Study | None:
    """The library's study. It checks whichever parts have come this far."""
    known = [column for column in (*covariates.values(), *design.values()) if column is not None]
    if not known:
        return None
    if known[0].is_empty():
        found.refuse("no_rows", "treatment", "No row has a treatment.")
        return None
    arguments: dict[str, Any] = {
        name: None if column is None else column.to_numpy() for name, column in design.items()
    }
    if isinstance(spec.propensity, float):
        arguments["propensity"] = spec.propensity
    if "event" in design:
        arguments["horizon"] = spec.horizon
    if arms:
        arguments["arm_labels"] = arms.zero, arms.one
    reported = {role for role in ("treatment", "outcome") if design[role] is None}
    if len(covariates) < len(set(spec.covariates)):
        reported.add("covariates")
    x = {name: column.to_numpy() for name, column in covariates.items()}
    is_number = outcome.columns and (spec.status_column is not None or not outcome.described)
    try:
        return Study.build(
            encoded or x or {"": np.zeros(len(known[0]))},
            **arguments,
            declared={name: spec.declared(name) for name in x},
            declared_outcome=spec.declared(spec.outcome) if is_number else None,
            outcome_name=spec.outcome,
            # With a covariate refused, the others may agree in rows that differ.
            real_repeats=spec.real_repeats or "covariates" in reported,
        )
    except StudyError as error:
        codings = {"arm_too_small": arms, "contradicted_propensity": arms}
        codings["too_few_events"] = outcome.coding
        found.faults += [
            _fault(fault, codings.get(fault.code))
            for fault in error.faults
            if fault.field not in reported
        ]
        return None


def _fault(error: DataError, coding: Coding | None) -> Fault:
    message = error.message
    if coding and not coding.settled:
        message += f" These counts take {coding.shown} as 1."
    return Fault(code=error.code, field=JOB_FIELDS.get(error.field, error.field), message=message)
