"""Doubly robust scores, from the best blend of the held-out predictions at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression

from intact_models.answers.model import HeldOut
from intact_models.arrays import Array, Floats, Mask
from intact_models.data.study import Study
from intact_models.evidence.inference import Sampling
from intact_models.evidence.logistic import logistic_propensities, sharpened
from intact_models.evidence.terms import terms_by_covariate
from intact_models.observation.corrected import Corrected
from intact_models.question.measures import ANYTHING, Limits, Measure
from intact_models.stacking import stacking_weights

FLOOR = 0.02
"""An estimated chance of an arm counts as at least this fraction of that arm's share."""


@dataclass(frozen=True)
class Scores:
    study: Study
    sampling: Sampling
    propensity: Floats
    reach: Floats
    """Each row's chance of being in either of these two arms, in a study that has others."""
    corrected: Corrected
    fits: Sequence[HeldOut]
    unreached: float
    """The share of that study for whom both of these arms are scarce."""
    place: int = 0
    """That of its measure among the study's."""

    @property
    def measure(self) -> Measure:
        return self.study.question.measures[self.place]

    @property
    def outcome(self) -> Floats:
        """Every row's, corrected for censoring and dropout."""
        return self.corrected.outcomes[:, self.place]

    @property
    def known(self) -> Floats:
        """As it was seen, and NaN where it was not."""
        return self.study.measured[:, self.place]

    @cached_property
    def outcomes(self) -> Floats:
        """Rows × arms: the blend of the fits' predictions."""
        study = self.study
        predicted = np.array([fit.levels[:, self.place] for fit in self.fits])
        errors = predicted[:, np.arange(study.rows), study.treatment] - self.outcome
        return np.tensordot(stacking_weights(errors, study.weights), predicted, 1)

    @cached_property
    def share(self) -> float:
        return self.sampling.average(self.study.treatment)

    @cached_property
    def wary_propensity(self) -> Floats:
        """For judging overlap, and never for weighting."""
        if self.study.propensity is not None:
            return self.propensity
        return _with_empty_regions(self.study, self.propensity, self.share)

    @cached_property
    def in_arm(self) -> Mask:
        """Arms × rows, as are the next three."""
        return np.array([self.study.treatment == arm for arm in (0, 1)])

    @cached_property
    def chances(self) -> Floats:
        e = self.propensity
        if self.study.propensity is None:
            e = e.clip(FLOOR * self.share, 1 - FLOOR * (1 - self.share))
        return self.study.question.arms.chances(e).T

    @cached_property
    def inverse_weights(self) -> Floats:
        return self.in_arm / self.chances

    @cached_property
    def stands_for(self) -> Floats:
        """How many of the whole study's patients each row stands for."""
        return np.asarray(1 / self.reach.clip(FLOOR * self.reach.mean()))

    @cached_property
    def overlap_weights(self) -> Floats:
        return self.in_arm * self.chances[::-1]

    @cached_property
    def residuals(self) -> Floats:
        """The outcome less its prediction for the row's own arm."""
        return self.outcome - self.outcomes[np.arange(self.study.rows), self.study.treatment]

    @cached_property
    def centred(self) -> tuple[Floats, Floats]:
        """Robinson's residuals: the treatment and the outcome, each less its expectation."""
        e, (mu0, mu1) = self.propensity, self.outcomes.T
        return self.study.treatment - e, self.outcome - mu0 - e * (mu1 - mu0)

    @cached_property
    def effect_limits(self) -> Limits:
        """No average effect can be larger than the outcome's range."""
        if self.measure.limits != ANYTHING:
            return self.measure.effect_limits
        width = float(np.nanmax(self.known) - np.nanmin(self.known))
        return -width, width

    def potential_outcomes(self, rows: Mask) -> Floats:
        """Arms × these rows: scores whose mean is that arm's outcome, if either model is right."""
        weights = self.inverse_weights[:, rows]
        totals = np.average(weights, 1, self.study.weights[rows], keepdims=True)
        return self.outcomes[rows].T + self.residuals[rows] * weights / totals.clip(1e-300)  # type: ignore[no-any-return]


def estimate_propensity(study: Study, fits: Sequence[HeldOut], seed: int) -> Floats:
    """Of a study with two arms: the known one, or the best blend of those at hand."""
    if study.propensity is not None:
        return study.propensity
    candidates = [fit.propensity for fit in fits if fit.propensity is not None]
    candidates += logistic_propensities(study, seed)
    candidates.append(np.full(study.rows, np.average(study.treatment, weights=study.weights)))
    shares = stacking_weights(np.array(candidates) - study.treatment, study.weights)
    return sharpened(study, shares @ candidates)


def estimate_reach(study: Study, arm: int, fits: Sequence[HeldOut], seed: int) -> Floats:
    """Every row's chance of being in this arm or a control."""
    if study.arms == 2:
        return np.ones(study.rows)

    def of_pair(chances: Floats | None) -> Floats | None:
        return None if chances is None else chances[:, 0] + chances[:, arm]

    inside = 1 * np.isin(study.treatment, (0, arm))
    pooled = replace(study, treatment=inside, propensity=of_pair(study.propensity))
    return estimate_propensity(
        pooled, [replace(f, propensity=of_pair(f.propensity)) for f in fits], seed
    )


def _with_empty_regions(study: Study, propensity: Floats, share: float) -> Floats:
    """Each row's propensity, or the share treated in a region around it if that is further out.

    A fitted propensity seldom comes near 0 or 1, even across many patients who all had one arm.
    The regions are runs of similar propensity, and values of a covariate beyond one arm's range.
    """
    # A region starts from enough typical rows to hold one of the rarer arm.
    prior = 1 / min(share, 1 - share)

    def treated_share(treated: Array | int, rows: Array | int) -> Floats:
        return np.asarray((treated + share * prior) / (rows + prior))

    ranks = np.unique(propensity, return_inverse=True)[1]
    counts = np.bincount(ranks, study.weights)
    shares = np.bincount(ranks, study.weights * study.treatment) / counts
    runs = isotonic_regression(shares, weights=counts)
    seen = treated_share(runs.x[runs.blocks[:-1]] * runs.weights, runs.weights)
    seen = seen.repeat(np.diff(runs.blocks))[ranks]
    lowest, highest = np.minimum(propensity, seen), np.maximum(propensity, seen)

    arms = [study.treatment == arm for arm in (0, 1)]
    for term in (term for terms in terms_by_covariate(study) for term in terms):
        for arm, rows in enumerate(arms):
            own = term.values[rows]
            for beyond in term.values < np.fmin.reduce(own), term.values > np.fmax.reduce(own):
                if count := int(beyond.sum()):
                    region = treated_share((1 - arm) * count, count)
                    lowest[beyond] = np.minimum(lowest[beyond], region)
                    highest[beyond] = np.maximum(highest[beyond], region)
    return np.where(lowest / share < (1 - highest) / (1 - share), lowest, highest)
