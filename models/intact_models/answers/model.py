"""What each method's fit gives back. Every `values` is rows of encoded records."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from intact_models.answers.estimates import Estimates
from intact_models.arrays import Array, Floats, Integers
from intact_models.question.question import Question, of_pair


class Model(ABC):
    """Answers for unseen patients. It holds no training row."""

    method: ClassVar[str]
    options: BaseModel

    @abstractmethod
    def estimate(self, values: Floats) -> Estimates: ...

    def levels(self, values: Floats) -> Floats:
        """Rows × measures × arms, without intervals."""
        return self.estimate(values).levels.value

    def outcomes(self, values: Floats) -> Floats:
        """Rows × arms: μ0 and μ1."""
        return self.levels(values)[:, 0]

    def effects(self, values: Floats, measure: int = 0, arm: int = 1) -> Floats:
        return np.diff(self.levels(values)[:, measure, [0, arm]])[:, 0]

    @abstractmethod
    def propensity(self, values: Floats) -> Floats:
        """Each record's chance of treatment, as `Arms` has it."""

    def shareable(self) -> Self:
        """The model without any part that nearly shows one patient: itself, if it has none."""
        return self

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]: ...

    @classmethod
    @abstractmethod
    def from_arrays(
        cls, arrays: dict[str, Array], options: Any, covariates: int, question: Question
    ) -> Self:
        """Kernels do not check their bounds, so whatever they index by is checked here."""


@dataclass(frozen=True)
class HeldOut:
    """One model's predictions for each row, none of which used that row or its cluster."""

    levels: Floats
    """Rows × measures × arms."""
    propensity: Floats | None = None
    folds: Integers | None = None
    """Where the predictions were made fold by fold."""
    shrinkages: Floats | None = None
    """Measures × contrasts: how far effects were drawn to one for all, which had seen every row."""

    def of_measures(self, measures: slice) -> Self:
        shrinkages = None if self.shrinkages is None else self.shrinkages[measures]
        return replace(self, levels=self.levels[:, measures], shrinkages=shrinkages)

    def of_pair(self, arm: int, rows: Integers) -> "HeldOut":
        """For these rows, which are in this arm or are controls."""
        propensity = of_pair(self.propensity, arm)
        return HeldOut(
            self.levels[rows][..., [0, arm]],
            None if propensity is None else propensity[rows],
            None if self.folds is None else self.folds[rows],
            None if self.shrinkages is None else self.shrinkages[:, [arm - 1]],
        )

    @property
    def outcomes(self) -> Floats:
        """Rows × arms, of the first measure. The properties below are of that measure too."""
        return self.levels[:, 0]

    @property
    def shrinkage(self) -> float:
        return 0.0 if self.shrinkages is None else float(self.shrinkages[0, 0])

    @property
    def cate(self) -> Floats:
        return np.diff(self.outcomes)[:, 0]

    @property
    def comparable_cate(self) -> Floats:
        """Effects without each fold's own offset, which says nothing of who responds."""
        if self.folds is None:
            return self.cate
        offsets = np.bincount(self.folds, self.cate) / np.bincount(self.folds).clip(1)
        return self.cate - offsets[self.folds] + self.cate.mean()  # type: ignore[no-any-return]

    def extended(self, model: Model, values: Floats, fitted: Integers) -> "HeldOut":
        """For a larger study, of which the model was fitted to these rows only."""

        def of_others(rest: Integers) -> HeldOut:
            chances = None if self.propensity is None else model.propensity(values[rest])
            return HeldOut(model.levels(values[rest]), chances)

        return self.with_others(fitted, len(values), of_others)

    def with_others(
        self, fitted: Integers, rows: int, predict: Callable[[Integers], "HeldOut"]
    ) -> "HeldOut":
        """The same, with the other rows as `predict` gives them. They make a fold of their own."""
        if len(rest := np.setdiff1d(np.arange(rows), fitted)) == 0:
            return self
        order, others = np.argsort(np.append(fitted, rest)), predict(rest)
        propensity, folds = self.propensity, self.folds
        if propensity is not None and others.propensity is not None:
            propensity = np.concatenate([propensity, others.propensity])[order]
        if folds is not None:
            folds = np.pad(folds, (0, len(rest)), constant_values=folds.max() + 1)[order]
        levels = np.concatenate([self.levels, others.levels])[order]
        return HeldOut(levels, propensity, folds, self.shrinkages)


class Fit(NamedTuple):
    model: Model
    metrics: dict[str, Any]
    held_out: HeldOut
    seen: Estimates
    """For each of the study's covariate patterns."""
    prior: Estimates | None = None
    """The same as unseen, from a method that has a posterior."""
    own_effects: Floats | None = None
    """Each row's effect given its treatment and outcome, from such a method."""
