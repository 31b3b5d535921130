"""A study's arms and outcomes in words, however many it has."""

from collections.abc import Mapping

from intact_models import Report
from intact_service.registry.schemas import StudyDesign
from intact_service.wording.answers import Wording, arm_names, is_several
from intact_service.wording.phrases import listed, sentence
from intact_service.wording.times import moment


class StudyWording:
    def __init__(self, study: StudyDesign) -> None:
        self.study, self.arms = study, arm_names(study)
        self.control, *others = self.arms.values()
        self.others = listed(others)
        self.directions = {own.outcome: own.higher_is_better for own in study.outcomes}
        self.outcomes = {name: self.part(name, study.treated_value) for name in self.directions}
        self.primary = self.outcomes[study.outcome]
        self.several = is_several(study)

    def part(self, outcome: str, arm: str) -> Wording:
        return Wording(self.study.part(outcome, arm), self.arms)

    def title(self, part: Report) -> str:
        """Of one of a report's parts."""
        outcome = sentence(self.outcomes[part.outcome].outcome)
        return f"{outcome}: {self.arms[part.arm]} against {self.control}"

    @property
    def all_outcomes(self) -> str:
        return listed(words.outcome for words in self.outcomes.values())

    @property
    def weights(self) -> dict[str, float]:
        """The job's, if it gave any."""
        given = {o.outcome: o.weight for o in self.study.outcomes if o.weight is not None}
        return given if len(given) > 1 else {}

    @property
    def undirected(self) -> list[str]:
        """The outcomes of which the job did not say which way is better."""
        return [self.outcomes[name].outcome for name, way in self.directions.items() if way is None]

    def direction(self, outcome: str, measure: str | None = None) -> str:
        way = self.directions[outcome]
        if measure:
            way = self.outcomes[outcome].about(measure).measure.higher_is_better(way)
        return "" if way is None else f"{'Higher' if way else 'Lower'} is better"

    def weighed(self, outcome: str) -> str:
        """What an outcome's weight is for."""
        words = self.outcomes[outcome]
        return "for one event" if words.measure.name == "risk" else f"for 1 {words.unit or 'unit'}"

    def net_benefit(self, weights: Mapping[str, float], own: bool = False) -> str:
        """What it means. The weights may be a patient's `own`."""
        terms = "; ".join(
            f"{words.outcome}, {moment(weights[name])} {self.weighed(name)}"
            for name, words in self.outcomes.items()
        )
        text = (
            f"Net benefit adds up each outcome's gain against {self.control}, times its weight. "
            f"{'This patient' if own else 'The study'}'s weights: {terms}."
        )
        if any(words.measure.name == "risk" for words in self.outcomes.values()):
            text += " Ten percentage points of risk count as 0.1 of an event."
        return text

    def threshold(self, weighted: bool) -> str:
        """What `worthwhile` asks of an arm, if anything."""
        if not self.study.worthwhile:
            return ""
        primary, weight = self.primary, self.study.outcomes[0].weight
        if weight == 0:
            least = f"a net benefit of {moment(self.study.worthwhile)}"
        else:
            size = moment(primary.factor * self.study.worthwhile / (weight or 1))
            least = f"a gain of {f'{size} {primary.difference_unit}'.strip()} in {primary.outcome}"
            least = f"a net benefit as large as {least}," if weighted else least
        return f"To be worthwhile, an arm needs {least} over {self.control}."
