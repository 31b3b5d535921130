"""Whether a patient has comparable patients in both arms, by covariates and by prognostic score.

The prognostic score is the VAE prior's (μ0, μ1). Overlap of that score is all that the
β-Intact-VAE needs, and it can hold where overlap of the covariates does not.
"""

from dataclasses import dataclass, fields
from typing import Protocol, Self

import numpy as np

from intact_models.arrays import Array, Floats, Integers, Mask, kernel
from intact_models.checkpoint import require_array
from intact_models.study import Study

SCARCE = 0.1
"""An arm is scarce where its chance is under this fraction of its share of the study."""
MIN_NEIGHBOURS = 5
CELL_WIDTH, NOISE_WIDTH = 0.35, 0.1
"""A cell's side in deviations of the score, and its least side in deviations of the residuals."""
SIDE = 2**16
"""Cells along each axis of the grid."""
AROUND = np.add.outer([-SIDE, 0, SIDE], [-1, 0, 1]).ravel()


class Scorer(Protocol):
    """A fitted model whose `outcomes` are a prognostic score. It is given encoded records."""

    def propensity(self, values: Floats) -> Floats: ...

    def outcomes(self, values: Floats) -> Floats: ...


@kernel
def scarce_arms(propensity: Floats, share: float) -> Integers:
    """For each row, the arm that is scarce among patients with its covariates, or -1."""
    arms = np.full(len(propensity), -1)
    for i in range(len(arms)):
        if propensity[i] < SCARCE * share:
            arms[i] = 1
        elif 1 - propensity[i] < SCARCE * (1 - share):
            arms[i] = 0
    return arms


@dataclass(frozen=True)
class ScoreSupport:
    """The cells of a grid over the score in which each arm has patients. It holds no counts."""

    share: Floats
    """The share of the study that was treated."""
    grid: Floats
    """The grid's centre and a cell's side."""
    cells: Integers
    """Ascending: twice each supported cell's number, plus the arm."""

    @classmethod
    def build(cls, study: Study, scores: Floats) -> Self:
        """`scores` is rows × arms, held out."""
        grid, cells, counts, masses = neighbourhoods(study, scores)
        share = np.average(study.treatment, weights=study.weights)
        least = SCARCE * masses.sum(1, keepdims=True) * (1 - share, share)
        supported = (counts >= MIN_NEIGHBOURS) & (masses >= least)
        return cls(np.array(share), grid, (2 * cells[:, None] + (0, 1))[supported])

    def to_arrays(self) -> dict[str, Array]:
        return {f"score_support.{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, state: dict[str, Array]) -> Self:
        """Take those arrays out of `state`."""
        support = cls(*(state.pop(f"score_support.{field.name}") for field in fields(cls)))
        require_array(support.share, "float64", (), 0, 1)
        require_array(support.grid, "float64", (2,))
        require_array(support.cells, "int64", (None,))
        support.holds(np.zeros((1, 2)), np.zeros(1, np.int64))  # so that no patient waits for it
        return support

    def holds(self, scores: Floats, arms: Integers) -> Mask:
        """Whether each row's given arm has patients with a score like its own."""
        return _holds(np.ascontiguousarray(scores, np.float64), arms, self.grid, self.cells)

    def flags(self, scorer: Scorer, values: Floats, scores: Floats | None) -> Mask:
        """Rows by (limited overlap, no support). Scores not given are computed where needed."""
        flags = np.zeros((len(values), 2), bool)
        arms = scarce_arms(scorer.propensity(values), float(self.share))
        if len(rows := (arms >= 0).nonzero()[0]):
            scores = scorer.outcomes(values[rows]) if scores is None else scores[rows]
            flags[rows, 1 - self.holds(scores, arms[rows])] = True
        return flags


def neighbourhoods(study: Study, scores: Floats) -> tuple[Floats, Integers, Floats, Floats]:
    """The grid, its cells that have rows nearby, and each arm's count and weight near each."""
    residuals = study.outcome - scores[np.arange(study.rows), study.treatment]
    spread = np.subtract(*np.quantile(scores, [0.95, 0.05], 0)).max() / 3.29
    side = max(CELL_WIDTH * spread, NOISE_WIDTH * residuals.std(), 1e-6 * study.outcome.std())
    grid = np.array([scores.mean(), side])
    own, places = np.unique(cells_of(scores, grid), return_inverse=True)
    cells, near = np.unique(np.add.outer(own, AROUND), return_inverse=True)
    totals = np.zeros((2, len(cells), 2))
    for total, weights in zip(totals, (None, study.weights), strict=True):
        by_arm = np.bincount(2 * places + study.treatment, weights, 2 * len(own))
        np.add.at(total, near.reshape(len(own), -1), by_arm.reshape(-1, 1, 2))
    return grid, cells, totals[0], totals[1]


@kernel
def cells_of(scores: Floats, grid: Floats) -> Integers:
    cells = np.zeros(len(scores), np.int64)
    for i in range(len(scores)):
        for arm in range(2):
            place = (scores[i, arm] - grid[0]) / grid[1] + SIDE / 2
            cells[i] = cells[i] * SIDE + (int(place) if 1 < place < SIDE - 1 else 1)
    return cells


@kernel
def _holds(scores: Floats, arms: Integers, grid: Floats, cells: Integers) -> Mask:
    keys = 2 * cells_of(scores, grid) + arms
    found = np.zeros(len(keys), np.bool_)
    for i in range(len(keys)):
        place = np.searchsorted(cells, keys[i])
        found[i] = place < len(cells) and cells[place] == keys[i]
    return found
