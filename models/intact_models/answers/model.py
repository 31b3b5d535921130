"""What each method's fit gives back. Every `values` is rows of encoded records."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from intact_models.answers.estimates import Estimates
from intact_models.arrays import Array, Floats, Integers
from intact_models.question.question import Question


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

    def effects(self, values: Floats) -> Floats:
        return np.diff(self.outcomes(values))[:, 0]

    @abstractmethod
    def propensity(self, values: Floats) -> Floats:
        """Each record's chance of treatment."""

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
    shrinkages: tuple[float, ...] = ()
    """How far each measure's effects were drawn to one effect for all, which had seen every row."""

    def of_measure(self, measure: int) -> Self:
        """With that measure first."""
        return replace(self, levels=self.levels[:, measure:], shrinkages=self.shrinkages[measure:])

    @property
    def outcomes(self) -> Floats:
        """Rows × arms, of the first measure. The properties below are of that measure too."""
        return self.levels[:, 0]

    @property
    def shrinkage(self) -> float:
        return self.shrinkages[0] if self.shrinkages else 0.0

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
        if len(rest := np.setdiff1d(np.arange(len(values)), fitted)) == 0:
            return self
        order, others = np.argsort(np.append(fitted, rest)), values[rest]
        propensity, folds = self.propensity, self.folds
        if propensity is not None:
            propensity = np.append(propensity, model.propensity(others))[order]
        if folds is not None:
            folds = np.pad(folds, (0, len(rest)), constant_values=folds.max() + 1)[order]
        levels = np.concatenate([self.levels, model.levels(others)])[order]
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
