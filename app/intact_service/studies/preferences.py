"""What a job says of which outcomes are wanted, and how much."""

from typing import Any

from intact_models import DataError, Preferences, Study
from intact_service.datasets.table import quoted
from intact_service.studies.review import Review
from intact_service.studies.spec import JobSpec


def preferences_of(spec: JobSpec) -> dict[str, Any]:
    """As `fit_with_report` and `evaluate_study` take them."""
    weights = [one.weight for one in spec.outcomes or () if one.weight is not None]
    return {
        "higher_is_better": [one.higher_is_better for one in spec.by_outcome()],
        "weights": weights or None,
        "worthwhile": spec.worthwhile,
    }


def check_preferences(spec: JobSpec, study: Study | None, found: Review) -> None:
    given, outcomes = preferences_of(spec), spec.outcomes or []
    if given["weights"] and (lacking := [one.outcome for one in outcomes if one.weight is None]):
        message = (
            "Give a weight to every outcome, or to none. It is missing for "
            f"{', '.join(map(quoted, lacking))}; a weight of 0 leaves an outcome out of the net "
            "benefit."
        )
        return found.refuse("invalid_weights", "outcomes", message)
    try:
        checked = Preferences.checked(len(given["higher_is_better"]), **given)
    except DataError as error:
        field = "outcomes" if error.field == "weights" else error.field
        return found.refuse(error.code, field, error.message)
    if study and not checked.weights:
        outcome = study.question.outcome
        if spec.worthwhile >= outcome.measure.effect_limits[1]:
            message = (
                f"worthwhile is a difference in the risk of {quoted(outcome.name)}, and must be "
                "below 1. Write 2 percentage points as 0.02."
            )
            found.refuse("invalid_value", "worthwhile", message)
