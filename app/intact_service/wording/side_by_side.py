"""Every arm's figures for every measure, as text that a page, a card or a terminal lays out."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from intact_service.wording.choices import ChoiceWording
from intact_service.wording.figures import Figures
from intact_service.wording.phrases import sentence
from intact_service.wording.verdicts import Average

NET = Figures("mean", "")
"""Net benefit is in the weights' own unit."""
MARKS = {
    "benefit": "Benefit",
    "harm": "Harm",
    "higher": "Higher",
    "lower": "Lower",
    "unclear": "Unclear",
    "withheld": "Withheld",
}


class Shown(NamedTuple):
    value: str
    span: str

    def __str__(self) -> str:
        return f"{self.value} ({self.span})"


class Cell(NamedTuple):
    """One arm. Net benefit has no level, and the control no effect."""

    arm: str
    name: str
    level: Shown | None
    effect: Shown | None
    average: Shown | None
    """The study's, where the verdict reads that in place of `effect`."""
    verdict: str
    """One of `MARKS`, or empty where none is given."""

    @property
    def mark(self) -> str:
        on_average = self.average is not None and self.verdict not in ("", "unclear", "withheld")
        return MARKS.get(self.verdict, "") + " on average" * on_average


class Panel(NamedTuple):
    """One measure of one outcome, or the net benefit."""

    measure: str
    title: str
    direction: str
    meaning: str
    figures: Figures
    cells: list[Cell]
    average_title: str = "Study average"

    @property
    def headings(self) -> dict[str, str]:
        """For each of a cell's figures that any arm has."""
        unit, gap = self.figures.unit, self.figures.difference_unit
        headings = {
            "level": "Expected" + f", {unit}" * bool(unit),
            "effect": f"Against {self.cells[0].name}" + f", {gap}" * bool(gap),
            "average": self.average_title,
        }
        return {f: text for f, text in headings.items() if any(getattr(c, f) for c in self.cells)}

    @property
    def columns(self) -> dict[str, list[str]]:
        """As a table of text."""
        fields = {"name": "Arm", **self.headings}
        fields |= {"mark": "Finding"} if any(cell.mark for cell in self.cells) else {}
        return {text: [str(getattr(c, f) or "") for c in self.cells] for f, text in fields.items()}


def panels(choice: ChoiceWording) -> list[Panel]:
    """Each outcome with any competing risk, then the net benefit, and then the restricted means."""
    found = [_measure(choice, estimate) for estimate in choice.answer["estimates"]]
    found += [_net_benefit(choice)] if "net_benefit" in choice.answer else []
    return sorted(found, key=lambda panel: panel.measure == "restricted_mean")


def _measure(choice: ChoiceWording, estimate: Mapping[str, Any]) -> Panel:
    outcome, measure, effects = estimate["outcome"], estimate["measure"], estimate["effects"]
    words = choice.outcomes[outcome].about(measure)
    judged = measure == choice.outcomes[outcome].measure.name
    averages = {
        arm: average
        for (name, arm), average in choice.standing.averages.items()
        if judged and name == outcome
    }
    decimals = _decimals(words, effects, averages)

    def verdict(arm: str) -> str:
        if judged and arm in effects:
            return choice.verdict(outcome, arm)
        return "withheld" if arm in choice.standing.unsupported else ""

    cells = [
        Cell(
            arm,
            name,
            _shown(words, _pair(estimate["arms"][arm]), decimals, signed=False),
            _shown(words, _pair(effects.get(arm)), decimals),
            _shown(words, averages.get(arm), decimals),
            verdict(arm),
        )
        for arm, name in choice.arms.items()
    ]
    direction = choice.direction(outcome, measure)
    return Panel(measure, sentence(words.outcome), direction, words.meaning, words, cells)


def _net_benefit(choice: ChoiceWording) -> Panel:
    effects, averages = choice.answer["net_benefit"], choice.standing.net_averages
    decimals = _decimals(NET, effects, averages)
    cells = [
        Cell(
            arm,
            name,
            None,
            _shown(NET, _pair(effects.get(arm)), decimals),
            _shown(NET, averages.get(arm), decimals),
            "withheld"
            if arm in effects and any(choice.verdict(o, arm) == "withheld" for o in choice.outcomes)
            else "",
        )
        for arm, name in choice.arms.items()
    ]
    meaning = choice.net_benefit_meaning
    panel = Panel("net_benefit", "Net benefit", "Higher is better", meaning, NET, cells)
    mixed = choice.answer["favoured_by"] == "patient"
    return panel._replace(average_title="Using those averages") if mixed else panel


def _decimals(figures: Figures, effects: Mapping[str, Any], averages: Mapping[str, Average]) -> int:
    own = (effect["interval"] for effect in effects.values())
    return figures.decimals(*own, *(interval for _, interval in averages.values()))


def _pair(estimate: Mapping[str, Any] | None) -> Average | None:
    return None if estimate is None else (estimate["estimate"], estimate["interval"])


def _shown(
    figures: Figures, estimate: Average | None, decimals: int, signed: bool = True
) -> Shown | None:
    if estimate is None:
        return None
    return Shown(figures.figure(estimate[0], decimals, signed), figures.span(estimate[1], decimals))
