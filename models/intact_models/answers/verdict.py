"""What an answer lets one say. JSON, scored files, pages, cards and the command only lay it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from intact_models.evidence.report import Report

Verdict = Literal["higher", "lower", "unclear", "withheld"]
"""What treatment does to the outcome."""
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

    @classmethod
    def of(cls, report: Report) -> Self:
        warnings = tuple(dict.fromkeys(check.name for check in report.failures))
        heterogeneity, ate = report.heterogeneity, report.average_effects.ate
        return cls(
            report.higher_is_better,
            warnings,
            heterogeneity.beats_constant and not report.loses_to_constant,
            "withheld" if ate is None else _direction(ate.interval),
            heterogeneity.detected,
        )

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
            "withheld" if alone else self._verdict(_direction(interval))
            for interval, alone in zip(intervals, unsupported, strict=True)
        ]

    def _verdict(self, own: Verdict) -> Verdict:
        if self.by_patient:
            return own
        # Where effects are known to differ, the average does not overrule a clear opposite.
        opposed = self.effects_differ and {own, self.average} == {"higher", "lower"}
        return "unclear" if opposed else self.average

    def favoured_arms(self, verdicts: Sequence[Verdict]) -> list[str]:
        """It takes `higher_is_better`."""
        better, worse = ("higher", "lower") if self.higher_is_better else ("lower", "higher")
        arms = {better: "treated", worse: "control"}
        return [arms.get(verdict, "uncertain") for verdict in verdicts]


def _direction(interval: Sequence[float]) -> Verdict:
    return "higher" if interval[0] > 0 else "lower" if interval[1] < 0 else "unclear"
