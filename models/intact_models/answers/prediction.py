"""What a model answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from intact_models.answers.curves import Curves
from intact_models.answers.estimates import Estimates
from intact_models.answers.flags import FLAGS
from intact_models.answers.rarity import VALUE_FLAGS
from intact_models.answers.verdict import Verdict, VerdictRule
from intact_models.arrays import Array, Floats, Integers, Mask
from intact_models.errors import DataError
from intact_models.question.question import Question
from intact_models.survival.timeline import Timeline


@dataclass(frozen=True, kw_only=True)
class Prediction(Estimates):
    """The answers for some records, in their order."""

    question: Question
    timeline: Timeline | None
    seen: Mask
    """The rows that were answered as training patients."""
    bases: tuple[str, str]
    flagged: Mask
    """Rows by `FLAGS`."""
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
        rows, columns = self.flagged.nonzero()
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
    def curves(self) -> Curves:
        """Each arm's risk over time, up to the horizon."""
        if self.timeline is None:
            raise DataError("no_curves", "curves", "Only a model of a time to event has curves.")
        return Curves.of(self, self.timeline)

    def verdicts(self, rule: VerdictRule) -> list[Verdict]:
        unsupported = self.flagged[:, FLAGS.index("no_support")]
        return rule.verdicts(self.cate_interval.tolist(), unsupported.tolist())

    def to_records(
        self, rule: VerdictRule | None = None, curves: bool = False
    ) -> list[dict[str, Any]]:
        """One JSON-ready object per row. A posterior answer has the prior's beside it."""
        records, seen = self.as_records(), self.seen.tolist()
        for record, known, flags in zip(records, seen, self.flags, strict=True):
            record["basis"], record["flags"] = self.bases[known], flags
        for row, named in self.flagged_values.items():
            records[row]["flagged_values"] = named
        if rule is not None:
            verdicts, by = self.verdicts(rule), rule.favoured_by
            for record, verdict in zip(records, verdicts, strict=True):
                record["verdict"], record["favoured_by"] = verdict, by
                record["model_warnings"] = list(rule.warnings)
            if rule.higher_is_better is not None:
                for record, arm in zip(records, rule.favoured_arms(verdicts), strict=True):
                    record["favoured_arm"] = arm
        further: dict[str, list[Any]] = {}
        if self.cate_se is not None:
            further["cate_se"] = self.cate_se.tolist()
        if len(self.question.measures) > 1:
            further["estimates"] = self.by_measure(self.question)
        if curves:
            further["curves"] = self.curves.as_records(self.question)
        for name, column in further.items():
            for record, value in zip(records, column, strict=True):
                record[name] = value
        if self.prior is not None and self.own_effect is not None and any(seen):
            rows = self.seen.nonzero()[0]
            for row, prior in zip(rows.tolist(), self.prior.take(rows).as_records(), strict=True):
                del prior["mu0_interval"], prior["mu1_interval"]
                records[row] |= {"own_effect": float(self.own_effect[row]), "prior": prior}
        return records
