"""The cards that a clinician sees."""

import re
import uuid
from dataclasses import dataclass
from typing import Any, Self

from intact_models import Report
from intact_service.cds.extraction import Reading
from intact_service.cds.schemas import MAX_SUMMARY, Card, CardSource, OfferedReason
from intact_service.predictions.resident import Answer
from intact_service.registry.schemas import Version
from intact_service.registry.versions import find_version
from intact_service.storage.database import Database
from intact_service.wording.answers import Wording
from intact_service.wording.figures import in_100, includes_no_effect, number
from intact_service.wording.phrases import FLAG_WORDS, INCLUDES_NO_EFFECT, spoken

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


@dataclass(frozen=True)
class Subject:
    """What every card says of one version."""

    model: str
    description: str
    wording: Wording
    same_for_all: str | None
    failed_checks: list[str]

    @classmethod
    def of(cls, db: Database, model: str) -> Self:
        with db.transaction() as session:
            row = find_version(session, model)
            version = Version.model_validate(row, from_attributes=True)
            report = Report.model_validate(row.report) if row.report else None
        wording = Wording(version.study)
        if report is None:
            return cls(model, version.description, wording, None, ["It has no evidence report."])
        failed = [check.message for check in report.checks if check.status == "fail"]
        return cls(model, version.description, wording, wording.same_for_all(report), failed)


def effect_card(title: str, subject: Subject, readings: dict[str, Reading], answer: Answer) -> Card:
    words, interval = subject.wording, answer["cate_interval"]
    decimals = words.decimals(interval)
    effect = words.difference(answer["cate"], decimals)
    headline = words.headline(answer)
    figure = f"{effect} (95% interval {words.span(interval)})"
    if "no_support" in answer["flags"]:
        summaries = [f"{title}: {headline}.", f"{headline}."]
    else:
        summaries = [
            f"{headline}: {words.outcome} {figure}",
            f"{words.treated} against {words.control}: {words.outcome} {figure}",
            f"Effect of {words.treated}: {figure}",
            f"Estimated effect of treatment: {figure}",
        ]
        if includes_no_effect(interval):  # that headline names no arm
            summaries[0] = f"No clear difference with {words.treated}: {words.outcome} {figure}"

    def arm(name: str, field: str) -> list[str]:
        level = words.level(answer[field], decimals)
        level += f" ({in_100(answer[field])})" if words.binary else ""
        return [f"With {name}", level, words.span(answer[f"{field}_interval"], decimals)]

    rows = [
        arm(words.control, "mu0"),
        arm(words.treated, "mu1"),
        ["Difference", effect, words.span(interval)],
    ]
    limits = [": ".join(FLAG_WORDS[flag]) for flag in FLAG_WORDS if flag in answer["flags"]]
    limits += [f"The model failed a check. {message}" for message in subject.failed_checks]
    limits += [f"The latest {spoken(n)} was not usable." for n in readings if readings[n].doubtful]
    notes = [INCLUDES_NO_EFFECT if includes_no_effect(interval) else None, subject.same_for_all]
    blocks = [
        *(f"**{_text(limit)}**" for limit in limits),
        _text(words.comparison(answer)),
        *(_text(note) for note in notes if note),
        _table([f"Expected {words.outcome}", "Estimate", "95% interval"], rows),
    ]
    prediction = {field: value for field, value in answer.items() if value != []}
    return _card(title, subject, readings, summaries, blocks, bool(limits), prediction=prediction)


def missing_card(
    title: str, subject: Subject, readings: dict[str, Reading], lacking: list[str]
) -> Card:
    names = ", ".join(map(spoken, lacking))
    summaries = [
        f"No estimate for {title}. Missing or unusable: {names}",
        f"No estimate. Missing or unusable: {names}",
        f"No estimate: {len(lacking)} of the model's inputs cannot be found in the record",
    ]
    blocks = [_text(f"No estimate is given, because the record has no usable value for: {names}.")]
    return _card(title, subject, readings, summaries, blocks, False, missing=lacking)


def _card(
    title: str,
    subject: Subject,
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
        _text(f"Model {subject.model}. {subject.description}"),
    ]
    if record := {name: r.value for name, r in readings.items() if r.value is not None}:
        content["record"] = record
    return Card(
        uuid=uuid.uuid4(),
        summary=next((line for line in lines if len(line) <= MAX_SUMMARY), title),
        detail="\n\n".join(blocks),
        indicator="warning" if warning else "info",
        source=CardSource(label=f"Intact: {title}"),
        override_reasons=OVERRIDE_REASONS,
        extension={EXTENSION: {"model": subject.model, **content}},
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
