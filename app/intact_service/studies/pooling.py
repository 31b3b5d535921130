"""A column of several values, divided into the event and the rest. No event is ever guessed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from intact_models import Level, as_label, is_small
from intact_service.datasets.table import quoted
from intact_service.studies.coding import meaning, shown_level
from intact_service.studies.review import Review
from intact_service.studies.spec import JobSpec, OneOutcome, as_list

MAX_VALUES, VALUES_SHOWN = 50, 12
RARE = "(rare values)"
"""Stands in a version for words that so few rows hold that they may be about one patient."""
EITHER_WAY = "1 is the event in some files, and censoring in others"


class Value(NamedTuple):
    label: str
    rows: int
    spellings: tuple[Any, ...]


@dataclass(frozen=True)
class Pools:
    """A column's values, by what they stand for."""

    column: pl.Series
    event: list[Value]
    no_event: list[Value]
    """For a time, those that are censored."""
    competing: list[Value]

    def marks(self, pool: list[Value]) -> pl.Series:
        """1, 0 or null."""
        cells = [cell for value in pool for cell in value.spellings]
        return self.column.is_in(cells).cast(pl.Int8)


def pool_outcome(column: pl.Series, spec: OneOutcome, lenient: bool, found: Review) -> Pools | None:
    """A binary outcome whose event is any of a list. If `lenient`, not all of those need occur."""
    if not (values := values_of(column, "outcome", spec, found)):
        return None
    if not (event := chosen(values, "event_value", spec.outcome, spec, lenient, found)):
        return None
    rest = [value for value in values if value not in event]
    if len(rest) > 1:
        found.warnings.append(
            f"In {quoted(spec.outcome)}, these were read as no event: {listed(rest)}. If one "
            "means that the outcome is unknown, declare it as missing."
        )
    return Pools(column, event, rest, [])


def pool_statuses(column: pl.Series, spec: JobSpec, lenient: bool, found: Review) -> Pools | None:
    """How each time ended. What is neither the event nor censoring is a competing event."""
    name = spec.status_column or ""
    if not (values := values_of(column, "status_column", spec, found)):
        return None
    has, faults = f"{quoted(name)} has the values {listed(values)}.", len(found.faults)
    if spec.event_value is None:
        message = f"{has} Set event_value to the one that is the event: {EITHER_WAY}."
        found.refuse("event_value_required", "event_value", message)
    if spec.censored_value is None and len(values) > 2:
        message = (
            f"{has} Set censored_value to those that mean that follow-up ended without an event. "
            "The rest, other than event_value, are competing events."
        )
        found.refuse("censored_value_required", "censored_value", message)
    elif len(values) == 1 and column.has_nulls() and spec.censored_value != []:
        message = (
            f"{quoted(name)} holds only {listed(values)} and blanks, and a blank status is a "
            "missing outcome. If a blank means censored, write a value in its place. If nobody "
            "was censored, set censored_value to an empty list."
        )
        found.refuse("invalid_status", "status_column", message)
    event = chosen(values, "event_value", name, spec, lenient, found)
    censored = chosen(values, "censored_value", name, spec, lenient, found)
    if both := [value for value in event if value in censored]:
        message = f"{listed(both)} cannot be in both event_value and censored_value."
        found.refuse("conflicting_values", "censored_value", message)
    if len(found.faults) > faults:
        return None
    rest = [value for value in values if value not in event + censored]
    if spec.censored_value is None:
        return Pools(column, event, rest, [])
    if rest:
        found.warnings.append(
            f"In {quoted(name)}, these were read as competing events, after which the event "
            f"cannot happen: {listed(rest)}."
        )
    return Pools(column, event, censored, rest)


def labels(pool: list[Value], named: Level | list[Level] | None = None) -> list[str]:
    """As a version keeps them: without a rare word, unless the job itself has `named` it."""
    known = {meaning(as_label(given)) for given in as_list(named)}

    def is_private(value: Value) -> bool:
        means = meaning(value.label)
        return is_small(value.rows) and isinstance(means, str) and means not in known

    return [v.label for v in pool if not is_private(v)] + [RARE] * any(map(is_private, pool))


def values_of(column: pl.Series, role: str, spec: JobSpec, found: Review) -> list[Value]:
    """Each under its most frequent spelling."""
    name, present = getattr(spec, role), column.drop_nulls()
    if not 0 < (count := present.n_unique()) <= MAX_VALUES:
        code = "invalid_outcome" if role == "outcome" else "invalid_status"
        message = (
            f"To say whether the event happened, {quoted(name)} must have from 1 to {MAX_VALUES} "
            f"different values; it has {count}."
        )
        found.refuse(code, role, message)
        return []
    apart, values = spec.declared(name).match_case, dict[float | str, Value]()
    counts = present.rename("cell").value_counts().sort("count", "cell", descending=[True, False])
    for cell, rows in counts.rows():
        label = as_label(cell)
        so_far = values.get(key := label if apart else meaning(label), Value(label, 0, ()))
        values[key] = Value(so_far.label, so_far.rows + rows, (*so_far.spellings, cell))
    return sorted(values.values(), key=lambda value: value.label)


def chosen(
    values: list[Value], option: str, name: str, spec: JobSpec, lenient: bool, found: Review
) -> list[Value]:
    """The values that a field of the job names."""
    named, absent = list[Value](), list[str]()
    for label in map(as_label, as_list(getattr(spec, option))):
        matches = [value for value in values if value.label == label]
        matches = matches or [value for value in values if meaning(value.label) == meaning(label)]
        if len(matches) == 1:
            named += matches
        else:
            absent.append(label)
    if absent and not (lenient and (named or option == "censored_value")):
        message = (
            f"{option} has {quoted(absent[0])}, which is not among the values of {quoted(name)}: "
            f"{listed(values)}."
        )
        found.refuse("unknown_value", option, message)
        return []
    return [value for value in values if value in named]


def listed(values: list[Value]) -> str:
    shown = [shown_level(value.label, value.rows) for value in values[:VALUES_SHOWN]]
    if more := len(values) - len(shown):
        shown.append(f"{more} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
