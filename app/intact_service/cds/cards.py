"""The cards that a clinician sees."""

import re
import uuid
from typing import Any

from intact_service.cds.reading import Reading
from intact_service.cds.schemas import MAX_SUMMARY, Card, CardSource, OfferedReason
from intact_service.predictions.resident import Answer, Evidence
from intact_service.wording.answers import Wording, average_of, checks_of, failure_notices
from intact_service.wording.figures import number
from intact_service.wording.measures import Measured, competing_notices, measured, of_100_patients
from intact_service.wording.phrases import sentence, spoken
from intact_service.wording.verdicts import Average, flag_notices

EXTENSION = "intact"
OVERRIDE_REASONS = [
    OfferedReason(code=code, system="urn:intact:override-reason", display=display)
    for code, display in [
        ("not-applicable", "Does not apply to this patient"),
        ("wrong-data", "The data used are wrong or out of date"),
        ("contraindicated", "The treatment is contraindicated"),
        ("patient-preference", "The patient prefers otherwise"),
    ]
]
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#$@]|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )", re.I)
"""What could start Markdown, HTML or an automatic link."""


def effect_card(
    title: str, evidence: Evidence, readings: dict[str, Reading], answer: Answer
) -> Card:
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
    limits = [f"{heading}: {meaning}" for _, heading, meaning in flag_notices(answer)]
    notices = failure_notices(evidence.report)
    notices += competing_notices(words, answer, checks_of(evidence.report))
    limits += [f"{heading}. {message}" for heading, message in notices]
    limits += [
        f"The record leaves {spoken(name)} in doubt: see its source below."
        for name, reading in readings.items()
        if reading.doubtful
    ]
    blocks = [
        *(f"**{_text(limit)}**" for limit in limits),
        _text(words.reason(answer, average)),
        _text(of_100_patients(words, answer)),
        _table([f"Expected {words.outcome}", "Estimate", "95% interval"], rows),
        *(block for measure in measured(words, answer) for block in _measure_blocks(measure)),
    ]
    summaries = _summaries(title, words, answer, average)
    prediction = {field: value for field, value in answer.items() if value != []}
    return _card(title, evidence, readings, summaries, blocks, bool(limits), prediction=prediction)


def _summaries(title: str, words: Wording, answer: Answer, average: Average | None) -> list[str]:
    """The fullest first. None gives a time's risk without its horizon."""
    headline, own = words.headline(answer), answer["favoured_by"] == "patient"
    if answer["verdict"] == "withheld":
        return [f"{title}: {headline}.", f"{headline}."]
    value, span = (answer["cate"], answer["cate_interval"]) if own or not average else average
    figure, kind = words.estimate(value, span), "effect" if own else "average effect"
    if answer["verdict"] == "unclear":  # that headline names no arm
        lead = f"No clear difference with {words.treated}: {words.outcome}"
    elif answer.get("favoured_arm") == "control" and words.timing:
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
    return [_table(header, cells), _text(words.meaning)]


def missing_card(
    title: str, evidence: Evidence, readings: dict[str, Reading], lacking: list[str]
) -> Card:
    names = ", ".join(map(spoken, lacking))
    summaries = [
        f"No estimate for {title}. Missing or unusable: {names}",
        f"No estimate. Missing or unusable: {names}",
        f"No estimate: {len(lacking)} of the model's inputs cannot be found in the record",
    ]
    blocks = [_text(f"No estimate is given, because the record has no usable value for: {names}.")]
    return _card(title, evidence, readings, summaries, blocks, False, missing=lacking)


def _card(
    title: str,
    evidence: Evidence,
    readings: dict[str, Reading],
    summaries: list[str],
    blocks: list[str],
    warning: bool,
    **content: Any,
) -> Card:
    """The summary is the first that fits, so that none is cut within a number."""
    lines = [" ".join(summary.split()) for summary in summaries]
    inputs = [[spoken(name), _value(reading), reading.note] for name, reading in readings.items()]
    blocks = [
        *blocks,
        _table(["Input", "Value", "Source"], inputs),
        _text(f"Model {evidence.version.model}. {evidence.version.description}"),
    ]
    if record := {name: r.value for name, r in readings.items() if r.value is not None}:
        content["record"] = record
    return Card(
        uuid=uuid.uuid4(),
        summary=next((line for line in lines if len(line) <= MAX_SUMMARY), title),
        detail="\n\n".join(filter(None, blocks)),
        indicator="warning" if warning else "info",
        source=CardSource(label=f"Intact: {title}"),
        override_reasons=OVERRIDE_REASONS,
        extension={EXTENSION: {"model": evidence.version.model, **content}},
    )


def _value(reading: Reading) -> str:
    value = reading.value
    if value is None:
        return "missing"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        value = number(value)
    return f"{value} {reading.unit or ''}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    head, *body = (f"| {' | '.join(map(_text, row))} |" for row in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])


def _text(text: str) -> str:
    """Markdown that shows as this text, on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
