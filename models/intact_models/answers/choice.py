"""Which arm is favoured, among several arms or by several outcomes.

An arm is favoured if it clearly beats each of the others. That is as hard as beating the runner-up
in a two-sided test, and so allows for its having been picked as the best (Hung and Fithian, 2019).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from intact_models.answers.estimates import NORMAL_95, Intervals
from intact_models.arrays import Array, Floats, Integers, Mask
from intact_models.errors import DataError

DIRECTIONS = np.array(["unclear", "higher", "lower", "withheld"], object)
CHOICES = np.array(["unclear", "clear", "trade_off", "withheld"], object)
MAX_WEIGHT = 1e12


class Chosen(NamedTuple):
    verdicts: Array
    arms: Integers
    """Each row's favoured arm, or -1."""
    directions: Array
    """Rows × outcomes × contrasts: what each arm does to each outcome."""


@dataclass(frozen=True)
class Choice:
    """The arrays of two axes are outcomes × contrasts, and of each outcome's first measure."""

    outcomes: tuple[str, ...]
    signs: Floats | None
    """For each outcome, 1 where higher is better and -1 where lower is."""
    weights: Floats | None
    worthwhile: float
    trusted: Mask
    by_patient: Mask
    effects_differ: Mask
    averages: Intervals
    """NaN where there is none."""
    outcome_correlations: Floats
    arm_correlations: Floats
    """Arms × arms, of the errors of their effects, which share the control."""

    def with_weights(self, weights: Mapping[str, float]) -> Self:
        if set(weights) != set(self.outcomes) or len(self.outcomes) < 2:
            named = ", ".join(f"'{name}'" for name in self.outcomes)
            message = f"Weights need several outcomes, and one weight for each. These are {named}."
            raise DataError("invalid_weights", "weights", message)
        own = checked_weights([weights[name] for name in self.outcomes], self.signs is not None)
        # The threshold stays the same gain in the primary outcome, whatever the weights' scale.
        before = 1.0 if self.weights is None else self.weights[0]
        if self.worthwhile and not before:
            message = "This model's `worthwhile` cannot be carried over to other weights."
            raise DataError("invalid_weights", "weights", message)
        return replace(
            self, weights=own, worthwhile=float(self.worthwhile * own[0] / (before or 1))
        )

    def net_benefit(self, effects: Intervals) -> Intervals | None:
        """Rows × contrasts, from rows × outcomes × contrasts."""
        if self.weights is None or self.signs is None:
            return None
        return weighted_sum(effects, self.signs * self.weights, self.outcome_correlations)

    def choose(self, own: Intervals, supported: Mask) -> Chosen:
        """From rows × outcomes × contrasts of patients' effects, and rows × arms."""
        table = np.where(self.by_patient[..., None], own.table, self.averages.table)
        # Where effects are known to differ, the average does not overrule a clear opposite.
        opposed = self.effects_differ & (_sides(own.table) * _sides(table) < 0)
        table[opposed] -= table[opposed][:, :1]
        known = self.trusted & ~np.isnan(table[..., 0])
        shown = known & supported[:, None, 1:] & supported[:, None, :1]
        directions = DIRECTIONS[np.where(shown, _sides(table) % 3, 3)]
        usable = supported & np.concatenate([supported[:, :1], known.all(1)], 1)
        withheld, nobody = usable.sum(1) < 2, np.full(len(table), -1)
        if self.signs is None:
            return Chosen(CHOICES[3 * withheld], nobody, directions)

        z = self._pairwise(Intervals(np.nan_to_num(table)))
        # A gain on any one of several outcomes is enough, so each must pass a stricter test.
        better, worse = (z > -ndtri(0.025 / z.shape[1])).any(1), (z < -NORMAL_95).any(1)
        rivals = usable[:, :, None] & usable[:, None] & ~np.eye(usable.shape[1], dtype=bool)
        best = usable & (better & ~worse | ~rivals).all(2) & ~withheld[:, None]
        traded = (worse & np.swapaxes(worse, 1, 2) & rivals).any((1, 2))
        found = best.any(1)
        verdicts = CHOICES[np.where(withheld, 3, np.where(found, 1, 2 * traded))]
        return Chosen(verdicts, np.where(found, best.argmax(1), nobody), directions)

    def _pairwise(self, effects: Intervals) -> Floats:
        """Rows × outcomes × arms × arms: by how many errors the first arm is the better."""
        assert self.signs is not None
        if net := self.net_benefit(effects):
            benefits, errors = net.middle[:, None], net.error[:, None]
        else:
            benefits, errors = self.signs[:, None] * effects.middle, effects.error
        benefits[:, 0] -= self.worthwhile
        benefits, errors = (np.concatenate([0 * a[..., :1], a], 2) for a in (benefits, errors))
        first, second = errors[..., None], errors[..., None, :]
        variances = first**2 + second**2 - 2 * self.arm_correlations * first * second
        gaps: Floats = benefits[..., None] - benefits[..., None, :]
        return np.asarray(gaps / np.sqrt(variances.clip(1e-300)))


def checked_weights(weights: list[float], directed: bool) -> Floats:
    if not all(isinstance(w, Real) and 0 <= w <= MAX_WEIGHT for w in weights) or not any(weights):
        message = (
            f"Each weight must be a number from 0 to {MAX_WEIGHT:g}, and one must be above 0. "
            "higher_is_better says which way an outcome counts."
        )
        raise DataError("invalid_weights", "weights", message)
    if not directed:
        message = "Weights need higher_is_better for every outcome."
        raise DataError("invalid_weights", "weights", message)
    return np.array(weights, float)


def weighted_sum(effects: Intervals, weights: Floats, correlations: Floats) -> Intervals:
    """Over the last axis but one, whose errors have these correlations."""
    errors = weights[:, None] * effects.error
    error = np.sqrt((errors * (correlations @ errors)).sum(-2).clip(0))
    ends = Intervals.normal(weights @ effects.middle, error).ends
    return Intervals.around(weights @ effects.value, ends)


def _sides(table: Floats) -> Integers:
    """1 for an interval above 0, -1 for one below, and otherwise 0."""
    return np.asarray(1 * (table[..., 1] > 0) - (table[..., 2] < 0))
