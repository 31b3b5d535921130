"""Checks that an evaluation's arms and outcomes mean what they meant in training."""

from intact_models import as_label
from intact_service.datasets.table import quoted
from intact_service.problems import Problem, invalid
from intact_service.registry.design import OutcomeDesign, StudyDesign
from intact_service.studies.coding import meaning
from intact_service.studies.evaluation import EvaluatedOutcome, EvaluationRequest, outcome_field
from intact_service.studies.pooling import EITHER_WAY, RARE
from intact_service.studies.same_arms import check_chosen, check_several, other_control
from intact_service.studies.spec import as_list

Pair = tuple[str | None, str | None]
"""The values that are coded as 1 and as 0."""


def check_coding(design: StudyDesign, trained: StudyDesign, request: EvaluationRequest) -> None:
    """Raises a Problem where the data's arms or outcomes are not those of the model."""
    if len(trained.arms) > 2:
        check_several(design, trained)
    elif design.chose_arms or trained.chose_arms:
        check_chosen(design, trained, request)
    else:
        _check_pair(design, trained)
    given = request.by_outcome(len(trained.outcomes))
    for place, one in enumerate(zip(design.outcomes, trained.outcomes, given, strict=True)):
        try:
            _check_outcome(*one)
        except Problem as problem:
            [fault] = problem.faults
            about = f"{quoted(one[0].outcome)}: " if len(given) > 1 else ""
            field = outcome_field(trained, place, fault.field or "")
            raise invalid(fault.code, field, about + fault.message) from None


def _check_pair(design: StudyDesign, trained: StudyDesign) -> None:
    arms, trained_arms = ((d.treated_value, d.control_value) for d in (design, trained))
    if _has_other_zero(arms, trained_arms):
        raise other_control(design, trained)
    _check_order("treated_value", arms, trained_arms)


def _check_outcome(
    design: OutcomeDesign, trained: OutcomeDesign, request: EvaluatedOutcome
) -> None:
    if design.outcome_type != trained.outcome_type:
        message = (
            f"The model's outcome is {trained.outcome_type}; this one is {design.outcome_type}."
        )
        raise invalid("other_outcome", "outcome", message)
    if design.is_pooled or trained.is_pooled or isinstance(request.event_value, list):
        return _check_pools(design, trained, request)
    events, trained_events = ((d.event_value, d.non_event_value) for d in (design, trained))
    if request.event_value is None and _has_other_zero(events, trained_events):
        message = (
            f"The model's outcome has the values {_both(trained_events)}, and this one has "
            f"{_both(events)}. Set event_value to the event."
        )
        raise invalid("event_value_required", "event_value", message)
    _check_order("event_value", events, trained_events)


def _check_order(option: str, pair: Pair, trained: Pair) -> None:
    """Codes may be given the other way round in another study, but a word keeps its meaning."""
    one, zero = trained
    if zero and isinstance(meaning(zero), str) and meaning(pair[0] or "") == meaning(zero):
        message = (
            f"The model's {option} is {quoted(one or '')}, and {quoted(zero)} is its opposite."
        )
        raise invalid("reversed_value", option, message)


def _check_pools(design: OutcomeDesign, trained: OutcomeDesign, request: EvaluatedOutcome) -> None:
    here, there = _pools(design), _pools(trained)
    for option in "event_value", "censored_value":
        for label in map(as_label, as_list(getattr(request, option))):
            if meaning(label) not in here:
                message = f"{option} has {quoted(label)}, which no row of this data has."
                raise invalid("unknown_value", option, message)
    for means, (label, pool) in here.items():
        if means not in there:
            if request.event_value is None and not (request.censored_value and pool == "censoring"):
                message = (
                    f"This data has the value {quoted(label)}, which the model's had not, so it "
                    "may be coded another way. Set event_value to the event."
                )
                raise invalid("event_value_required", "event_value", message)
        elif isinstance(means, str) and (was := there[means][1]) != pool:
            option = "event_value" if "the event" in (pool, was) else "censored_value"
            message = f"For the model {quoted(label)} is {was}, and here it would be {pool}."
            raise invalid("reversed_value", option, message)
    in_codes = not all(isinstance(meaning(label), str) for label in trained.event_values)
    if design.status_column != trained.status_column and in_codes and request.event_value is None:
        message = f"The status is another column than in training. Set event_value: {EITHER_WAY}."
        raise invalid("event_value_required", "event_value", message)
    if design.competing_values and not trained.competing_values and request.censored_value is None:
        message = (
            "This data has statuses that would be competing events, and the model's had none. "
            "Set censored_value to those that mean censored."
        )
        raise invalid("censored_value_required", "censored_value", message)


def _pools(design: OutcomeDesign) -> dict[float | str, tuple[str, str]]:
    """By its meaning, each value's label and what it stands for."""
    pools = {
        "the event": design.event_values or [design.event_value or ""],
        "no event": design.non_event_values or [design.non_event_value or ""],
        "censoring": design.censored_values,
        "a competing event": design.competing_values,
    }
    return {
        meaning(label): (label, pool)
        for pool, labels in pools.items()
        for label in labels
        if label not in ("", RARE)
    }


def _both(pair: Pair) -> str:
    return " and ".join(quoted(value) if value else "blanks" for value in pair)


def _has_other_zero(pair: Pair, trained: Pair) -> bool:
    """Whether what is coded as 1 is the same, but stands against another value."""
    ones, zeros = ({meaning(a or ""), meaning(b or "")} for a, b in zip(pair, trained, strict=True))
    return len(ones) == 1 and len(zeros) == 2 and zeros != {0, -1}
