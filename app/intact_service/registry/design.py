"""What a version's numbers mean: the columns that it was trained on, and their coding."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, computed_field, model_validator

from intact_models import OUTCOMES, OutcomeType, shown

Count = Annotated[int, AfterValidator(shown)] | None
"""As in the report, a small one is null."""
SUPPRESSED = "A count is null if it is from 1 to 4, or would reveal one that is."


class OutcomeCoding(BaseModel):
    outcome: str
    outcome_type: OutcomeType
    event_value: str | None = Field(
        description="What the risks are of, if there are any. Pooled values are joined by ` or `."
    )
    event_values: list[str] = Field([], description="The same values, one by one.")
    non_event_value: str | None = Field(
        None, description="A binary outcome's other value. Empty where a blank meant no event."
    )
    non_event_values: list[str] = Field([], description="The same values, one by one.")
    status_column: str | None = Field(None, description="For a time: what says how it ended.")
    horizon: float | None = Field(None, description="For a time: when its measures are taken.")
    censored_values: list[str] = Field([], description="The statuses that mean censored.")
    competing_values: list[str] = Field(
        [],
        description="The statuses that rule the event out. `(rare values)` stands for any words "
        "that under 5 rows hold.",
    )
    higher_is_better: bool | None
    outcome_bounds: tuple[float, float] | None = Field(None, description="If they were declared.")

    @property
    def is_pooled(self) -> bool:
        """Whether its events are told by lists of values, and not by a pair."""
        return self.horizon is not None or len(self.event_values + self.non_event_values) > 2

    @computed_field(description="The outcome's first measure: `mean` or `risk`.")  # type: ignore[prop-decorator]
    @property
    def measure(self) -> str:
        return OUTCOMES[self.outcome_type].measure.name

    def coding(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OutcomeCoding.model_fields}


class OutcomeDesign(OutcomeCoding):
    """One of a model's outcomes."""

    weight: float | None = Field(None, description="What one unit counts for in the net benefit.")
    missing_outcomes: dict[str, Count] = Field(
        {}, description=f"By each arm's label, its rows that lack this outcome. {SUPPRESSED}"
    )

    def as_primary(self, control: str, treated: str) -> dict[str, Any]:
        """The fields in which a study's design describes one outcome in two arms."""
        counts, pair = self.missing_outcomes, {"control": control, "treated": treated}
        missing = {role: counts[label] for role, label in pair.items() if label in counts}
        return self.coding() | {"missing_outcomes": missing}


class StudyDesign(OutcomeCoding):
    """What a model's numbers mean: the columns that it was trained on, and their coding.

    `arms` and `outcomes` list them all. The other fields are of the primary outcome, and of the
    first arm against the control.
    """

    treatment: str
    treated_value: str = Field(description="The arm of `mu1`.")
    control_value: str = Field(description="The arm of `mu0`.")
    arms: list[str] = Field(
        [], description="Their labels, the control first. Pooled values are joined by ` or `."
    )
    arm_values: list[list[str]] = Field([], description="Each arm's values, one by one.")
    arm_rows: dict[str, int] = Field({}, description="By label.")
    other_arms: list[str] = Field([], description="The treatment's values that were left out.")
    outcomes: list[OutcomeDesign] = Field([], description="The primary one first.")
    worthwhile: float = Field(0.0, description="The least benefit that a verdict counts.")
    id_column: str | None
    cluster_column: str | None
    weight_column: str | None
    propensity: float | str | dict[str, float | str] | None
    rows: int = Field(description="The rows in the study, with or without an outcome.")
    treated_rows: int
    rows_left_out: dict[str, Count] = Field(
        description="Rows without a treatment (`unknown`), and any of `other_arms`. `treated` and "
        "`control` are 0, but in older versions, which left out rows without an outcome. A count "
        "from 1 to 4 is null."
    )
    missing_outcomes: dict[str, Count] = Field(
        {},
        description="The `treated` and `control` rows that are in the study without an outcome. "
        + SUPPRESSED,
    )
    units: dict[str, str] = Field({}, description="The declared unit of each column that has one.")
    missing_codes: dict[str, list[str]] = Field(
        {}, description="What stood for a missing value in each column."
    )
    real_codes: dict[str, list[float]] = Field(
        {}, description="What looked like a missing code in each column, and was declared real."
    )
    at_limit: list[str] = Field([], description="The columns in which `>90` was read as 90.")
    real_repeats: bool = Field(
        False, description="Whether equal rows were declared to be different patients."
    )
    assumed_pre_treatment: list[str] = Field(
        [],
        description="The covariates. They are assumed to precede treatment: no check on the data "
        "can tell.",
    )

    @model_validator(mode="after")
    def _list_the_pair(self) -> Self:
        """Earlier releases stored two arms and one outcome, and no lists."""
        control, treated = self.control_value, self.treated_value
        self.arms = self.arms or [control, treated]
        self.arm_values = self.arm_values or [[arm] for arm in self.arms]
        if not self.arm_rows:
            self.arm_rows = {control: self.rows - self.treated_rows, treated: self.treated_rows}
        if not self.outcomes:
            counts, pair = self.missing_outcomes, {"control": control, "treated": treated}
            missing = {label: counts[role] for role, label in pair.items() if role in counts}
            self.outcomes = [OutcomeDesign(**self.coding(), missing_outcomes=missing)]
        return self

    @property
    def chose_arms(self) -> bool:
        """Whether its arms were pooled, or chosen from among more."""
        return bool(self.other_arms) or any(len(values) > 1 for values in self.arm_values)

    def part(self, outcome: str | int, arm: str | int) -> Self:
        """The design of one outcome, in one arm and the control. Each is a name or a place."""
        if isinstance(outcome, str):
            outcome = [own.outcome for own in self.outcomes].index(outcome)
        place = self.arms.index(arm) if isinstance(arm, str) else arm
        own, control, treated = self.outcomes[outcome], self.arms[0], self.arms[place]
        rows = {label: self.arm_rows[label] for label in (control, treated)}
        missing = {label: n for label, n in own.missing_outcomes.items() if label in rows}
        changes = own.as_primary(control, treated) | {
            "outcomes": [own.model_copy(update={"missing_outcomes": missing})],
            "treated_value": treated,
            "arms": [control, treated],
            "arm_values": [self.arm_values[0], self.arm_values[place]],
            "arm_rows": rows,
            "rows": sum(rows.values()),
            "treated_rows": rows[treated],
        }
        return self.model_copy(update=changes)
