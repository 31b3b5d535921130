"""Means and regressions whose standard errors allow for sampling weights and clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import norm
from scipy.special import stdtr, stdtrit

from intact_models.arrays import Array, Floats, Integers
from intact_models.evidence.parts import Estimate
from intact_models.question.measures import ANYTHING, Limits

MAX_LEVERAGE = 0.9


@dataclass(frozen=True)
class Sampling:
    """How some rows were sampled. An influence is each row's term in an estimate's error."""

    weights: Floats
    clusters: Integers | None
    inflation: float = 1.0
    """Multiplies every variance."""

    def __getitem__(self, rows: Array) -> "Sampling":
        clusters = self.clusters
        if clusters is not None:
            clusters = np.unique(clusters[rows], return_inverse=True)[1]
        return Sampling(self.weights[rows], clusters, self.inflation)

    @cached_property
    def units(self) -> int:
        return len(self.weights) if self.clusters is None else int(self.clusters.max()) + 1

    @cached_property
    def freedom(self) -> float:
        """Degrees of freedom. A few heavy clusters count as few, however many light ones exist."""
        return max(effective_size(self.by_unit(self.weights)) - 1, 1)

    def by_unit(self, values: Floats) -> Array:
        return values if self.clusters is None else np.bincount(self.clusters, values)

    def average(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))

    def linearised(self, values: Array, emphasis: Array | float = 1.0) -> tuple[float, Floats]:
        """The mean of `values`, with the weights times `emphasis`, and its influence."""
        shares = self.weights * emphasis
        shares = shares / shares.sum()
        mean = float((shares * values).sum())
        return mean, shares * (values - mean)

    def mean(self, values: Array, limits: Limits = ANYTHING) -> Estimate:
        return self.estimate(*self.linearised(values), limits)

    def estimate(
        self, value: float, influence: Floats, limits: Limits = ANYTHING, bias: float = 0.0
    ) -> Estimate:
        """`bias` is the likely size of an error that sampling does not account for."""
        error = norm(self.by_unit(influence)) * (1 + 1 / self.freedom) ** 0.5
        return self.with_error(value, float(np.hypot(error, bias)), limits)

    def with_error(
        self, value: float, error: float, limits: Limits = ANYTHING, freedom: float = np.inf
    ) -> Estimate:
        error *= self.inflation**0.5
        reach = stdtrit(min(self.freedom, freedom), 0.975) * error
        value, low, high = np.clip([value, value - reach, value + reach], *limits).tolist()
        return Estimate(estimate=value, se=error, interval=(low, high))

    def regress(self, columns: Floats, target: Floats) -> list[Estimate]:
        """Least squares on rows × columns. Errors are those of leaving each unit out (HC3)."""
        sizes = np.abs(columns).max(0).clip(1e-300)
        roots = np.sqrt(self.weights)
        basis, lengths, turn = np.linalg.svd(columns / sizes * roots[:, None], full_matrices=False)
        used = lengths > 1e-6 * lengths[0]
        basis, back = basis[:, used], turn[used] / lengths[used, None] / sizes
        fitted = (target * roots) @ basis
        moves = _moves(basis, target * roots - basis @ fitted, self.clusters) @ back
        errors = np.linalg.norm(moves, axis=0) * (1 + 1 / self.freedom) ** 0.5
        # A coefficient that rests on a few clusters has few degrees of freedom.
        freedoms = [
            np.inf if self.clusters is None else effective_size(self.by_unit(lever**2) + 1e-100)
            for lever in (basis @ (back * sizes)).T
        ]
        return [
            self.with_error(coefficient, error, freedom=freedom)
            for coefficient, error, freedom in zip(fitted @ back, errors, freedoms, strict=True)
        ]

    def p_above_zero(self, estimate: Estimate) -> float:
        """The one-sided p-value."""
        if not estimate.se:
            return float(estimate.estimate <= 0)
        return float(stdtr(self.freedom, -estimate.estimate / estimate.se))


def _moves(basis: Floats, residuals: Floats, clusters: Integers | None) -> Floats:
    """Units × orthonormal columns: how the coefficients change when each unit is left out."""
    if clusters is None:
        leverage = (basis**2).sum(1).clip(0, MAX_LEVERAGE)
        return np.asarray(basis * (residuals / (1 - leverage))[:, None])
    order, sizes, moves = np.argsort(clusters, kind="stable"), np.bincount(clusters), []
    for size in np.unique(sizes):  # clusters of one size are solved together
        rows = order[sizes[clusters[order]] == size].reshape(-1, size)
        left, lengths, right = np.linalg.svd(basis[rows], full_matrices=False)
        gains = lengths / (1 - (lengths**2).clip(0, MAX_LEVERAGE))
        moves.append(np.einsum("cr,crk,ck,ckj->cj", residuals[rows], left, gains, right))
    return np.concatenate(moves)


def effective_size(weights: Floats) -> float:
    """Kish's: the number of equally weighted rows that would be as precise."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def varies(values: Floats, outcome: Floats) -> bool:
    """Whether predictions differ by more than rounding."""
    return bool(values.std() > 1e-5 * outcome.std())
