"""The product-limit estimate, and each row's part in it.

At one time, the event comes first, then competing events, and censoring last.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from intact_models.arrays import Floats, Integers, Mask
from intact_models.question.outcomes import CENSORED, COMPETING, EVENT

TURNS = np.empty(3, np.int64)
"""By status: its place among the rows that end at one time."""
TURNS[[EVENT, COMPETING, CENSORED]] = range(3)


@dataclass(frozen=True)
class KaplanMeier:
    """The chance of lasting without one way of ending, if the other ways were not there."""

    times: Floats
    """Those at which it steps."""
    survival: Floats
    """Before the first of them, and after each."""

    @classmethod
    def of(
        cls, time: Floats, status: Integers, weights: Floats, ending: int, spare: float = 0.0
    ) -> Self:
        """`spare` is added to the weight at risk, which keeps the curve above 0."""
        times, places = np.unique(time, return_inverse=True)
        ended, gone, total = (
            np.bincount(places, weights * rows)
            for rows in (status == ending, TURNS[status] < TURNS[ending], 1)
        )
        at_risk, steps = total[::-1].cumsum()[::-1] - gone + spare, ended > 0
        survival = np.cumprod((1 - ended[steps] / at_risk[steps]).clip(0))
        return cls(times[steps], np.append(1, survival))

    def at(self, times: Floats | float) -> Floats:
        return self.survival[self.times.searchsorted(times, "right")]

    def before(self, times: Floats | float) -> Floats:
        return self.survival[self.times.searchsorted(times)]


class PseudoValues:
    """Outcomes for all rows, censored or not, whose mean is Kaplan and Meier's estimate.

    With competing events it is Aalen and Johansen's. Their spread gives its standard error.
    """

    def __init__(self, time: Floats, status: Integers, weights: Floats) -> None:
        self._time, self._weights, self._censored = time, weights, status == CENSORED
        self._staying = KaplanMeier.of(time, status, weights, CENSORED)
        self._passed = self._staying.times.searchsorted(time)
        """How many times of censoring each row outlasted."""

    def of(self, values: Floats | Mask, horizon: float) -> Floats:
        """`values` are each row's outcome at the horizon. Those censored before it are not read."""
        steps = int(self._staying.times.searchsorted(horizon))
        inverse = 1 / self._staying.survival[: steps + 1].clip(1e-300)
        lost, passed = self._censored & (self._time < horizon), self._passed.clip(0, steps)
        weights = np.where(lost, 0, inverse[passed])
        weighted = weights * np.where(lost, 0, values)
        total, mass = (
            np.bincount(passed, self._weights * part, steps + 1)[:0:-1].cumsum()[::-1]
            for part in (weighted, weights)
        )
        # The mean outcome of those who outlast each time of censoring.
        later = np.append(total / mass.clip(1e-300), 0)
        owed = np.append(0, (np.diff(inverse) * later[:-1]).cumsum())
        return np.asarray(weighted + lost * inverse[passed] * later[passed] - owed[passed])
