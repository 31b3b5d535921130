"""Two-valued columns as 0 and 1. An arm or an event is never guessed."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from intact_models import TRUTH_WORDS, as_label, is_small, normalise, read_number
from intact_service.datasets.columns import column_type
from intact_service.datasets.table import quoted
from intact_service.studies.review import Review
from intact_service.studies.spec import JobSpec, OneOutcome, as_list
from intact_service.studies.values import as_labels, level_counts

CONVENTIONAL_PAIRS = {0, 1}, {-1, 1}
"""Pairs in which 1 goes without saying. No and yes, and false and true, count as 0 and 1."""
LEVELS_SHOWN = 8
OPTIONS = {"treatment": "treated_value", "outcome": "event_value"}
BLANK = ""
"""The label of no event, in an outcome that marks only the events."""


@dataclass(frozen=True)
class Coding:
    values: pl.Series
    """1, 0 or null."""
    one: str
    zero: str
    settled: bool
    """False if the job has yet to say which value is 1. The other checks can run all the same."""
    shown: str
    """`one`, as a message may give it."""


def code_pair(column: pl.Series, role: str, spec: JobSpec, found: Review) -> Coding | None:
    name, option = getattr(spec, role), OPTIONS[role]
    column = one_spelling(column)
    if (count := column.drop_nulls().n_unique()) != 2:
        found.refuse(f"invalid_{role}", role, _not_a_pair(column, count, role, spec))
        return None
    shown = {level: shown_level(level, rows) for level, rows in level_counts(column).items()}
    levels, both = list(shown), " and ".join(shown.values())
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
    return Coding(values.cast(pl.Int8), one, zero, len(matches) == 1, shown[one])


def code_marks(column: pl.Series, blank: pl.Series, spec: OneOutcome, found: Review) -> Coding:
    """An outcome with one value, such as Y, and blanks. A declared missing code is no blank."""
    name, [(mark, rows)] = quoted(spec.outcome), level_counts(column).items()
    shown, settled = shown_level(mark, rows), False
    if spec.event_value is None:
        message = (
            f"{name} holds only {shown} and blanks. If a blank means no event, set event_value "
            "to the value that is the event."
        )
        found.refuse("event_value_required", "event_value", message)
    elif settled := bool(_matching([mark], as_label(as_list(spec.event_value)[0]))):
        found.warnings.append(f"Every blank in {name} was read as no event, and none as missing.")
    else:
        message = f"event_value must be the only value in {name}, which is {shown}."
        found.refuse("unknown_value", "event_value", message)
    marked = column.is_not_null()
    return Coding(marked.cast(pl.Int8).set(~marked & ~blank, None), mark, BLANK, settled, shown)


def shown_level(level: str, rows: int) -> str:
    """A value that so few rows hold may be a name or a note about one patient."""
    return "a rare value" if is_small(rows) else quoted(level)


def one_spelling(column: pl.Series) -> pl.Series:
    """Yes beside true, or no beside false, in the spelling that is the more frequent."""
    if column_type(column) != "boolean":
        return column
    counts = level_counts(column)
    usual = {meaning(level): level for level in sorted(counts, key=counts.__getitem__)}
    return column.replace({level: usual[meaning(level)] for level in counts}) if counts else column


def meaning(label: str) -> float | str:
    """What two spellings of one level share: yes, true and 1.0 all mean 1."""
    number = TRUTH_WORDS.get(normalise(label), read_number(label))
    return normalise(label) if number is None else number


def _matching(levels: list[str], chosen: str) -> list[str]:
    """The level as written, or else by its meaning, so that "Drug" finds drug and 1 finds yes."""
    if chosen in levels:
        return [chosen]
    return [level for level in levels if meaning(level) == meaning(chosen)]


def _not_a_pair(column: pl.Series, count: int, role: str, spec: JobSpec) -> str:
    name = getattr(spec, role)
    kind, needs = spec.declared(name).type, "numbers or two values"
    if role == "treatment" or spec.event_value is not None or kind is not None:
        needs = "at least two values" if role == "treatment" else "two values"
    message = f"The {role} {quoted(name)} must have {needs}; it has {count}"
    if 0 < count <= LEVELS_SHOWN:
        message += ": " + ", ".join(counted_levels(column))
    if role == "outcome" and 2 < count <= LEVELS_SHOWN and spec.event_value is not None:
        message += ". To set some against all the rest, give event_value as a list"
    elif role == "outcome" and count > 2 and kind in ("categorical", "boolean"):
        message += (
            f". It is declared {kind}, and categories have no mean. Make it two values, or declare "
            "it numeric if its codes are amounts"
        )
    elif role == "outcome" and count > 2 and column.dtype == pl.String:
        message += f". If these label a scale, upload the file with the option codes={name}"
    return f"{message}."


def counted_levels(column: pl.Series) -> Iterator[str]:
    """Each value with its count. A rare one is given by its place."""
    labels = as_labels(column).str.strip_chars()
    for level, rows in level_counts(column).items():
        places = (labels == level).arg_true()
        where = (
            f" (the first is data row {places[0] + 1})" if is_small(rows) and len(places) else ""
        )
        yield f"{shown_level(level, rows)} in {rows} {'row' if rows == 1 else 'rows'}{where}"
