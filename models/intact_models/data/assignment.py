"""Reads and checks the arms, and a propensity that is known by design."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from intact_models.arrays import Floats, Integers, Mask
from intact_models.data.checks import as_numbers
from intact_models.errors import DataError
from intact_models.question.question import MAX_ARMS, Arms

MIN_ROWS_PER_ARM = 10
MIN_CLUSTERS_PER_ARM = 4
CHANCE, DROPOUT = 5, 0.05
"""How far the treated may stray from a known propensity: in standard errors, and as a share."""
ROUNDING = 0.02
"""How far from 1 the arms' chances may add up, as thirds written 0.33 do."""


def as_treatment(values: Any, rows: int, arms: Arms) -> Floats:
    if not 2 <= len(set(arms.labels)) == len(arms) <= MAX_ARMS:
        message = f"A study needs from 2 to {MAX_ARMS} arms, each with a label of its own."
        raise DataError("invalid_treatment", "treatment", message)
    treatment = as_numbers("treatment", values, rows)
    if not np.isin(treatment, range(len(arms))).all():
        message = f"The treatment must be a place among the arm_labels, from 0 to {len(arms) - 1}."
        if len(arms) == 2:
            message = "The treatment must be 0 or 1, unless arm_labels names more arms."
        raise DataError("invalid_treatment", "treatment", message)
    return treatment


def as_propensity(values: Any, rows: int, arms: Arms) -> Floats:
    if len(arms) == 2:
        propensity = as_numbers("propensity", values, rows)
    elif np.shape(values) not in ((len(arms),), (rows, len(arms))):
        message = f"A known propensity needs a chance for each of the {len(arms)} arms."
        raise DataError("invalid_propensity", "propensity", message)
    else:
        by_arm = np.asarray(values).T
        propensity = np.column_stack([as_numbers("propensity", own, rows) for own in by_arm])
        if (np.abs(propensity.sum(1) - 1) > ROUNDING).any():
            raise DataError(
                "invalid_propensity", "propensity", "The arms' chances must add up to 1."
            )
        propensity /= propensity.sum(1, keepdims=True)
    if ((propensity <= 0) | (propensity >= 1)).any():
        message = "A known propensity must lie strictly between 0 and 1."
        raise DataError("invalid_propensity", "propensity", message)
    return propensity


def check_arms(
    treatment: Floats, arms: Arms, observed: Mask, clusters: Integers | None, field: str
) -> Iterator[DataError]:
    """Only the rows whose outcome was `observed` count. `field` is where the clusters came from."""
    members = [(treatment == arm) & observed for arm in range(len(arms))]
    counted = "rows" if observed.all() else "rows with an outcome"

    def short(counts: list[int], least: int, of_two: str) -> str:
        if len(arms) == 2:
            return of_two.format(*counts)
        named = zip(arms.labels, counts, strict=True)
        return ", and ".join(f"'{label}' has {count}" for label, count in named if count < least)

    if min(counts := [int(rows.sum()) for rows in members]) < MIN_ROWS_PER_ARM:
        found = short(counts, MIN_ROWS_PER_ARM, "the study has {1} treated and {0} controls")
        message = f"Each arm needs at least {MIN_ROWS_PER_ARM} {counted}; {found}."
        yield DataError("arm_too_small", "treatment", message)
    elif clusters is not None:
        least, counts = MIN_CLUSTERS_PER_ARM, [len(np.unique(clusters[rows])) for rows in members]
        if min(counts) < least:
            found = short(counts, least, "the treated come from {1} and the controls from {0}")
            message = f"Each arm needs {counted} from at least {least} clusters; {found}."
            yield DataError("too_few_clusters", field, message)


def check_propensity(
    propensity: Floats, treatment: Floats, arms: Arms, weights: Floats, clusters: Integers | None
) -> Iterator[DataError]:
    """A known propensity must fit each arm: in all rows, and in its lower and upper halves."""
    groups = np.arange(len(treatment)) if clusters is None else clusters
    for arm in [1] if len(arms) == 2 else range(len(arms)):
        chance = arms.chances(propensity)[:, arm]
        low = chance < chance.mean()
        parts = {"": np.ones_like(low), " where it is low": low, " where it is high": ~low}
        for where, rows in parts.items():
            e, t, w = chance[rows], treatment[rows] == arm, weights[rows]
            # At worst, the rows of a cluster are all assigned together.
            spread = np.linalg.norm(np.bincount(groups[rows], w * np.sqrt(e * (1 - e))))
            if abs(w @ (t - e)) > max(CHANCE * spread, DROPOUT * w.sum()) > 0:
                two = len(arms) == 2
                placed = "treated" if two else f"in '{arms.labels[arm]}'"
                message = (
                    f"The known propensity does not fit the data: of {len(t)} rows{where}, it "
                    f"expects about {e.sum():.0f} to be {placed}, and {t.sum():.0f} are. Give the "
                    f"probability of {'the treated' if two else 'each'} arm, or leave it out to "
                    "have it estimated."
                )
                yield DataError("contradicted_propensity", "propensity", message)
                return
