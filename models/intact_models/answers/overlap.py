"""Whether a patient has comparable patients in both arms, by covariates and by prognostic score.

The prognostic score is the VAE prior's (μ0, μ1). Overlap of that score is all that the
β-Intact-VAE needs, and it can hold where overlap of the covariates does not.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from intact_models.answers.model import Model
from intact_models.arrays import Floats, Integers, Mask, kernel
from intact_models.data.study import Study
from intact_models.storage.checkpoint import require_array

OVERLAP_FLAGS = "limited_overlap", "no_support"
SCARCE = 0.1
"""An arm is scarce where its chance is under this fraction of its share of the study."""
MIN_NEIGHBOURS = 5
CELL_WIDTH, NOISE_WIDTH = 0.35, 0.1
"""A cell's side in deviations of the score, and its least side in deviations of the residuals."""
SIDE = 2**16
"""Cells along each axis of the grid."""
AROUND = np.add.outer([-SIDE, 0, SIDE], [-1, 0, 1]).ravel()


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
class ScoreGrid:
    """The cells of a grid over the score in which each arm has patients. It holds no counts."""

    share: Floats
    """The share of the study that was treated."""
    frame: Floats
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

    def holds(self, scores: Floats, arms: Integers) -> Mask:
        """Whether each row's given arm has patients with a score like its own."""
        return _holds(np.ascontiguousarray(scores, np.float64), arms, self.frame, self.cells)


@dataclass(frozen=True)
class OverlapFlags:
    scorer: Model
    """Its propensity tells where an arm is scarce, and its `outcomes` are the score."""
    grids: tuple[ScoreGrid, ...]
    """For each arm but the control, over its score and the control's."""

    @classmethod
    def build(cls, scorer: Model, study: Study, scores: Floats) -> Self:
        grids = (
            ScoreGrid.build(study.pair(arm), scores[study.pair_rows(arm)][:, [0, arm]])
            for arm in range(1, study.arms)
        )
        return cls(scorer, tuple(grids))

    def checked(self, record: Floats) -> Self:
        """Refuse a stored one that cannot flag. Trying it also spares the first patient a wait."""
        for grid in self.grids:
            require_array(grid.share, "float64", (), 0, 1)
            require_array(grid.frame, "float64", (2,))
            require_array(grid.cells, "int64", (None,))
            grid.holds(self.scorer.outcomes(record[None]), 1 * self.scarce(record[None])[:, 0])
        return self

    @cached_property
    def _limits(self) -> Floats:
        odds = np.array([1, *(grid.share / (1 - grid.share) for grid in self.grids)])
        return np.asarray(SCARCE * odds / odds.sum())

    def scarce(self, values: Floats) -> Mask:
        """Rows × arms."""
        chances = self.scorer.propensity(values)
        return (chances if chances.ndim > 1 else np.array([1 - chances, chances]).T) < self._limits

    def flag(self, values: Floats, scores: Floats | None) -> Mask:
        """Rows × arms × `OVERLAP_FLAGS`. Scores that are not given are computed where needed."""
        scarce = self.scarce(values)
        flags = np.zeros((*scarce.shape, len(OVERLAP_FLAGS)), bool)
        if scarce.any():
            rows = np.flatnonzero(scarce.any(1))
            scores = self.scorer.outcomes(values[rows]) if scores is None else scores[rows]
            for arm in np.flatnonzero(scarce.any(0)).tolist():
                own, other = scarce[rows, arm], max(arm, 1)
                side = np.full(own.sum(), min(arm, 1))
                held = self.grids[other - 1].holds(scores[own][:, [0, other]], side)
                flags[rows[own], arm, 1 - held] = True
        return flags


def neighbourhoods(study: Study, scores: Floats) -> tuple[Floats, Integers, Floats, Floats]:
    """The grid, its cells that have rows nearby, and each arm's count and weight near each.

    Only the rows that have an outcome count.
    """
    outcome, observed = study.measured[:, 0], ~np.isnan(study.outcome)
    residuals = outcome - scores[np.arange(study.rows), study.treatment]
    spread = np.subtract(*np.quantile(scores, [0.95, 0.05], 0)).max() / 3.29
    side = max(CELL_WIDTH * spread, NOISE_WIDTH * np.nanstd(residuals), 1e-6 * np.nanstd(outcome))
    grid = np.array([scores.mean(), side])
    own, places = np.unique(cells_of(scores, grid), return_inverse=True)
    cells, near = np.unique(np.add.outer(own, AROUND), return_inverse=True)
    totals = np.zeros((2, len(cells), 2))
    for total, weights in zip(totals, (observed, observed * study.weights), strict=True):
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
