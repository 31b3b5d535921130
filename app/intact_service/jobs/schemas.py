from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from intact_models import METHODS, Schema
from intact_service.demo.cohort import STUDY
from intact_service.jobs.cautions import AFTER_TREATMENT, CAUTIONS, CENSORED_TIME
from intact_service.registry.refs import NAME_PATTERN
from intact_service.registry.schemas import StudyDesign

Level = bool | Annotated[int, Field(ge=-(2**63), lt=2**63)] | float | str
"""A longer integer could not be stored as JSON, and is taken as a float."""
MAX_NAMED_COLUMNS = 10_000


class Declaration(BaseModel):
    """What a column's values do not show."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    type: Literal["numeric", "boolean", "categorical"] | None = Field(
        None, description="Such as `categorical` for categories that are coded as numbers."
    )
    unit: str | None = Field(None, max_length=40, pattern=r"^[^\x00-\x1f]+$", examples=["mmHg"])
    missing: list[Level] = Field(
        [], max_length=100, description="Values that stand for a missing one.", examples=[[999]]
    )
    bounds: tuple[float, float] | None = Field(
        None, description="The lowest and highest value to accept, in training and prediction."
    )
    match_case: bool = Field(False, description="Whether `a` and `A` are different categories.")

    @model_validator(mode="after")
    def _ordered_bounds(self) -> Self:
        if self.bounds and self.bounds[0] >= self.bounds[1]:
            raise ValueError("bounds must be [lowest, highest]")
        return self


UNDECLARED = Declaration()


class JobSpec(BaseModel):
    """What to fit: the role of each column, and the method."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: str = Field(pattern=NAME_PATTERN, description="The model that gets a new version.")
    description: str = Field("", max_length=2000, pattern=r"^[^\x00]*$")
    covariates: list[str] = Field(
        min_length=1, max_length=MAX_NAMED_COLUMNS, description=AFTER_TREATMENT
    )
    treatment: str = Field(description="A column with two values.")
    outcome: str = Field(description=f"A numeric or two-valued column. {CENSORED_TIME}")
    id_column: str | None = Field(None, description="Lets a training patient be looked up.")
    cluster_column: str | None = Field(None, description="Groups rows that are not independent.")
    weight_column: str | None = Field(None, description="Sampling weights.")
    treated_value: Level | None = Field(
        None, description="Needed unless the arms are 0/1, -1/1, false/true or no/yes."
    )
    event_value: Level | None = Field(None, description="The same, for a two-valued outcome.")
    higher_is_better: bool | None = None
    propensity: float | str | None = Field(
        None, description="The probability of treatment if known by design: a number or a column."
    )
    columns: dict[str, Declaration] = Field(
        {}, max_length=MAX_NAMED_COLUMNS, description="Types, units, missing codes and bounds."
    )
    method: str = Field("intact_vae", json_schema_extra={"enum": [*METHODS]})
    options: dict[str, Any] = Field({}, description="The method's own options.")
    seed: int = Field(0, ge=0, lt=2**32)

    def declared(self, column: str) -> Declaration:
        return self.columns.get(column, UNDECLARED)

    def roles(self) -> list[tuple[str, str]]:
        """Each field that names a column, with that column."""
        single = (
            "treatment",
            "outcome",
            "id_column",
            "cluster_column",
            "weight_column",
            "propensity",
        )
        named = [(role, name) for role in single if isinstance(name := getattr(self, role), str)]
        return named + [("covariates", name) for name in self.covariates]


class JobRequest(JobSpec):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset_id": "the id of an upload", **STUDY}]}
    )

    dataset_id: str | None = None
    records: list[dict[str, Any]] | None = Field(
        None, fail_fast=True, description="The rows themselves, in place of `dataset_id`."
    )
    dry_run: bool = Field(False, description="Only check the study: store and queue nothing.")


class StudyPreview(BaseModel):
    """What a job would be trained on, once it has passed every check."""

    study: StudyDesign
    input_schema: Schema
    warnings: list[str]
    cautions: tuple[str, ...] = Field(CAUTIONS, description="What no check can find.")


class Job(BaseModel):
    id: str
    name: str = Field(examples=["demo"])
    dataset_id: str
    evaluates: str | None = Field(
        None, description="For an evaluation, the version that it scores."
    )
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float = Field(description="From 0 to 1.")
    model: str | None = Field(description="The version that it made.", examples=["demo:1"])
    error: str | None = Field(description="Why it failed.", examples=[None])
    warnings: list[str]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
