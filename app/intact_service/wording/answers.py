"""A model's answers in a clinician's words."""

from typing import Any

from intact_models import TRUTH_WORDS, Report, normalise, read_number
from intact_service.registry.schemas import StudyDesign
from intact_service.wording.phrases import spoken
from intact_service.wording.verdicts import Average, VerdictWording, failure_title


class Wording(VerdictWording):
    def __init__(self, study: StudyDesign) -> None:
        outcome = _risk(study) if study.event_value else spoken(study.outcome)
        super().__init__(dict(study, measure=study.measure), _arms(study), outcome)

    def style(self, arm: str) -> str:
        """The CSS class of an arm's marks, from its label."""
        return "control" if arm == next(iter(self.arms)) else "treated"


def average_of(report: Report | None) -> Average | None:
    ate = report.average_effects.ate if report else None
    return None if ate is None else (ate.estimate, ate.interval)


def checks_of(report: Report | None) -> list[dict[str, Any]]:
    return [dict(check) for check in report.checks] if report else []


def failure_notices(report: Report | None) -> list[tuple[str, str]]:
    """A title and a message for each of the model's warnings."""
    if report is None:
        return [(failure_title("no_report"), "Nothing shows that its answers hold.")]
    return [(failure_title(check.name), check.message) for check in report.failures]


def _arms(study: StudyDesign) -> tuple[str, str]:
    name, pair = spoken(study.treatment), (study.control_value, study.treated_value)
    truths = [TRUTH_WORDS.get(normalise(value)) for value in pair]
    if truths == [False, True]:
        return f"no {name}", name
    if truths == [None, None] and all(read_number(value) is None for value in pair):
        return pair
    return f"{name} = {pair[0]}", f"{name} = {pair[1]}"


def _risk(study: StudyDesign) -> str:
    event = study.event_value or ""
    obvious = (event, study.non_event_value) == ("1", "0") or TRUTH_WORDS.get(normalise(event))
    return f"risk of {spoken(study.outcome)}" + ("" if obvious else f" = {event}")
