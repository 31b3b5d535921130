"""From a table and the roles of its columns to a study, or to all that is wrong with it."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from intact_models import Encoded, LeftOutRows, Mask, Study
from intact_service.datasets.table import Columns
from intact_service.problems import from_faults
from intact_service.registry.design import StudyDesign
from intact_service.studies import values
from intact_service.studies.arms import ReadArms, read_arms
from intact_service.studies.building import build_study
from intact_service.studies.design import describe, missing_warnings
from intact_service.studies.leaks import Watched, find_leaks
from intact_service.studies.names import check_names
from intact_service.studies.outcomes import read_outcomes
from intact_service.studies.preferences import check_preferences
from intact_service.studies.propensity import read_propensity
from intact_service.studies.review import Review
from intact_service.studies.size import check_size
from intact_service.studies.spec import JobSpec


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
    """Code the columns, and leave out the rows without a treatment or in other arms.

    For an evaluation, the model has `encoded` the covariates, and the rows that it refused are
    left out.
    Raises one Problem whose `faults` are everything that stands in the way.
    """
    found = Review()
    misplaced = check_names(spec, table, found)
    columns = {
        name: values.declared_column(name, table[name], spec.declared(name), found)
        for name in dict.fromkeys(
            n for role, n in spec.roles() if role != "covariates" or not encoded
        )
        if name in table and name not in (spec.id_column, spec.cluster_column)
    }
    arms, lenient = None, encoded is not None
    if spec.treatment in columns:
        arms = read_arms(columns[spec.treatment], spec, lenient, found)
    outcomes = read_outcomes(columns, table, spec, lenient, found)
    treatment = arms.places if arms else None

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

    outcomes = [outcome.in_rows(kept) for outcome in outcomes]
    design = {
        "treatment": rows(treatment),
        "ids": labels(spec.id_column),
        "clusters": labels(spec.cluster_column),
        "weights": numbers(spec.weight_column),
    }
    propensity = read_propensity(spec, arms, numbers, found)
    study, each = None, spec.by_outcome()
    if len({one.outcome for one in each}) == len(each):
        study = build_study(encoded, covariates, design, propensity, arms, outcomes, spec, found)
    check_preferences(spec, study, found)
    if study is not None:
        check_size(study, found)
    unordered = {c.name for c in encoded.schema.covariates if c.levels} if encoded else set()
    watched = [
        Watched(one.outcome, read.columns, one.horizon)
        for one, read in zip(each, outcomes, strict=True)
    ]
    find_leaks(covariates, unordered, design["treatment"], watched, design["clusters"], found)
    if found.faults or study is None or arms is None:
        raise from_faults(found.faults)

    lost = _left_out(arms, columns[spec.treatment].is_null(), pl.Series(accepted))
    described = describe(study, spec, arms, outcomes, lost)
    return PreparedStudy(
        study=study,
        design=described,
        warnings=[*missing_warnings(study, described, lost), *study.warnings, *found.warnings],
        kept=offered,
        left_out=lost,
    )


def _left_out(arms: ReadArms, missing: pl.Series, accepted: pl.Series) -> LeftOutRows:
    other = arms.places.is_null() & ~missing
    lost: LeftOutRows = {
        "missing_treatment": arms.count(missing & accepted),
        "refused_by_model": arms.count(~accepted & ~other),
    }
    if arms.others:
        lost["other_arm"] = arms.count(other)
    return lost


def _labels(table: Columns, name: str, spec: JobSpec) -> pl.Series:
    """Ids that differ in case are different patients. Sites that do are one site."""
    declared = spec.declared(name)
    kept_apart = {"match_case": declared.match_case or name == spec.id_column}
    as_text = declared.model_copy(update={"type": "categorical"} | kept_apart)
    return values.declared_column(name, table[name], as_text, Review())
