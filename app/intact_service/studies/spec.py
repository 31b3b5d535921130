"""A job's fields. The API's schema, the command's options and the study form all come from here.

A `title` labels a field in the form, and `role` marks one that names columns.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError, PydanticKnownError

import intact_models
from intact_models import Declared, Level
from intact_service.registry.refs import NAME_PATTERN
from intact_service.studies.cautions import AFTER_TREATMENT, CENSORED_TIME, REAL_REPEATS

MAX_ARMS, MAX_OUTCOMES = 10, 8
"""The library's limits. Importing them would make the command wait for numpy."""
MAX_NAMED_COLUMNS = 10_000
ROLE = {"role": True}
Levels = Level | Annotated[list[Level], Field(max_length=200)]
"""A value, or a list of values to pool."""
SomeLevels = Level | Annotated[list[Level], Field(min_length=1, max_length=200)]
POOLED_FIELDS = "treated_value", "control_value", "event_value", "censored_value"
Propensity = float | str | Annotated[dict[str, float | str], Field(max_length=200)]
"""A number or a column, or one of those by each arm's label."""
AS_FOR_ONE = "As in a job with one outcome."


class Declaration(Declared):
    """What a column's values do not show."""

    type: Literal["numeric", "boolean", "categorical"] | None = Field(
        None, description="Such as `categorical` for categories that are coded as numbers."
    )
    match_case: bool = Field(False, description="Whether `a` and `A` are different categories.")


UNDECLARED = Declaration()


def _field(title: str, description: str, default: Any = None, **rules: Any) -> Any:
    return Field(default, title=title, description=description, **rules)


def _role(title: str, description: str, default: Any = None, **rules: Any) -> Any:
    return _field(title, description, default, json_schema_extra=ROLE, **rules)


def _list_methods(schema: dict[str, Any]) -> None:
    """Only when a schema is asked for, since the methods are slow to import."""
    schema["enum"] = [*intact_models.METHODS]


class OutcomeSpec(BaseModel):
    """One of a job's several outcomes."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    outcome: str = Field(description="Its column, which names it in answers.")
    status_column: str | None = Field(None, description=AS_FOR_ONE)
    horizon: float | None = Field(None, description=AS_FOR_ONE, gt=0)
    event_value: SomeLevels | None = Field(None, description=AS_FOR_ONE)
    censored_value: Levels | None = Field(None, description=AS_FOR_ONE)
    higher_is_better: bool | None = Field(None, description=AS_FOR_ONE)
    weight: float | None = Field(
        None,
        description="What one unit of it counts for against the others; for a risk, what one "
        "event does. Give it for every outcome, or for none.",
        ge=0,
    )


OUTCOME_FIELDS = tuple(name for name in OutcomeSpec.model_fields if name != "weight")
"""Those that a job with one outcome has as its own."""


class JobSpec(BaseModel):
    """What to fit: the role of each column, and the method."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: str = _field(
        "Model name", "No spaces. A name in use gets a new version.", ..., pattern=NAME_PATTERN
    )
    description: str = _field(
        "Description", "Shown above every answer.", "", max_length=2000, pattern=r"^[^\x00]*$"
    )
    treatment: str = _role("Treatment", f"A column with from 2 to {MAX_ARMS} values.", ...)
    outcomes: list[OutcomeSpec] | None = _field(
        "Outcomes",
        "Several, in place of `outcome`. The first is the primary one.",
        min_length=1,
        max_length=MAX_OUTCOMES,
    )
    outcome: str | None = _role(
        "Outcome", f"A number, two values, or a time. {CENSORED_TIME}", validate_default=True
    )
    status_column: str | None = _role(
        "Status",
        "Says how each time ended, and makes the outcome a time to an event. An explicit null says "
        "that an outcome which looks like a follow-up time is never censored.",
    )
    id_column: str | None = _role("Patient id", "Lets a training patient be looked up.")
    cluster_column: str | None = _role("Cluster", "Groups rows that are not independent.")
    weight_column: str | None = _role("Weight", "Sampling weights.")
    propensity: Propensity | None = _role(
        "Known propensity",
        "The chance of treatment if known by design: a number or a column. With several arms, "
        "one for each arm's label.",
    )
    covariates: list[str] = _role(
        "Covariate", AFTER_TREATMENT, ..., min_length=1, max_length=MAX_NAMED_COLUMNS
    )
    treated_value: SomeLevels | None = _field(
        "Treated value",
        "The treated arm, unless the arms are 0/1, -1/1, false/true or no/yes: a value, or a list "
        "to pool.",
    )
    control_value: SomeLevels | None = _field(
        "Control value",
        "The arm that the others are compared with: a value, or a list to pool. Needed with over "
        "two values. With a treated value too, only those two arms are kept.",
    )
    event_value: SomeLevels | None = _field(
        "Event value",
        "The event: a value, or a list to pool. Needed with a status, and for an outcome with one "
        "value and blanks, or with two other than those above.",
    )
    censored_value: Levels | None = _field(
        "Censored value",
        "The statuses that mean censored. Needed with over two; the rest are competing events.",
    )
    horizon: float | None = _field(
        "Horizon", "With a status: the time to give risks for, in the outcome's unit.", gt=0
    )
    higher_is_better: bool | None = _field(
        "Higher is better",
        "Which way the outcome is good; for a time to an event, whether the event is. Without it, "
        "no answer favours an arm.",
    )
    worthwhile: float = _field(
        "Worthwhile benefit",
        "The least benefit that makes treating worth its burden: in the outcome's unit, for a risk "
        "as a share such as 0.02, and with weights as a net benefit.",
        0.0,
        ge=0,
    )
    real_repeats: bool = _field("Equal rows are real", REAL_REPEATS, False)
    columns: dict[str, Declaration] = _field(
        "Columns", "Types, units, codes, bounds and limits.", {}, max_length=MAX_NAMED_COLUMNS
    )
    method: str = _field(
        "Method", "intact_vae or causal_forest.", "intact_vae", json_schema_extra=_list_methods
    )
    options: dict[str, Any] = _field("Options", "The method's own options.", {})
    seed: int = _field("Seed", "The same data and seed give the same model.", 0, ge=0, lt=2**32)

    @field_validator("outcome")
    @classmethod
    def _one_or_several(cls, outcome: str | None, info: ValidationInfo) -> str | None:
        if "outcomes" in info.data and (outcome is None) == (info.data["outcomes"] is None):
            if outcome is None:
                raise PydanticKnownError("missing")
            raise PydanticCustomError("conflicting_fields", "Give outcome or outcomes, not both")
        return outcome

    def by_outcome(self) -> list["OneOutcome"]:
        """The job as it would be with each of its outcomes alone."""
        shared: dict[str, Any] = {name: getattr(self, name) for name in JobSpec.model_fields}
        shared["outcomes"] = None
        return [
            OneOutcome.model_construct(
                one.model_fields_set & set(OUTCOME_FIELDS),
                **shared | {name: getattr(one, name) for name in OUTCOME_FIELDS},
            )
            for one in self._outcomes()
        ]

    def _outcomes(self) -> "Sequence[OutcomeSpec | JobSpec]":
        return self.outcomes or [self]

    def field_of(self, place: int, name: str) -> str:
        """Where a field stands in the request, if it belongs to the outcome in this place."""
        return f"outcomes.{place}.{name}" if self.outcomes and name in OUTCOME_FIELDS else name

    def declared(self, column: str) -> Declaration:
        return self.columns.get(column, UNDECLARED)

    def stored(self) -> dict[str, Any]:
        """As a job's row keeps it. A `status_column` of null differs from one that was left out."""
        unsaid = {"status_column"} - self.model_fields_set
        fields = self.model_dump(include=set(JobSpec.model_fields) - unsaid)
        if self.outcomes:
            fields["outcomes"] = [one.model_dump(exclude_unset=True) for one in self.outcomes]
        return fields

    def roles(self) -> list[tuple[str, str]]:
        """Each field that names a column, with that column."""
        named = [
            (role, name)
            for role in ROLES
            for owner in (self._outcomes() if role in OUTCOME_FIELDS else [self])
            if isinstance(name := getattr(owner, role), str)
        ]
        if isinstance(self.propensity, dict):  # arms may share a column
            chances = dict.fromkeys(self.propensity.values())
            named += [("propensity", name) for name in chances if isinstance(name, str)]
        return named + [("covariates", name) for name in self.covariates]


class OneOutcome(JobSpec):
    outcome: str


ROLES = {name: f for name, f in JobSpec.model_fields.items() if f.json_schema_extra == ROLE}
PLAIN_FIELDS = {
    name: field
    for name, field in JobSpec.model_fields.items()
    if name not in (*ROLES, "outcomes", "columns", "options")
}
"""Those that hold one value, which people type."""


def as_list(given: Level | list[Level] | None) -> list[Level]:
    return given if isinstance(given, list) else [] if given is None else [given]


def is_flag(name: str) -> bool:
    return JobSpec.model_fields[name].annotation in (bool, bool | None)
