"""A study as the presets see it, and what they give back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from intact_models.arrays import Floats, Integers, Mask
from intact_models.data.study import Study
from intact_models.vae.ensemble.ensemble import Ensemble
from intact_models.vae.ensemble.members import Members
from intact_models.vae.likelihoods import LIKELIHOODS, Likelihood
from intact_models.vae.model.design import Design
from intact_models.vae.model.network import Network, Rows


@dataclass(frozen=True)
class TrainingData:
    """Rows are shuffled, so that the first few are a fair sample."""

    study: Study
    x: Floats
    arm: Integers
    outcome: Floats
    weights: Floats
    clusters: Integers | None
    propensity: Floats | None
    """Where it is known by design."""
    strays: Mask
    """Rows with a covariate that may be mistyped, so that where they lie is not known."""
    folds: Integers
    likelihood: Likelihood
    order: Integers
    """Each row's place in the study."""
    everyone: "TrainingData | None" = None
    """With the rows whose outcome is missing as well, if there are any."""

    @classmethod
    def build(cls, study: Study, design: Design, folds: int, seed: int) -> Self:
        order = np.random.default_rng([seed, 1]).permutation(study.rows)
        return cls(
            study,
            design.columns(study.covariates).take(order, 1),
            study.treatment[order],
            study.outcome[order],
            study.weights[order],
            None if study.clusters is None else study.clusters[order],
            None if study.propensity is None else study.propensity[order],
            design.stray_rows(study.covariates)[order],
            study.folds(folds, seed)[order],
            LIKELIHOODS[study.question.outcome.type],
            order,
        )

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    @cached_property
    def search_weights(self) -> Floats:
        """The sampling weights, with next to none for the strays."""
        return np.where(self.strays, 1e-6, 1) * self.weights

    @cached_property
    def standards(self) -> Floats:
        """The outcome's centre and scale for each fold's members, from the other folds' rows."""
        whole, others = float(np.ptp(self.outcome)), np.unique(self.folds)[:, None] != self.folds
        return np.array([self.likelihood.standard(self.outcome[rows], whole) for rows in others])

    def members(self, network: Network, folds: Integers, weights: Floats | None = None) -> Members:
        """`folds` is the fold that each member is trained without."""
        weights = np.ones(len(folds)) if weights is None else weights
        centres, scales = self.standards[folds].T.copy()
        return Members(network, weights / weights.sum(), centres, scales)

    def rows(self, members: Members, count: int) -> Rows:
        x = np.ascontiguousarray(self.x[:, :count])
        return members.rows(x, self.arm[:count], self.outcome[:count])


@dataclass(frozen=True)
class Fitted:
    ensemble: Ensemble
    beta: float
    structures: dict[str, float]
    """Each structure's weight."""
    by_structure: Floats
    """Structures × arms × rows: the prior's answers, from members that never saw the row."""
    out_of_fold: Floats
    """Measures × arms × rows: their blend, weighted without the row's fold."""
    curves: dict[str, list[float]]
    """Training losses."""
    posteriors: Floats | None = None
    """Rows × measures × arms, from a recipe whose members need more than a row's outcome."""
