"""Arms and outcomes together."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from intact_models.arrays import Floats
from intact_models.question.measures import Measure
from intact_models.question.outcomes import Outcome

MAX_ARMS, MAX_OUTCOMES = 10, 8


@dataclass(frozen=True)
class Arms:
    """The control comes first, and each other arm is contrasted with it.

    A propensity is each row's chance of treatment, or with over two arms is rows × arms.
    """

    labels: tuple[str, ...] = ("0", "1")

    def __len__(self) -> int:
        return len(self.labels)

    def chances(self, propensity: Floats) -> Floats:
        """Rows × arms."""
        return propensity if len(self) > 2 else np.column_stack([1 - propensity, propensity])

    def pair(self, arm: int) -> "Arms":
        return Arms((self.labels[0], self.labels[arm]))


@dataclass(frozen=True)
class Question:
    outcomes: tuple[Outcome, ...]
    arms: Arms = Arms()

    @property
    def outcome(self) -> Outcome:
        """The primary one."""
        return self.outcomes[0]

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        """Outcome after outcome."""
        return tuple(measure for outcome in self.outcomes for measure in outcome.measures)

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        """Where each outcome's measures stand among them."""
        starts = accumulate((len(outcome.measures) for outcome in self.outcomes), initial=0)
        return tuple(slice(*ends) for ends in pairwise(starts))

    @property
    def quantities(self) -> int:
        """How many numbers answer each measure: the arms' levels, and then their effects."""
        return 2 * len(self.arms) - 1


def with_effects(levels: Floats) -> Floats:
    """Extend the axis of arms, the last but one, with each contrast against the control."""
    return np.concatenate([levels, levels[..., 1:, :] - levels[..., :1, :]], -2)


def of_pair(propensity: Floats | None, arm: int) -> Floats | None:
    """The chance of this arm, for those who are in it or are controls."""
    if propensity is None or propensity.ndim == 1:
        return propensity
    return np.asarray(propensity[:, arm] / (propensity[:, 0] + propensity[:, arm]))
