"""The answers for training rows: the aggregated posterior, and each patient's own effect.

The paper averages the encoder over p(y, t | x), and takes that distribution from the rows at x.
One row is a poor estimate of it. Here the rows are mixed with the model's own predictive
distribution, under which the posterior averages to the prior, and get the weight that they earn.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from intact_models.answers.estimates import Estimates, Intervals
from intact_models.arrays import Floats
from intact_models.data.study import Study
from intact_models.question.question import with_effects
from intact_models.vae.ensemble.ensemble import Ensemble
from intact_models.vae.ensemble.members import chunks
from intact_models.vae.likelihoods import LIKELIHOODS
from intact_models.vae.training_data import TrainingData
from intact_models.vae.tuning import TUNING


def row_posteriors(data: TrainingData, ensemble: Ensemble) -> Floats:
    """Rows × measures × arms: under each row's posterior, given its treatment and outcome."""
    members, outcomes = ensemble.members, np.empty((data.study.arms, len(data.arm)))
    shifts = np.broadcast_to(ensemble.shifts, len(outcomes))
    unshifted = data.outcome - shifts[data.treatment]
    for rows, x in chunks(data.x):
        encoded = members.rows(x, data.arm[rows], unshifted[rows])
        outcomes[:, rows] = members.pool(members.posterior_outcomes(x, encoded))
    return (outcomes.T + shifts)[:, None]


def aggregate(study: Study, prior: Estimates, posteriors: Floats, literal: bool) -> Estimates:
    """For each covariate pattern, from the prior's estimates and from `row_posteriors`.

    With `literal` the rows get all the weight, as in the paper. The interval is made to hold the
    prior's, so that it covers the conditional mean either way.
    """
    means, measures = prior.levels.value, study.question.measures
    moves: Floats = study.pattern_means(posteriors) - means
    variances: Floats = np.zeros(prior.value.shape)
    if not literal:
        teachable = TUNING.own_share * prior.levels.error[:, 0] ** 2
        moves, variances[:, 0] = _earned(study, prior.outcomes, teachable, moves)
    low, high = np.transpose([measure.limits for measure in measures])[..., None]
    values = with_effects((means + moves).clip(low, high)[..., None])[..., 0]
    moved = prior.table + (values - prior.value)[..., None]
    left = Intervals.normal(values, np.sqrt(variances)).ends
    table = Intervals.around(values, prior.table, moved, left).table
    return Estimates(table).within(measures)


def _earned(study: Study, means: Floats, variances: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """The moves from the prior, and the variances left in the first measure's quantities.

    First the encoder's moves get the weight nv / (nv + σ²). Then, where repeated patterns show
    that the prior misses them, each gets the posterior mean of its own miss. A time has no second
    step, which would move its measures apart from each other and from its curves.
    """
    residuals = np.zeros(study.rows)
    if study.status is None:
        residuals = study.outcome - means[study.patterns, study.treatment]
    rows = _Patterns.of(study, residuals)
    likelihood = LIKELIHOODS[study.question.outcome.type]
    noise = likelihood.noise_variances(means, residuals, study.treatment)
    precisions = rows.sizes / noise
    earned = (precisions * variances).sum(1)[:, None, None]
    moves = moves * earned / (1 + earned)
    misses = rows.covariance_of_misses()
    left = np.linalg.solve(np.eye(study.arms) + misses * precisions[:, None], misses[None])
    moves[:, 0] += np.einsum("pab,pb->pa", left, precisions * (rows.residuals - moves[:, 0]))
    readings = with_effects(np.eye(study.arms))
    return moves, np.einsum("ka,pab,kb->pk", readings, left, readings).clip(0)


@dataclass(frozen=True)
class _Patterns:
    """What the rows of each covariate pattern say of the prior. A cluster's rows count as one."""

    sizes: Floats
    """Patterns × arms: the effective number of independent rows."""
    residuals: Floats
    """Their mean residual."""
    pairs: Floats
    """Repeated patterns × arms × arms: the weight of the pairs of rows from different clusters."""
    products: Floats
    """The sum of those pairs' products of residuals, in which their noise averages to 0."""

    @classmethod
    def of(cls, study: Study, residuals: Floats) -> Self:
        weights = np.eye(study.arms)[study.treatment] * study.weights[:, None]
        parts, patterns = np.stack([weights, weights * residuals[:, None]], 1), study.patterns
        if study.clusters is not None:
            order = np.lexsort((study.clusters, patterns))
            units = np.column_stack([patterns, study.clusters])[order]
            firsts = np.flatnonzero(np.diff(units, axis=0, prepend=-1).any(1))
            parts, patterns = np.add.reduceat(parts[order], firsts), units[firsts, 0]
        starts = np.flatnonzero(np.diff(patterns, prepend=-1))
        totals = np.add.reduceat(parts, starts)
        within = np.add.reduceat(parts[..., None] * parts[..., None, :], starts)
        between = totals[..., None] * totals[..., None, :] - within
        # Divided so that a pattern counts in proportion to its rows, and not to its pairs.
        between /= totals[:, 0].sum(1)[:, None, None, None]
        repeated, (weight, total) = np.bincount(patterns) > 1, totals.transpose(1, 0, 2)
        sizes = weight**2 / within[:, 0].diagonal(axis1=1, axis2=2).clip(1e-300)
        return cls(sizes, total / weight.clip(1e-300), *between[repeated].transpose(1, 0, 2, 3))

    def covariance_of_misses(self) -> Floats:
        """Arms × arms, of the prior's error at a pattern. What chance could explain is left out."""
        if len(self.pairs) < TUNING.min_repeated:
            return np.zeros(self.pairs.shape[1:])
        total = self.pairs.sum(0).clip(1e-9)
        covariance = self.products.sum(0) / total
        influence = (self.products - covariance * self.pairs) / total
        sizes, axes = np.linalg.eigh(covariance)
        chance = TUNING.clear_miss * np.linalg.norm(
            np.einsum("ak,pab,bk->pk", axes, influence, axes), axis=0
        )
        sizes = np.sqrt((sizes.clip(0) ** 2 - chance**2).clip(0))
        return np.asarray(axes * sizes @ axes.T)
