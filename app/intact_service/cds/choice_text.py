"""What a card says of several arms or outcomes.

A card does not know which arm an order stands for. So no summary speaks of "treatment", and none
has a figure that could be taken for another arm's.
"""

from intact_service.cds.markdown import CardText, table, text
from intact_service.predictions.resident import Answer, Evidence
from intact_service.wording.choices import ChoiceWording
from intact_service.wording.phrases import listed
from intact_service.wording.side_by_side import panels


def choice_text(title: str, evidence: Evidence, answer: Answer) -> CardText:
    choice = ChoiceWording(evidence.version.study, evidence.rule, answer)
    blocks = [text(f"{choice.headline}."), *map(text, choice.reasons)]
    for panel in panels(choice):
        columns = panel.columns
        notes = ". ".join(filter(None, [panel.direction, "In brackets: 95% intervals"]))
        blocks += [
            f"**{text(panel.title)}**",
            table(list(columns), zip(*columns.values(), strict=True)),
            text(f"{notes}. {panel.meaning}"),
        ]
    return CardText(_summaries(title, choice), blocks, choice.competing_notices(evidence.report))


def _summaries(title: str, choice: ChoiceWording) -> list[str]:
    """None names an arm as favoured without telling of its harms, and of arms left out."""
    headline, arm = choice.headline, choice.favoured
    if arm is None:
        brief = "No arm is clearly best. See the detail."
        return [f"{title}: {headline}.", f"{headline}.", brief]
    harms = [w.outcome for o, w in choice.outcomes.items() if choice.verdict(o, arm) == "harm"]
    summaries = []
    if findings := choice.findings(arm):
        summaries.append(f"{headline}. Against {choice.control}, it has {listed(findings)}.")
    if harms:
        summaries.append(f"{headline}, despite a worse {listed(harms)}.")
        summaries.append(f"{headline}, despite a harm.")
    else:
        summaries.append(f"{headline}.")
    return [*summaries, "One arm is favoured. The detail names it."]
