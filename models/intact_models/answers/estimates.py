"""Estimates with their 95% intervals. Only this module knows how their table is laid out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from intact_models.arrays import Array, Floats, Mask
from intact_models.question.measures import ANYTHING, Measure
from intact_models.question.question import Question

NORMAL_95 = 1.959963984540054


@dataclass(frozen=True)
class Intervals:
    table: Floats
    """Any shape, and then value, low and high."""

    @classmethod
    def normal(cls, values: Floats, errors: Floats) -> Self:
        return cls(values[..., None] + errors[..., None] * (0, -NORMAL_95, NORMAL_95))

    @classmethod
    def around(cls, values: Floats, *others: Floats) -> Self:
        """The narrowest that hold their values and the last axis of each of the others."""
        ends = np.concatenate([values[..., None], *others], -1)
        return cls(np.stack([values, ends.min(-1), ends.max(-1)], -1))

    @property
    def value(self) -> Floats:
        return self.table[..., 0]

    @property
    def ends(self) -> Floats:
        return self.table[..., 1:]

    @property
    def middle(self) -> Floats:
        return (self.table[..., 1] + self.table[..., 2]) / 2

    @property
    def error(self) -> Floats:
        """The standard error that the width stands for."""
        return np.diff(self.ends)[..., 0] / (2 * NORMAL_95)


@dataclass(frozen=True)
class Estimates(Intervals):
    """Rows × measures × quantities, which are the arms' levels and then their effects.

    `mu0`, `mu1` and `cate` are views of the first measure.
    """

    cate_se: Floats | None = None
    """A forest's sampling error, as grf gives it. Unlike the interval, it leaves out bias."""
    shapes: Floats | None = None
    """Each row's own curves, roughly, from a method that has them: those of every time, flat."""

    @staticmethod
    def join(parts: Sequence["Estimates"]) -> "Estimates":
        """Their rows, one after another."""
        if len(parts) == 1:
            return parts[0]
        fields = zip(*(part._arrays for part in parts), strict=True)
        joined: list[Any] = [None if own[0] is None else np.concatenate(own) for own in fields]
        return Estimates(*joined)

    @staticmethod
    def beside(parts: Sequence["Estimates"]) -> "Estimates":
        """Their measures, one after another."""
        if len(parts) == 1:
            return parts[0]
        shapes = [part.shapes for part in parts if part.shapes is not None]
        table = np.concatenate([part.table for part in parts], 1)
        return Estimates(table, parts[0].cate_se, np.concatenate(shapes, 1) if shapes else None)

    @property
    def _arrays(self) -> tuple[Any, ...]:
        return self.table, self.cate_se, self.shapes

    def __len__(self) -> int:
        return len(self.table)

    @property
    def _arms(self) -> int:
        return int(self.table.shape[2] + 1) // 2

    @property
    def primary(self) -> Intervals:
        """Rows × quantities, of the first measure."""
        return Intervals(self.table[:, 0])

    @property
    def levels(self) -> Intervals:
        """Rows × measures × arms."""
        return Intervals(self.table[:, :, : self._arms])

    @property
    def effects(self) -> Intervals:
        """Rows × measures × contrasts."""
        return Intervals(self.table[:, :, self._arms :])

    @property
    def outcomes(self) -> Floats:
        """Rows × arms: the first measure's levels."""
        return self.levels.value[:, 0]

    mu0 = property(lambda self: self.outcomes[:, 0])
    mu1 = property(lambda self: self.outcomes[:, 1])
    cate = property(lambda self: self.effects.value[:, 0, 0])
    mu0_interval = property(lambda self: self.levels.ends[:, 0, 0])
    mu1_interval = property(lambda self: self.levels.ends[:, 0, 1])
    cate_interval = property(lambda self: self.table[:, 0, self._arms, 1:])

    @property
    def finite(self) -> Mask:
        return np.asarray(np.isfinite(self.table).all((1, 2, 3)))

    def take(self, rows: Array) -> "Estimates":
        taken: list[Any] = [None if array is None else array[rows] for array in self._arrays]
        return Estimates(*taken)

    def among(self, others: "Estimates", own: Mask) -> "Estimates":
        """These estimates in the rows that are `own`, and the others in the rest."""
        return Estimates.join([self, others]).take(np.argsort(np.argsort(~own, kind="stable")))

    def within(self, measures: Sequence[Measure]) -> "Estimates":
        """With no level or effect beyond what its measure allows."""
        if all(measure.limits == ANYTHING for measure in measures):
            return self
        arms = self._arms
        limits = np.array([[m.limits] * arms + [m.effect_limits] * (arms - 1) for m in measures])
        return Estimates(self.table.clip(limits[..., :1], limits[..., 1:]), *self._arrays[1:])

    def as_records(self) -> list[dict[str, object]]:
        """The first measure, under the API's names, which are only for two arms."""
        if self._arms > 2:
            return [{} for _ in range(len(self))]
        return [
            {
                "mu0": row[0],
                "mu1": row[3],
                "cate": row[6],
                "mu0_interval": row[1:3],
                "mu1_interval": row[4:6],
                "cate_interval": row[7:9],
            }
            for row in self.table[:, 0].reshape(-1, 9).tolist()
        ]

    def by_measure(self, question: Question) -> list[list[dict[str, object]]]:
        """Every measure, as the API's `estimates`."""
        labels = question.arms.labels
        names = [
            {"outcome": outcome.name, "measure": measure.name, "horizon": outcome.horizon}
            for outcome in question.outcomes
            for measure in outcome.measures
        ]

        return [
            [
                name
                | {"arms": keyed(labels, own), "effects": keyed(labels[1:], own[len(labels) :])}
                for name, own in zip(names, row, strict=True)
            ]
            for row in self.table.tolist()
        ]


def keyed(labels: Sequence[str], cells: list[list[float]]) -> dict[str, object]:
    """The first of these intervals, as the API gives them by arm."""
    pairs = zip(labels, cells, strict=False)
    return {label: {"estimate": cell[0], "interval": cell[1:]} for label, cell in pairs}
