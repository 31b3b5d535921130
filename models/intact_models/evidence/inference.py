"""Means and regressions whose standard errors allow for sampling weights and clusters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import norm
from scipy.special import stdtr, stdtrit

from intact_models.arrays import Array, Floats, Integers
from intact_models.evidence.report import Estimate
from intact_models.study import Study

Limits = tuple[float, float]
ANYTHING = (-np.inf, np.inf)


@dataclass(frozen=True)
class Sampling:
    """How some rows were sampled. An influence is each row's term in an estimate's error."""

    weights: Floats
    clusters: Integers | None
    inflation: float = 1.0
    """Multiplies every variance."""

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(study.weights, study.clusters)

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

    def with_error(self, value: float, error: float, limits: Limits = ANYTHING) -> Estimate:
        error *= self.inflation**0.5
        reach = stdtrit(self.freedom, 0.975) * error
        value, low, high = np.clip([value, value - reach, value + reach], *limits).tolist()
        return Estimate(estimate=value, se=error, interval=(low, high))

    def regress(self, columns: Floats, target: Floats) -> list[Estimate]:
        """Least squares on rows × columns, with errors corrected for leverage (HC3)."""
        sizes = np.abs(columns).max(0).clip(1e-300)
        columns = columns / sizes
        weighted = columns * self.weights[:, None]
        levers = weighted @ np.linalg.pinv(columns.T @ weighted, 1e-12, hermitian=True)
        coefficients = target @ levers
        leverage = (levers * columns).sum(1).clip(0, 0.9)
        residuals = (target - columns @ coefficients) / (1 - leverage)
        return [
            self.estimate(coefficient / size, lever * residuals / size)
            for coefficient, lever, size in zip(coefficients, levers.T, sizes, strict=True)
        ]

    def p_above_zero(self, estimate: Estimate) -> float:
        """The one-sided p-value."""
        if not estimate.se:
            return float(estimate.estimate <= 0)
        return float(stdtr(self.freedom, -estimate.estimate / estimate.se))


def effective_size(weights: Floats) -> float:
    """Kish's: the number of equally weighted rows that would be as precise."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def varies(values: Floats, outcome: Floats) -> bool:
    """Whether predictions differ by more than rounding."""
    return bool(values.std() > 1e-5 * outcome.std())
