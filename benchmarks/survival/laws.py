"""Each patient's law of the time to an event: draws from it, and its exact measures."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import log_ndtr

Hazard = Callable[[np.ndarray | float, np.ndarray | int], np.ndarray]
"""Every row's cumulative hazard at a time in an arm, each given once or for every row."""

STEPS = 1000


@dataclass(frozen=True)
class Law:
    event: Hazard
    """It may start above 0, for events at time 0, and may level off, for a cure."""
    competing: Hazard | None = None
    visits: np.ndarray | None = None
    """If given, an event's time is that of the first visit at or after it. The first is at 0."""

    @property
    def causes(self) -> list[Hazard]:
        return [self.event] if self.competing is None else [self.event, self.competing]

    def risks(self, time: float) -> np.ndarray:
        """P(T ≤ time, and it is of the cause), as rows × causes × arms."""
        if self.visits is not None:
            time = self.visits[self.visits <= time][-1]
        if self.competing is None:
            return -np.expm1(-self._hazards(time))
        # Those who leave in a step are shared among the causes by the hazards' increments.
        risks, before = 0.0, np.zeros_like(self._hazards(0.0))
        for point in _grid(time):
            now = self._hazards(point)
            step = (now - before).sum(1, keepdims=True)
            leaving = np.exp(-before.sum(1, keepdims=True)) * -np.expm1(-step)
            risks, before = risks + leaving * (now - before) / np.where(step > 0, step, 1), now
        return risks

    def restricted_mean(self, horizon: float) -> np.ndarray:
        """E[min(T, horizon)] for the time to any event, as rows × arms."""
        if self.visits is None:
            edges = _grid(horizon)
            points = (edges[:-1] + edges[1:]) / 2
        else:
            points = self.visits[self.visits < horizon]
            edges = np.append(points, horizon)
        steps = zip(points, np.diff(edges), strict=True)
        return sum(width * np.exp(-self._hazards(point).sum(1)) for point, width in steps)

    def draw(self, rng: Generator, arm: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, ...]:
        """Times, and causes (0 for censored, 1 or 2), of patients followed until `end`.

        With visits, follow-up ends at the last visit by `end`, and an event found there counts.
        """
        if self.visits is not None:
            end = self.visits[np.searchsorted(self.visits, end, "right") - 1]
        latent = [_reach(cause, arm, rng.exponential(size=len(arm)), end) for cause in self.causes]
        first = np.min(latent, 0)
        time = np.minimum(first, end)
        if self.visits is not None:
            time = self.visits[np.searchsorted(self.visits, time)]
        return time, np.where(np.isfinite(first), np.argmin(latent, 0) + 1, 0)

    def _hazards(self, time: float) -> np.ndarray:
        """Rows × causes × arms."""
        return np.array([[cause(time, arm) for cause in self.causes] for arm in (0, 1)]).T


def _grid(end: float) -> np.ndarray:
    """Finest near 0, where a hazard may be unbounded."""
    return end * np.linspace(0, 1, STEPS + 1) ** 2


def _reach(hazard: Hazard, arm: np.ndarray, level: np.ndarray, end: np.ndarray) -> np.ndarray:
    """When each cumulative hazard reaches its level, by bisection; infinite if not by `end`."""
    low, high = np.zeros(len(arm)), end
    for _ in range(60):
        middle = (low + high) / 2
        reached = hazard(middle, arm) >= level
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    time = np.where(hazard(0.0, arm) >= level, 0, high)
    return np.where(hazard(end, arm) >= level, time, np.inf)


@dataclass(frozen=True)
class Sample:
    x: np.ndarray
    treatment: np.ndarray
    time: np.ndarray
    event: np.ndarray
    competing: np.ndarray | None
    """Never 1 where `event` is. A row with neither is censored."""
    horizon: float
    law: Law


def assign(rng: Generator, propensity: np.ndarray) -> np.ndarray:
    return (rng.random(len(propensity)) < propensity).astype(float)


def follow(
    rng: Generator, x: np.ndarray, t: np.ndarray, law: Law, end: np.ndarray, horizon: float
) -> Sample:
    """Follow each patient until an event, or until they are censored at `end`."""
    time, cause = law.draw(rng, t, end)
    competing = None if law.competing is None else (cause == 2).astype(float)
    return Sample(x, t, time, (cause == 1).astype(float), competing, float(horizon), law)


def log_normal(time: np.ndarray | float, location, scale=1.0) -> np.ndarray:
    """The cumulative hazard of a time whose logarithm is normal."""
    with np.errstate(divide="ignore"):
        return -log_ndtr((location - np.log(time)) / scale)
