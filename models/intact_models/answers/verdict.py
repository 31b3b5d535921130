"""What an answer lets one say. JSON, scored files, pages, cards and the command only lay it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from intact_models.answers.choice import Choice
from intact_models.answers.estimates import Intervals
from intact_models.arrays import Array
from intact_models.errors import DataError
from intact_models.evidence.report import Report

Verdict = Literal["higher", "lower", "not_worthwhile", "clear", "trade_off", "unclear", "withheld"]
"""What treatment does to the outcome. With several arms or outcomes, whether one arm is best."""
TWO_ARMS = "control", "treated", "uncertain"
UNDERMINING = frozenset(
    {"sample_size", "missing_outcomes", "follow_up", "overlap", "balance", "outcome_fit"}
    | {"evaluation_average_effect", "no_report"}
)
"""The warnings under which neither a patient's estimate nor the study's average can be trusted."""


@dataclass(frozen=True)
class VerdictRule:
    """What a model's evidence allows, for every patient."""

    higher_is_better: bool | None
    warnings: tuple[str, ...] = ("no_report",)
    """The names of the model's failed checks, and of those that its evaluations failed."""
    by_patient: bool = False
    """Whether the model has been shown to beat one effect for all."""
    average: Verdict = "withheld"
    effects_differ: bool = False
    worthwhile: float = 0.0
    choice: Choice | None = None
    """For several arms or outcomes. It then gives the verdicts."""

    @classmethod
    def of(cls, report: Report) -> Self:
        warnings = tuple(dict.fromkeys(check.name for check in report.failures))
        if report.further:
            choice = _choice(report)
            direction = None if choice.signs is None else report.higher_is_better
            return cls(direction, warnings, bool(choice.by_patient.any()), choice=choice)
        heterogeneity, ate = report.heterogeneity, report.average_effects.ate
        rule = cls(
            report.higher_is_better,
            warnings,
            heterogeneity.beats_constant and not report.loses_to_constant,
            effects_differ=heterogeneity.detected,
            worthwhile=report.worthwhile,
        )
        return rule if ate is None else replace(rule, average=rule._direction(ate.interval))

    def with_weights(self, weights: Mapping[str, float]) -> Self:
        """With a patient's own weight for each outcome, by name."""
        if self.choice is None:
            message = "Weights are for a model of several outcomes, with its report."
            raise DataError("invalid_weights", "weights", message)
        return replace(self, choice=self.choice.with_weights(weights))

    @property
    def undermined(self) -> bool:
        return not UNDERMINING.isdisjoint(self.warnings)

    @property
    def favoured_by(self) -> Literal["patient", "study_average"]:
        return "patient" if self.by_patient else "study_average"

    def verdicts(
        self, intervals: Sequence[Sequence[float]], unsupported: Sequence[bool]
    ) -> list[Verdict]:
        """For each patient, from their effect's interval and their flag `no_support`."""
        if self.undermined:
            return ["withheld"] * len(intervals)
        return [
            "withheld" if alone else self._verdict(self._direction(interval))
            for interval, alone in zip(intervals, unsupported, strict=True)
        ]

    def _verdict(self, own: Verdict) -> Verdict:
        if self.by_patient:
            return own
        # Where effects are known to differ, the average does not overrule a clear opposite.
        opposed = self.effects_differ and {self._arm(own), self._arm(self.average)} == {0, 1}
        return "unclear" if opposed else self.average

    def favoured_arms(self, verdicts: Sequence[Verdict]) -> list[str]:
        """It takes `higher_is_better`."""
        return [TWO_ARMS[self._arm(verdict)] for verdict in verdicts]

    def _arm(self, verdict: Verdict) -> int:
        if verdict in ("higher", "lower"):
            return int((verdict == "higher") == bool(self.higher_is_better))
        return 0 if verdict == "not_worthwhile" else -1

    def _direction(self, interval: Sequence[float]) -> Verdict:
        """A benefit counts only from `worthwhile` on."""
        least, (low, high) = self.worthwhile, interval
        floor, ceiling = (0, least) if self.higher_is_better else (-least, 0)
        if low > ceiling or high < floor:
            return "higher" if low > ceiling else "lower"
        short = high < ceiling if self.higher_is_better else low > floor
        return "not_worthwhile" if short else "unclear"


def _choice(report: Report) -> Choice:
    parts, outcomes = report.parts, tuple(dict.fromkeys(part.outcome for part in report.parts))
    rules, contrasts = [VerdictRule.of(part) for part in parts], len(parts) // len(outcomes)

    def table(cells: list[Any]) -> Array:
        return np.reshape(cells, (len(outcomes), contrasts, *np.shape(cells[0])))

    ates = [part.average_effects.ate for part in parts]
    averages = table([(ate.estimate, *ate.interval) if ate else (np.nan,) * 3 for ate in ates])
    directions = [part.higher_is_better for part in parts[::contrasts]]
    shared = [0] + [(1 + p.rows.control / p.rows.treated) ** -0.5 for p in parts[:contrasts]]
    return Choice(
        outcomes=outcomes,
        signs=None if None in directions else np.where(np.array(directions), 1.0, -1.0),
        weights=None if report.weight is None else table([part.weight for part in parts])[:, 0],
        worthwhile=report.worthwhile,
        trusted=table([not rule.undermined for rule in rules]),
        by_patient=table([rule.by_patient for rule in rules]),
        effects_differ=table([rule.effects_differ for rule in rules]),
        averages=Intervals(averages),
        outcome_correlations=np.array(report.correlations or [[1.0]]),
        arm_correlations=np.outer(shared, shared),
    )
