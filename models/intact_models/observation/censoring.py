"""Each row's measures of a time, corrected for censoring.

With G the chance of staying uncensored, a row's weight w(t) is 1 / G while it is followed, stays
as it is after an event, and is 0 after censoring. Its mean is 1 throughout. The corrected outcome
is w(horizon) × the outcome, less the sum over time of w's changes × Q(t), the expected outcome of
those who have had no event by then. Its mean is right if either G or Q is.
"""

from typing import NamedTuple

import numpy as np

from intact_models.arrays import Floats
from intact_models.data.study import Study
from intact_models.observation.nuisance import Nuisance
from intact_models.question.outcomes import CAUSES, CENSORED
from intact_models.survival.timeline import Timeline
from intact_models.vae.times.decoding import TimeDecoder
from intact_models.vae.times.links import survival

FLOOR = 0.05
"""A chance of being observed counts as at least this."""
CELLS, CHUNK = 16, 4096


class Followed(NamedTuple):
    corrected: Floats
    """Rows × (each cause's risk by each of the times, then the time lost by the horizon)."""
    expected: Floats
    """The same, as the covariates and the arm predict it."""
    chances: Floats
    """Each row's chance of staying uncensored up to the horizon."""
    weights: Floats
    """w(horizon)."""


def follow(study: Study, nuisance: Nuisance, times: Floats) -> Followed:
    """`times` end at the horizon. A row without a time counts as censored at 0."""
    assert study.status is not None
    time, status, arm, horizon = (
        np.nan_to_num(study.outcome),
        study.status,
        study.treatment,
        times[-1],
    )
    censorings = study.outcome[(status == CENSORED) & (study.outcome < horizon)]
    edges, middles = _cells(np.sort(censorings), times)
    timeline = Timeline.of(study.observed, np.union1d(edges, middles))
    at_times, at_middles = timeline.times.searchsorted(times), timeline.times.searchsorted(middles)
    hazards = [nuisance.hazard(cause) for cause in CAUSES[: study.causes]]
    decoder = TimeDecoder.of([[baseline] for baseline, _, _ in hazards], timeline.times, 2)
    f = np.array([own for _, own, _ in hazards], np.float32)[:, None].repeat(2, 1)
    staying = _Staying.of(study, nuisance, edges, bool(len(censorings)))

    shape = study.rows, study.causes * len(times) + 1
    found = Followed(
        np.empty(shape, np.float32), np.empty(shape, np.float32), *np.empty((2, len(arm)))
    )
    for start in range(0, study.rows, CHUNK):
        rows = slice(start, start + CHUNK)
        own_time, own_status = time[rows, None], status[rows, None]
        by_arm = decoder.decode(np.array([f[..., rows], 0 * f[..., rows]]), timeline, np.ones(1))[1]
        risks = by_arm[np.arange(len(by_arm)), :, arm[rows]]
        lost = (np.diff(risks.sum(1), prepend=0) * timeline.lost).cumsum(1)
        chances, at_end = staying.chances(rows, arm)
        after = (own_status != CENSORED) / at_end.clip(FLOOR)
        weights = np.where(own_time >= edges, 1 / chances.clip(FLOOR), after)
        changes = np.diff(weights) / (1 - risks.sum(1)[:, at_middles]).clip(1e-6)

        columns = []
        seen = [(own_status == cause) & (own_time <= times) for cause in CAUSES]
        for curve, outcome, ends in (
            *((risks[:, c], seen[c], slice(None)) for c in range(study.causes)),
            (lost, (horizon - own_time).clip(0), slice(-1, None)),
        ):
            passed, expected = edges.searchsorted(times[ends]), curve[:, at_times[ends]]
            owed, past = (_sums(changes * part)[:, passed] for part in (1, curve[:, at_middles]))
            columns.append((weights[:, passed] * outcome - expected * owed + past, expected))
        found.corrected[rows], found.expected[rows] = np.concatenate(columns, -1)
        found.chances[rows], found.weights[rows] = chances[:, -1], weights[:, -1]
    return found


class _Staying(NamedTuple):
    """G, as a model of the hazard of being censored."""

    link: int
    thresholds: Floats
    """Arms × just before each edge."""
    f: Floats
    lows: Floats
    """Each row's threshold just before its own time."""

    @classmethod
    def of(cls, study: Study, nuisance: Nuisance, edges: Floats, censored: bool) -> "_Staying":
        if not censored:
            never = np.full(study.rows, -np.inf)
            return cls(0, np.zeros((2, len(edges))), never, never)
        baseline, f, lows = nuisance.hazard(CENSORED)
        return cls(baseline.link, baseline.thresholds(baseline.clock.curve.before(edges)), f, lows)

    def chances(self, rows: slice, arm: np.ndarray) -> tuple[Floats, Floats]:
        """Just before each edge, and just before each row's own time."""
        f, ends = self.f[rows, None], (self.thresholds[arm[rows]], self.lows[rows, None])
        return survival(self.link, ends[0] + f), survival(self.link, ends[1] + f)


def _cells(censorings: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Edges that include the times, and the typical time of censoring from each to the next."""
    picks = np.arange(CELLS if len(censorings) else 0) * len(censorings) // CELLS
    edges = np.union1d([0, *times], censorings[picks])
    starts = censorings.searchsorted(edges)
    middles, filled = edges[:-1].copy(), np.diff(starts) > 0
    middles[filled] = censorings[((starts[:-1] + starts[1:]) // 2)[filled]]
    return edges, middles


def _sums(values: Floats) -> Floats:
    """Of the columns before each column, and of all."""
    return np.pad(values.cumsum(1), [(0, 0), (1, 0)])
