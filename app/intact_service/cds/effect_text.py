"""What a card says of two arms and one outcome."""

from intact_service.cds.markdown import CardText, table, text
from intact_service.predictions.resident import Answer, Evidence
from intact_service.wording.answers import Wording, average_of, checks_of
from intact_service.wording.measures import Measured, competing_notices, measured, of_100_patients
from intact_service.wording.phrases import sentence
from intact_service.wording.verdicts import Average


def effect_text(title: str, evidence: Evidence, answer: Answer) -> CardText:
    words, interval = Wording(evidence.version.study), answer["cate_interval"]
    decimals, average = words.decimals(interval), average_of(evidence.report)
    effect = words.difference(answer["cate"], decimals)

    def arm(name: str, field: str) -> list[str]:
        level = words.level(answer[field], decimals)
        level += f" ({frequency})" if (frequency := words.frequency(answer[field])) else ""
        return [f"With {name}", level, words.span(answer[f"{field}_interval"], decimals)]

    rows = [
        arm(words.control, "mu0"),
        arm(words.treated, "mu1"),
        ["Difference", effect, words.span(interval)],
    ]
    blocks = [
        text(words.reason(answer, average)),
        text(of_100_patients(words, answer)),
        table([f"Expected {words.outcome}", "Estimate", "95% interval"], rows),
        *(block for measure in measured(words, answer) for block in _measure_blocks(measure)),
    ]
    notices = competing_notices(words, answer, checks_of(evidence.report))
    return CardText(_summaries(title, words, answer, average), blocks, notices)


def _summaries(title: str, words: Wording, answer: Answer, average: Average | None) -> list[str]:
    """The fullest first. None gives a time's risk without its horizon."""
    headline, own = words.headline(answer), answer["favoured_by"] == "patient"
    if answer["verdict"] == "withheld":
        return [f"{title}: {headline}.", f"{headline}."]
    value, span = (answer["cate"], answer["cate_interval"]) if own or not average else average
    figure, kind = words.estimate(value, span), "effect" if own else "average effect"
    if words.worthwhile and answer["verdict"] in ("unclear", "not_worthwhile"):
        lead = f"{headline}: {words.outcome}"
    elif answer["verdict"] == "unclear":  # that headline names no arm
        lead = f"No clear difference with {words.treated}: {words.outcome}"
    elif answer.get("favoured_arm") == "control" and (words.timing or words.worthwhile):
        lead = f"{headline}. With {words.treated}: {words.outcome}"
    elif "favoured_arm" in answer:
        lead = f"{headline}: {words.outcome}"
    else:
        lead = f"{headline}:"  # it names the outcome
    on = f" on the risk {words.timing.within}" if words.timing else ""
    summaries = [
        f"{lead} {figure}",
        f"{kind.capitalize()} of {words.treated} against {words.control}{on}: {figure}",
        f"Estimated {kind} of treatment{on}: {figure}",
    ]
    if words.worthwhile:  # a figure alone would not say whether it is enough
        summaries[1:1] = [f"{headline}."]
    if not words.timing:
        return summaries
    brief = figure.replace("percentage points", "points")
    summaries.insert(1, f"{lead} {brief}")
    # The patient's risks would not add up with the study's average.
    if own:
        treated, control = (
            words.level(answer[arm], words.decimals(span)) for arm in ("mu1", "mu0")
        )
        summaries.insert(0, f"{lead} {treated} against {control}, {brief}")
    return summaries


def _measure_blocks(measure: Measured) -> list[str]:
    words, decimals, rows = measure
    cells = [
        [
            row.label,
            (words.difference if row.is_effect else words.level)(row.value, decimals),
            words.span(row.interval, decimals),
        ]
        for row in rows
    ]
    header = [sentence(words.outcome), "Estimate", "95% interval"]
    return [table(header, cells), text(words.meaning)]
