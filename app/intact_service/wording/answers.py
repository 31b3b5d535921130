"""A model's answers in a clinician's words."""

from collections.abc import Mapping
from typing import Any

from intact_models import Report
from intact_models.spelling import TRUTH_WORDS, fold, read_number
from intact_service.registry.schemas import StudyDesign
from intact_service.wording.figures import Figures, includes_no_effect
from intact_service.wording.phrases import spoken


class Wording(Figures):
    def __init__(self, study: StudyDesign) -> None:
        super().__init__(study.outcome_type == "binary", study.units.get(study.outcome, ""))
        self.control, self.treated = _arms(study)
        self.outcome = _risk(study) if self.binary else spoken(study.outcome)

    def headline(self, answer: Mapping[str, Any]) -> str:
        """It speaks of benefit only where the job said which direction is better."""
        if "no_support" in answer["flags"]:
            return "The study cannot answer for this patient"
        if includes_no_effect(answer["cate_interval"]):
            return "No clear difference for this patient"
        if arm := answer.get("favoured_arm"):
            return f"The estimate favours {self.treated if arm == 'treated' else self.control}"
        return f"{'Higher' if answer['cate'] > 0 else 'Lower'} {self.outcome} with {self.treated}"

    def comparison(self, answer: Mapping[str, Any]) -> str:
        cate, decimals = answer["cate"], self.decimals(answer["cate_interval"])
        size = f"{self.figure(abs(cate), decimals)} {self.difference_unit}".strip()
        return (
            f"The expected {self.outcome} is {size} {'higher' if cate > 0 else 'lower'} with "
            f"{self.treated} than with {self.control}."
        )

    def same_for_all(self, report: Report) -> str | None:
        """What to say when the report found no evidence that effects differ between patients."""
        if report.heterogeneity.detected:
            return None
        text = "The study found no evidence that the effect differs between patients."
        if (ate := report.average_effects.ate) is None:
            return text
        average = self.difference(ate.estimate, self.decimals(ate.interval))
        return (
            f"{text} The average effect, {average} (95% interval {self.span(ate.interval)}), "
            "is the safer guide."
        )


def _arms(study: StudyDesign) -> tuple[str, str]:
    name, pair = spoken(study.treatment), (study.control_value, study.treated_value)
    truths = [TRUTH_WORDS.get(fold(value)) for value in pair]
    if truths == [False, True]:
        return f"no {name}", name
    if truths == [None, None] and all(read_number(value) is None for value in pair):
        return pair
    return f"{name} = {pair[0]}", f"{name} = {pair[1]}"


def _risk(study: StudyDesign) -> str:
    event = study.event_value or ""
    obvious = (event, study.non_event_value) == ("1", "0") or TRUTH_WORDS.get(fold(event))
    return f"risk of {spoken(study.outcome)}" + ("" if obvious else f" = {event}")
