"""A measure is one number about one outcome. Only the standard library is imported."""

import math
from dataclasses import dataclass

Limits = tuple[float, float]
ANYTHING = (-math.inf, math.inf)


@dataclass(frozen=True)
class Measure:
    name: str
    limits: Limits = ANYTHING
    factor: int = 1
    """From a model's numbers to those that people read."""
    unit: str = ""
    difference_unit: str = ""
    """Both are empty where the outcome's own unit applies."""
    direction: int = 1
    """1 where more of the outcome raises it, -1 where that lowers it, and 0 for neither."""

    @property
    def effect_limits(self) -> Limits:
        return self.limits[0] - self.limits[1], self.limits[1] - self.limits[0]

    def higher_is_better(self, of_outcome: bool | None) -> bool | None:
        """For this measure, given what was said of its outcome."""
        if of_outcome is None or not self.direction:
            return None
        return of_outcome == (self.direction > 0)


MEAN = Measure("mean")
RISK = Measure("risk", (0.0, 1.0), 100, "%", "percentage points")
RESTRICTED_MEAN = Measure("restricted_mean", (0.0, math.inf), direction=-1)
"""The mean time, up to the horizon, before the event or a competing one."""
COMPETING_RISK = Measure("competing_risk", (0.0, 1.0), 100, "%", "percentage points", 0)
MEASURES = {measure.name: measure for measure in (MEAN, RISK, RESTRICTED_MEAN, COMPETING_RISK)}
