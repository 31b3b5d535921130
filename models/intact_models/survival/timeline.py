"""The few times at which curves are kept, and what a study shows of the time between them."""

from typing import NamedTuple, Self

import numpy as np

from intact_models.arrays import Floats, Mask
from intact_models.data.small_counts import MIN_COUNT, safe_steps
from intact_models.data.study import Study
from intact_models.question.outcomes import CAUSES, CENSORED
from intact_models.storage.checkpoint import require, require_array
from intact_models.survival.kaplan_meier import KaplanMeier

EVEN_STEPS, QUANTILES = 10, 12
MAX_TIMES = 200


class Timeline(NamedTuple):
    """A cell ends at each time, and includes it. The first holds only time 0."""

    times: Floats
    """Round numbers, from 0 to the horizon."""
    lost: Floats
    """For each cell, the mean time from an event in it to the horizon."""
    overtaken: Floats
    """For each cell, the chance that a competing event comes first, if both would fall in it."""
    curves: Floats
    """Causes × arms × times: the unadjusted incidence, drawn straight across small counts."""
    events: Floats
    """Causes × arms: roughly how many there are by the horizon."""

    @classmethod
    def of(cls, study: Study, times: Floats | None = None) -> Self:
        """Of a study in which every row has a time. Without `times` they are chosen."""
        horizon, time, status = study.question.outcome.horizon, study.outcome, study.status
        assert horizon is not None
        assert status is not None
        ended = (status != CENSORED) & (time <= horizon)
        times = round_times(time[ended], horizon) if times is None else times

        def steps(rows: slice | Mask) -> tuple[Floats, Floats, Floats]:
            """The times of events, causes × those of incidence, and the chance of no rival yet."""
            own = time[rows], status[rows], study.weights[rows]
            event, rival = (KaplanMeier.of(*own, cause) for cause in CAUSES)
            at = np.unique(time[rows][ended[rows]])
            rises = [
                (event.before(at) - event.at(at)) * rival.before(at),
                (rival.before(at) - rival.at(at)) * event.at(at),
            ]
            return at, np.array(rises), np.array([event.at(times), rival.at(times)])

        def by_cell(at: Floats, values: Floats) -> Floats:
            return np.array([np.bincount(times.searchsorted(at), v, len(times)) for v in values])

        at, rises, (event, rival) = steps(slice(None))
        first, mass, timed = by_cell(at, np.array([rises[0], rises.sum(0), rises.sum(0) * at]))
        middles = times - np.diff(times, prepend=0) / 2
        means = np.divide(timed, mass, out=middles, where=mass > 0)
        falls, rival_falls = -np.diff([event, rival], prepend=1)
        both, unopposed = falls * rival_falls, falls * (rival + rival_falls)
        overtaken = np.divide(unopposed - first, both, out=0 * both, where=both > 1e-12).clip(0, 1)
        arms = [study.treatment == arm for arm in range(study.arms)]
        curves, events = (
            np.empty((study.causes, len(arms), len(times))),
            np.empty((study.causes, len(arms))),
        )
        for arm, rows in enumerate(arms):
            crude = by_cell(*steps(rows)[:2]).cumsum(1)
            for c, cause in enumerate(CAUSES[: study.causes]):
                own = time[ended & rows & (status == cause)]
                events[c, arm] = MIN_COUNT * (len(own) // MIN_COUNT + 1)
                if len(own) < MIN_COUNT:
                    curves[c, arm] = times / horizon * events[c, arm] / rows.sum()
                else:
                    safe = safe_times(own, times)
                    curves[c, arm] = np.interp(times, [-1e-9, *times[safe]], [0, *crude[c, safe]])
        return cls(times, (horizon - means).clip(0), overtaken, curves, events)

    def checked(self, causes: int, arms: int) -> Self:
        """Refuse a stored one that would be read out of bounds."""
        require(0 < (count := len(self.times)) <= MAX_TIMES)
        for array in self.times, self.lost, self.overtaken:
            require_array(array, "float64", (count,), 0, np.inf)
        require_array(self.curves, "float64", (causes, arms, count), 0, 2)
        require_array(self.events, "float64", (causes, arms), 1, np.inf)
        return self


Timelines = dict[int, Timeline]
"""By the place of each outcome that is a time."""


def round_times(events: Floats, horizon: float) -> Floats:
    """Even steps, and more where events crowd. Two digits keep each from being a patient's."""
    inner = np.append(
        np.linspace(0, horizon, EVEN_STEPS, endpoint=False),
        np.quantile(events, np.arange(1, QUANTILES + 1) / (QUANTILES + 0.5)) if len(events) else [],
    )
    rounded = np.array([float(f"{time:.2g}") for time in inner])
    times = np.unique(np.append(rounded[rounded < horizon], horizon))
    return np.union1d(times[safe_times(events, times)], [0, horizon])


def safe_times(events: Floats, times: Floats) -> Mask:
    """The times at which a curve can be shown, with no step that is a small count of events."""
    return np.array(safe_steps(np.sort(events).searchsorted(times, "right").tolist()))
