"""How much each row counts: the likelihood as weighted least squares, around a current fit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from intact_models.arrays import Floats, Integers, Mask
from intact_models.vae.search.log_link import LogLink

OUTLIER_DISTANCE = 4.0
"""In deviations of the noise: where a row has half its weight."""
LOGISTIC_NOISE = 1.8
"""The deviation of the noise that a logit implies."""
MIN_NOISE = 1e-3
"""The least deviation that noise is taken to have, as a share of the outcome's."""


@dataclass(frozen=True)
class Observed:
    """One member's view of the study. A row that it must not see has weight 0 and outcome 0."""

    fold: int
    """The one that it is trained without."""
    arm: Integers
    outcome: Floats
    """Standardised by this member's own rows, unless it is binary."""
    weights: Floats
    clusters: Integers | None
    binary: bool
    has_outliers: bool = True
    """Whether a row far from the rest may be taken for an outlier."""
    link: LogLink | None = None
    """With one, as with a binary outcome, fitted values are on its scale."""


@dataclass(frozen=True)
class Working:
    residuals: Floats
    precision: Floats
    trust: Floats
    """Near 0 for an outlier, and near 1 otherwise."""
    dispersion: float
    """What the likelihood's own precision has been divided by."""
    effect_unit: float = 1.0
    """The size that an effect's terms are expected to have, beside the baseline's."""

    def at(self, observed: Observed, fitted: Floats) -> "Working":
        """The same noise, around another fit."""
        if observed.binary or observed.link:
            return working_response(observed, fitted, None, 0, robust=False)
        return replace(self, residuals=observed.outcome[: len(fitted)] - fitted)


def working_response(
    observed: Observed,
    fitted: Floats,
    variance: Floats | None,
    parameters: float,
    robust: bool,
    cautious: bool = False,
) -> Working:
    """Linearise the likelihood at `fitted`, for the first rows.

    `variance` is the noise's, up to a factor. `parameters` is the fit's degrees of freedom.
    With `cautious` no row asks to move its logit by more than 2: far from the optimum, Newton's
    full step overshoots on rare events.
    """
    rows = len(fitted)
    y, weights, trust = observed.outcome[:rows], observed.weights[:rows], np.ones(rows, np.float32)
    used = weights > 0
    if observed.binary:
        risk = expit(fitted)
        information = np.maximum(risk * (1 - risk), 1e-4 + cautious * abs(y - risk) / 2)
        residuals, precision = (y - risk) / information, weights * information
        dispersion = weights @ weights / weights.sum()
    elif observed.link:
        slopes, expected, curvature = observed.link.derivatives(y, fitted)
        residuals, precision = slopes / curvature * used, weights * curvature
        dispersion = _dispersion(weights * slopes, weights * expected, used, parameters)
    else:
        residuals = (y - fitted) * used
        relative = np.float32(1) if variance is None else variance[:rows]
        if robust and observed.has_outliers:
            trust[used] = _trust((residuals / np.sqrt(relative))[used], observed.arm[:rows][used])
        precision = weights * trust / relative
        dispersion = _dispersion(precision * residuals, precision, used, parameters)
    if observed.clusters is not None:
        dispersion *= _design_effect(precision * residuals, observed.arm[:rows], observed.clusters)
    precision = (precision / dispersion).astype(np.float32)
    effect_unit = 0.5 if observed.binary or observed.link else 1.0
    return Working(residuals, precision, trust, dispersion, effect_unit)


def deviance(observed: Observed, fitted: Floats, working: Working) -> float:
    """Twice the negative log-likelihood, with the weights held at those of `working`."""
    y = observed.outcome[: len(fitted)]
    if observed.binary:
        return 2 * float(observed.weights[: len(y)] @ (np.logaddexp(0, fitted) - y * fitted))
    if observed.link:
        total = observed.weights[: len(y)] @ observed.link.deviance(y, fitted)
        return float(total / working.dispersion)
    return float(working.precision @ (y - fitted) ** 2)


def _dispersion(scores: Floats, precision: Floats, used: Mask, parameters: float) -> float:
    """Such that the scores vary as much as the precision claims, whatever the true noise."""
    count, total = np.count_nonzero(used), precision.sum()
    dispersion = scores @ scores / total * count / max(count - parameters, count / 4)
    return float(max(dispersion, MIN_NOISE**2 * total / count))


def _trust(residuals: Floats, arm: Integers) -> Floats:
    """Discounts rows that lie very far out, unless the tail is on one side.

    A tail on one side, as costs have, belongs to the mean: to discount it would bias the effect.
    For the same reason the body keeps its full weight, which it would not under Student's t.
    """
    sample = np.sort(residuals[:: 1 + len(residuals) // 2000])
    low, middle, high = sample[(np.array([0.16, 0.5, 0.84]) * len(sample)).astype(int)]
    spread = (high - low) / 2 + MIN_NOISE
    below, within = sample.searchsorted([middle - 2.5 * spread, middle + 2.5 * spread])
    above = len(sample) - within
    if abs(above - below) > 2.5 * np.sqrt(above + below):
        return np.ones_like(residuals)
    trust: Floats = 1 / (
        1 + np.square(np.square(np.minimum(abs(residuals) / (OUTLIER_DISTANCE * spread), 1e6)))
    )
    # Nor may what is discounted lean one way within an arm, as a few strong responders would.
    discounted = (1 - trust) * residuals.clip(-10 * spread, 10 * spread)
    if (np.bincount(arm, discounted) ** 2 > 6 * np.bincount(arm, discounted**2)).any():
        return np.ones_like(residuals)
    return trust


def _design_effect(scores: Floats, arm: Integers, clusters: Integers) -> float:
    """By how much clustering inflates the variance of the outcome's mean or the arms' contrast."""
    contrasts = scores, scores * (arm - arm.mean())
    sums = [np.bincount(clusters[: len(scores)], values) for values in contrasts]
    ratios = [float(s @ s / (v @ v + 1e-30)) for s, v in zip(sums, contrasts, strict=True)]
    return max(1.0, *ratios) * (1 + 6 / max(int(np.count_nonzero(sums[0])), 1))  # few say less
