"""Reads labelled data as a frozen model would, and makes a study of the rows that it accepts."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from intact_models import (
    Encoded,
    Floats,
    Level,
    Schema,
    also_reading,
    as_label,
    discreet,
    numbers_among,
    read_number,
)
from intact_service.datasets.table import Columns, quoted
from intact_service.problems import from_faults, invalid
from intact_service.registry.schemas import StudyDesign, Version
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
    SomeLevels,
    as_list,
)

MAX_REFUSED = 0.5
AS_TRAINED = "As in training, unless given."
UNLESS_NULL = f"{AS_TRAINED} Null where this data has no such column."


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
    treated_value: Level | None = Field(None, description=AS_TRAINED)
    event_value: SomeLevels | None = Field(None, description=AS_TRAINED)
    status_column: str | None = Field(None, description=f"{AS_TRAINED} The horizon is the model's.")
    censored_value: Levels | None = Field(
        None, description=f"{AS_TRAINED} Another `event_value` sets training's aside."
    )
    id_column: str | None = Field(None, description=UNLESS_NULL)
    cluster_column: str | None = Field(None, description=UNLESS_NULL)
    weight_column: str | None = Field(None, description=UNLESS_NULL)
    propensity: float | str | None = Field(
        None, description="If known by design in this data. Training's is not carried over."
    )
    columns: dict[str, Declaration] = Field(
        {},
        max_length=MAX_NAMED_COLUMNS,
        description="As in training, but for the fields given. The model's schema reads the "
        "covariates, to which only `missing`, `real` and `at_limit` add.",
    )
    real_repeats: bool = Field(False, description=REAL_REPEATS)


def spec_for(version: Version, request: EvaluationRequest, available: Collection[str]) -> JobSpec:
    """The roles of the data's columns: those of training, but for what the request says."""
    design, covariates = version.study, version.input_schema.names
    roles = design.model_dump(include={"cluster_column", "weight_column", "higher_is_better"})
    roles["id_column"] = design.id_column if design.id_column in available else None
    roles |= request.model_dump(include={*roles, "propensity"}, exclude_unset=True)
    for role in "treatment", "outcome", "treated_value", "status_column":
        given = getattr(request, role)
        roles[role] = getattr(design, role) if given is None else given
    if roles["status_column"] is not None and design.horizon is None:
        message = f"The model's outcome is {design.outcome_type}, so it has no status."
        raise invalid("other_outcome", "status_column", message)
    roles |= _event_coding(design, request) | {"horizon": design.horizon}
    declared = {name: fields for name, fields in _as_trained(design).items() if name in available}
    if roles["outcome"] == design.outcome and design.outcome_bounds:
        declared.setdefault(design.outcome, {})["bounds"] = design.outcome_bounds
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
        **roles,
    )


def _event_coding(design: StudyDesign, request: EvaluationRequest) -> dict[str, Any]:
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
