"""The choices of F, and the chance of an interval under each.

A row is an interval on the scale of a + f. An event lies between the thresholds just before and at
its time, so that ties need nothing special. A censored time lies anywhere above its threshold.
"""

import math

import numpy as np
from scipy.special import expit, ndtr, ndtri

from intact_models.arrays import Floats, kernel

HAZARDS, ODDS, PROBIT = LINKS = range(3)
"""Proportional hazards, proportional odds, and normal errors on some scale of time."""
PROBIT_WIDTH = 1.7
"""It puts the probit on the scale of the others, so that one prior serves them all."""
BEFORE_ALL = -200.0
"""The threshold of a time by which nothing has happened."""
TABLE_START, TABLE_STEP, TABLE_SIZE = -24.0, 1 / 64, 48 * 64


@kernel
def hazard(link: int, u: float) -> tuple[float, float, float]:
    """-log(1 - F(u)), with its slope and its curvature."""
    u = min(max(u, -40.0), 40.0)
    if link == HAZARDS:
        value = math.exp(min(u, 6.0))
        return value * max(u - 5, 1.0), value, value  # straight once it is very large
    if link == ODDS:
        odds = math.exp(u)
        share = odds / (1 + odds)
        return math.log1p(odds), share, share / (1 + odds)
    z = u / PROBIT_WIDTH
    tail = 0.5 * math.erfc(abs(z) / math.sqrt(2))
    value = -math.log(tail) if z > 0 else -math.log1p(-tail)
    slope = math.exp(-z * z / 2) / (math.sqrt(2 * math.pi) * (tail if z > 0 else 1 - tail))
    return value, slope / PROBIT_WIDTH, slope * (slope - z) / PROBIT_WIDTH**2


def threshold(link: int, survival: Floats) -> Floats:
    """The u at which 1 - F is this. No chance at all of lasting gives infinity."""
    with np.errstate(divide="ignore"):
        if link == PROBIT:
            u = -PROBIT_WIDTH * ndtri(survival)
        else:
            u = np.log(np.abs(np.log(survival)) if link == HAZARDS else (1 - survival) / survival)
    return np.maximum(u, BEFORE_ALL)  # type: ignore[no-any-return]


def survival(link: int, u: Floats) -> Floats:
    """1 - F(u)."""
    if link == HAZARDS:
        return np.asarray(np.exp(-np.exp(u.clip(max=40))))
    return np.asarray(expit(-u) if link == ODDS else ndtr(-u / PROBIT_WIDTH))


@kernel
def interval(link: int, low: float, high: float) -> tuple[float, float, float, float, float, float]:
    """Its log chance, the odds of outlasting it, and `hazard`'s derivatives at its two ends."""
    start, slope, curvature = hazard(link, low)
    if high == np.inf:
        return -start, 0.0, slope, curvature, 0.0, 0.0
    end, end_slope, end_curvature = hazard(link, high)
    inside = -math.expm1(-max(end - start, 1e-30))
    return math.log(inside) - start, 1 / inside - 1, slope, curvature, end_slope, end_curvature


@kernel
def interval_terms(intervals: Floats, f: Floats) -> Floats:
    """Each row's log chance, score and information in f. A row is (low, width, link)."""
    terms = np.empty((3, len(f)), np.float32)
    for i in range(len(f)):
        low, link = np.float64(intervals[i, 0]) + f[i], int(intervals[i, 2])
        terms[0, i], terms[1, i], terms[2, i] = _moved(link, low, low + intervals[i, 1], 1.0, 1.0)
    return terms


@kernel
def pace_terms(intervals: Floats, log_pace: Floats) -> Floats:
    """The same in the log of a factor on the interval. A row is (low, width, link, offset)."""
    terms = np.empty((3, len(log_pace)), np.float32)
    for i in range(len(log_pace)):
        pace, link, offset = pace_of(log_pace[i]), int(intervals[i, 2]), intervals[i, 3]
        low = pace * intervals[i, 0]
        high = low + pace * intervals[i, 1]
        found = _moved(link, offset + low, offset + high, low, high if high < np.inf else 0.0)
        terms[0, i], terms[1, i], terms[2, i] = found
    return terms


@kernel
def pace_of(log_pace: float) -> float:
    return math.exp(min(max(np.float64(log_pace), -2.0), 2.0))


@kernel
def _moved(
    link: int, low: float, high: float, speed: float, end_speed: float
) -> tuple[float, float, float]:
    """The log chance, with its score and information as the ends move at these speeds."""
    log_chance, odds, slope, curvature, end_slope, end_curvature = interval(link, low, high)
    rise, bend = end_slope * end_speed - slope * speed, curvature * speed**2
    information = bend - odds * (end_curvature * end_speed**2 - bend) + odds * rise**2 * (1 + odds)
    return log_chance, odds * rise - slope * speed, information


SURVIVAL = np.array(
    [survival(link, TABLE_START + TABLE_STEP * np.arange(TABLE_SIZE + 1)) for link in LINKS]
)


@kernel
def lasting(table: Floats, u: float) -> float:
    """1 - F(u) from one link's row of SURVIVAL, several times as fast as from `hazard`."""
    place = (u - TABLE_START) * (1 / TABLE_STEP)
    if not place > 0:
        return 1.0 if place <= 0 else np.nan
    place = min(place, TABLE_SIZE - 1e-6)
    cell = np.uint32(place)
    return float(table[cell] + (table[cell + np.uint32(1)] - table[cell]) * (place - cell))
