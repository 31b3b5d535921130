"""Numbers, to the digits that they deserve."""

import math
from collections.abc import Sequence

from intact_models import MEASURES
from intact_service.wording.frequencies import in_100


def number(value: float, decimals: int | None = None, signed: bool = False) -> str:
    """With a true minus sign, and by default to three significant digits."""
    decimals = decimals_for(value, 3) if decimals is None else decimals
    sign = "+" if signed and round(value, decimals) else ""
    return f"{value:{sign}z,.{decimals}f}".replace("-", "−")


def decimals_for(size: float, digits: int = 2) -> int:
    """How many decimals show this many significant digits of `size`."""
    return min(max(digits - 1 - math.floor(math.log10(abs(size))), 0), 12) if size else 0


def includes_no_effect(interval: Sequence[float]) -> bool:
    return interval[0] <= 0 <= interval[1]


class Figures:
    """One outcome's numbers. Risks are in percent, and their differences in percentage points."""

    def __init__(self, measure: str, unit: str) -> None:
        self.measure, self.factor = MEASURES[measure], MEASURES[measure].factor
        self.unit = self.measure.unit or unit
        self.difference_unit = self.measure.difference_unit or unit

    def frequency(self, value: float) -> str:
        """As so many in 100, for a measure in percent. Otherwise empty."""
        return in_100(value) if self.measure.unit == "%" else ""

    def decimals(self, *intervals: Sequence[float]) -> int:
        """One number of decimals, for estimates that stand together."""
        return max(map(self._decimals, intervals), default=0)

    def _decimals(self, interval: Sequence[float]) -> int:
        """As many as the interval's width deserves, and enough to show that it excludes 0."""
        low, high = (self.factor * end for end in interval)
        # Whole months or years are too coarse for a time.
        fine = self.factor > 1 or (self.measure.name == "restricted_mean" and high - low < 30)
        decimals = max(decimals_for(high - low or low), int(fine))
        if includes_no_effect(interval):
            return decimals
        return max(decimals, min(decimals_for(min(abs(low), abs(high)), 1), decimals + 2))

    def figure(self, value: float, decimals: int | None = None, signed: bool = False) -> str:
        return number(self.factor * value, decimals, signed)

    def level(self, value: float, decimals: int | None = None) -> str:
        """An expected outcome, with its unit."""
        return (
            f"{self.figure(value, decimals)}{'' if self.measure.unit else ' '}{self.unit}".strip()
        )

    def difference(self, value: float, decimals: int | None = None) -> str:
        """An effect, with its sign and unit."""
        return f"{self.figure(value, decimals, signed=True)} {self.difference_unit}".strip()

    def shift(self, value: float) -> str:
        """A rough difference, which may be more than the outcome allows."""
        beyond = abs(value) > self.measure.effect_limits[1]
        size = self.difference(value, decimals_for(self.factor * value))
        return f"{size}, which is more than the outcome's whole range" if beyond else size

    def estimate(self, value: float, interval: Sequence[float]) -> str:
        effect = self.difference(value, self.decimals(interval))
        return f"{effect} (95% interval {self.span(interval)})"

    def span(self, interval: Sequence[float], decimals: int | None = None) -> str:
        decimals = self.decimals(interval) if decimals is None else decimals
        return " to ".join(self.figure(end, decimals) for end in interval)
