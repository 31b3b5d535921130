"""What a model answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from intact_models.answers.curves import Curves
from intact_models.answers.estimates import Estimates, Intervals, keyed
from intact_models.answers.flags import FLAGS
from intact_models.answers.overlap import OVERLAP_FLAGS
from intact_models.answers.rarity import VALUE_FLAGS
from intact_models.answers.verdict import TWO_ARMS, Verdict, VerdictRule
from intact_models.arrays import Array, Floats, Integers, Mask
from intact_models.errors import DataError
from intact_models.question.question import Question
from intact_models.survival.timeline import Timelines


class Judgement(NamedTuple):
    """What a rule makes of each row's answer."""

    verdicts: list[Verdict]
    favoured_arms: list[str] | None
    """None without a direction of benefit."""
    directions: Array | None = None
    """With several arms or outcomes, rows × outcomes × contrasts of verdicts."""
    net_benefit: Intervals | None = None
    """With weights, rows × contrasts."""


@dataclass(frozen=True, kw_only=True)
class Prediction(Estimates):
    """The answers for some records, in their order."""

    question: Question
    timelines: Timelines
    seen: Mask
    """The rows that were answered as training patients."""
    bases: tuple[str, str]
    flagged: Mask
    """Rows by `FLAGS`, and with over two arms then by each arm's `OVERLAP_FLAGS`."""
    names: Sequence[str]
    causes: Integers
    """Rows by the covariates in `names`: a bit for each of `VALUE_FLAGS` that the value raised."""
    prior: Estimates | None
    """What each row's answer would be for an unseen patient, for a method that has a prior."""
    own_effect: Floats | None
    """A VAE's effect for a seen patient given how they fared, and NaN for an unseen one.

    It assumes that the arms share their noise, which no data can check.
    """

    @property
    def basis(self) -> Array:
        """For each row, `prior` or `posterior`; from a forest, `forest` or `out_of_bag`."""
        return np.where(self.seen, *self.bases[::-1])

    @property
    def flags(self) -> list[list[str]]:
        flags: list[list[str]] = [[] for _ in range(len(self))]
        rows, columns = self.flagged[:, : len(FLAGS)].nonzero()
        for row, flag in zip(rows.tolist(), columns.tolist(), strict=True):
            flags[row].append(FLAGS[flag])
        return flags

    @property
    def flagged_values(self) -> dict[int, dict[str, list[str]]]:
        """For each row that has any: the covariates behind each of its flags."""
        named: dict[int, dict[str, list[str]]] = {}
        for row, column in zip(*(places.tolist() for places in self.causes.nonzero()), strict=True):
            for bit, flag in enumerate(VALUE_FLAGS):
                if self.causes[row, column] >> bit & 1:
                    named.setdefault(row, {}).setdefault(flag, []).append(self.names[column])
        return named

    @property
    def flagged_arms(self) -> dict[int, dict[str, list[str]]]:
        """The same for the arms behind each overlap flag, where there are over two."""
        named: dict[int, dict[str, list[str]]] = {}
        for row, place in np.argwhere(self.flagged[:, len(FLAGS) :]).tolist():
            arm, flag = divmod(place, len(OVERLAP_FLAGS))
            labels = named.setdefault(row, {}).setdefault(OVERLAP_FLAGS[flag], [])
            labels.append(self.question.arms.labels[arm])
        return named

    @property
    def curves(self) -> Curves:
        """Each arm's risk over time, up to the horizon, for the first outcome that is a time."""
        return self.curves_by_outcome[0]

    @property
    def curves_by_outcome(self) -> list[Curves]:
        if not self.timelines:
            raise DataError("no_curves", "curves", "Only a model of a time to event has curves.")
        return Curves.each(self, self.question, self.timelines)

    def judge(self, rule: VerdictRule) -> Judgement:
        place, labels = FLAGS.index("no_support"), self.question.arms.labels
        directed = rule.higher_is_better is not None
        if (choice := rule.choice) is None:
            verdicts = rule.verdicts(self.cate_interval.tolist(), self.flagged[:, place].tolist())
            return Judgement(verdicts, rule.favoured_arms(verdicts) if directed else None)
        unsupported = self.flagged[:, len(FLAGS) + place :: len(OVERLAP_FLAGS)]
        if len(labels) == 2:
            unsupported = self.flagged[:, [place, place]]
        effects = Intervals(self.effects.table[:, [span.start for span in self.question.spans]])
        chosen = choice.choose(effects, ~unsupported)
        names = TWO_ARMS if len(labels) == 2 else (*labels, TWO_ARMS[-1])
        favoured = [names[arm] for arm in chosen.arms.tolist()] if directed else None
        net_benefit = choice.net_benefit(effects)
        return Judgement(chosen.verdicts.tolist(), favoured, chosen.directions, net_benefit)

    def to_records(
        self, rule: VerdictRule | None = None, curves: bool = False
    ) -> list[dict[str, Any]]:
        """One JSON-ready object per row. A posterior answer has the prior's beside it."""
        records, seen, question = self.as_records(), self.seen.tolist(), self.question
        labels = question.arms.labels
        columns: dict[str, list[Any] | None] = {
            "basis": [self.bases[known] for known in seen],
            "flags": self.flags,
            **(self._judged(rule) if rule else {}),
        }
        if self.cate_se is not None:
            columns["cate_se"] = self.cate_se.tolist()
        if len(question.measures) > 1 or len(labels) > 2:
            columns["estimates"] = self.by_measure(question)
        if curves:
            by_outcome = [own.as_records(labels) for own in self.curves_by_outcome]
            columns["curves"] = [list(chain(*own)) for own in zip(*by_outcome, strict=True)]
        for name, column in columns.items():
            for record, value in zip(records, column or (), strict=False):
                record[name] = value
        for row, named in self.flagged_values.items():
            records[row]["flagged_values"] = named
        if len(labels) > 2:
            for row, named in self.flagged_arms.items():
                records[row]["flagged_arms"] = named
        elif self.prior is not None and self.own_effect is not None and any(seen):
            rows = self.seen.nonzero()[0]
            for row, prior in zip(rows.tolist(), self.prior.take(rows).as_records(), strict=True):
                del prior["mu0_interval"], prior["mu1_interval"]
                records[row] |= {"own_effect": float(self.own_effect[row]), "prior": prior}
        return records

    def _judged(self, rule: VerdictRule) -> dict[str, list[Any] | None]:
        found, treated = self.judge(rule), self.question.arms.labels[1:]
        columns: dict[str, list[Any] | None] = {
            "verdict": found.verdicts,
            "favoured_by": [rule.favoured_by] * len(self),
            "model_warnings": [list(rule.warnings) for _ in found.verdicts],
            "favoured_arm": found.favoured_arms,
        }
        if found.directions is not None:
            columns["verdicts"] = [
                {
                    outcome.name: dict(zip(treated, own, strict=True))
                    for outcome, own in zip(self.question.outcomes, row, strict=True)
                }
                for row in found.directions.tolist()
            ]
        if found.net_benefit is not None:
            columns["net_benefit"] = [
                keyed(treated, row) for row in found.net_benefit.table.tolist()
            ]
        return columns
