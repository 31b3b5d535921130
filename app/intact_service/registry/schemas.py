from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, computed_field

from intact_models import OUTCOMES, OutcomeType, Schema, shown, upgrade_schema

Count = Annotated[int, AfterValidator(shown)] | None
"""As in the report, a small one is null."""


class StudyDesign(BaseModel):
    """What a model's numbers mean: the columns that it was trained on, and their coding."""

    treatment: str
    treated_value: str = Field(description="The arm of `mu1`.")
    control_value: str = Field(description="The arm of `mu0`.")
    outcome: str
    outcome_type: OutcomeType
    event_value: str | None = Field(
        description="What the risks are of, if there are any. Pooled values are joined by ` or `."
    )
    event_values: list[str] = Field([], description="The same values, one by one.")
    status_column: str | None = Field(None, description="For a time: what says how it ended.")
    horizon: float | None = Field(None, description="For a time: when its measures are taken.")
    censored_values: list[str] = Field([], description="The statuses that mean censored.")
    competing_values: list[str] = Field(
        [],
        description="The statuses that rule the event out. `(rare values)` stands for any words "
        "that under 5 rows hold.",
    )
    higher_is_better: bool | None
    id_column: str | None
    cluster_column: str | None
    weight_column: str | None
    propensity: float | str | None
    rows: int = Field(description="The rows in the study, with or without an outcome.")
    treated_rows: int
    rows_left_out: dict[str, Count] = Field(
        description="Rows without a treatment (`unknown`). `treated` and `control` are 0, but in "
        "older versions, which left out rows without an outcome. A count from 1 to 4 is null."
    )
    missing_outcomes: dict[str, Count] = Field(
        {},
        description="The `treated` and `control` rows that are in the study without an outcome. "
        "A count is null if it is from 1 to 4, or would reveal one that is.",
    )
    units: dict[str, str] = Field({}, description="The declared unit of each column that has one.")
    missing_codes: dict[str, list[str]] = Field(
        {}, description="What stood for a missing value in each column."
    )
    real_codes: dict[str, list[float]] = Field(
        {}, description="What looked like a missing code in each column, and was declared real."
    )
    at_limit: list[str] = Field([], description="The columns in which `>90` was read as 90.")
    outcome_bounds: tuple[float, float] | None = Field(None, description="If they were declared.")
    real_repeats: bool = Field(
        False, description="Whether equal rows were declared to be different patients."
    )
    non_event_value: str | None = Field(
        None, description="A binary outcome's other value. Empty where a blank meant no event."
    )
    non_event_values: list[str] = Field([], description="The same values, one by one.")
    assumed_pre_treatment: list[str] = Field(
        [],
        description="The covariates. They are assumed to precede treatment: no check on the data "
        "can tell.",
    )

    @property
    def is_pooled(self) -> bool:
        """Whether its events are told by lists of values, and not by a pair."""
        return self.horizon is not None or len(self.event_values + self.non_event_values) > 2

    @computed_field(description="What `mu0` and `mu1` are: `mean` or `risk`.")  # type: ignore[prop-decorator]
    @property
    def measure(self) -> str:
        return OUTCOMES[self.outcome_type].measure.name


class Origin(BaseModel):
    """What an imported version was on the server that exported it."""

    model: str = Field(examples=["demo:4"])
    job_id: str | None
    created_at: datetime


class VersionSummary(BaseModel):
    model: str = Field(examples=["demo:1"])
    name: str = Field(examples=["demo"])
    version: int = Field(examples=[1])
    aliases: list[str] = Field(examples=[["current"]])
    method: str = Field(examples=["intact_vae"])
    description: str
    created_at: datetime


class Version(VersionSummary):
    """A trained model. It changes only in its aliases, and when its patients are purged."""

    study: StudyDesign
    input_schema: Annotated[Schema, BeforeValidator(upgrade_schema)]
    options: dict[str, Any]
    seed: int
    metrics: dict[str, Any]
    warnings: list[str]
    has_patients: bool = Field(description="Whether it holds what comes from single patients.")
    job_id: str | None = Field(description="Null for an imported version.")
    imported_from: Origin | None
    dataset_id: str
    data_hash: str = Field(description="SHA-256 of the values that the fit read.")
    code_version: str


class AliasRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = Field(ge=1, lt=10**9, examples=[2])


class Alias(BaseModel):
    name: str = Field(examples=["demo"])
    alias: str = Field(examples=["current"])
    version: int = Field(examples=[2])
    history: list[int] = Field(description="Earlier versions; a rollback goes to the last.")
    updated_at: datetime
