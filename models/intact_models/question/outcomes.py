"""The kinds of outcome: what each measures, must satisfy, and may disclose."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from intact_models.arrays import Floats, Integers
from intact_models.data.declarations import Declared
from intact_models.data.extremes import ABSURD, Tally, absurd
from intact_models.data.missing_codes import find_codes, undeclared_codes
from intact_models.data.small_counts import MIN_COUNT, is_small
from intact_models.errors import DataError
from intact_models.question.measures import (
    COMPETING_RISK,
    MEAN,
    RESTRICTED_MEAN,
    RISK,
    Limits,
    Measure,
)

OutcomeType = Literal["continuous", "binary", "time_to_event"]
MIN_EVENTS = 10
CENSORED, EVENT, COMPETING = range(3)
"""How a time can end."""
CAUSES = EVENT, COMPETING


@dataclass(frozen=True)
class Outcome(ABC):
    """The methods that count take some rows' first measure, with NaN where it is not known."""

    type: ClassVar[OutcomeType]
    measure: ClassVar[Measure]
    """The first of its measures."""

    name: str = "outcome"
    horizon: float | None = None
    """The time by which its measures are taken, if it is a time."""

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        return (self.measure,)

    def measured(self, values: Floats, status: Integers | None) -> Floats:
        """Rows × measures: what each row shows of them, and NaN where it shows nothing."""
        return values[:, None]

    @abstractmethod
    def check(self, values: Floats, declared: Declared) -> Iterator[DataError]:
        """What keeps these observed outcomes from being fitted."""

    def events(self, values: Floats) -> int | None:
        """None for an outcome that is no event."""
        return None

    def rarer(self, values: Floats) -> float:
        """The rows with the event or those without, whichever are fewer."""
        events = self.events(values)
        return math.inf if events is None else min(events, _known(values) - events)

    def tells_few(self, values: Floats) -> bool:
        """Whether their mean would rest on, or reveal, a small count."""
        return _known(values) < MIN_COUNT or is_small(self.rarer(values))

    def exact_interval(self, values: Floats, units: int) -> Limits | None:
        """For their mean, where their spread says nothing of its error."""
        return None


class Continuous(Outcome):
    type, measure = "continuous", MEAN

    def check(self, values: Floats, declared: Declared) -> Iterator[DataError]:
        tally = Tally.of(values)
        # Every outcome counts towards a mean, so here one row is enough to matter.
        codes, doubted = find_codes(tally, lone=True), ~np.isin(tally.values, declared.real)
        if (codes & doubted).any():
            yield undeclared_codes("outcome", "The outcome", tally.take(codes & doubted), "")
        if not declared.bounds and (rows := tally.take(absurd(tally) & doubted & ~codes).rows):
            message = (
                f"In {rows} {'row' if rows == 1 else 'rows'} the outcome lies over {ABSURD:,} "
                "times as far from its other values as those are spread, which would decide every "
                "effect. Mend it, declare it as missing, or, if it is true, declare bounds for "
                "the outcome that include it."
            )
            yield DataError("absurd_outcome", "outcome", message)


class Binary(Outcome):
    type: ClassVar[OutcomeType] = "binary"
    measure = RISK

    def check(self, values: Floats, declared: Declared) -> Iterator[DataError]:
        if not is_zero_or_one(values):
            yield DataError("invalid_outcome", "outcome", "A binary outcome must be 0 or 1.")
        elif self.rarer(values) < MIN_EVENTS:
            message = (
                f"A binary outcome needs at least {MIN_EVENTS} rows with the event and as many "
                f"without; the study has {self.events(values)} events in {len(values)} rows."
            )
            yield DataError("too_few_events", "outcome", message)

    def events(self, values: Floats) -> int:
        return int(np.nansum(values))

    def exact_interval(self, values: Floats, units: int) -> Limits | None:
        if self.rarer(values):
            return None
        reach = 1 - 0.025 ** (1 / np.clip(_known(values), 1, units))
        return (1 - reach, 1.0) if self.events(values) else (0.0, reach)


@dataclass(frozen=True)
class TimeToEvent(Binary):
    """A time, and how it ended. Its first measure is binary: whether the event came in time."""

    type = "time_to_event"

    horizon: float = math.inf
    competing: bool = False
    """Whether other events, which rule this one out, occur by the horizon."""

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        restricted = replace(RESTRICTED_MEAN, limits=(0.0, self.horizon))
        return (RISK, restricted, COMPETING_RISK)[: 2 + self.competing]

    def measured(self, values: Floats, status: Integers | None) -> Floats:
        ended = np.where(values <= self.horizon, np.asarray(status), CENSORED)
        table = np.column_stack([ended == EVENT, values.clip(0, self.horizon), ended == COMPETING])
        table[(ended == CENSORED) & ~(values >= self.horizon)] = np.nan
        return table[:, : len(self.measures)]

    def check(self, values: Floats, declared: Declared) -> Iterator[DataError]:
        if negative := int((values < 0).sum()):
            message = (
                f"A time cannot be negative, and {negative} are. Count it from the start of "
                "treatment, and declare any code that stands for a missing one."
            )
            yield DataError("negative_time", "outcome", message)


OUTCOMES: dict[str, type[Outcome]] = {kind.type: kind for kind in (Continuous, Binary, TimeToEvent)}


def _known(values: Floats) -> int:
    return int(np.count_nonzero(~np.isnan(values)))


def is_zero_or_one(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def outcome_of(values: Floats, told: str | None = None, name: str = "outcome") -> Outcome:
    """The kind that was told, or else a guess: binary where there is only 0 and 1."""
    if told not in (None, Continuous.type, Binary.type):
        message = (
            "The outcome's type must be continuous or binary. A time to event is told by its "
            "`event` and `horizon`."
        )
        raise DataError("invalid_value", "outcome_type", message)
    return OUTCOMES[told or ("binary" if is_zero_or_one(values) else "continuous")](name)
