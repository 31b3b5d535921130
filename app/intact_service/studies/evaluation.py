"""Reads labelled data as a frozen model would, and makes a study of the rows that it accepts."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from intact_models import (
    MAX_OUTCOMES,
    Encoded,
    Floats,
    Schema,
    also_reading,
    as_label,
    discreet,
    numbers_among,
    read_number,
)
from intact_service.datasets.table import Columns, quoted
from intact_service.problems import from_faults, invalid
from intact_service.registry.design import OutcomeDesign, StudyDesign
from intact_service.registry.schemas import Version
from intact_service.studies.cautions import REAL_REPEATS
from intact_service.studies.coding import meaning
from intact_service.studies.review import Review
from intact_service.studies.roles import PreparedStudy, prepare_study
from intact_service.studies.spec import (
    MAX_NAMED_COLUMNS,
    UNDECLARED,
    Declaration,
    JobSpec,
    Levels,
    Propensity,
    SomeLevels,
    as_list,
)

MAX_REFUSED = 0.5
AS_TRAINED = "As in training, unless given."
UNLESS_NULL = f"{AS_TRAINED} Null where this data has no such column."


class EvaluatedOutcome(BaseModel):
    """Where this data has one of the model's outcomes, and how it is coded."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    outcome: str | None = Field(None, description=AS_TRAINED)
    event_value: SomeLevels | None = Field(None, description=AS_TRAINED)
    status_column: str | None = Field(None, description=AS_TRAINED)
    censored_value: Levels | None = Field(None, description=AS_TRAINED)


class EvaluationRequest(BaseModel):
    """Labelled data that has the model's covariates."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"dataset_id": "the id of an upload"}]},
    )

    dataset_id: str | None = None
    records: list[dict[str, Any]] | None = Field(
        None, fail_fast=True, description="The rows themselves, in place of `dataset_id`."
    )
    treatment: str | None = Field(None, description=AS_TRAINED)
    outcome: str | None = Field(None, description=AS_TRAINED)
    treated_value: SomeLevels | None = Field(None, description=AS_TRAINED)
    control_value: SomeLevels | None = Field(None, description=AS_TRAINED)
    event_value: SomeLevels | None = Field(None, description=AS_TRAINED)
    status_column: str | None = Field(None, description=f"{AS_TRAINED} The horizon is the model's.")
    censored_value: Levels | None = Field(
        None, description=f"{AS_TRAINED} Another `event_value` sets training's aside."
    )
    outcomes: list[EvaluatedOutcome] | None = Field(
        None,
        min_length=1,
        max_length=MAX_OUTCOMES,
        description="One for each of the model's outcomes, in its order. Without it, the four "
        "fields that these have apply to the primary outcome.",
    )
    id_column: str | None = Field(None, description=UNLESS_NULL)
    cluster_column: str | None = Field(None, description=UNLESS_NULL)
    weight_column: str | None = Field(None, description=UNLESS_NULL)
    propensity: Propensity | None = Field(
        None, description="If known by design in this data. Training's is not carried over."
    )
    columns: dict[str, Declaration] = Field(
        {},
        max_length=MAX_NAMED_COLUMNS,
        description="As in training, but for the fields given. The model's schema reads the "
        "covariates, to which only `missing`, `real` and `at_limit` add.",
    )
    real_repeats: bool = Field(False, description=REAL_REPEATS)

    def by_outcome(self, count: int) -> list[EvaluatedOutcome]:
        """What it says of each of a model's outcomes."""
        own = {name: getattr(self, name) for name in EvaluatedOutcome.model_fields}
        if self.outcomes is None:
            return [EvaluatedOutcome(**own), *[EvaluatedOutcome()] * (count - 1)]
        for name, value in own.items():
            if value is not None:
                message = f"With outcomes, {name} belongs in the outcome that it is about."
                raise invalid("conflicting_fields", name, message)
        if len(self.outcomes) != count:
            message = f"outcomes needs an entry for each of the model's {count}, in its order."
            raise invalid("other_outcomes", "outcomes", message)
        return self.outcomes


def spec_for(version: Version, request: EvaluationRequest, available: Collection[str]) -> JobSpec:
    """The roles of the data's columns: those of training, but for what the request says."""
    design, covariates = version.study, version.input_schema.names
    roles = design.model_dump(include={"cluster_column", "weight_column"})
    roles["id_column"] = design.id_column if design.id_column in available else None
    roles |= request.model_dump(include={*roles, "propensity"}, exclude_unset=True)
    roles |= _arms(design, request)
    given_outcomes = enumerate(request.by_outcome(len(design.outcomes)))
    outcomes = [_outcome(place, design, own) for place, own in given_outcomes]
    pairs = list(zip(outcomes, design.outcomes, strict=True))
    if len(outcomes) > 1:
        roles["outcomes"] = [own | {"weight": trained.weight} for own, trained in pairs]
    else:
        roles |= outcomes[0]
    declared = {name: fields for name, fields in _as_trained(design).items() if name in available}
    for read, trained in pairs:
        if read["outcome"] == trained.outcome and trained.outcome_bounds:
            declared.setdefault(trained.outcome, {})["bounds"] = trained.outcome_bounds
    for name, given in request.columns.items():
        fields = declared.get(name, {}) | given.model_dump(exclude_unset=True)
        # Where this data gives a code the other meaning, training's gives way.
        if "real" not in given.model_fields_set:
            lost = numbers_among(given.missing_codes)
            fields["real"] = [code for code in fields.get("real", []) if code not in lost]
        if "missing" not in given.model_fields_set:
            codes = fields.get("missing", [])
            fields["missing"] = [code for code in codes if read_number(code) not in given.real]
        declared[name] = fields
    for name in covariates:
        own = request.columns.get(name, UNDECLARED)
        declared[name] = own.model_dump(include={"missing", "real", "at_limit"})
    return JobSpec(
        name=version.name,
        covariates=covariates,
        columns={name: Declaration(**fields) for name, fields in declared.items()},
        real_repeats=request.real_repeats,
        worthwhile=design.worthwhile,
        **roles,
    )


def _arms(design: StudyDesign, request: EvaluationRequest) -> dict[str, Any]:
    control, treated = design.arm_values[:2]
    trained: dict[str, Any] = {"treated_value": design.treated_value, "control_value": None}
    if len(design.arms) > 2:
        if request.treated_value is not None:
            message = f"The model has {len(design.arms)} arms, and an evaluation needs them all."
            raise invalid("other_arms", "treated_value", message)
        trained = {"treated_value": None, "control_value": control}
    elif design.chose_arms:
        trained = {"treated_value": treated, "control_value": control}
    trained["treatment"] = design.treatment
    return trained | request.model_dump(include=set(trained), exclude_none=True)


def _outcome(place: int, design: StudyDesign, given: EvaluatedOutcome) -> dict[str, Any]:
    trained = design.outcomes[place]
    fields = trained.model_dump(include={"outcome", "status_column", "horizon", "higher_is_better"})
    fields |= given.model_dump(include={"outcome", "status_column"}, exclude_none=True)
    if fields["status_column"] is not None and trained.horizon is None:
        message = f"The model's outcome is {trained.outcome_type}, so it has no status."
        raise invalid("other_outcome", outcome_field(design, place, "status_column"), message)
    if any(own.outcome == fields["outcome"] for own in design.outcomes if own is not trained):
        message = (
            f"{quoted(fields['outcome'])} is another of the model's outcomes, and stands in the "
            f"place of {quoted(trained.outcome)}. Give them in the model's order."
        )
        raise invalid("other_outcome", outcome_field(design, place, "outcome"), message)
    return fields | _event_coding(trained, given)


def outcome_field(design: StudyDesign, place: int, name: str) -> str:
    return f"outcomes.{place}.{name}" if len(design.outcomes) > 1 else name


def _event_coding(design: OutcomeDesign, request: EvaluatedOutcome) -> dict[str, Any]:
    event, censored = request.event_value, request.censored_value
    if event is None:
        event = [*design.event_values] if design.is_pooled else design.event_value
    meanings = {meaning(as_label(value)) for value in as_list(event)}
    if (
        censored is None
        and design.status_column
        and meanings == {*map(meaning, design.event_values)}
    ):
        censored = [*design.censored_values]
    return {"event_value": event, "censored_value": censored}


def _as_trained(design: StudyDesign) -> dict[str, dict[str, Any]]:
    """The fields that training declared, by column."""
    by_field: dict[str, dict[str, Any]] = {
        "missing": design.missing_codes,
        "real": design.real_codes,
        "unit": design.units,
        "at_limit": dict.fromkeys(design.at_limit, True),
    }
    return {
        name: {field: given[name] for field, given in by_field.items() if name in given}
        for names in by_field.values()
        for name in names
    }


def read_labelled(table: Columns, spec: JobSpec, version: Version) -> tuple[PreparedStudy, Floats]:
    """The study, and its rows as the model encodes them."""
    encoded = _encode(table, also_reading(version.input_schema, spec.columns))
    prepared = prepare_study(table, spec, encoded)
    if encoded.errors:
        warning = f"Rows left out because the model refuses them: {_refusals(encoded)}"
        prepared.warnings.insert(0, warning)
    return prepared, encoded.values[prepared.kept][prepared.study.source_rows]


def _encode(table: Columns, schema: Schema) -> Encoded:
    names, found = schema.names, Review()
    for name in names:
        if name not in table:
            message = f"The data has no column {quoted(name, 200)}, which the model needs."
            found.refuse("unknown_column", name, message)
    if found.faults:
        raise from_faults(found.faults)
    encoded = schema.encode_columns({name: table[name].to_numpy() for name in names})
    if len(encoded.errors) > MAX_REFUSED * len(table[names[0]]):
        first = encoded.errors[min(encoded.errors)]
        raise invalid(first.code, first.field, f"The model refuses most rows: {_refusals(encoded)}")
    return encoded


def _refusals(encoded: Encoded) -> str:
    row, count = min(encoded.errors), discreet(len(encoded.errors))
    return f"{count}. The first is data row {row + 1}: {encoded.errors[row].message}"
