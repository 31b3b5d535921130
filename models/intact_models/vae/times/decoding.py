"""From each cause's f to cumulative incidence, and to the measures of a time."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from intact_models.arrays import Floats, Integers, kernel
from intact_models.storage.checkpoint import require_array
from intact_models.survival.timeline import Timeline
from intact_models.vae.model.arms import sides
from intact_models.vae.times.baseline import Baseline
from intact_models.vae.times.links import LINKS, SURVIVAL, lasting, pace_of


class TimeDecoder(NamedTuple):
    """A member has a hazard for each cause, and its curves come from all of them together."""

    links: Integers
    """Causes × members."""
    thresholds: Floats
    """Causes × members × arms × times, less the anchors."""
    anchors: Floats

    @classmethod
    def of(cls, baselines: Sequence[Sequence[Baseline]], times: Floats, arms: int) -> Self:
        """`baselines` is causes × members."""
        links = [[baseline.link for baseline in cause] for cause in baselines]
        thresholds = [[b.thresholds(b.clock.curve.at(times)) for b in cause] for cause in baselines]
        anchors = np.array([[baseline.anchors for baseline in cause] for cause in baselines])
        relative = np.array(thresholds) - anchors[..., None]
        return cls(np.array(links), *(part.take(sides(arms), 2) for part in (relative, anchors)))

    def checked(self, networks: int, timeline: Timeline) -> Self:
        """Refuse a stored one that would be read out of bounds."""
        causes, arms, times = timeline.curves.shape
        shape = causes, networks // causes
        require_array(self.links, "int64", shape, 0, len(LINKS))
        require_array(self.thresholds, "float64", (*shape, arms, times))
        require_array(self.anchors, "float64", (*shape, arms))
        return self

    def decode(self, latents: Floats, timeline: Timeline, weights: Floats) -> tuple[Floats, Floats]:
        """Members × arms × measures × rows, and the mean curves: rows × causes × arms × times.

        `latents` is (f, log pace) × (causes × members) × arms × rows. The restricted mean is a
        share of the horizon. Without weights there are no curves.
        """
        shape = 2, *self.links.shape, *latents.shape[-2:]
        f, log_pace = np.ascontiguousarray(latents, np.float32).reshape(shape)
        lost = timeline.lost / timeline.times[-1]
        return _decode(f, log_pace, *self, SURVIVAL, lost, timeline.overtaken, weights)


@kernel
def _decode(
    f: Floats,
    log_pace: Floats,
    links: Integers,
    thresholds: Floats,
    anchors: Floats,
    tables: Floats,
    lost: Floats,
    overtaken: Floats,
    weights: Floats,
) -> tuple[Floats, Floats]:
    causes, members, arms, rows = f.shape
    levels = np.empty((members, arms, 1 + causes, rows))
    curves = np.zeros((rows if len(weights) else 0, causes, arms, len(lost)))
    for m, arm in np.ndindex(members, arms):
        table, own = tables[links[0, m]], thresholds[0, m, arm]
        rival_table, rivals = tables[links[-1, m]], thresholds[-1, m, arm]
        for i in range(rows):
            free, unopposed, risk, mean = 1.0, 1.0, 0.0, 1.0
            shift, pace = anchors[0, m, arm] + f[0, m, arm, i], pace_of(log_pace[0, m, arm, i])
            rival_shift = anchors[-1, m, arm] + f[-1, m, arm, i]
            rival_pace = pace_of(log_pace[-1, m, arm, i])
            for k in range(len(lost)):
                left, still = lasting(table, shift + pace * own[k]), 1.0
                if causes > 1:
                    still = lasting(rival_table, rival_shift + rival_pace * rivals[k])
                risk += (free - left) * (unopposed - overtaken[k] * (unopposed - still))
                mean -= (free * unopposed - left * still) * lost[k]
                free, unopposed = left, still
                if len(weights):
                    curves[i, 0, arm, k] += weights[m] * risk
                    if causes > 1:
                        curves[i, 1, arm, k] += weights[m] * (1 - free * unopposed - risk)
            levels[m, arm, 0, i], levels[m, arm, 1, i] = risk, mean
            if causes > 1:
                levels[m, arm, 2, i] = 1 - free * unopposed - risk
    return levels, curves
