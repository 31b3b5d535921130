"""Average effects, and which of them the data can support."""

import math
from typing import Any, NamedTuple

import numpy as np

from intact_models.answers.model import HeldOut
from intact_models.answers.overlap import SCARCE
from intact_models.arrays import Floats, Mask
from intact_models.data.small_counts import MIN_COUNT
from intact_models.evidence.inference import effective_size
from intact_models.evidence.parts import AverageEffects
from intact_models.evidence.scores import Scores
from intact_models.question.measures import RISK
from intact_models.survival.kaplan_meier import PseudoValues

RARITY_LIMITS = ((SCARCE, 0.25), (0.04, 0.1))
"""An arm's chance as a fraction of its share of the study, and the largest share of an estimand's
patients for whom it may be lower. With equal arms these are propensities of 0.05 and 0.02."""
GROUPS = {"ate": "patients", "att": "treated patients", "atc": "controls"}


def average_effects(scores: Scores, model: HeldOut) -> AverageEffects:
    study, sampling, limits = scores.study, scores.sampling, scores.effect_limits
    crude = _contrast([_crude_mean(scores, rows) for rows in scores.in_arm])
    unseen = _unseen_risk(scores)
    fields: dict[str, Any] = {
        "crude": sampling.estimate(*crude, limits, unseen),
        "model_mean": sampling.linearised(model.cate, scores.stands_for)[0],
    }
    for name in "ate", "att", "atc", "overlap":
        control, treated = means = arm_means(scores, name)
        value, influence = overlap_effect(scores) if name == "overlap" else _contrast(means)
        reason = None if study.propensity is not None else _objection(scores, name, value)
        fields |= {name: None, f"{name}_reason": reason}
        if not reason:
            bias = math.hypot(treated.bias - control.bias, unseen)
            fields[name] = sampling.estimate(value, influence, limits, bias)
    return AverageEffects(**fields)


class Mean(NamedTuple):
    value: float
    influence: Floats
    bias: float = 0.0
    """How far the propensity's weights move the mean residual.

    That is confounding which the outcome model missed and the propensity caught. About as much
    again is taken to have escaped both, unless the propensity is known.
    """


def arm_means(scores: Scores, estimand: str) -> list[Mean]:
    """Each arm's mean outcome over the estimand's patients."""
    return [arm_mean(scores, estimand, a, scores.outcomes[:, a], scores.residuals) for a in (0, 1)]


def arm_mean(scores: Scores, estimand: str, arm: int, predicted: Floats, residuals: Floats) -> Mean:
    """From every row's prediction for this arm, and the residuals of the rows in it."""
    (patients, weights), mean = _emphasis(scores, estimand), scores.sampling.linearised
    expected, correction = mean(predicted, patients), mean(residuals, weights[arm])
    known = scores.study.propensity is not None
    bias = 0.0 if known else correction[0] - mean(residuals, scores.in_arm[arm])[0]
    return Mean(expected[0] + correction[0], expected[1] + correction[1], bias)


def _unseen_risk(scores: Scores) -> float:
    """As an error: what the rule of three allows in an arm where all or none had the event."""
    if scores.measure.limits != RISK.limits:
        return 0.0
    known = [scores.known[rows & ~np.isnan(scores.known)] for rows in scores.in_arm]
    return math.hypot(*(1.5 / len(own) for own in known if len(own) and not np.ptp(own)))


def _crude_mean(scores: Scores, rows: Mask) -> Mean:
    study, outcome = scores.study, np.nan_to_num(scores.known)
    rows = rows & ~np.isnan(study.outcome)
    if study.status is not None and (horizon := study.question.outcome.horizon):
        pseudo = PseudoValues(study.outcome[rows], study.status[rows], study.weights[rows])
        outcome[rows] = pseudo.of(outcome[rows], horizon)
    return Mean(*scores.sampling.linearised(outcome, rows))


def _emphasis(scores: Scores, estimand: str) -> tuple[Floats, Floats]:
    """Whom the estimand is about, and arms × rows of weights that make each arm resemble them."""
    if estimand == "ate":
        return scores.stands_for, scores.inverse_weights * scores.stands_for
    if estimand == "overlap":
        return scores.chances.prod(0), scores.overlap_weights
    arm = int(estimand == "att")
    # Only the chance that is divided by is kept away from 0.
    own = scores.propensity if arm else 1 - scores.propensity
    weights = scores.inverse_weights * own.clip(1e-12)
    weights[arm] = scores.in_arm[arm]
    return 1.0 * scores.in_arm[arm], weights


def _contrast(means: list[Mean]) -> tuple[float, Floats]:
    control, treated = means
    return treated.value - control.value, treated.influence - control.influence


def overlap_effect(scores: Scores) -> tuple[float, Floats]:
    """The centred outcome's slope on the centred treatment, which divides by no propensity."""
    arm, outcome = scores.centred
    weighted = scores.study.weights * arm
    levers = weighted / ((weighted * arm).sum() or 1)
    slope = float((levers * outcome).sum())
    return slope, levers * (outcome - slope * arm)


def _objection(scores: Scores, estimand: str, value: float) -> str | None:
    """Why the estimand is withheld, if it is."""
    study, e, share = scores.study, scores.wary_propensity, scores.share
    # The expected number of rows whose arm went against their covariates.
    if np.minimum(e, 1 - e).sum() < MIN_COUNT:
        return "The covariates all but determine the treatment, so the arms cannot be compared."
    if estimand == "ate" and (part := scores.unreached) > RARITY_LIMITS[1][1]:
        return f"About {part:.0%} of the patients have almost nobody like them in these two arms."
    if estimand != "overlap":
        patients, weights = _emphasis(scores, estimand)
        rarity = {"att": (1 - e) / (1 - share), "atc": e / share}
        rarity["ate"] = np.minimum(*rarity.values())
        for fraction, most in RARITY_LIMITS:
            part, _ = scores.sampling.linearised(rarity[estimand] < fraction, patients)
            if part > most:
                return (
                    f"About {part:.0%} of the {GROUPS[estimand]} have a propensity so near 0 or 1 "
                    "that the other arm has almost nobody like them."
                )
        if min(effective_size(study.weights * arm) for arm in weights) < MIN_COUNT:
            return f"After weighting, under {MIN_COUNT} patients would stand for a whole arm."
    if abs(value) > scores.effect_limits[1]:
        return "Propensities near 0 or 1 give an estimate beyond the outcome's whole range."
    return None
