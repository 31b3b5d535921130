"""Hands a job's coded columns to the library, and puts its faults in the job's terms."""

from typing import Any

import numpy as np
import polars as pl

from intact_models import DataError, Encoded, Floats, OutcomeData, Study, StudyError
from intact_service.datasets.table import Columns, quoted
from intact_service.problems import Fault
from intact_service.studies.arms import ReadArms
from intact_service.studies.outcomes import ReadOutcome
from intact_service.studies.review import Review
from intact_service.studies.spec import JobSpec

JOB_FIELDS = {
    "ids": "id_column",
    "clusters": "cluster_column",
    "weights": "weight_column",
    "event": "status_column",
    "competing": "status_column",
}
"""The job's name for each of the library's arguments, where they differ."""


def build_study(
    encoded: Encoded | None,
    covariates: Columns,
    design: dict[str, pl.Series | None],
    propensity: float | Floats | None,
    arms: ReadArms | None,
    outcomes: list[ReadOutcome],
    spec: JobSpec,
    found: Review,
) -> Study | None:
    """The library's study. It checks whichever parts have come this far."""
    given = *covariates.values(), *design.values(), *(o.columns.get("outcome") for o in outcomes)
    if not (known := [column for column in given if column is not None]):
        return None
    if known[0].is_empty():
        found.refuse("no_rows", "treatment", "No row has a treatment.")
        return None
    arguments: dict[str, Any] = {
        name: None if column is None else column.to_numpy() for name, column in design.items()
    }
    if arms:
        arguments["arm_labels"] = arms.labels
    reported = set() if arms else {"treatment"}
    reported |= {spec.field_of(n, "outcome") for n, one in enumerate(outcomes) if not one.columns}
    if len(covariates) < len(set(spec.covariates)):
        reported.add("covariates")
    x = {name: column.to_numpy() for name, column in covariates.items()}
    try:
        return Study.build(
            encoded or x or {"": np.zeros(len(known[0]))},
            outcome=_outcome_data(outcomes, spec),
            **arguments,
            propensity=propensity,
            declared={name: spec.declared(name) for name in x},
            # With a covariate refused, the others may agree in rows that differ.
            real_repeats=spec.real_repeats or "covariates" in reported,
        )
    except StudyError as error:
        faults = (_fault(fault, arms, outcomes, spec) for fault in error.faults)
        found.faults += [fault for fault in faults if fault.field not in reported]
        return None


def _outcome_data(outcomes: list[ReadOutcome], spec: JobSpec) -> list[OutcomeData]:
    data = []
    for read, one in zip(outcomes, spec.by_outcome(), strict=True):
        columns = {name: column.to_numpy() for name, column in read.columns.items()}
        is_time = "event" in columns
        is_number = is_time or (columns and not read.described)
        data.append(
            OutcomeData(
                columns.get("outcome"),
                one.outcome,
                event=columns.get("event"),
                competing=columns.get("competing"),
                horizon=one.horizon if is_time else None,
                declared=spec.declared(one.outcome) if is_number else None,
            )
        )
    return data


def _fault(
    error: DataError, arms: ReadArms | None, outcomes: list[ReadOutcome], spec: JobSpec
) -> Fault:
    # Among several outcomes, the library begins a message with the name of the one at fault.
    names, message = [one.outcome for one in spec.by_outcome()], error.message
    place = next((n for n, name in enumerate(names) if message.startswith(f"'{name}': ")), 0)
    coding = outcomes[place].coding if error.code == "too_few_events" else None
    if arms and error.code in ("arm_too_small", "contradicted_propensity"):
        coding = arms.coding
        if not coding and len(arms.labels) == 2:
            control, treated = map(quoted, arms.labels)
            message += f" The treated arm is {treated}, and the control is {control}."
    if coding and not coding.settled:
        message += f" These counts take {coding.shown} as 1."
    field = spec.field_of(place, JOB_FIELDS.get(error.field, error.field))
    return Fault(code=error.code, field=field, message=message)
