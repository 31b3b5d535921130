"""A time to event in words: its event, its horizon and its measures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from intact_service.wording.phrases import spoken, with_unit

YEAR = 365.25
MOST_NAMED = 60
"""The characters that pooled values may take in an event's name."""
_UNITS = {
    spelling: unit
    for unit, short in {"day": ["d"], "week": ["wk"], "month": ["mo"], "year": ["y", "yr"]}.items()
    for spelling in (unit, f"{unit}s", *short)
}
_COUNTS = "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"
_ENDING = "status|event|cause|outcome|type"
_ONLY_ENDING = re.compile(rf"(first|{_ENDING}|of|[ _.])+", re.I)
"""A column's name that adds nothing to its values."""
_NO_EVENT = re.compile(rf"{_ENDING}|stat$|evt|cens|cnsr|delta|^.{{1,2}}$", re.I)
"""One that may tell how a time ended, and not what happened."""
_YES = {"1", "true", "yes", "y", "t"}
_VAGUE = {"false", "event", "observed", "uncensored", "present", "positive"}


@dataclass(frozen=True)
class Timing:
    column: str
    unit: str
    horizon: float
    status: str
    events: Sequence[str]
    censored: Sequence[str]
    competing: Sequence[str]

    @classmethod
    def of(cls, study: Mapping[str, Any]) -> Self | None:
        """None for any other kind of outcome."""
        if study["outcome_type"] != "time_to_event":
            return None
        column, values = study["outcome"], ("event_values", "censored_values", "competing_values")
        unit, ends = study["units"].get(column, ""), (study[name] for name in values)
        return cls(column, unit, study["horizon"], study["status_column"], *ends)

    @property
    def event(self) -> str:
        """The column's name or its values alone, where that is plain. Otherwise both."""
        name, pooled = spoken(self.status), " or ".join(self.events)
        if len(self.events) > 1 and len(pooled) > MOST_NAMED:
            rest = " or ".join(self.censored)
            if not self.competing and 0 < len(rest) <= MOST_NAMED:
                return f"{name} other than {rest}"
            return f"{name} = one of {len(self.events)} values"
        if pooled.lower() in _YES and not self.competing and not _NO_EVENT.search(self.status):
            return name
        if _ONLY_ENDING.fullmatch(self.status) and all(map(_tells_itself, self.events)):
            return " or ".join(map(_as_noun, self.events))
        return f"{name} = {pooled}"

    @property
    def years(self) -> int | None:
        """The horizon in whole years, if the declared unit makes it so, leap days aside."""
        match _UNITS.get(self.unit.lower()):
            case "day":
                years = round(self.horizon / YEAR)
                exact = abs(self.horizon - years * YEAR) <= max(years / 4, 0.75)
            case "month":
                years, exact = round(self.horizon / 12), self.horizon % 12 == 0
            case "year":
                years, exact = round(self.horizon), self.horizon % 1 == 0
            case _:
                return None
        return years if exact and years else None

    @property
    def exact_span(self) -> str:
        """The horizon as the job gave it."""
        if not self.unit:
            return f"{spoken(self.column)} = {moment(self.horizon)}"
        known = _UNITS.get(self.unit.lower())
        return f"{moment(self.horizon)} {known + 's' * (self.horizon != 1) if known else self.unit}"

    @property
    def span(self) -> str:
        if not (years := self.years):
            return self.exact_span
        return f"{_COUNTS[years - 1] if years <= len(_COUNTS) else years} year{'s' * (years > 1)}"

    @property
    def within(self) -> str:
        return f"{'within' if self.unit else 'by'} {self.span}"

    @property
    def axis_title(self) -> str:
        return with_unit("Time", self.unit or spoken(self.column))

    def risk(self, measure: str) -> str:
        """A curve's quantity, which has no horizon."""
        return f"risk of {self.event if measure == 'risk' else 'a competing event'}"

    def name(self, measure: str) -> str:
        if measure != "restricted_mean":
            return f"{self.risk(measure)} {self.within}"
        rivals = " and of competing events" if self.competing else ""
        return f"mean time free of {self.event}{rivals}, up to {self.span}"

    def meaning(self, measure: str) -> str:
        """What a reader must know of a measure, if anything."""
        if measure == "restricted_mean":
            unit = "" if self.unit else f" It is in the unit of {spoken(self.column)}."
            return f"This restricted mean counts no time beyond {self.exact_span}.{unit}"
        if measure == "competing_risk":
            which = self.coded(self.competing)
            if len(self.competing) > 1 and len(which) > MOST_NAMED:
                which = f"any other {spoken(self.status)} but {' or '.join(self.censored)}"
            return f"A competing event ({which}) rules out {self.event}."
        return ""

    def coded(self, values: Sequence[str]) -> str:
        return f"{self.status} = {' or '.join(values)}"


def _tells_itself(value: str) -> bool:
    """Whether a status is in words, such as `relapse`, and is no code."""
    return bool(re.search(r"[^\W\d_]{4}", value)) and value.lower() not in _VAGUE


def _as_noun(value: str) -> str:
    is_noun = value.isalpha() and value.lower() not in ("dead", "alive") and value[-2:] != "ed"
    return value if is_noun else f"“{value}”"


def moment(time: float) -> str:
    return f"{time:,.10g}"
