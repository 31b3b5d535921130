"""The cards that a clinician sees."""

import uuid
from typing import Any

from intact_service.cds.choice_text import choice_text
from intact_service.cds.effect_text import effect_text
from intact_service.cds.markdown import table, text
from intact_service.cds.reading import Reading
from intact_service.cds.schemas import MAX_SUMMARY, Card, CardSource, OfferedReason
from intact_service.predictions.resident import Answer, Evidence
from intact_service.wording.answers import arm_names, failure_notices, is_several
from intact_service.wording.figures import number
from intact_service.wording.phrases import spoken
from intact_service.wording.verdicts import flag_notices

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


def effect_card(
    title: str, evidence: Evidence, readings: dict[str, Reading], answer: Answer
) -> Card:
    study, report = evidence.version.study, evidence.report
    tell = choice_text if is_several(study) else effect_text
    summaries, blocks, notices = tell(title, evidence, answer)
    flags = flag_notices(answer, arm_names(study))
    limits = [f"{heading}: {meaning}" for _, heading, meaning in flags]
    limits += [f"{heading}. {message}" for heading, message in failure_notices(report) + notices]
    limits += [
        f"The record leaves {spoken(name)} in doubt: see its source below."
        for name, reading in readings.items()
        if reading.doubtful
    ]
    blocks = [*(f"**{text(limit)}**" for limit in limits), *blocks]
    prediction = {field: value for field, value in answer.items() if value != []}
    return _card(title, evidence, readings, summaries, blocks, bool(limits), prediction=prediction)


def missing_card(
    title: str, evidence: Evidence, readings: dict[str, Reading], lacking: list[str]
) -> Card:
    names = ", ".join(map(spoken, lacking))
    summaries = [
        f"No estimate for {title}. Missing or unusable: {names}",
        f"No estimate. Missing or unusable: {names}",
        f"No estimate: {len(lacking)} of the model's inputs cannot be found in the record",
    ]
    blocks = [text(f"No estimate is given, because the record has no usable value for: {names}.")]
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
        table(["Input", "Value", "Source"], inputs),
        text(f"Model {evidence.version.model}. {evidence.version.description}"),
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
