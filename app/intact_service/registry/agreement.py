"""Checks that what an imported file says of its model is what the checkpoint was asked."""

from typing import Any

from intact_models import CheckpointError, DataError, Preferences, Question, Report
from intact_service.registry.design import StudyDesign

UNNAMED = ["0", "1"], ["outcome"]
"""The arms and the outcome of a checkpoint that did not keep their names."""


def outline(question: Question) -> dict[str, Any]:
    """As JSON."""
    return {
        "arms": list(question.arms.labels),
        "outcomes": [outcome.name for outcome in question.outcomes],
        "kinds": [[outcome.type, outcome.horizon] for outcome in question.outcomes],
    }


def check_agreement(asked: dict[str, Any], study: StudyDesign, report: Report | None) -> None:
    """`asked` is the checkpoint's `outline`."""
    names = study.arms, [own.outcome for own in study.outcomes]
    kinds = [[own.outcome_type, own.horizon] for own in study.outcomes]
    sizes = len(asked["arms"]) == len(study.arms) and asked["kinds"] == kinds
    named = (asked["arms"], asked["outcomes"]) in (names, UNNAMED)
    if not (sizes and named and _is_whole(study) and (report is None or _is_of(report, study))):
        raise CheckpointError(
            "The file is damaged: the arms and outcomes that it describes are not its model's."
        )


def _is_whole(study: StudyDesign) -> bool:
    weights = [own.weight for own in study.outcomes if own.weight is not None]
    directions = [own.higher_is_better for own in study.outcomes]
    try:
        Preferences.checked(len(directions), directions, weights or None, study.worthwhile)
    except DataError:
        return False
    return (
        study.arms[:2] == [study.control_value, study.treated_value]
        and set(study.arm_rows) == set(study.arms)
        and [" or ".join(values) for values in study.arm_values] == study.arms
        and study.coding() == study.outcomes[0].coding()
    )


def _is_of(report: Report, study: StudyDesign) -> bool:
    """Verdicts are made from the report's parts, by their places."""
    expected = [(own, arm) for own in study.outcomes for arm in study.arms[1:]]
    if len(parts := report.parts) != len(expected) or any(part.further for part in parts):
        return False
    count = len(study.outcomes)
    if [len(row) for row in report.correlations or [[1.0]]] != [count] * count:
        return False
    return all(
        (part.higher_is_better, part.weight) == (own.higher_is_better, own.weight)
        and part.worthwhile == study.worthwhile
        and (len(parts) == 1 or (part.outcome, part.arm) == (own.outcome, arm))
        for part, (own, arm) in zip(parts, expected, strict=True)
    )
