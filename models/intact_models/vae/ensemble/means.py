"""Makes every row count towards each arm's mean, and towards its interval.

The search discounts far-off and noisy rows, which suits the choice of terms. But the estimand is a
mean, and a rare harm belongs in it. So each arm is shifted by the mean of what the fit left over.
"""

from dataclasses import replace

import numpy as np

from intact_models.arrays import Floats
from intact_models.question.question import with_effects
from intact_models.vae.ensemble.ensemble import Ensemble
from intact_models.vae.ensemble.members import chunks
from intact_models.vae.training_data import TrainingData
from intact_models.vae.tuning import TUNING

SPREAD_ROWS = 256


def match_means(data: TrainingData, ensemble: Ensemble) -> tuple[Ensemble, Floats]:
    """The shifted ensemble, and folds × arms of shifts, each found without that fold."""
    residuals, by_fold = _residuals(data, ensemble)
    inverse = _inverse_chances(data, ensemble)
    shares = _shares(data, residuals, data.weights, inverse)
    shifts = shares @ residuals
    influence = with_effects(shares * (residuals - shifts[:, None]))
    if data.clusters is not None:
        influence = np.array([np.bincount(data.clusters, row) for row in influence])
    uncounted = (influence**2).sum(1) - _variances_of_means(data, ensemble)
    fold_shifts = [
        _shares(data, own, data.weights * (data.folds != fold), inverse) @ own
        for fold, own in enumerate(by_fold)
    ]
    shifted = replace(ensemble, shifts=shifts, shift_variances=uncounted.clip(0))
    return shifted, np.array(fold_shifts)


def _residuals(data: TrainingData, ensemble: Ensemble) -> tuple[Floats, Floats]:
    """Each row's residual from the whole ensemble, and folds × rows from each fold's members."""
    members, folds = ensemble.members, data.fold_count
    weights = folds * members.weights.reshape(-1, folds, 1)
    fitted = np.empty((1 + folds, len(data.arm)))
    for rows, x in chunks(data.x):
        by_member = members.prior_outcomes(x)
        fitted[0, rows], factual = (
            data.own(members.pool(by_member), rows),
            data.own(by_member, rows),
        )
        fitted[1:, rows] = (weights * factual.reshape(len(weights), folds, -1)).sum(0)
    # A stray row could lie anywhere, so only what no covariates would explain is left over.
    ends = fitted.min(1, keepdims=True), fitted.max(1, keepdims=True)
    fitted[:, data.strays] = data.outcome[data.strays].clip(*ends)
    residuals = data.outcome - fitted
    return residuals[0], residuals[1:]


def _inverse_chances(data: TrainingData, ensemble: Ensemble) -> Floats:
    """For each row, one over the chance of its own arm."""
    study = data.study
    if study.propensity is not None:
        return 1 / data.own(study.question.arms.chances(study.propensity[data.order]).T)
    least = TUNING.min_chance * np.bincount(data.treatment, data.weights) / data.weights.sum()
    chances = data.own(ensemble.thin_data.assignment.chances(data.x))
    return np.asarray(
        1 / chances.clip(least[data.treatment], 1 - least.sum() + least[data.treatment])
    )


def _shares(data: TrainingData, residuals: Floats, weights: Floats, inverse: Floats) -> Floats:
    """Arms × rows: each row's share of its arm's mean residual.

    Inverse propensities make that mean doubly robust, and noisier. They count as far as extreme
    rows make up the residuals' variance, since the fit has not adjusted those for confounding.
    """
    shares = np.zeros((data.study.arms, len(residuals)))
    for arm in range(len(shares)):
        if not (rows := (data.treatment == arm) & (weights > 0)).any():
            continue
        plain, own = weights[rows], residuals[rows]
        low, middle, high = np.quantile(own, (0.16, 0.5, 0.84))
        squares = plain * (own - middle) ** 2
        far = np.abs(own - middle) > TUNING.extreme_residual * (high - low) / 2
        extreme, weighted = squares[far].sum() / (squares.sum() or 1), plain * inverse[rows]
        shares[arm, rows] = (1 - extreme) * plain / plain.sum()
        shares[arm, rows] += extreme * weighted / weighted.sum()
    return shares


def _variances_of_means(data: TrainingData, ensemble: Ensemble) -> Floats:
    """What the intervals already allow for the means over patients of the levels and effects."""
    assert ensemble.draws
    x = np.ascontiguousarray(data.x[:, :SPREAD_ROWS])
    by_member, by_draw = (
        members.prior_outcomes(x).mean(2, keepdims=True)
        for members in (ensemble.members, ensemble.draws)
    )
    centres = with_effects(ensemble.members.pool(by_member))
    return ensemble.spread(by_member, by_draw, centres)[:, 0]
