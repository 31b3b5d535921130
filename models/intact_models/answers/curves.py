"""Each arm's risk over time, with its band."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from intact_models.answers.estimates import NORMAL_95, Estimates, Intervals
from intact_models.arrays import Floats
from intact_models.question.outcomes import Outcome
from intact_models.question.question import Question
from intact_models.survival.timeline import Timeline, Timelines

RISKS = slice(0, None, 2)
"""Among a time's measures, the risk of each cause."""
EDGE = 1e-9
MAX_LOG_POWER = 1.5


@dataclass(frozen=True)
class Curves(Intervals):
    """Rows × causes × arms × times. The causes are the event and then, if any, competing ones."""

    times: Floats
    outcome: Outcome

    @classmethod
    def each(cls, estimates: Estimates, question: Question, timelines: Timelines) -> list[Self]:
        """For each outcome that is a time."""
        found, start = [], 0
        for place, timeline in timelines.items():
            levels = estimates.levels.table[:, question.spans[place]]
            if estimates.shapes is None:
                shapes = _enclosing(levels, timeline)
            else:
                own = estimates.shapes[:, start : (start := start + timeline.curves.size)]
                shapes = own.reshape(1, -1, *timeline.curves.shape).astype(float)
            found.append(cls._of(levels[:, RISKS], shapes, timeline, question.outcomes[place]))
        return found

    @classmethod
    def _of(cls, risks: Floats, shapes: Floats, timeline: Timeline, outcome: Outcome) -> Self:
        """They end at the answer's risks and intervals.

        A band is as wide as that interval on the logit scale, and wider at early times, by which
        the arm had few events. It also holds any of the `shapes` after the first.
        """
        ends = risks[:, :, :, None]
        values, *others = through(shapes, ends[..., 0])
        # Shapes that were drawn to their ends one by one may add up to over 1 on the way.
        values /= values.sum(1, keepdims=True).clip(1)
        values = np.maximum.accumulate(values, -1)
        shares = timeline.curves / timeline.curves[..., -1:].clip(EDGE)
        so_far = (timeline.events[..., None] * shares).clip(0.5)
        early = NORMAL_95**2 * (1 / so_far - 1 / so_far[..., -1:])
        centres, last = logit(values.clip(EDGE, 1 - EDGE)), logit(ends.clip(EDGE, 1 - EDGE))
        reach = np.sqrt((last[..., 1:] - last[..., :1]) ** 2 + early[..., None])
        low, high = expit(centres - reach[..., 0]), expit(centres + reach[..., 1])
        low, high = np.min([low, *others], 0), np.max([high, *others], 0)
        # Where no event has been seen yet, the rule of three bounds the risk.
        unseen = 3 * timeline.curves[..., -1:] / timeline.events[..., None] * (timeline.times > 0)
        low = np.maximum.accumulate(np.minimum(low, ends[..., 1]), -1)
        high = np.where(values > 0, high, unseen)
        high[..., -1] = ends[..., 0, 2]
        high = np.minimum.accumulate(high[..., ::-1], -1)[..., ::-1]
        table = Intervals.around(values, np.stack([low, high], -1)).table
        return cls(table, timeline.times, outcome)

    def as_records(self, labels: Sequence[str]) -> list[list[dict[str, object]]]:
        """As the API's `curves`."""
        common = {"outcome": self.outcome.name, "times": self.times.tolist()}
        return [
            [
                common
                | {
                    "measure": measure.name,
                    "arms": {
                        label: {"estimate": curve[:, 0].tolist(), "interval": curve[:, 1:].tolist()}
                        for label, curve in zip(labels, cause, strict=True)
                    },
                }
                for measure, cause in zip(self.outcome.measures[RISKS], row, strict=True)
            ]
            for row in self.table
        ]


def _enclosing(levels: Floats, timeline: Timeline) -> Floats:
    """The arms' own curves, bent to a patient's restricted mean, and to each end of its interval.

    As shares of their last values they are raised to a power, which is found by bisection.
    """
    risks = levels[:, RISKS, :, :1]
    shares = through(timeline.curves, risks.clip(EDGE)) / risks.clip(EDGE)
    lost = timeline.times[-1] - np.moveaxis(levels[:, 1], -1, 0)
    log_powers = np.zeros(lost.shape)
    for step in MAX_LOG_POWER / 2 ** np.arange(1, 10):
        curves = risks * shares ** np.exp(log_powers)[:, :, None, :, None]
        log_powers += step * np.sign(np.diff(curves.sum(2), prepend=0) @ timeline.lost - lost)
    return np.asarray(curves)


def through(curves: Floats, ends: Floats) -> Floats:
    """The curves, with their hazards multiplied so that they finish at `ends`."""
    hazards = -np.log1p(-curves.clip(0, 1 - EDGE))
    even = np.broadcast_to(np.linspace(0, 1, curves.shape[-1]), curves.shape)
    shares = np.divide(hazards, hazards[..., -1:], out=even.copy(), where=hazards[..., -1:] > 0)
    return np.where(shares < 1, -np.expm1(shares * np.log1p(-ends.clip(0, 1 - EDGE))), ends)
