"""A study: checked training data, in the one form that every method fits."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from intact_models.arrays import Floats, Integers
from intact_models.data.assignment import as_propensity, as_treatment, check_propensity
from intact_models.data.checks import (
    StudyError,
    as_numbers,
    attempt,
    check_length,
    check_nesting,
    check_weights,
)
from intact_models.data.covariates import declarations, encode_covariates
from intact_models.data.fingerprint import fingerprint_rows
from intact_models.data.frames import as_column, as_columns, check_indexes, is_missing
from intact_models.data.outcome_data import Declaring, Ends, as_outcomes, read_outcomes
from intact_models.data.repeats import check_repeats
from intact_models.data.schema import Encoded, Schema
from intact_models.data.spelling import as_label
from intact_models.errors import DataError
from intact_models.question.question import Arms, Question, of_pair


@dataclass(frozen=True)
class Study:
    """Rows are sorted by their contents, so that the order they came in does not shape a fit.

    What it says of "the outcome" is of the primary one. `of_outcome` gives each of the others.
    """

    question: Question
    schema: Schema
    covariates: Floats
    """Rows by covariates, as the schema encodes them."""
    treatment: Integers
    """Each row's arm, with 0 for the control."""
    outcome: Floats
    """NaN where it is missing. For a time to event, the time."""
    status: Integers | None
    """How each time ended: CENSORED, EVENT or COMPETING."""
    weights: Floats
    """Sampling weights with mean 1."""
    clusters: Integers | None
    """Each row's cluster, numbered from 0, or None when rows are independent."""
    propensity: Floats | None
    """Where it is known by design. See `Arms`."""
    ids: list[str] | None
    keys: Integers
    """The fingerprint of each row's covariates, ascending."""
    source_rows: Integers
    """Where each row stood in the data that was given."""
    warnings: list[str]
    further: tuple[Ends, ...] = ()
    """The other outcomes."""

    @classmethod
    def build(
        cls,
        X: Any,
        treatment: Any,
        outcome: Any,
        *,
        outcome_type: str | None = None,
        event: Any = None,
        competing: Any = None,
        horizon: float | None = None,
        ids: Any = None,
        clusters: Any = None,
        weights: Any = None,
        propensity: Any = None,
        bounds: Mapping[str, tuple[float, float]] | None = None,
        declared: Mapping[str, Declaring] | None = None,
        declared_outcome: Declaring | None = None,
        real_repeats: bool = False,
        outcome_name: str = "outcome",
        arm_labels: tuple[str, ...] = Arms.labels,
    ) -> Self:
        """Check and encode training data, or raise a DataError that names every fault.

        `X` is a 2-D array, a data frame, a mapping of names to columns, or `Encoded` records.
        `treatment` is 0 or 1, or with more arms a place among the `arm_labels`. `propensity` then
        has a chance for each arm, or for each row and arm.
        `outcome` may be a list of `OutcomeData`. A row whose outcome is NaN or None stays in.
        With `event`, the outcome is a time: `event` is 1 where it ended in the event, and
        `competing` is 1 where it ended in another that rules the event out. Other times are
        censored. Risks are those by the `horizon`.
        `outcome_type` is `continuous` or `binary`; unless it is given, an outcome of only 0 and 1
        is binary. Rows that share an id form a cluster, unless `clusters` says otherwise.
        `bounds` gives the values a numeric covariate may take.
        `declared` holds the fields of `Declared` for any covariate, and `declared_outcome` for
        the outcome. `real_repeats` says that equal rows are different patients.
        `outcome_name` and `arm_labels`, the control's first, name things in answers and reports.
        """
        per_row = {"ids": ids, "clusters": clusters, "weights": weights, "propensity": propensity}
        outcomes = as_outcomes(
            outcome,
            outcome_name=outcome_name,
            outcome_type=outcome_type,
            event=event,
            competing=competing,
            horizon=horizon,
            declared_outcome=declared_outcome,
        )
        for given in outcomes:
            check_indexes(X, treatment=treatment, **given.columns, **per_row)
        columns = X.columns if isinstance(X, Encoded) else as_columns(X)
        if not columns:
            raise DataError("no_covariates", "covariates", "A study needs at least one covariate.")
        if not (rows := len(next(iter(columns.values())))):
            raise DataError("no_rows", "covariates", "The study has no rows.")
        of_covariates = declarations(columns, declared or {}, bounds or {})
        faults, named = list[DataError](), Arms(tuple(arm_labels))
        arms = attempt(faults, as_treatment, treatment, rows, named)
        w = attempt(faults, as_numbers, "weights", 1.0 if weights is None else weights, rows)
        e = labels = sites = None
        if propensity is not None:
            e = attempt(faults, as_propensity, propensity, rows, named)
        if ids is not None:
            labels = attempt(faults, _labels, "ids", ids, rows)
        if clusters is not None:
            sites = attempt(faults, _labels, "clusters", clusters, rows)
        groups = _number_groups(sites or labels)
        grouping = groups, "clusters" if sites else "ids"
        kinds, ends, cautions = read_outcomes(outcomes, rows, arms, named, grouping, faults)
        if labels and sites:
            faults += check_nesting(labels, sites)
        faults += check_weights(w)
        if e is not None and arms is not None and w is not None:
            faults += check_propensity(e, arms, named, w, groups)
        encoded = attempt(faults, encode_covariates, columns, of_covariates, X)
        if encoded is None or arms is None or len(ends) < len(outcomes):
            raise StudyError(faults)
        schema, covariates, warnings = encoded
        keys, y = fingerprint_rows(covariates), ends[0].outcome
        if not real_repeats and not any(fault.field in ("ids", "clusters") for fault in faults):
            seen = ~np.isnan(y) if np.isnan(y).any() else slice(None)
            units = None if groups is None else groups[seen]
            faults += check_repeats(covariates[seen], keys[seen], arms[seen], y[seen], units)
        if faults or w is None:
            raise StudyError(faults)

        contents = *(part for own in ends[::-1] for part in own[::-1]), w, groups, arms, keys
        order = np.lexsort([by for by in contents if by is not None])
        primary, *further = (own.take(order) for own in ends)
        return cls(
            question=Question(tuple(kinds), named),
            schema=schema,
            covariates=covariates[order],
            treatment=arms[order].astype(np.int64),
            outcome=primary.outcome,
            status=primary.status,
            weights=w[order] / w[order].mean(),
            clusters=None if groups is None else groups[order],
            propensity=None if e is None else e[order],
            ids=None if labels is None else [labels[row] for row in order],
            keys=keys[order],
            source_rows=order,
            warnings=[*warnings, *cautions],
            further=tuple(further),
        )

    @property
    def arms(self) -> int:
        return len(self.question.arms)

    def of_outcome(self, place: int) -> Self:
        """The study with that outcome alone."""
        if not self.further:
            return self
        outcome, status = (Ends(self.outcome, self.status), *self.further)[place]
        question = replace(self.question, outcomes=(self.question.outcomes[place],))
        return replace(self, question=question, outcome=outcome, status=status, further=())

    @property
    def by_outcome(self) -> list[Self]:
        return [self.of_outcome(place) for place in range(1 + len(self.further))]

    def pair_rows(self, arm: int) -> Integers:
        return np.flatnonzero((self.treatment == 0) | (self.treatment == arm))

    def pair(self, arm: int) -> Self:
        """The two-arm study of this arm and the control."""
        if self.arms == 2:
            return self
        part = self.take(self.pair_rows(arm))
        question = replace(self.question, arms=self.question.arms.pair(arm))
        treatment, propensity = part.treatment.clip(0, 1), of_pair(part.propensity, arm)
        return replace(part, question=question, treatment=treatment, propensity=propensity)

    @property
    def rows(self) -> int:
        return len(self.outcome)

    @property
    def units(self) -> Integers:
        """Each row's cluster, where a row that is independent is a cluster of its own."""
        return np.arange(self.rows) if self.clusters is None else self.clusters

    @cached_property
    def measured(self) -> Floats:
        """Rows × measures, with NaN where the outcome is missing or was censored too soon."""
        return self.question.outcome.measured(self.outcome, self.status)

    @property
    def causes(self) -> int:
        """The ways in which a time can end, censoring aside. 0 for another kind of outcome."""
        return len(self.question.outcome.measures) - 1

    @cached_property
    def observed_rows(self) -> Integers:
        return np.flatnonzero(~np.isnan(self.outcome))

    @property
    def observed(self) -> Self:
        """The study of the rows that have an outcome, censored or not."""
        return self.take(self.observed_rows)

    def folds(self, count: int, seed: int) -> Integers:
        """Each row's fold, from 0. Clusters stay whole, and the arms are spread evenly.

        Outcomes play no part. A study with fewer clusters than `count` gets one fold per cluster.
        """
        units = self.units
        treated_share = np.bincount(units, self.treatment) / np.bincount(units)
        shuffle = np.random.default_rng([seed, count]).permutation(len(treated_share))
        folds = np.empty(len(treated_share), np.int64)
        folds[np.lexsort((shuffle, treated_share))] = np.arange(len(folds)) % count
        return folds[units]

    def take(self, rows: Integers) -> Self:
        """The study of some of its rows, in their order, without ids."""
        if len(rows) == self.rows:
            return self
        whole = {field.name: getattr(self, field.name) for field in fields(self)}
        parts: dict[str, Any] = {k: v[rows] for k, v in whole.items() if isinstance(v, np.ndarray)}
        parts["weights"] /= parts["weights"].mean()
        if self.clusters is not None:
            parts["clusters"] = np.unique(parts["clusters"], return_inverse=True)[1]
        further = tuple(own.take(rows) for own in self.further)
        return replace(self, ids=None, further=further, **parts)

    @cached_property
    def data_hash(self) -> str:
        """SHA-256 of everything that a fit reads."""
        digest = hashlib.sha256(self.schema.model_dump_json().encode())
        arrays = self.treatment, self.outcome, self.weights, self.clusters, self.propensity
        for array in (self.keys, *arrays):
            digest.update(b"-" if array is None else array.tobytes())
        for own in self.further:
            digest.update(own.outcome.tobytes())
        for one in self.by_outcome:
            if one.status is not None:
                digest.update(np.append(one.status, one.question.outcome.horizon or 0.0).tobytes())
        return digest.hexdigest()

    @cached_property
    def patterns(self) -> Integers:
        """For each row, the number of its covariate pattern. Equal patterns are adjacent."""
        return np.cumsum(np.append(False, self.keys[1:] != self.keys[:-1]))

    @cached_property
    def pattern_starts(self) -> Integers:
        """The first row of each covariate pattern."""
        return np.flatnonzero(np.diff(self.patterns, prepend=-1))

    def pattern_means(self, values: Floats) -> Floats:
        """The weighted mean of per-row values over each covariate pattern's rows."""
        starts = self.pattern_starts
        weights = self.weights.reshape(-1, *[1] * (values.ndim - 1))
        return np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)


def _labels(field: str, values: Any, rows: int) -> list[str]:
    column = as_column(values)
    check_length(field, column, rows)
    if missing := sum(map(is_missing, column.tolist())):
        raise DataError("missing_value", field, f"The {field} are missing in {missing} rows.")
    return [as_label(value) for value in column.tolist()]


def _number_groups(labels: list[str] | None) -> Integers | None:
    if labels is None or len(distinct := set(labels)) == len(labels):
        return None
    numbers = {label: number for number, label in enumerate(sorted(distinct))}
    return np.array([numbers[label] for label in labels])
