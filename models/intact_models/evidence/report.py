"""The evidence report."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field

from intact_models.evidence.parts import (
    NO_DRIVERS,
    AverageEffects,
    BaselineRow,
    Check,
    Comparison,
    Drivers,
    Estimate,
    Fit,
    FollowUp,
    Heterogeneity,
    Overlap,
    Part,
    Rows,
    SecondOpinion,
    Sensitivity,
    TippingPoint,
)
from intact_models.question.outcomes import OutcomeType

FORMAT_VERSION = 2


class Report(Part):
    checks: list[Check]
    failed_evaluations: list[Check] = Field(
        [], description="The checks that the model has since failed on other data."
    )
    outcome: str = Field("outcome", description="The one that this report's parts are about.")
    control: str = Field("0", description="The control's label.")
    arm: str = Field("1", description="The label of the arm that the parts call treated.")
    kind: Literal["training", "evaluation"]
    method: str
    outcome_type: OutcomeType
    higher_is_better: bool | None
    weight: float | None = Field(None, description="The outcome's, in the net benefit.")
    worthwhile: float = Field(0.0, description="The least benefit that a verdict counts.")
    second_opinions: list[SecondOpinion]
    rows: Rows
    baseline: list[BaselineRow]
    typical_patient: dict[str, float | bool | str] = Field(
        description="Each covariate's median or commonest level, as a record to predict for."
    )
    overlap: Overlap
    average_effects: AverageEffects
    heterogeneity: Heterogeneity
    drivers: Drivers
    fit: Fit
    sensitivity: Sensitivity | None
    tipping_point: TippingPoint | None = Field(None, description="Where outcomes are unknown.")
    follow_up: FollowUp | None = Field(None, description="For a time to event.")
    comparisons: list[Comparison] = Field(
        [], description="For every measure and arm. The first is that of `average_effects`."
    )
    assumptions: list[str]
    further: list["Report"] = Field(
        [], description="The like report for each other outcome and arm, against the control."
    )
    correlations: list[list[float]] | None = Field(
        None, description="With several outcomes, those of their effects' errors."
    )
    net_benefit: dict[str, Estimate | None] | None = Field(
        None, description="With weights, each arm's average. Null for one that lacks an ATE."
    )
    format_version: int = FORMAT_VERSION

    @property
    def parts(self) -> list["Report"]:
        """A report of two arms and one outcome for each such pair, outcome after outcome."""
        if not self.further:
            return [self]
        own = [c for c in self.comparisons if (c.outcome, c.arm) == (self.outcome, self.arm)]
        alone = {"further": [], "comparisons": own, "correlations": None, "net_benefit": None}
        return [self.model_copy(update=alone), *self.further]

    @property
    def failures(self) -> list[Check]:
        """The model's failed checks, and then those of its evaluations.

        With several arms or outcomes, each says what it is about.
        """
        if not self.further:
            return [c for c in self.checks if c.status == "fail"] + self.failed_evaluations
        return [
            check.model_copy(
                update={
                    "message": f"{part.outcome}, {part.arm} against {part.control}: {check.message}"
                }
            )
            for part in self.parts
            for check in part.failures
        ]

    @property
    def loses_to_constant(self) -> bool:
        """In its own study or in another."""
        return any(check.name.endswith("personalisation") for check in self.parts[0].failures)

    def with_evaluations(self, evaluations: Iterable["Report"]) -> Self:
        """With the failures that are the model's, and not those of the data it was tried on."""
        by_part = [evaluation.parts for evaluation in evaluations]
        failed = [
            check.model_copy(update={"name": f"evaluation_{check.name}"})
            for parts in by_part
            for check in parts[0].failures
            if check.name in ("outcome_fit", "average_effect", "personalisation")
        ]
        by_name = {check.name: check for check in [*self.failed_evaluations, *failed]}
        further = [
            part.with_evaluations(parts[place] for parts in by_part)
            for place, part in enumerate(self.further, 1)
        ]
        changes = {"failed_evaluations": list(by_name.values()), "further": further}
        report = self.model_copy(update=changes)
        return report.model_copy(update={"drivers": NO_DRIVERS} if report.loses_to_constant else {})
