"""The log link, for outcomes such as costs and counts, which causes change by a factor."""

from typing import NamedTuple, Self

import numpy as np

from intact_models.arrays import Floats

POWER = 1.5
"""The noise's variance is taken to grow as this power of the mean: between Poisson and gamma."""
TAIL = 0.002
MIN_SIZE, MARGIN, MAX_LOG = 0.05, 0.5, 12


class LogLink(NamedTuple):
    """A standardised outcome is `size * (ratio - 1)`, and the ratio's mean is exp(z)."""

    size: float
    """How far the mean lies above the outcome's floor. Negative where it lies below a ceiling."""
    reach: float
    """A z just past the most extreme outcomes. Beyond it the mean goes on straight."""

    @classmethod
    def of(cls, outcome: Floats) -> Self:
        """The outcome's bound is at its short tail, so neither its offset nor its sign matters."""
        near, far = sorted(np.quantile(outcome, (TAIL, 1 - TAIL)).tolist(), key=abs)
        size = float(np.copysign(max(abs(near), MIN_SIZE), far))
        return cls(size, float(np.log1p(far / size)) + MARGIN)

    def mean(self, z: Floats) -> Floats:
        bent = np.minimum(z, self.reach)
        return np.asarray(self.size * (np.exp(bent) * (1 + z - bent) - 1))

    def derivatives(self, outcome: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
        """The quasi-likelihood's slope in z, its expected curvature, and a curvature to step by.

        The last is greater for a large outcome, which would otherwise win a term of its own.
        """
        seen, expected = self._parts(outcome, z)
        slope = seen - expected
        return slope, expected, expected + (POWER - 1) * slope.clip(0)

    def deviance(self, outcome: Floats, z: Floats) -> Floats:
        """Up to a constant."""
        seen, expected = self._parts(outcome, z.astype(float))
        return 2 * (seen / (POWER - 1) + expected / (2 - POWER))

    def _parts(self, outcome: Floats, z: Floats) -> tuple[Floats, Floats]:
        ratio, z = np.maximum(1 + outcome / self.size, 0), z.clip(-MAX_LOG, MAX_LOG)
        return ratio * np.exp((1 - POWER) * z), np.exp((2 - POWER) * z)
