"""An outcome for every row, whose mean is that which full follow-up would have shown.

It takes being censored or lost to have nothing to do with the outcome, given the covariates and
the arm. One that is seen with chance π becomes μ + seen × (y - μ) / π, which is right if either π
or μ is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from intact_models.arrays import Floats
from intact_models.data.study import Study
from intact_models.observation.censoring import FLOOR, follow
from intact_models.observation.nuisance import Nuisance


@dataclass(frozen=True)
class Corrected:
    """A single value may lie outside its measure's limits. Only means of them are meaningful."""

    outcomes: Floats
    """Rows × measures."""
    chances: Floats
    """Each row's chance of being observed, and for a time of being followed to the horizon."""
    weights: Floats
    """They make the rows whose outcome is known stand for all, and are 0 for the others."""
    risks: Floats | None = None
    """For a time, rows × causes × the times that were asked for."""

    @classmethod
    def of(cls, study: Study, seed: int, times: Floats | None = None) -> Self:
        """Of a study with two arms and one outcome. `times` end at the horizon."""
        ones, horizon = np.ones(study.rows), study.question.outcome.horizon
        if times is None and not np.isnan(study.measured).any():
            return cls(study.measured, ones, ones)
        observed = ~np.isnan(study.outcome)
        with threadpool_limits(1, "blas"):
            nuisance = Nuisance(study, seed)
            chances = ones if observed.all() else nuisance.chance_of_an_outcome()
            weights = observed / chances.clip(FLOOR)
            if horizon is None:
                expected = nuisance.expected_outcome()
                corrected = expected + weights * np.nan_to_num(study.outcome - expected)
                return cls(corrected[:, None], chances, weights)
            followed = follow(study, nuisance, np.array([horizon]) if times is None else times)
        table, expected = followed.corrected, followed.expected
        if not observed.all():
            table = expected + weights[:, None].astype(np.float32) * (table - expected)
        risks = table[:, :-1].reshape(study.rows, study.causes, -1)
        outcomes = np.insert(risks[..., -1].astype(float), 1, horizon - table[:, -1], 1)
        return cls(outcomes, chances * followed.chances, weights * followed.weights, risks)
