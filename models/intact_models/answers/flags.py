"""The limits of an answer, which either method holds in the same way."""

from dataclasses import dataclass

import numpy as np

from intact_models.answers.overlap import OVERLAP_FLAGS, OverlapFlags
from intact_models.answers.rarity import VALUE_FLAGS, Rarity
from intact_models.arrays import Floats, Integers, Mask

FLAGS = (*OVERLAP_FLAGS, *VALUE_FLAGS)


@dataclass(frozen=True)
class Flags:
    rarity: Rarity
    arms: int
    overlap: OverlapFlags | None
    """None for a method without a prognostic score, unless it was fitted with a report."""

    def of(self, values: Floats, scores: Floats | None) -> tuple[Mask, Integers]:
        """A `Prediction`'s `flagged` and `causes`. `scores` spare `overlap` computing its own."""
        causes, by_value = self.rarity.flag(values)
        if self.overlap is not None and len(values):
            by_arm = self.overlap.flag(values, scores)
        else:
            by_arm = np.zeros((len(values), self.arms, len(OVERLAP_FLAGS)), bool)
        parts = [by_arm.any(1), by_value, *(by_arm.swapaxes(0, 1) if self.arms > 2 else ())]
        return np.concatenate(parts, 1), causes


def flag_columns(arms: int) -> int:
    return len(FLAGS) + len(OVERLAP_FLAGS) * arms * (arms > 2)
