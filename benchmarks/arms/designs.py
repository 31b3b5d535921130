"""Simulated studies with several arms or several outcomes, whose true levels are known."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from benchmarks.arms.samples import Sample, assign, observe
from benchmarks.arms.untouched import UNTOUCHED
from benchmarks.cases import HELD_OUT_ROWS
from benchmarks.simulations import named, patients

REPLICATIONS = 3


def three_regions(rng: Generator, n: int) -> Sample:
    """The design of Zhou, Athey and Wager: each of three arms is best in one region."""
    x = rng.random((n, 10))
    a, b = x[:, 4], x[:, 6]
    corners = (np.hypot(a / 0.6, b / 0.35) < 1) | (np.hypot((1 - a) / 0.4, (1 - b) / 0.35) < 1)
    region = np.select([(a < 0.6) & (b > 0.35), corners], [0, 2], 1)
    arm = assign(rng, np.log([[0.2, 0.6, 0.2], [0.2, 0.6, 0.2], [0.4, 0.2, 0.4]])[region])
    levels = np.array([[3, 2, 1], [1.5, 2, 1.5], [-1.5, 0, 1.5]])[region]
    return observe(rng, x, arm, levels, rng.normal(0, 2, n))


def _prognosis(x: np.ndarray) -> np.ndarray:
    return x[:, 0] + 0.6 * np.sin(1.5 * x[:, 2]) + 0.7 * x[:, 3] + 0.3 * x[:, 0] * x[:, 6]


def four_doses(rng: Generator, n: int) -> Sample:
    """A trial of doses 0, 1, 2 and 4. The response saturates, and x1 scales it at every dose."""
    x, dose = patients(rng, n, 12), np.array([0, 1, 2, 4])
    effects = np.outer(1.2 + np.tanh(x[:, 1]), dose / (dose + 1.5))
    arm = assign(rng, np.zeros((n, 4)))
    return observe(rng, x, arm, _prognosis(x)[:, None] + effects, rng.normal(size=n))


def four_drugs(rng: Generator, n: int) -> Sample:
    """Each drug, the control too, has its own modifier. Prognosis and modifiers sway the choice."""
    x = patients(rng, n, 12)
    prognosis = _prognosis(x)
    own = [
        0.4 * x[:, 11],
        0.5 + 0.8 * np.tanh(1.5 * x[:, 1]),
        -0.1 + 1.0 * x[:, 8],
        0.9 - 0.8 * np.abs(x[:, 5]),
    ]
    responses = np.column_stack(own)
    arm = assign(rng, np.outer(np.tanh(prognosis), [-0.5, 0.5, 0, 0.3]) + 0.5 * responses)
    return observe(rng, x, arm, prognosis[:, None] + responses, rng.normal(size=n))


def three_binary(rng: Generator, n: int) -> Sample:
    """A drug, whose benefit grows with x1, and the same with a second that helps if x8 is 1."""
    x = patients(rng, n, 12)
    first = -0.5 - 0.6 * np.tanh(x[:, 1])
    shifts = np.column_stack([np.zeros(n), first, first + 0.1 - 0.9 * x[:, 8]])
    arm = assign(rng, np.outer(x[:, 0], [-0.3, 0, 0.3]))
    return observe(rng, x, arm, expit(-0.6 + 0.7 * _prognosis(x)[:, None] + shifts), None)


def no_differences(rng: Generator, n: int) -> Sample:
    """Four arms with one prognosis, which sways the choice among them."""
    x = patients(rng, n, 12)
    prognosis = _prognosis(x)
    arm = assign(rng, np.outer(np.tanh(prognosis), [-0.4, 0, 0.2, 0.4]))
    return observe(rng, x, arm, np.tile(prognosis[:, None], 4), rng.normal(size=n))


def _severity(x: np.ndarray) -> np.ndarray:
    """Rows × arms, from the first four columns. Treatment lowers it, the more so as x1 grows."""
    untreated = 0.6 * x[:, 0] + 0.4 * np.sin(1.5 * x[:, 2]) + 0.5 * x[:, 3]
    return untreated[:, None] - np.outer(0.5 + 0.6 * np.tanh(x[:, 1]), (0, 1))


def _score_and_event(rng: Generator, n: int, shared: bool) -> Sample:
    """A trial with a score, where higher is better, and an event in about 5% of patients.

    Each follows a severity, which has noise of deviation 0.8, and adds its own of 0.6.
    """
    x, arm = patients(rng, n, 15), assign(rng, np.zeros((n, 2)))
    means = np.stack([_severity(x if shared else x[:, 10:]), _severity(x) - 2.05], axis=1)
    noise = rng.normal(0, 0.8, (n, 1 if shared else 2)) + rng.normal(0, 0.6, (n, 2))
    drawn = means[np.arange(n), :, arm] + noise
    outcomes = np.column_stack([-drawn[:, 0], drawn[:, 1] > 0])
    return Sample(x, arm, outcomes, np.stack([-means[:, 0], ndtr(means[:, 1])], axis=1))


def related(rng: Generator, n: int) -> Sample:
    """The score and the event follow one severity, and so share its noise."""
    return _score_and_event(rng, n, shared=True)


def unrelated(rng: Generator, n: int) -> Sample:
    """The event is as in `related`. The score has other covariates, and independent noise."""
    return _score_and_event(rng, n, shared=False)


@dataclass(frozen=True)
class Training:
    """All that a fit is given."""

    x: np.ndarray
    arm: np.ndarray
    outcomes: np.ndarray
    arms: int

    @property
    def covariates(self) -> dict[str, np.ndarray]:
        return named(self.x)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.arms)))


@dataclass(frozen=True)
class Case:
    family: str
    replication: int
    training: Training
    held_out: np.ndarray
    """The covariates of the rows that no fit sees."""
    levels: np.ndarray
    """The truth, as held-out rows × outcomes × arms."""

    @property
    def effects(self) -> np.ndarray:
        """The truth, as held-out rows × outcomes × the arms after the control."""
        return self.levels[..., 1:] - self.levels[..., :1]


@dataclass(frozen=True)
class Family:
    group: str
    """`tuning`, `untouched` for those that tuning never saw, or `alone` for those without peers."""
    simulate: Callable[[Generator, int], Sample]
    rows: int


GROUPS = ("tuning", "untouched")
"""Those that are compared with the peers."""
FAMILIES = {
    simulate.__name__: Family(group, simulate, rows)
    for group, rows, designs in (
        ("tuning", 2000, (three_regions, four_doses, four_drugs, three_binary)),
        ("untouched", 2000, UNTOUCHED),
        ("alone", 2000, (no_differences,)),
        ("alone", 4000, (related, unrelated)),
    )
    for simulate in designs
}


def make_case(name: str, replication: int, rows: int | None = None) -> Case:
    family = FAMILIES[name]
    rows = rows or family.rows
    rng = np.random.default_rng([zlib.crc32(name.encode()), replication])
    sample = family.simulate(rng, rows + HELD_OUT_ROWS)
    seen = (column[:rows] for column in (sample.x, sample.arm, sample.outcomes))
    training = Training(*seen, arms=sample.levels.shape[2])
    return Case(name, replication, training, sample.x[rows:], sample.levels[rows:])


def compared_families(names: list[str]) -> list[str]:
    """The named families or groups, of those with peers (all of them if none is named)."""
    groups = {name: family.group for name, family in FAMILIES.items() if family.group in GROUPS}
    if unknown := set(names) - {*groups, *GROUPS}:
        raise SystemExit(f"Unknown cases {sorted(unknown)}; choose from {[*GROUPS, *groups]}.")
    return [name for name, group in groups.items() if not names or {name, group} & set(names)]
