"""a_arm(t): each arm's thresholds.

The Kaplan-Meier curve of all rows gives time a scale on which a is nearly a straight line. So a is
a line in a few segments on that scale, and its slopes may differ between the arms as far as the
data shows that they do. Then hazards are not proportional, and curves may cross.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from intact_models.arrays import Floats, Integers, kernel
from intact_models.question.outcomes import CENSORED
from intact_models.survival.kaplan_meier import TURNS, KaplanMeier
from intact_models.vae.times.links import LINKS, interval, pace_of, threshold
from intact_models.vae.tuning import TUNING

SEGMENTS = TUNING.segments
LEVEL, STRETCH = SEGMENTS, SEGMENTS + 1
"""Among an arm's parameters, after its segments' log slopes: a constant, and a factor on f."""


@dataclass(frozen=True)
class Clock:
    """Where each row lies on the scale of time, for one way of ending."""

    curve: KaplanMeier
    ends: Floats
    """Links × rows × (low, high)."""
    knots: Floats
    """Links × the segments' ends."""

    @classmethod
    def of(cls, time: Floats, status: Integers, weights: Floats, ending: int, until: float) -> Self:
        """Follow-up is cut at `until`. Censoring at that very time takes nothing away."""
        curve = KaplanMeier.of(time, status, weights, ending, spare=0.5)
        steps = curve.times.searchsorted(until, "left" if ending == CENSORED else "right")
        curve = KaplanMeier(curve.times[:steps], curve.survival[: steps + 1])
        before, after = curve.before(time), curve.at(time)
        ended = (status == ending) & (after < before)
        low = np.where(ended | (TURNS[status] < TURNS[ending]), before, after)
        survival = np.column_stack([low, after * ended])
        seen = after[ended & (weights > 0)]
        shares = 1 - np.arange(1, SEGMENTS) / SEGMENTS
        inner = np.quantile(seen if len(seen) else 0.5, shares, method="nearest")
        knots = [[-np.inf, *threshold(link, inner), np.inf] for link in LINKS]
        return cls(curve, np.array([threshold(link, survival) for link in LINKS]), np.array(knots))


class Sample(NamedTuple):
    """The first rows of a clock, as a fit sees them."""

    arm: Integers
    weights: Floats
    f: Floats
    log_pace: Floats


@dataclass(frozen=True)
class Baseline:
    clock: Clock
    link: int
    parameters: Floats
    """Arms × parameters."""

    @classmethod
    def start(cls, clock: Clock, link: int) -> Self:
        return cls(clock, link, np.zeros((2, SEGMENTS + 2)))

    @property
    def anchors(self) -> Floats:
        """Each arm's threshold at the middle knot, which is the same at any pace."""
        return np.asarray(self.clock.knots[self.link, SEGMENTS // 2] + self.parameters[:, LEVEL])

    def intervals(self, arm: Integers, log_pace: Floats | None = None, start: int = 0) -> Floats:
        """(low, width, link) for the clock's rows from `start` on, whose arms are given."""
        return self.at(self.clock.ends[:, start : start + len(arm)], arm, log_pace)

    def at(self, ends: Floats, arm: Integers, log_pace: Floats | None = None) -> Floats:
        """The same for any `ends` on the clock's scale."""
        log_pace = np.zeros(len(arm), np.float32) if log_pace is None else log_pace
        knots, own = self.clock.knots[self.link], np.ascontiguousarray(ends[self.link])
        return _intervals(self.link, knots, self.parameters, self.anchors, own, arm, log_pace)

    def thresholds(self, survival: Floats) -> Floats:
        """Arms × the times at which the clock's curve has these values, at the usual pace."""
        ends = np.tile(threshold(self.link, survival)[:, None], (len(LINKS), 1, 2))
        return np.array([self.at(ends, np.full(len(survival), arm))[:, 0] for arm in (0, 1)])

    def refit(self, sample: Sample, steps: int, stretch: bool = False) -> "Refit":
        """Newton's steps to the posterior mean. With `stretch`, f may be multiplied as well."""
        knots, ends = self.clock.knots[self.link], self.clock.ends[self.link]
        parameters, priors = (
            self.parameters * (np.arange(SEGMENTS + 2) != STRETCH),
            _priors(stretch),
        )
        for _ in range(steps):
            log_chance, score, information = _equations(self.link, knots, parameters, ends, *sample)
            flat = parameters.ravel()
            target = score + information @ flat
            systems = np.eye(len(flat)) + priors @ information
            covariances = np.linalg.solve(systems, priors)
            means = covariances @ target
            evidence = (means @ target - np.linalg.slogdet(systems)[1]) / 2
            chances = softmax(evidence + np.log(TUNING.bend_chances))
            step = chances @ means - flat
            parameters = (flat + step / max(np.abs(step).max(), 1)).reshape(2, -1)
        log_evidence = log_chance - flat @ (score + target) / 2 + chances @ evidence
        fitted = replace(self, parameters=parameters)
        return Refit(fitted, float(log_evidence), chances, means - chances @ means, covariances)


class Refit(NamedTuple):
    baseline: Baseline
    log_evidence: float
    chances: Floats
    """Of each prior on how the arms differ. The next two are the posterior under each."""
    offsets: Floats
    covariances: Floats

    def draw(self, rng: Generator) -> Baseline:
        """Other slopes, with the levels that suit them. The draws of f vary the levels."""
        chosen, parameters = rng.choice(len(self.chances), p=self.chances), self.baseline.parameters
        covariance, slopes = self.covariances[chosen], np.tile(np.arange(SEGMENTS + 2) < LEVEL, 2)
        sizes, axes = np.linalg.eigh(covariance[slopes][:, slopes])
        normal = rng.normal(size=len(sizes)) * (sizes > 1e-9) / np.sqrt(sizes.clip(1e-9))
        move = self.offsets[chosen] + covariance[:, slopes] @ axes @ normal
        return replace(self.baseline, parameters=parameters + move.reshape(2, -1))


@cache
def _priors(stretch: bool) -> Floats:
    """The parameters' covariance, for each size that the arms' difference in slopes may have."""
    places = np.arange(SEGMENTS)
    smooth = TUNING.segment_likeness ** np.abs(places - places[:, None])
    shared, bend, own = np.zeros((3, SEGMENTS + 2, SEGMENTS + 2))
    shared[:LEVEL, :LEVEL] = 1 + TUNING.slope_wiggle**2 * smooth
    bend[:LEVEL, :LEVEL], own[LEVEL, LEVEL], shared[STRETCH, STRETCH] = smooth, 25, stretch
    base = np.kron(np.ones((2, 2)), shared) + np.kron(np.eye(2), own)
    sides = np.outer((-0.5, 0.5), (-0.5, 0.5))
    return np.array([base + size**2 * np.kron(sides, bend) for size in TUNING.bend_sizes])


@kernel
def _rises(knots: Floats, slopes: Floats, pace: float, place: float, out: Floats) -> float:
    """Writes each segment's rise from the middle knot to this place, and gives their sum."""
    total = 0.0
    for k in range(SEGMENTS):
        run = min(max(place, knots[k]), knots[k + 1]) - knots[k + (k < SEGMENTS // 2)]
        out[k] = pace * slopes[k] * run
        total += out[k]
    return total


@kernel
def _intervals(
    link: int,
    knots: Floats,
    parameters: Floats,
    anchors: Floats,
    ends: Floats,
    arm: Integers,
    log_pace: Floats,
) -> Floats:
    found, rises = np.empty((len(arm), 3), np.float32), np.empty(SEGMENTS)
    slopes = np.exp(parameters)
    for i in range(len(arm)):
        pace = pace_of(log_pace[i])
        low = _rises(knots, slopes[arm[i]], pace, ends[i, 0], rises)
        found[i, 0], found[i, 2] = low + anchors[arm[i]], link
        found[i, 1] = _rises(knots, slopes[arm[i]], pace, ends[i, 1], rises) - low
    return found


@kernel
def _equations(
    link: int,
    knots: Floats,
    parameters: Floats,
    ends: Floats,
    arm: Integers,
    weights: Floats,
    f: Floats,
    log_pace: Floats,
) -> tuple[float, Floats, Floats]:
    """The log-likelihood, and its score and information in the parameters, arm after arm."""
    size, slopes = SEGMENTS + 2, np.exp(parameters)
    total, score, information = 0.0, np.zeros(2 * size), np.zeros((2 * size, 2 * size))
    start, end, inside = np.ones((3, size))
    for i in range(len(f)):
        if not weights[i]:
            continue
        t, weight, pace = arm[i], weights[i], pace_of(log_pace[i])
        start[STRETCH] = end[STRETCH] = f[i] * slopes[t, STRETCH]
        shift = knots[SEGMENTS // 2] + parameters[t, LEVEL] + start[STRETCH]
        ended = ends[i, 1] < np.inf
        low = shift + _rises(knots, slopes[t], pace, ends[i, 0], start)
        high = shift + _rises(knots, slopes[t], pace, ends[i, 1], end) if ended else np.inf
        log_chance, odds, slope, curvature, end_slope, end_curvature = interval(link, low, high)
        total += weight * log_chance
        for j in range(size):
            inside[j] = end_slope * end[j] - slope * start[j]
            score[t * size + j] += weight * (odds * inside[j] - slope * start[j])
        for j in range(size):
            a, b = (
                weight * curvature * (1 + odds) * start[j],
                weight * odds * end_curvature * end[j],
            )
            c, row = weight * odds * (1 + odds) * inside[j], information[t * size + j, t * size :]
            for k in range(size):
                row[k] += a * start[k] - b * end[k] + c * inside[k]
    return total, score, information
