"""Arms and an outcome together."""

from dataclasses import dataclass

import numpy as np

from intact_models.arrays import Floats
from intact_models.question.measures import Measure
from intact_models.question.outcomes import Outcome


@dataclass(frozen=True)
class Arms:
    """The control comes first, and each other arm is contrasted with it."""

    labels: tuple[str, ...] = ("0", "1")

    def chances(self, propensity: Floats) -> Floats:
        """Rows × arms, from each row's chance of treatment."""
        return np.column_stack([1 - propensity, propensity])


@dataclass(frozen=True)
class Question:
    outcome: Outcome
    arms: Arms = Arms()

    @property
    def measures(self) -> tuple[Measure, ...]:
        return self.outcome.measures

    @property
    def quantities(self) -> int:
        """How many numbers answer each measure: the arms' levels, and then their effects."""
        return 2 * len(self.arms.labels) - 1


def with_effects(levels: Floats) -> Floats:
    """Extend the axis of arms, the last but one, with each contrast against the control."""
    return np.concatenate([levels, levels[..., 1:, :] - levels[..., :1, :]], -2)
