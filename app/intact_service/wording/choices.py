"""The verdict on several arms or outcomes in words, the same on a page, a card and a terminal."""

from collections.abc import Iterable, Mapping

from intact_models import Report, VerdictRule
from intact_service.registry.schemas import StudyDesign
from intact_service.wording.answers import checks_of
from intact_service.wording.measures import competing_notices
from intact_service.wording.phrases import listed
from intact_service.wording.standing import Standing
from intact_service.wording.studies import StudyWording
from intact_service.wording.verdicts import Answer

MOST_TOLD = 3
"""The arms whose findings are put in sentences. The table has them all."""


class ChoiceWording(StudyWording):
    def __init__(
        self,
        study: StudyDesign,
        rule: VerdictRule,
        answer: Answer,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        """`rule` is the model's, and `weights` are those that the request brought."""
        super().__init__(study)
        self.answer, self._own_weights = answer, weights
        self.standing = Standing.of(study, rule.with_weights(weights) if weights else rule, answer)
        self.compared = [arm for arm in self.arms if arm not in self.standing.left_out]

    @property
    def favoured(self) -> str | None:
        """An arm's label. The verdict tells whether there is one: any word may be a label."""
        if self.answer["verdict"] != "clear":
            return None
        arm: str = self.answer["favoured_arm"]
        return arm if len(self.arms) > 2 else self.study.arms[arm == "treated"]

    @property
    def headline(self) -> str:
        verdict, ahead = self.answer["verdict"], self.standing.ahead
        if verdict == "withheld":
            if len(self.arms) - len(self.standing.unsupported) < 2:
                return "The study cannot answer for this patient"
            return "This model cannot support a conclusion"
        if self.undirected:
            return "The arms are compared, but not ranked"
        among = ", of the arms that can be compared" * bool(self.standing.left_out)
        if self.favoured is not None:
            own = self.answer["favoured_by"] == "patient"
            source = "The estimate" if own else "The study's average"
            return f"{source} favours {self.arms[self.favoured]}{among}"
        if verdict == "trade_off":
            return f"No arm is clearly best{among}: there is a trade-off"
        if not ahead:
            return f"No arm is clearly best{among}"
        beat = "beats" if len(ahead) == 1 else "each beat"
        who = self.named(ahead) if len(ahead) <= MOST_TOLD else f"{len(ahead)} arms"
        return f"{who} {beat} {self.control}, but no arm is clearly best"

    @property
    def reasons(self) -> list[str]:
        """What the headline rests on, in short paragraphs."""
        if self.answer["verdict"] == "withheld":
            return ["No arm is named, and the figures should not guide treatment."]
        told = [arm for arm in self.compared if self.findings(arm)]
        if len(told) > MOST_TOLD:
            told = [arm for arm in told if arm == self.favoured]
        findings = [
            f"Against {self.control}, {self.arms[arm]} has {listed(self.findings(arm))}."
            for arm in told
        ]
        rule = [self._rule, self.threshold("net_benefit" in self.answer), self._left_out]
        paragraphs = " ".join(findings), " ".join(filter(None, rule)), self._source
        return list(filter(None, paragraphs))

    @property
    def net_benefit_meaning(self) -> str:
        weights = self._own_weights or self.weights
        return self.net_benefit(weights, weights != self.weights)

    def named(self, arms: Iterable[str]) -> str:
        return listed(self.arms[arm] for arm in arms)

    def verdict(self, outcome: str, arm: str) -> str:
        """Against the control: benefit or harm where that is known, or else the answer's word."""
        verdict: str = self.answer.get("verdicts", {}).get(outcome, {}).get(arm, "withheld")
        if verdict not in ("higher", "lower") or (way := self.directions[outcome]) is None:
            return verdict
        return "benefit" if (verdict == "higher") == way else "harm"

    def findings(self, arm: str) -> list[str]:
        """What an arm clearly does, against the control."""
        return [
            f"a {verdict} {self.outcomes[outcome].outcome}"
            for outcome, own in self.answer.get("verdicts", {}).items()
            if (verdict := own.get(arm)) in ("higher", "lower")
        ]

    def competing_notices(self, report: Report | None) -> list[tuple[str, str]]:
        notices = []
        for name, words in self.outcomes.items():
            own = {"estimates": [e for e in self.answer["estimates"] if e["outcome"] == name]}
            parts = [part for part in report.parts if part.outcome == name] if report else []
            checks = [check for part in parts for check in checks_of(part)]
            notices += competing_notices(words, own, checks, alone=len(self.outcomes) == 1)
        return notices

    @property
    def _rule(self) -> str:
        if self.undirected:
            return f"The job did not say which way is better for {listed(self.undirected)}."
        if self.answer["verdict"] == "trade_off":
            between = "some of the arms" if len(self.compared) > 2 else self.named(self.compared)
            return (
                f"Between {between}, a gain on one outcome comes with a loss on another. "
                "Weights for the outcomes can settle that."
            )
        rivals = [arm for arm in self.compared if arm != self.favoured]
        if self.favoured is None:
            lead = "An arm is favoured only if it clearly beats "
            lead += "the other" if len(rivals) == 2 else "each of the others"
        else:
            lead = f"It clearly beats {self.named(rivals)}"
        if "net_benefit" in self.answer:
            return f"{lead} in net benefit."
        if len(self.outcomes) == 1:
            return f"{lead} in {self.all_outcomes}."
        return (
            f"{lead} on at least one outcome, by a stricter test than a single interval, and is "
            "clearly worse on none."
        )

    @property
    def _left_out(self) -> str:
        causes = {
            "for lack of patients like this one": self.standing.unsupported,
            "because the study's evidence falls short": self.standing.untrusted,
        }
        told = "; ".join(f"{self.named(arms)}, {cause}" for cause, arms in causes.items() if arms)
        return told and f"Left out of the choice: {told}."

    @property
    def _source(self) -> str:
        if self.answer["favoured_by"] == "study_average":
            return (
                "This model has not been shown to tell patients apart better than one effect for "
                "all, so the conclusion rests on the study's averages."
            )
        if any(arm in self.compared for _, arm in self.standing.averages):
            return (
                "Where the study's average is given, the conclusion rests on it: there the model "
                "has not been shown to tell patients apart."
            )
        return ""
