"""Two-valued columns as 0 and 1. An arm or an event is never guessed."""

from dataclasses import dataclass

import polars as pl

from intact_models.schema import as_label
from intact_models.spelling import TRUTH_WORDS, fold, read_number
from intact_service.datasets.columns import column_type
from intact_service.datasets.table import quoted
from intact_service.jobs.findings import Findings
from intact_service.jobs.schemas import JobSpec
from intact_service.jobs.values import as_labels, level_counts

CONVENTIONAL_PAIRS = {0, 1}, {-1, 1}
"""Pairs in which 1 goes without saying. No and yes, and false and true, count as 0 and 1."""
LEVELS_SHOWN = 8
OPTIONS = {"treatment": "treated_value", "outcome": "event_value"}


@dataclass(frozen=True)
class Coding:
    values: pl.Series
    """1, 0 or null."""
    one: str
    zero: str
    settled: bool
    """False if the job has yet to say which value is 1. The other checks can run all the same."""


def code_pair(column: pl.Series, role: str, spec: JobSpec, found: Findings) -> Coding | None:
    name, option = getattr(spec, role), OPTIONS[role]
    if column_type(column) == "boolean":
        column = _one_spelling(column)
    if (count := column.drop_nulls().n_unique()) != 2:
        found.refuse(f"invalid_{role}", role, _not_a_pair(column, count, role, spec))
        return None
    levels = list(level_counts(column))
    both = " and ".join(map(quoted, levels))
    if (chosen := getattr(spec, option)) is not None:
        matches = _matching(levels, as_label(chosen))
        if len(matches) != 1:
            message = f"{option} must be one of {both}, as in {quoted(name)}."
            found.refuse("unknown_value", option, message)
    elif {meaning(level) for level in levels} in CONVENTIONAL_PAIRS:
        matches = _matching(levels, "1")
    else:
        matches = []
        stands_for = "the treated arm" if role == "treatment" else "the event"
        message = (
            f"{quoted(name)} has the values {both}. Set {option} to the one that is {stands_for}."
        )
        found.refuse(f"{option}_required", option, message)
    one = matches[0] if matches else levels[1]
    [zero] = set(levels) - {one}
    values = as_labels(column) == one if column.dtype != pl.Float64 else column == float(one)
    return Coding(values.cast(pl.Int8), one, zero, settled=len(matches) == 1)


def _one_spelling(column: pl.Series) -> pl.Series:
    """Yes beside true, or no beside false, in the spelling that is the more frequent."""
    counts = level_counts(column)
    usual = {meaning(level): level for level in sorted(counts, key=counts.__getitem__)}
    return column.replace({level: usual[meaning(level)] for level in counts}) if counts else column


def meaning(label: str) -> float | str:
    """What two spellings of one level share: yes, true and 1.0 all mean 1."""
    number = TRUTH_WORDS.get(fold(label), read_number(label))
    return fold(label) if number is None else number


def _matching(levels: list[str], chosen: str) -> list[str]:
    """The level as written, or else by its meaning, so that "Drug" finds drug and 1 finds yes."""
    if chosen in levels:
        return [chosen]
    return [level for level in levels if meaning(level) == meaning(chosen)]


def _not_a_pair(column: pl.Series, count: int, role: str, spec: JobSpec) -> str:
    needs = "numbers or two values"
    if role == "treatment" or spec.event_value is not None:
        needs = "two values"
    message = f"The {role} {quoted(getattr(spec, role))} must have {needs}; it has {count}"
    if 0 < count <= LEVELS_SHOWN:
        message += ": " + ", ".join(
            f"{quoted(v)} in {n} rows" for v, n in level_counts(column).items()
        )
    if role == "treatment" and 2 < count <= LEVELS_SHOWN:
        message += ". To compare two of them, declare the others as its missing codes"
    return f"{message}."
