"""Checks that an evaluation's arms are the model's."""

from intact_service.datasets.table import quoted
from intact_service.problems import Problem, invalid
from intact_service.registry.design import StudyDesign
from intact_service.studies.coding import meaning
from intact_service.studies.evaluation import EvaluationRequest
from intact_service.studies.pooling import RARE


def check_several(design: StudyDesign, trained: StudyDesign) -> None:
    """Among over two arms, each must have the model's own values."""
    pairs = zip(design.arm_values, trained.arm_values, strict=False)
    same = all({*map(meaning, here)} <= {*map(meaning, there)} for here, there in pairs)
    if not same or len(design.arms) != len(trained.arms):
        here, there = (", ".join(map(quoted, own.arms)) for own in (design, trained))
        message = (
            f"With the control first, the model's arms are {there}, and this data's are {here}. "
            "Every arm must be there under the same value. Declare any others as missing."
        )
        raise invalid("other_arms", "treatment", message)


def check_chosen(design: StudyDesign, trained: StudyDesign, request: EvaluationRequest) -> None:
    """For two arms that were pooled, or chosen from among more. A word keeps its meaning."""
    here, there = _sides(design), _sides(trained)
    told = request.treated_value is not None and request.control_value is not None
    for means, (label, side) in here.items():
        if means not in there:
            # Where the model knew only its two arms, a request has had to name the control.
            if not told and (side != "another arm" or request.control_value is None):
                message = (
                    f"This data has the value {quoted(label)}, which the model's had not, so it "
                    "may be coded another way. Set treated_value and control_value."
                )
                raise invalid("other_arms", "treatment", message)
        elif (was := there[means][1]) != side and (isinstance(means, str) or not told):
            option = "treated_value" if "the treated arm" in (side, was) else "control_value"
            message = f"For the model {quoted(label)} is {was}, and here it would be {side}."
            raise invalid("reversed_value", option, message)
    same_control, same_treated = (
        bool({*map(meaning, own)} & {*map(meaning, trained_own)})
        for own, trained_own in zip(design.arm_values, trained.arm_values, strict=True)
    )
    if same_treated and not same_control:
        raise other_control(design, trained)


def other_control(design: StudyDesign, trained: StudyDesign) -> Problem:
    message = (
        f"The model's control is {quoted(trained.control_value)}, and this data's is "
        f"{quoted(design.control_value)}. If they are the same, rename it in the data."
    )
    return invalid("other_control", "treatment", message)


def _sides(design: StudyDesign) -> dict[float | str, tuple[str, str]]:
    """By its meaning, each value's label and what it stands for."""
    control, treated = design.arm_values
    sides = {"the control": control, "the treated arm": treated, "another arm": design.other_arms}
    return {
        meaning(label): (label, side)
        for side, labels in sides.items()
        for label in labels
        if label != RARE
    }
