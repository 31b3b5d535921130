"""A model's answers in a clinician's words."""

from collections.abc import Mapping
from typing import Any

from intact_models import TRUTH_WORDS, Report, normalise, read_number
from intact_service.registry.schemas import StudyDesign
from intact_service.wording.phrases import spoken
from intact_service.wording.verdicts import Average, VerdictWording, failure_title

MOST_FAILURES = 3
"""The comparisons that one notice tells of."""


class Wording(VerdictWording):
    """For one outcome, and one arm against the control."""

    def __init__(self, study: StudyDesign, arms: Mapping[str, str] | None = None) -> None:
        outcome = _risk(study) if study.event_value else spoken(study.outcome)
        super().__init__(dict(study, measure=study.measure), arms or arm_names(study), outcome)


def is_several(study: StudyDesign) -> bool:
    """Whether it has over two arms, or more than one outcome."""
    return len(study.arms) > 2 or len(study.outcomes) > 1


def average_of(report: Report | None) -> Average | None:
    ate = report.average_effects.ate if report else None
    return None if ate is None else (ate.estimate, ate.interval)


def checks_of(report: Report | None) -> list[dict[str, Any]]:
    return [dict(check) for check in report.checks] if report else []


def failure_notices(report: Report | None) -> list[tuple[str, str]]:
    """A title and a message for each of the model's warnings."""
    if report is None:
        return [(failure_title("no_report"), "Nothing shows that its answers hold.")]
    by_check: dict[str, list[str]] = {}
    for check in report.failures:
        by_check.setdefault(check.name, []).append(check.message)
    for messages in by_check.values():
        if rest := len(messages[MOST_FAILURES:]):
            messages[MOST_FAILURES:] = [f"The report has {rest} more."]
    return [(failure_title(name), " ".join(messages)) for name, messages in by_check.items()]


def arm_names(study: StudyDesign) -> dict[str, str]:
    """By label, the control first."""
    name, labels = spoken(study.treatment), study.arms
    truths = [TRUTH_WORDS.get(normalise(label)) for label in labels]
    if truths == [False, True]:
        return {labels[0]: f"no {name}", labels[1]: name}
    plain = set(truths) == {None} and all(read_number(label) is None for label in labels)
    return {label: label if plain else f"{name} = {label}" for label in labels}


def _risk(study: StudyDesign) -> str:
    event = study.event_value or ""
    obvious = (event, study.non_event_value) == ("1", "0") or TRUTH_WORDS.get(normalise(event))
    return f"risk of {spoken(study.outcome)}" + ("" if obvious else f" = {event}")
