"""Reads how each time ended, and checks that the study's follow-up can answer for the horizon."""

import math
from numbers import Real
from typing import Any

import numpy as np

from intact_models.arrays import Floats, Integers
from intact_models.data.checks import as_numbers
from intact_models.errors import DataError
from intact_models.question.outcomes import (
    COMPETING,
    EVENT,
    MIN_EVENTS,
    TimeToEvent,
    is_zero_or_one,
)

STILL_FOLLOWED = 0.15
"""A suggested horizon is one that this share of each arm reaches."""


def as_times(time: Floats, event: Any, competing: Any) -> tuple[Floats, Integers]:
    """The times and their statuses. A time is missing, too, where its status is."""
    if event is None:
        message = "A time to event needs `event`, which is 1 where the time ended in the event."
        raise DataError("event_required", "event", message)
    marks = []
    for field, given in ("event", event), ("competing", 0 if competing is None else competing):
        marks.append(mark := as_numbers(field, given, len(time), may_lack=True))
        if not is_zero_or_one(mark[~np.isnan(mark)]):
            raise DataError("invalid_status", field, f"`{field}` must be 0 or 1.")
    status = EVENT * marks[0] + COMPETING * marks[1]
    if both := int((status > COMPETING).sum()):
        message = f"In {both} rows the time ended in both the event and a competing one."
        raise DataError("invalid_status", "competing", message)
    if (lost := np.isnan(time + status)).all():
        raise DataError("missing_value", "outcome", "No row has both a time and a status.")
    return np.where(lost, np.nan, time), np.where(lost, 0, status).astype(np.int64)


def time_to_event(
    name: str, horizon: Any, time: Floats, status: Integers, arms: Floats | None
) -> TimeToEvent:
    """The outcome, or a DataError if these times cannot answer for this horizon."""
    groups = [np.ones(len(time), bool)] if arms is None else arms == np.unique(arms)[:, None]
    by_arm = [own for rows in groups if len(own := time[rows & (time >= 0)])] or [np.zeros(1)]
    longest = _rounded_down(min(own.max() for own in by_arm), 4)
    usual = _rounded_down(min(float(np.quantile(own, 1 - STILL_FOLLOWED)) for own in by_arm), 2)
    advice = (
        f"The longest that the data supports is {longest:.10g}, and about {STILL_FOLLOWED:.0%} "
        f"or more of each arm are followed to {usual:.10g}."
    )
    if horizon is None:
        message = f"Give a horizon: the time, in the outcome's unit, to give risks for. {advice}"
        raise DataError("horizon_required", "horizon", message)
    if not isinstance(horizon, Real) or isinstance(horizon, bool) or not 0 < float(horizon) < 1e300:
        raise DataError("invalid_value", "horizon", "The horizon must be a number above 0.")
    horizon = float(horizon)
    if any(own.max() < horizon for own in by_arm):
        message = f"In one arm nobody is followed to the horizon, {horizon:.10g}. {advice}"
        raise DataError("horizon_beyond_follow_up", "horizon", message)
    outcome = TimeToEvent(name, horizon, bool(((status == COMPETING) & (time <= horizon)).any()))
    risks = outcome.measured(time, status)[:, 0]
    if (events := outcome.events(risks)) < MIN_EVENTS:
        message = (
            f"A time to event needs at least {MIN_EVENTS} events by the horizon, and the study has "
            f"{events} by {horizon:.10g}. Check which status is the event, or try a later horizon."
        )
        raise DataError("too_few_events", "outcome", message)
    return outcome


def _rounded_down(value: float, digits: int) -> float:
    if value <= 0:
        return 0.0
    step = 10.0 ** (math.floor(math.log10(value)) + 1 - digits)
    return math.floor(value / step + 1e-9) * step
