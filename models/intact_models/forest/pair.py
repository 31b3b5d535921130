"""The forests for one arm against the control."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import is_
from typing import Self

import numpy as np

from intact_models.answers.estimates import Estimates, Intervals
from intact_models.arrays import Array, Floats, Integers
from intact_models.forest.binning import Binning
from intact_models.forest.estimating import estimate
from intact_models.forest.measure import MeasureForests
from intact_models.forest.merging import merge_small_leaves
from intact_models.forest.trees import Trees
from intact_models.question.question import Question, with_effects
from intact_models.storage.checkpoint import nested, require, require_array, within


@dataclass
class PairForests:
    question: Question
    binning: Binning
    shares: Floats
    """The share that was treated, then the mean known propensity if there is one.

    They serve in place of `assignment` when the known propensity is the same for all.
    """
    assignment: Trees | None = None
    """The propensity forest."""
    measures: list[MeasureForests] = field(default_factory=list)

    def estimate(self, values: Floats) -> Estimates:
        codes = self.binning.codes(values)
        treated = self.share_treated(codes)
        return self.together([own.estimate(codes, treated) for own in self.measures])

    def together(self, by_measure: Sequence[Estimates]) -> Estimates:
        joined = Estimates.beside(by_measure)
        return joined if len(by_measure) == 1 else coherent(self.question, joined)

    def effects(self, values: Floats, measure: int) -> Floats:
        return self.measures[measure].effects(self.binning.codes(values))

    def propensity(self, values: Floats) -> Floats:
        if self.assignment is None:
            return np.full(len(values), self.shares[1])
        return self.share_treated(self.binning.codes(values)).clip(0, 1)[0, :]

    def share_treated(self, codes: Integers) -> Floats:
        """With its variance. An outcome forest mixes the arms as they fell, not as was meant."""
        if self.assignment is None:
            return np.array([[self.shares[0]], [0.0]]).repeat(len(codes), 1)
        return estimate(self.assignment, codes)

    def shareable(self) -> Self:
        assignment = self.assignment and merge_small_leaves(self.assignment)
        measures = [own.shareable() for own in self.measures]
        if assignment is self.assignment and all(map(is_, measures, self.measures)):
            return self
        return replace(self, assignment=assignment, measures=measures)

    def to_arrays(self) -> dict[str, Array]:
        parts = {f"measure{m}": own.to_arrays() for m, own in enumerate(self.measures)}
        parts["propensity"] = self.assignment._asdict() if self.assignment else {}
        return nested(parts | {"binning": vars(self.binning)}) | {"shares": self.shares}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], covariates: int, question: Question) -> Self:
        binning = Binning(**within("binning", arrays)).checked(covariates)
        columns, stored = len(binning.sources), within("propensity", arrays)
        require_array(shares := arrays["shares"], "float64", (None,))
        require(stored or len(shares) == 2)
        assignment = Trees(**stored).checked(columns, 2) if stored else None
        measures = [
            MeasureForests.from_arrays(within(f"measure{m}", arrays), measure, columns)
            for m, measure in enumerate(question.measures)
        ]
        return cls(question, binning, shares, assignment, measures)


def coherent(question: Question, estimates: Estimates) -> Estimates:
    """A time's measures have forests of their own, and must not contradict each other.

    Effects are then made the differences of the levels.
    """
    levels = estimates.levels.value.copy()
    for outcome, span in zip(question.outcomes, question.spans, strict=True):
        if outcome.horizon is not None:
            own = levels[:, span]
            own[:, 2:] = np.minimum(own[:, 2:], 1 - own[:, :1])
            own[:, 1] = np.maximum(own[:, 1], outcome.horizon * (1 - own[:, ::2].sum(1)))
    values = with_effects(levels[..., None])[..., 0]
    return Estimates(Intervals.around(values, estimates.ends).table, estimates.cate_se)
