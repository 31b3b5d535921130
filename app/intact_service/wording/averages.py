"""A report's average effects for every arm and measure, and its net benefit."""

from typing import NamedTuple

from intact_models import Report
from intact_service.wording.figures import Figures
from intact_service.wording.phrases import sentence
from intact_service.wording.side_by_side import NET
from intact_service.wording.studies import StudyWording
from intact_service.wording.verdicts import Average


class ArmAverage(NamedTuple):
    name: str
    average: Average | None
    reason: str | None
    """Why there is none."""
    failed: bool
    """Whether a check of this comparison failed."""


class Averages(NamedTuple):
    title: str
    direction: str
    meaning: str
    figures: Figures
    rows: list[ArmAverage]

    @property
    def decimals(self) -> int:
        return self.figures.decimals(*(row.average[1] for row in self.rows if row.average))


def averages_by_measure(report: Report, study: StudyWording) -> list[Averages]:
    """In the order of a patient's page."""
    failed = {(part.outcome, part.arm) for part in report.parts if part.failures}
    found: dict[tuple[str, str], Averages] = {}
    for own in report.comparisons:
        words = study.outcomes[own.outcome].about(own.measure)
        direction = study.direction(own.outcome, own.measure)
        averages = Averages(sentence(words.outcome), direction, words.meaning, words, [])
        ate, reason = own.average_effects.ate, own.average_effects.ate_reason
        average = (ate.estimate, ate.interval) if ate else None
        row = ArmAverage(study.arms[own.arm], average, reason, (own.outcome, own.arm) in failed)
        found.setdefault((own.outcome, own.measure), averages).rows.append(row)
    if report.net_benefit:
        rows = [
            ArmAverage(
                study.arms[arm],
                (net.estimate, net.interval) if net else None,
                "It takes an average effect on every outcome.",
                any(arm == other for _, other in failed),
            )
            for arm, net in report.net_benefit.items()
        ]
        meaning = study.net_benefit(study.weights)
        found["", "net_benefit"] = Averages("Net benefit", "Higher is better", meaning, NET, rows)
    return [found[key] for key in sorted(found, key=lambda key: key[1] == "restricted_mean")]


def all_assumptions(report: Report) -> list[str]:
    """Those that hold for only some outcomes say for which."""
    outcomes: dict[str, dict[str, None]] = {}
    for part in report.parts:
        for assumption in part.assumptions:
            outcomes.setdefault(assumption, {})[part.outcome] = None
    every = len({part.outcome for part in report.parts})
    return [
        text if len(names) == every else f"For {', '.join(names)}: {text}"
        for text, names in outcomes.items()
    ]
