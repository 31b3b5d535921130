"""A study as the presets see it, and what they give back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from intact_models.arrays import Floats, Integers, Mask
from intact_models.data.study import Study
from intact_models.vae.ensemble.assembly import assemble
from intact_models.vae.ensemble.ensemble import Ensemble, ThinData
from intact_models.vae.ensemble.members import Members
from intact_models.vae.ensemble.propensity import Assignment
from intact_models.vae.likelihoods import LIKELIHOODS, Likelihood
from intact_models.vae.model.arms import arm_columns
from intact_models.vae.model.design import Design
from intact_models.vae.model.network import Network, Rows
from intact_models.vae.search.member import FittedMember
from intact_models.vae.tuning import TUNING


@dataclass(frozen=True)
class TrainingData:
    """Rows are shuffled, so that the first few are a fair sample."""

    study: Study
    x: Floats
    """The design's columns, then those that earlier outcomes lend, then the arms'."""
    added: int
    """How many columns are not the design's."""
    treatment: Integers
    arm: Integers
    """The network's side: 0 for the control, and 1 for every other arm."""
    outcome: Floats
    weights: Floats
    clusters: Integers | None
    strays: Mask
    """Rows with a covariate that may be mistyped, so that where they lie is not known."""
    folds: Integers
    likelihood: Likelihood
    order: Integers
    """Each row's place in the study."""
    assignment: Assignment

    @classmethod
    def build(
        cls,
        study: Study,
        x: Floats,
        design: Design,
        folds: Integers,
        assignment: Assignment,
        seed: int,
    ) -> Self:
        """Of the rows that have an outcome. `x` and `folds` are for all the study's rows."""
        rows, study = study.observed_rows, study.observed
        order = np.random.default_rng([seed, 1]).permutation(study.rows)
        treatment, x = study.treatment[order], x.take(rows[order], 1)
        if study.arms > 2:
            x = np.vstack([x, arm_columns(treatment, study.arms)])
        return cls(
            study,
            x,
            len(x) - len(design),
            treatment,
            treatment.clip(0, 1),
            study.outcome[order],
            study.weights[order],
            None if study.clusters is None else study.clusters[order],
            design.stray_rows(study.covariates)[order],
            np.unique(folds[rows[order]], return_inverse=True)[1],
            LIKELIHOODS[study.question.outcome.type],
            order,
            assignment,
        )

    def own(self, by_arm: Floats, rows: slice = slice(None)) -> Floats:
        """Each row's value in its own arm, from anything × arms × those rows."""
        return by_arm[..., self.treatment[rows], np.arange(by_arm.shape[-1])]

    def thin_data(self, noise: float) -> ThinData:
        return ThinData(self.assignment, len(self.arm) / TUNING.neighbourhood, noise)

    def typical_noise(self, out_of_fold: Floats) -> float:
        """From arms × rows of held-out predictions."""
        return self.likelihood.typical_noise(np.abs(self.own(out_of_fold) - self.outcome))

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
        return Members(network, weights / weights.sum(), centres, scales, self.study.arms)

    def assemble(
        self, fitted: Sequence[FittedMember], weights: Floats | None = None, exact: bool = True
    ) -> Members:
        folds = np.array([member.fold for member in fitted])
        return self.members(assemble(fitted, self.likelihood, exact), folds, weights)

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
