"""What hidden confounding would have to be like, and what every estimate assumes."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from intact_models.data.study import Study
from intact_models.evidence.averages import arm_means
from intact_models.evidence.parts import AverageEffects, Estimate, Sensitivity
from intact_models.evidence.scores import Scores

NOT_REMOVED = "Neither method removes hidden confounding."


def describe_sensitivity(scores: Scores, effects: AverageEffects) -> Sensitivity | None:
    if effects.overlap is None:
        return None
    has_events = scores.study.question.outcome.events(scores.known)
    ratio = _e_value(scores, "ate" if effects.ate else "overlap") if has_events else None
    found = ratio or _robustness_value(scores, effects.overlap)
    return explained(found, randomised=scores.study.propensity is not None)


def explained(found: Sensitivity, randomised: bool) -> Sensitivity:
    """With its sentences. Randomisation leaves no confounding to speak of."""
    value, limit = found.value, found.value_for_interval
    if found.measure == "e_value":
        text = (
            "A hidden confounder could explain the effect away only if it went with the treatment "
            f"or the outcome by a risk ratio of at least {value:.2f}, beyond the covariates; that "
            f"ratio with both would be enough. The confidence limit's E-value is {limit:.2f}"
        )
    else:
        text = (
            f"A hidden confounder that accounted for {value:.1%} of the variation that the "
            "covariates leave, in both the treatment and the outcome, could explain the effect "
            f"away. One that is weaker in both could not. The confidence limit's is {limit:.1%}"
        )
    includes_none = limit == (1 if found.measure == "e_value" else 0)
    text += ", since the interval already includes no effect." if includes_none else "."
    return found.model_copy(update={"explanation": "" if randomised else text})


def e_value(risk_ratio: float) -> float:
    """VanderWeele and Ding (2017)."""
    ratio = max(risk_ratio, 1 / risk_ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))


def robustness_value(cohens_f: float) -> float:
    """Cinelli and Hazlett (2020), from the treatment's partial Cohen's f with the outcome."""
    return 2 / (1 + math.sqrt(1 + 4 / cohens_f**2)) if cohens_f > 1e-100 else 0.0


def assumptions(study: Study) -> list[str]:
    assignment = (
        "Treatment was assigned at random with the stated probabilities."
        if study.propensity is not None
        else "The covariates include everything that influenced both the choice of treatment "
        "and the outcome. The data cannot show this. " + NOT_REMOVED
    )
    independent = "Rows" if study.clusters is None else "Clusters"
    return [
        assignment,
        "Every covariate was fixed before treatment began.",
        "Patients like each one could have had either arm. Where they did not, the VAE assumes "
        "that patients with the same prognostic score respond alike.",
        *_of_observation(study),
        f"{independent} are independent, and nobody's treatment changes another's outcome.",
        "New patients, and the care that they get, resemble those of this study.",
    ]


def _of_observation(study: Study) -> Iterator[str]:
    if study.status is None:
        yield "The outcome is not a censored time."
    else:
        yield (
            "Given the covariates and the arm, being censored says nothing of what would have "
            "happened later. The data cannot show this."
        )
    if len(study.observed_rows) < study.rows:
        yield (
            "Given the covariates and the arm, patients without an outcome fared like the others. "
            "The data cannot show this."
        )


def _e_value(scores: Scores, estimand: Literal["ate", "overlap"]) -> Sensitivity | None:
    (risk0, influence0, bias0), (risk1, influence1, bias1) = arm_means(scores, estimand)
    events = scores.in_arm @ np.nan_to_num(scores.known)
    if min(risk0, risk1, *events) <= 0:
        return None
    influence, bias = influence1 / risk1 - influence0 / risk0, bias1 / risk1 - bias0 / risk0
    low, high = scores.sampling.estimate(math.log(risk1 / risk0), influence, bias=bias).interval
    value = e_value(risk1 / risk0)
    return Sensitivity(
        measure="e_value",
        estimand=estimand,
        value=value,
        value_for_interval=e_value(math.exp(max(low, -high, 0))),
        risk_ratio=risk1 / risk0,
        explanation="",
    )


def _robustness_value(scores: Scores, effect: Estimate) -> Sensitivity:
    arm, outcome = scores.centred
    noise = scores.sampling.average((outcome - effect.estimate * arm) ** 2)
    per_unit = np.sqrt(scores.sampling.average(arm**2) / max(noise, 1e-300))
    value = robustness_value(min(abs(effect.estimate) * per_unit, 1e100))
    nearest = max(effect.interval[0], -effect.interval[1], 0)
    return Sensitivity(
        measure="robustness_value",
        estimand="overlap",
        value=value,
        value_for_interval=robustness_value(min(nearest * per_unit, 1e100)),
        risk_ratio=None,
        explanation="",
    )
