"""A job's outcome, read from its columns: a number, an event, or a time with its status."""

from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from intact_service.datasets.columns import holds_numbers
from intact_service.datasets.table import Columns, quoted
from intact_service.studies.coding import Coding, code_marks, code_pair, one_spelling
from intact_service.studies.hidden_censoring import check_censoring
from intact_service.studies.pooling import labels, pool_outcome, pool_statuses
from intact_service.studies.review import Review
from intact_service.studies.spec import OUTCOME_FIELDS, JobSpec, OneOutcome, as_list
from intact_service.studies.values import as_numbers, holds_dates


@dataclass(frozen=True)
class ReadOutcome:
    columns: Columns = field(default_factory=dict)
    """By the library's names: `outcome`, and for a time `event` and `competing`. Null is missing.

    There are none where the outcome was refused.
    """
    described: dict[str, Any] = field(default_factory=dict)
    """The fields of the study's design that say which values stand for what."""
    coding: Coding | None = None
    """Of an outcome with two values."""

    def in_rows(self, kept: pl.Series) -> "ReadOutcome":
        return replace(self, columns={name: own.filter(kept) for name, own in self.columns.items()})


def read_outcomes(
    columns: Columns, table: Columns, spec: JobSpec, lenient: bool, found: Review
) -> list[ReadOutcome]:
    """`columns` are the `table`'s, as declared. If `lenient`, a listed value need not occur."""
    for name in OUTCOME_FIELDS if spec.outcomes else ():
        if getattr(spec, name) is not None:
            message = f"With outcomes, {name} belongs in the outcome that it is about."
            found.refuse("conflicting_fields", name, message)
    outcomes = []
    for place, one in enumerate(spec.by_outcome()):
        read, own = ReadOutcome(), Review(warnings=found.warnings)
        _check_time_fields(one, own)
        if one.outcome in columns and one.outcome != spec.treatment:
            read = _read(columns, table[one.outcome].is_null(), one, lenient, own)
        if read.columns and not read.described:
            check_censoring(read.columns["outcome"], table, one, own)
        for fault in own.faults:
            found.refuse(fault.code, spec.field_of(place, fault.field or ""), fault.message)
        outcomes.append(read)
    return outcomes


def _read(
    columns: Columns, blank: pl.Series, spec: OneOutcome, lenient: bool, found: Review
) -> ReadOutcome:
    """`blank` marks the outcome's empty cells."""
    if spec.status_column is not None:
        return _time(columns, spec, lenient, found)
    declared, column = spec.declared(spec.outcome), one_spelling(columns[spec.outcome])
    distinct = column.drop_nulls().n_unique()
    if declared.type is None:
        numeric = column.dtype != pl.String or holds_numbers(column)
        measured = declared.at_limit or (numeric and distinct != 2)
    else:
        measured = declared.type == "numeric"
    if distinct == 1 and blank.any() and len(as_list(spec.event_value)) < 2:
        return _pair(code_marks(column, blank, spec, found))
    if isinstance(spec.event_value, list):
        if (pools := pool_outcome(column, spec, lenient, found)) is None:
            return ReadOutcome()
        described = _binary(labels(pools.event, spec.event_value), labels(pools.no_event))
        return ReadOutcome({"outcome": pools.marks(pools.event)}, described)
    if distinct and spec.event_value is None and measured:
        numbers = as_numbers(spec.outcome, column, declared, found)
        return ReadOutcome({} if numbers is None else {"outcome": numbers})
    return _pair(code_pair(column, "outcome", spec, found))


def _check_time_fields(spec: OneOutcome, found: Review) -> None:
    for name in "horizon", "censored_value":
        if spec.status_column is None and getattr(spec, name) is not None:
            message = (
                f"{name} is for a time to an event. Set status_column to the column that says "
                f"how each time ended, or leave {name} out."
            )
            found.refuse("status_column_required", name, message)


def _pair(coding: Coding | None) -> ReadOutcome:
    if coding is None:
        return ReadOutcome()
    return ReadOutcome({"outcome": coding.values}, _binary([coding.one], [coding.zero]), coding)


def _binary(event: list[str], no_event: list[str]) -> dict[str, Any]:
    return {
        "event_value": " or ".join(event),
        "event_values": event,
        "non_event_value": " or ".join(no_event),
        "non_event_values": no_event,
    }


def _time(columns: Columns, spec: OneOutcome, lenient: bool, found: Review) -> ReadOutcome:
    time, pools = _durations(columns[spec.outcome], spec, found), None
    if spec.status_column in columns and spec.status_column not in (spec.outcome, spec.treatment):
        pools = pool_statuses(columns[spec.status_column], spec, lenient, found)
    if time is None or pools is None:
        return ReadOutcome()
    event = labels(pools.event, spec.event_value)
    return ReadOutcome(
        {
            "outcome": time,
            "event": pools.marks(pools.event),
            "competing": pools.marks(pools.competing),
        },
        {
            "event_value": " or ".join(event),
            "event_values": event,
            "censored_values": labels(pools.no_event, spec.censored_value),
            "competing_values": labels(pools.competing),
        },
    )


def _durations(column: pl.Series, spec: OneOutcome, found: Review) -> pl.Series | None:
    name, declared = spec.outcome, spec.declared(spec.outcome)
    if declared.type is None and holds_dates(name, column):
        fault = "holds dates"
    elif declared.type not in (None, "numeric"):
        fault = f"is declared {declared.type}"
    elif declared.at_limit:
        fault = "is declared at_limit, which would hide that a time such as >90 is censored"
    elif (
        column.dtype == pl.String
        and column.count()
        and not (declared.unit or holds_numbers(column))
    ):
        fault = "holds text"
    else:
        return as_numbers(name, column, declared, found)
    message = (
        f"The time {quoted(name)} {fault}. It must be a number, such as the days from the start of "
        "treatment to the event or to the end of follow-up."
    )
    found.refuse("invalid_time", "outcome", message)
    return None
