"""A forest for each arm against the control, joined into one answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import is_
from typing import Any, Self

import numpy as np

from intact_models.answers.estimates import Estimates
from intact_models.answers.model import Model
from intact_models.arrays import Array, Floats
from intact_models.forest.options import ForestOptions
from intact_models.forest.pair import PairForests, coherent
from intact_models.question.question import Question
from intact_models.storage.checkpoint import nested, within

LEAST_CHANCE = 1e-4


@dataclass
class ForestModel(Model):
    method = "causal_forest"

    options: ForestOptions
    question: Question
    pairs: list[PairForests]

    def estimate(self, values: Floats) -> Estimates:
        return self.together([pair.estimate(values) for pair in self.pairs])

    def together(self, by_pair: Sequence[Estimates]) -> Estimates:
        """The control's level is the mean of what the pairs make of it. Each adds its effect."""
        if len(by_pair) == 1:
            return by_pair[0]
        control, treated, effects = np.stack([pair.table for pair in by_pair], 2).transpose(
            3, 0, 1, 2, 4
        )
        shared = control.mean(2, keepdims=True)
        table = np.concatenate([shared, treated + (shared - control)[..., :1], effects], 2)
        return coherent(self.question, Estimates(table).within(self.question.measures))

    def effects(self, values: Floats, measure: int = 0, arm: int = 1) -> Floats:
        return self.pairs[arm - 1].effects(values, measure)

    def propensity(self, values: Floats) -> Floats:
        return joint_propensity([pair.propensity(values) for pair in self.pairs])

    def shareable(self) -> Self:
        pairs = [pair.shareable() for pair in self.pairs]
        return self if all(map(is_, pairs, self.pairs)) else replace(self, pairs=pairs)

    def to_arrays(self) -> dict[str, Array]:
        return nested({f"arm{arm}": pair.to_arrays() for arm, pair in enumerate(self.pairs, 1)})

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, Array], options: Any, covariates: int, question: Question
    ) -> Self:
        pairs = [
            PairForests.from_arrays(within(f"arm{arm}", arrays), covariates, question)
            for arm in range(1, len(question.arms))
        ]
        return cls(options, question, pairs)


def joint_propensity(by_pair: Sequence[Floats]) -> Floats:
    """From each arm's chance against the control alone."""
    if len(by_pair) == 1:
        return by_pair[0]
    chances = np.column_stack([np.full(len(by_pair[0]), 0.5), *by_pair])
    odds = 1 / (1 / chances.clip(LEAST_CHANCE, 1 - LEAST_CHANCE) - 1)
    return np.asarray(odds / odds.sum(1, keepdims=True))
