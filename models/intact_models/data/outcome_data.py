"""One outcome as it is given, and as it is read."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from intact_models.arrays import Floats, Integers, Mask
from intact_models.data.assignment import check_arms
from intact_models.data.checks import (
    as_outcome,
    attempt,
    check_length,
    check_outcome,
    outcome_warnings,
)
from intact_models.data.declarations import Declared
from intact_models.data.frames import as_column
from intact_models.data.times import as_times, time_to_event
from intact_models.errors import DataError
from intact_models.question.outcomes import Outcome, TimeToEvent, outcome_of
from intact_models.question.question import MAX_OUTCOMES, Arms

Declaring = Declared | Mapping[str, Any]
ARGUMENTS = {name: name for name in ("event", "competing", "horizon")}
ARGUMENTS |= {"outcome_name": "name", "outcome_type": "type", "declared_outcome": "declared"}
"""Those of `Study.build` that describe its one outcome, as fields of `OutcomeData`."""


class Ends(NamedTuple):
    """Every row's outcome, and for a time its status."""

    outcome: Floats
    status: Integers | None

    def take(self, rows: Integers) -> "Ends":
        return Ends(self.outcome[rows], None if self.status is None else self.status[rows])


@dataclass(frozen=True)
class OutcomeData:
    """One of a study's several outcomes. The fields are as in `Study.build`."""

    values: Any
    name: str = "outcome"
    _: KW_ONLY
    type: str | None = None
    event: Any = None
    competing: Any = None
    horizon: float | None = None
    declared: Declaring | None = None

    @property
    def columns(self) -> dict[str, Any]:
        return {"outcome": self.values, "event": self.event, "competing": self.competing}

    def take(self, kept: Mask) -> Self:
        declared = Declared.read("outcome", self.declared)
        marks: dict[str, Any] = {
            name: rows_of(name, getattr(self, name), kept) for name in ("event", "competing")
        }
        return replace(self, values=as_outcome(self.values, len(kept), declared)[kept], **marks)

    def read(
        self, rows: int, arms: Floats | None, faults: list[DataError]
    ) -> tuple[Outcome | None, Ends | None]:
        """As far as it can be read. What is wrong with it is added to `faults`."""
        declared, status = Declared.read("outcome", self.declared), None
        y = attempt(faults, as_outcome, self.values, rows, declared)
        if y is not None and any(p is not None for p in (self.event, self.competing, self.horizon)):
            y, status = attempt(faults, as_times, y, self.event, self.competing) or (None, None)
        if y is None:
            return None, None
        kind: Outcome | None
        if status is None:
            kind = outcome_of(y[~np.isnan(y)], self.type, self.name)
        else:
            kind = attempt(faults, time_to_event, self.name, self.horizon, y, status, arms)
        faults += check_outcome(y[~np.isnan(y)], kind or TimeToEvent(), declared)
        return kind, Ends(y, status)


def as_outcomes(outcome: Any, **arguments: Any) -> list[OutcomeData]:
    """A list of them as it is, or else the one that these values and `ARGUMENTS` make."""
    fields = {ARGUMENTS[name]: value for name, value in arguments.items() if value is not None}
    if not (isinstance(outcome, list | tuple) and outcome and isinstance(outcome[0], OutcomeData)):
        return [OutcomeData(outcome, **fields)]
    names = {getattr(one, "name", None) for one in outcome}
    if fields.keys() - {"name"}:
        message = "With several outcomes, each one's own OutcomeData describes it."
    elif len(outcome) > MAX_OUTCOMES:
        message = f"A study may have up to {MAX_OUTCOMES} outcomes, and this has {len(outcome)}."
    elif len(names) < len(outcome) or not all(isinstance(one, OutcomeData) for one in outcome):
        message = "Each outcome must be an OutcomeData with a name of its own."
    else:
        return list(outcome)
    raise DataError("invalid_outcomes", "outcomes", message)


def read_outcomes(
    outcomes: list[OutcomeData],
    rows: int,
    treatment: Floats | None,
    arms: Arms,
    grouping: tuple[Integers | None, str],
    faults: list[DataError],
) -> tuple[list[Outcome], list[Ends], list[str]]:
    """Those that could be read, and warnings. Among several, each message names its outcome."""
    kinds, read, warnings = list[Outcome](), list[Ends](), list[str]()
    everyone = np.ones(rows, bool)
    if treatment is not None:
        faults += (too_small := list(check_arms(treatment, arms, everyone, *grouping)))
    for given in outcomes:
        own, prefix = list[DataError](), f"'{given.name}': " * (len(outcomes) > 1)
        kind, ends = given.read(rows, treatment, own)
        kinds += [kind] if kind else []
        if ends:
            read.append(ends)
            observed = ~np.isnan(ends.outcome)
            if treatment is not None and not too_small and not observed.all():
                own += check_arms(treatment, arms, observed, *grouping)
            if ends.status is None:
                warnings += [prefix + text for text in outcome_warnings(ends.outcome[observed])]
        faults += [DataError(fault.code, fault.field, prefix + fault.message) for fault in own]
    return kinds, read, warnings


def rows_of(field: str, given: Any, kept: Mask) -> Any:
    """An argument's values in these rows. One that stands for all rows stays as it is."""
    if not np.ndim(given):
        return given
    check_length(field, column := as_column(given), len(kept))
    return column[kept]
