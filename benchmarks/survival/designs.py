"""Simulated studies of censored times, whose true curves are known.

The first four are types 1 to 4 of grf's `generate_causal_survival_data`, with the failure time not
truncated. Their horizon is its `Y.max`, except in type 3.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit, gammainc

from benchmarks.cases import HELD_OUT_ROWS
from benchmarks.simulations import named, patients
from benchmarks.survival.laws import Law, Sample, assign, follow, log_normal
from benchmarks.survival.untouched import UNTOUCHED

REPLICATIONS = 4


def _beta_propensity(x: np.ndarray) -> np.ndarray:
    """A quarter of one plus the Beta(2, 4) density."""
    return (1 + 20 * x[:, 0] * (1 - x[:, 0]) ** 3) / 4


def _poisson(control: np.ndarray, shift: np.ndarray) -> Law:
    """A Poisson count exceeds k with probability gammainc(k + 1, mean)."""

    def hazard(time, arm):
        return -np.log(gammainc(time + 1, control + shift * arm))

    return Law(hazard, visits=np.arange(100.0))


def grf_type1(rng: Generator, n: int) -> Sample:
    """Log-normal times, and censoring that depends on the covariates and the arm."""
    x = rng.random((n, 15))
    t, low, root = assign(rng, _beta_propensity(x)), x[:, 0] < 0.5, np.sqrt(x[:, 1])
    control, shift = -1.85 - 0.8 * low + 0.7 * root + 0.2 * x[:, 2], 0.7 - 0.4 * low - 0.4 * root
    law = Law(lambda time, arm: log_normal(time, control + shift * arm))
    leaving = np.exp(-1.75 - 0.5 * root + 0.2 * x[:, 2] + (1.15 + 0.5 * low - 0.3 * root) * t)
    return follow(rng, x, t, law, np.sqrt(rng.exponential(size=n) / leaving), 1.5)


def grf_type2(rng: Generator, n: int) -> Sample:
    """Proportional hazards with one linear interaction, and uniform censoring."""
    x = rng.random((n, 15))
    t = assign(rng, _beta_propensity(x))
    law = Law(lambda time, arm: np.sqrt(time) * np.exp(x[:, 0] + (x[:, 1] - 0.5) * arm))
    return follow(rng, x, t, law, rng.uniform(0, 3, n), 2)


def grf_type3(rng: Generator, n: int) -> Sample:
    """Poisson times near 7. Next to nobody is followed to `Y.max`, 15: the horizon is `y0`."""
    x = rng.random((n, 15))
    t = assign(rng, _beta_propensity(x))
    law = _poisson(x[:, 1] ** 2 + x[:, 2] + 6, 2 * (np.sqrt(x[:, 0]) - 0.3))
    return follow(rng, x, t, law, rng.poisson(12 + np.logaddexp(0, x[:, 2])), 10)


def grf_type4(rng: Generator, n: int) -> Sample:
    """Poisson times near 1, so that many are 0."""
    x = rng.random((n, 15))
    t = assign(rng, expit(x[:, 0]) * expit(x[:, 1]))
    law = _poisson(x[:, 1] + x[:, 2], np.maximum(0, x[:, 0] - 0.3))
    return follow(rng, x, t, law, rng.poisson(1 + np.logaddexp(0, x[:, 2])), 3)


def crossing_hazards(rng: Generator, n: int) -> Sample:
    """An operation: early harm that grows with x0, and late benefit that grows with x5."""
    x = patients(rng, n, 12)
    t = assign(rng, expit(-0.4 * x[:, 0] + 0.4 * x[:, 2]))
    rate = 0.14 * np.exp(0.4 * x[:, 0] + 0.4 * x[:, 2] + 0.4 * x[:, 3] - 0.25 * x[:, 7])
    harm, benefit = 0.3 * expit(2 * x[:, 0] - 0.5), 0.85 * expit(2 * x[:, 5] + 0.5)

    def hazard(time, arm):
        early, late = -np.expm1(-time / 0.2), np.maximum(time - 1, 0)
        return rate * (time - arm * benefit * late) + arm * harm * early

    end = np.minimum(rng.uniform(3, 8, n), rng.exponential(20, n))
    return follow(rng, x, t, Law(hazard), end, 5)


def cured_fraction(rng: Generator, n: int) -> Sample:
    """Treatment cures more of those with a high x1, and delays relapse in those not cured."""
    x = patients(rng, n, 12)
    t = assign(rng, expit(0.5 * x[:, 0] - 0.3 * x[:, 6]))
    odds = -0.4 - 0.8 * x[:, 0] - 0.7 * x[:, 3] + 0.5 * np.tanh(2 * x[:, 2])
    gain, scale = 0.5 + 0.9 * np.tanh(x[:, 1]), 1.3 * np.exp(-0.4 * x[:, 6] - 0.2 * x[:, 0])

    def hazard(time, arm):
        cured = expit(odds + gain * arm)
        return -np.log(cured + (1 - cured) * np.exp(-((time / scale / (1 + 0.25 * arm)) ** 1.5)))

    end = np.minimum(rng.uniform(2, 10, n), rng.exponential(25, n))
    return follow(rng, x, t, Law(hazard), end, 5)


def competing_events(rng: Generator, n: int) -> Sample:
    """Treatment lowers the event's hazard by x1, and raises the competing one's by x5."""
    x = patients(rng, n, 12)
    t = assign(rng, expit(0.4 * x[:, 0] - 0.4 * x[:, 5]))
    event = 0.5 * x[:, 0] + 0.4 * x[:, 3] + 0.3 * np.abs(x[:, 2])
    other = 0.5 * x[:, 5] + 0.25 * x[:, 0] + 0.4 * x[:, 8]
    benefit, harm = 0.45 + 0.5 * np.tanh(x[:, 1]), 0.9 * expit(3 * (x[:, 5] - 0.3))
    law = Law(
        lambda time, arm: 0.1 * time**0.9 * np.exp(event - benefit * arm),
        lambda time, arm: 0.022 * time**1.4 * np.exp(other + harm * arm),
    )
    return follow(rng, x, t, law, np.minimum(rng.uniform(3, 9, n), rng.exponential(20, n)), 5)


def few_events(rng: Generator, n: int) -> Sample:
    """A large trial, timed in days: a hazard ratio of 0.75, and 12 linear prognostic factors."""
    x = patients(rng, n, 15)
    t = assign(rng, np.full(n, 0.5))
    weights = [0.35, 0.2, -0.2, 0.4, 0.2, 0.25, -0.15, 0.2, 0.3, -0.2, 0.15, 0.2, 0, 0, 0]
    rate = 0.0085 / 365 * np.exp(x @ weights)
    law = Law(lambda time, arm: rate * time * 0.75**arm, visits=np.arange(1462.0))
    end = np.minimum(rng.uniform(730, 1461, n), rng.exponential(12000, n))
    return follow(rng, x, t, law, end, 1095)


def no_effect(rng: Generator, n: int) -> Sample:
    """The sicker are treated more often, and the prognosis is not linear."""
    x = patients(rng, n, 15)
    sickness = np.sin(1.5 * x[:, 0]) + 0.6 * np.abs(x[:, 1]) + 0.7 * x[:, 2] * x[:, 3] - 0.5
    t = assign(rng, expit(0.8 * sickness + 0.3 * x[:, 5]))
    rate = 0.11 * np.exp(0.8 * sickness + 0.5 * np.log(x[:, 4]))
    law = Law(lambda time, arm: rate * time**1.2)
    return follow(rng, x, t, law, np.minimum(rng.uniform(2, 8, n), rng.exponential(15, n)), 4)


TUNING = (
    (grf_type1, 2000),
    (grf_type2, 2000),
    (grf_type3, 2000),
    (grf_type4, 2000),
    (crossing_hazards, 2000),
    (cured_fraction, 2000),
    (competing_events, 2000),
    (few_events, 10_000),
    (no_effect, 2000),
)


@dataclass(frozen=True)
class Training:
    """All that a fit is given."""

    x: np.ndarray
    treatment: np.ndarray
    time: np.ndarray
    event: np.ndarray
    competing: np.ndarray | None
    horizon: float

    @property
    def covariates(self) -> dict[str, np.ndarray]:
        return named(self.x)


@dataclass(frozen=True)
class Case:
    family: str
    replication: int
    training: Training
    held_out: np.ndarray
    """The covariates of the rows that no fit sees."""
    law: Law
    """Of the training rows, then the held-out rows."""

    def risks(self, time: float) -> np.ndarray:
        """The true risks by `time`, as held-out rows × causes (event[, competing]) × arms."""
        return self.law.risks(time)[-len(self.held_out) :]

    def truth(self) -> np.ndarray:
        """Held-out rows × (risk, restricted mean[, competing risk]) × (arms, then effect)."""
        risks = self.risks(self.training.horizon)
        mean = self.law.restricted_mean(self.training.horizon)[-len(self.held_out) :]
        levels = np.insert(risks, 1, mean, axis=1)
        return np.concatenate([levels, np.diff(levels)], axis=2)


@dataclass(frozen=True)
class Family:
    group: str
    """`tuning`, or `untouched` for simulations that tuning never saw."""
    simulate: Callable[[Generator, int], Sample]
    rows: int


FAMILIES = {
    simulate.__name__: Family(group, simulate, rows)
    for group, designs in (("tuning", TUNING), ("untouched", UNTOUCHED))
    for simulate, rows in designs
}


def make_case(name: str, replication: int, rows: int | None = None) -> Case:
    family = FAMILIES[name]
    rows = rows or family.rows
    rng = np.random.default_rng([zlib.crc32(name.encode()), replication])
    sample = family.simulate(rng, rows + HELD_OUT_ROWS)
    columns = (sample.x, sample.treatment, sample.time, sample.event, sample.competing)
    seen = (None if column is None else column[:rows] for column in columns)
    return Case(name, replication, Training(*seen, sample.horizon), sample.x[rows:], sample.law)


def load_cases(names: list[str], replications: int = REPLICATIONS) -> Iterator[Case]:
    """The cases of the named families or groups (all of them if none is named)."""
    groups = sorted({family.group for family in FAMILIES.values()})
    if unknown := set(names) - {*FAMILIES, *groups}:
        raise SystemExit(f"Unknown cases {sorted(unknown)}; choose from {[*groups, *FAMILIES]}.")
    for name, family in FAMILIES.items():
        if not names or name in names or family.group in names:
            for replication in range(replications):
                yield make_case(name, replication)
