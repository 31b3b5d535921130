"""Risks as so many patients in 100. Those that stand together add up."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Hundred(NamedTuple):
    """What becomes of 100 patients in one arm."""

    event: int
    competing: int

    @classmethod
    def of(cls, risk: float, competing_risk: float = 0) -> "Hundred":
        event = round(100 * risk)
        return cls(event, min(round(100 * competing_risk), 100 - event))

    @property
    def neither(self) -> int:
        return 100 - self.event - self.competing


def hundreds(answer: Mapping[str, Any]) -> dict[str, Hundred]:
    """By arm, for an answer with `estimates`."""
    risks = [e["arms"] for e in answer["estimates"] if e["measure"] in ("risk", "competing_risk")]
    return {arm: Hundred.of(*(risk[arm]["estimate"] for risk in risks)) for arm in risks[0]}


def so_many(count: int) -> str:
    """No risk is rounded to never or always."""
    return "under 1" if count < 1 else "over 99" if count > 99 else str(count)


def in_100(risk: float) -> str:
    return f"{so_many(Hundred.of(risk).event)} in 100"


def gap_in_100(risk: float, other: float) -> str:
    """Between the two frequencies as they are shown, and not the risks' difference rounded."""
    return f"{so_many(abs(Hundred.of(risk).event - Hundred.of(other).event))} in 100"
