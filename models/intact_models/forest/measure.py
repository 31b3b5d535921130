"""The forests for one measure: of its expected value, and of the treatment's effect on it."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from intact_models.answers.estimates import Estimates, Intervals
from intact_models.arrays import Array, Floats, Integers
from intact_models.forest.bias import BoostedTrees
from intact_models.forest.estimating import estimate
from intact_models.forest.merging import merge_small_leaves
from intact_models.forest.trees import Trees
from intact_models.forest.tuning import Shrinkage
from intact_models.question.measures import ANYTHING, Measure
from intact_models.storage.checkpoint import nested, require, require_array, within

UNKNOWN_VARIANCE = 1e4
"""Stands for an infinite variance: a standard error of 100 times the outcome's deviation."""


@dataclass
class MeasureForests:
    measure: Measure
    units: Floats
    """The outcome's mean and standard deviation. Trees work with the outcome standardised."""
    forests: dict[str, Trees] = field(default_factory=dict)
    shrinkages: dict[str, Shrinkage] = field(default_factory=dict)
    """For the outcome and the effect. A forest that is shrunk all the way is not kept."""
    boosted: BoostedTrees | None = None
    """None only while the model is being fitted."""

    def estimate(self, codes: Integers, propensity: Floats) -> Estimates:
        outcome, effect = self.ask("outcome", codes), self.ask("effect", codes)
        return self.finish(codes, *combine(outcome, propensity, effect))

    def effects(self, codes: Integers) -> Floats:
        cate: Floats = self.units[1] * self.ask("effect", codes)[0]
        return cate.clip(*self.measure.effect_limits)

    def ask(self, name: str, codes: Integers) -> Floats:
        """One forest's estimates, and their variances."""
        trees = self.forests.get(name)
        found = np.zeros((2, len(codes))) if trees is None else estimate(trees, codes)
        return self.shrinkages[name].apply(found)

    def finish(self, codes: Integers, values: Floats, variances: Floats) -> Estimates:
        """From `combine` to the outcome's units, within the measure's limits."""
        assert self.boosted
        (centre, scale), measure = self.units, self.measure
        offsets = np.array([centre, centre, 0])
        ends = scale * self.boosted.intervals(codes, values, variances) + offsets[:, None]
        mu0, _, cate = (scale * values + offsets).T
        if measure.limits != ANYTHING:  # levels slide back together, which keeps their difference
            cate, (low, high) = cate.clip(*measure.effect_limits), measure.limits
            mu0 = mu0.clip(low + np.maximum(-cate, 0), high - np.maximum(cate, 0))
        intervals = Intervals.around(np.array([mu0, mu0 + cate, cate]).T, ends)
        _, _, errors = scale * np.sqrt(variances.T)
        return Estimates(intervals.table[:, None], errors).within([measure])

    def shareable(self) -> Self:
        """Without the leaves of under 5 rows, each of which nearly shows an outcome."""
        assert self.boosted
        forests = {name: merge_small_leaves(trees) for name, trees in self.forests.items()}
        boosted = replace(self.boosted, trees=merge_small_leaves(self.boosted.trees))
        same = all(forests[name] is trees for name, trees in self.forests.items())
        if same and boosted.trees is self.boosted.trees:
            return self
        return replace(self, forests=forests, boosted=boosted)

    def to_arrays(self) -> dict[str, Array]:
        assert self.boosted
        parts = {name: trees._asdict() for name, trees in self.forests.items()}
        parts["boosted"] = self.boosted.trees._asdict()
        parts["shrinkage"] = {name: np.array(own) for name, own in self.shrinkages.items()}
        scalars = self.units, self.boosted.start, self.boosted.mean_square_gap
        return nested(parts) | dict(zip(("units", "start", "gap"), scalars, strict=True))

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], measure: Measure, columns: int) -> Self:
        trees = {
            name: Trees(**part).checked(columns, 5 if name == "effect" else 2)
            for name in ("outcome", "effect", "boosted")
            if (part := within(name, arrays))
        }
        shrinkages = {
            n: Shrinkage(*arrays[f"shrinkage.{n}"].tolist()) for n in ("outcome", "effect")
        }
        require(all(name in trees or own.amount == 1 for name, own in shrinkages.items()))
        for name, length in ("units", 2), ("start", 2), ("gap", 3):
            require_array(arrays[name], "float64", (length,))
        boosted = BoostedTrees(trees.pop("boosted"), arrays["start"], arrays["gap"])
        return cls(measure, arrays["units"], trees, shrinkages, boosted)


def combine(outcome: Floats, propensity: Floats, effect: Floats) -> tuple[Floats, Floats]:
    """Estimates and variances of (mu0, mu1, cate), taking the three forests as independent."""
    e, cate, variance = propensity[0], effect[0], np.minimum(effect[1], UNKNOWN_VARIANCE)
    mu0, shared = outcome[0] - e * cate, outcome[1] + cate**2 * propensity[1]
    variances = shared + e**2 * variance, shared + (1 - e) ** 2 * variance, variance
    return np.array([mu0, mu0 + cate, cate]).T, np.array(variances).T
