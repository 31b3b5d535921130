"""For `intact predict` and `intact report`: several arms or outcomes.

It loads the library, so the commands import it only for such a model.
"""

from collections.abc import Mapping
from typing import Any

from intact_models import Report, VerdictRule
from intact_service.cli import display
from intact_service.cli.curves import show_curves
from intact_service.registry.schemas import StudyDesign
from intact_service.wording.answers import failure_notices
from intact_service.wording.averages import all_assumptions, averages_by_measure
from intact_service.wording.choices import ChoiceWording
from intact_service.wording.phrases import VERDICTS, spoken, with_unit
from intact_service.wording.side_by_side import panels
from intact_service.wording.studies import StudyWording
from intact_service.wording.verdicts import Answer, flag_notices


def show_answer(
    answer: Answer,
    study: Mapping[str, Any],
    evidence: Mapping[str, Any] | None,
    weights: Mapping[str, float] | None,
) -> None:
    report = Report.model_validate(evidence) if evidence else None
    rule = VerdictRule.of(report) if report else VerdictRule(None)
    choice = ChoiceWording(StudyDesign.model_validate(study), rule, answer, weights)
    display.say(f"{answer['model']}, basis {answer['basis']}. In brackets: 95% intervals.")
    for panel in panels(choice):
        _heading(panel.title, panel.direction, panel.meaning)
        columns = panel.columns
        _table(list(columns), list(zip(*columns.values(), strict=True)))
    display.say()
    for line in f"{choice.headline}.", *choice.reasons:
        display.say(line)
    for title, message in choice.competing_notices(report):
        display.say(f"{title}. {message}")
    for flag, title, meaning in flag_notices(answer, choice.arms):
        display.say(f"Flag {flag}: {title}. {meaning}")
    for title, message in failure_notices(report):
        display.note(f"Warning: {title}. {message}")
    show_curves(answer, choice.outcomes)


def show_summary(evidence: Mapping[str, Any], design: Mapping[str, Any]) -> None:
    report, study = Report.model_validate(evidence), StudyWording(StudyDesign(**design))
    parts, say = report.parts, display.say
    sizes = {report.control: report.rows.control} | {p.arm: p.rows.treated for p in parts}
    by_arm = ", ".join(f"{size:,} with {study.arms[arm]}" for arm, size in sizes.items())
    say(f"{sum(sizes.values()):,} rows: {by_arm}")
    if threshold := study.threshold(bool(study.weights)):
        say(threshold)
    for own in averages_by_measure(report, study):
        _heading(own.title, own.direction, own.meaning)
        rows = []
        for name, average, reason, failed in own.rows:
            cells = display.estimate(own.figures, *average, own.decimals) if average else None
            rows.append([name, *(cells or ["Withheld", reason or ""]), "Failed a check" * failed])
        title = with_unit(f"Average effect against {study.control}", own.figures.difference_unit)
        _table([title, "Estimate", "95% interval", ""], rows)
    for place, part in enumerate(parts, 1):
        passed = sum(check.status == "pass" for check in part.checks)
        say()
        say(f"Part {place}. {study.title(part)}. {passed} of {len(part.checks)} checks pass.")
        for check in part.checks + part.failed_evaluations:
            if check.status != "pass":
                say(f"- {VERDICTS[check.status]}, {spoken(check.name)}: {check.message}")
    say()
    say("Add --part NUMBER for the whole report of one part.")
    display.assumptions(all_assumptions(report))


def part_of(
    evidence: Mapping[str, Any], design: Mapping[str, Any], place: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A part's report and its study, as a model of two arms and one outcome would have them."""
    part = Report.model_validate(evidence).parts[place - 1]
    study = StudyDesign(**design).part(part.outcome, part.arm).model_dump()
    study["worthwhile"] = 0  # it is of the whole choice, and may be in other units
    return {"model": evidence["model"], **part.model_dump(mode="json")}, study


def _heading(title: str, direction: str, meaning: str) -> None:
    display.say()
    display.say(f"{'. '.join(filter(None, [title, direction]))}. {meaning}".strip())


def _table(header: list[str], rows: list[Any]) -> None:
    """With a hyphen for minus in all but the arms' names."""
    display.table(header, ([name, *(c.replace("−", "-") for c in cells)] for name, *cells in rows))
