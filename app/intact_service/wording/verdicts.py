"""An answer's verdict and warnings in words, the same on a page, a card and the command line."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

from intact_service.wording.figures import Figures
from intact_service.wording.phrases import ARM_FLAG_WORDS, FLAG_WORDS, listed, spoken
from intact_service.wording.times import Timing, moment

Answer = Mapping[str, Any]
Average = tuple[float, tuple[float, float]]
"""The study's average effect, and its interval."""


class VerdictWording(Figures):
    def __init__(self, study: Mapping[str, Any], arms: Mapping[str, str], outcome: str) -> None:
        """`arms`, by label, and `outcome` are the names to use. A time has a name of its own."""
        self._unit, self.timing = study["units"].get(study["outcome"], ""), Timing.of(study)
        super().__init__(study["measure"], self._unit)
        self.arms, self.worthwhile = arms, study.get("worthwhile", 0)
        self.control, self.treated = arms[study["control_value"]], arms[study["treated_value"]]
        self.outcome = self.timing.name(self.measure.name) if self.timing else outcome

    def about(self, measure: str) -> Self:
        """The words and units for another of the outcome's measures."""
        other = copy(self)
        Figures.__init__(other, measure, self._unit)
        other.outcome = self.timing.name(measure) if self.timing else self.outcome
        return other

    @property
    def meaning(self) -> str:
        return self.timing.meaning(self.measure.name) if self.timing else ""

    @property
    def least_benefit(self) -> str:
        """`worthwhile`, as the job gave it."""
        return f"{moment(self.factor * self.worthwhile)} {self.difference_unit}".strip()

    def headline(self, answer: Answer) -> str:
        """It speaks of benefit only where the job said which direction is better."""
        verdict, own = answer["verdict"], answer["favoured_by"] == "patient"
        if "no_support" in answer["flags"]:
            return "The study cannot answer for this patient"
        if verdict == "withheld":
            return "This model cannot support a conclusion"
        if verdict == "not_worthwhile":
            finding = f"Any benefit of {self.treated} is too small to be worthwhile"
            return finding if own else f"{finding}, on average"
        if verdict == "unclear" and self.worthwhile:
            finding = f"Not clear whether {self.treated} is worthwhile"
            return f"{finding} for this patient" if own else finding
        if verdict == "unclear":
            return "No clear difference for this patient" if own else "No clear difference"
        if arm := answer.get("favoured_arm"):
            source = "The estimate" if own else "The study's average"
            return f"{source} favours {self.treated if arm == 'treated' else self.control}"
        finding = f"{verdict.capitalize()} {self.outcome} with {self.treated}"
        return finding if own else f"{finding}, on average"

    def reason(self, answer: Answer, average: Average | None) -> str:
        """What the headline rests on."""
        if answer["verdict"] == "withheld":
            return "No arm is named, and the figures should not guide treatment."
        if self.worthwhile:
            return f"{self._grounds(answer, average)} {self._against_threshold(answer)}"
        return self._grounds(answer, average)

    def _against_threshold(self, answer: Answer) -> str:
        least = f"the least benefit that is worthwhile, {self.least_benefit}"
        if answer["verdict"] == "not_worthwhile":
            return f"Any benefit is clearly under {least}, so {self.control} is favoured."
        if answer["verdict"] == "unclear" and answer["favoured_by"] == "patient":
            return f"The 95% interval includes {least}."
        if answer["verdict"] == "unclear":
            return f"The benefit is not clearly over or under {least}."
        if answer["favoured_arm"] == "treated":
            return f"That is clearly more than {least}."
        return "That is a harm."

    def _grounds(self, answer: Answer, average: Average | None) -> str:
        if answer["favoured_by"] == "study_average":
            assert average is not None
            what = f" in the risk {self.timing.within}" if self.timing else ""
            return (
                "This model has not been shown to tell patients apart better than one effect for "
                f"all. The study's average, {self.estimate(*average)}{what} with {self.treated}, "
                "is the safer guide."
            )
        if self.worthwhile and answer["verdict"] in ("unclear", "not_worthwhile"):
            effect = self.estimate(answer["cate"], answer["cate_interval"])
            return f"With {self.treated}, the expected {self.outcome} differs by {effect}."
        if answer["verdict"] == "unclear":
            return (
                "The 95% interval includes no effect, so the model cannot tell which arm gives "
                f"the higher {self.outcome if self.timing else 'outcome'} for this patient."
            )
        size = self.figure(abs(answer["cate"]), self.decimals(answer["cate_interval"]))
        return (
            f"The expected {self.outcome} is {f'{size} {self.difference_unit}'.strip()} "
            f"{answer['verdict']} with {self.treated} than with {self.control}."
        )


def flag_notices(answer: Answer, arms: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """Each of the answer's flags, its title with the values or arms behind it, and its meaning."""
    notices = []
    for flag, (title, meaning) in FLAG_WORDS.items():
        if flag not in answer["flags"]:
            continue
        if labels := answer.get("flagged_arms", {}).get(flag):
            named = listed(arms[label] for label in labels)
            figures = "the figures for " + ("that arm" if len(labels) == 1 else "those arms")
            figures += " and every difference" * (next(iter(arms)) in labels)
            title = f"{title} with {named}"
            meaning = ARM_FLAG_WORDS[flag].format(arms=named, figures=figures)
        elif names := answer.get("flagged_values", {}).get(flag):
            title = f"{title} ({', '.join(map(spoken, names))})"
        notices.append((flag, title, meaning))
    return notices


def failure_title(check: str) -> str:
    """For one of `model_warnings`."""
    if check == "no_report":
        return "This version was imported without an evidence report"
    name = check.removeprefix("evaluation_")
    return f"This model failed its check of {spoken(name)}" + " on other data" * (name != check)
