"""Whether effects differ between patients, and whether the model tells who responds how."""

from dataclasses import replace

import numpy as np

from intact_models.answers.model import HeldOut
from intact_models.arrays import Floats, Integers, Mask
from intact_models.data.small_counts import MIN_COUNT
from intact_models.evidence.disclosure import histogram, quantile_groups, round_edges
from intact_models.evidence.inference import varies
from intact_models.evidence.inputs import ReportInputs
from intact_models.evidence.parts import Estimate, Group, Heterogeneity, Loss, Policy
from intact_models.evidence.ranking import rate
from intact_models.evidence.scores import Scores

LEVEL = 0.05
QUANTILES, ROWS_PER_QUANTILE = 5, 40
CONSTANT_FOLDS = 5
NO_DIRECTION = "The study does not say which way the outcome should go, so no rule follows."


def comparable_rows(scores: Scores, all_supported: bool) -> Mask:
    """All rows, or else those that give the most precise average (Crump and others, 2009)."""
    everyone = np.ones(scores.study.rows, bool)
    if all_supported:
        return everyone
    costs = 1 / (scores.wary_propensity * (1 - scores.wary_propensity)).clip(1e-9)
    ranked = np.sort(costs)
    affordable = ranked <= 2 * ranked.cumsum() / np.arange(1, len(ranked) + 1)
    rows: Mask = costs <= ranked[np.append(affordable, False).argmin() - 1]
    return rows if scores.in_arm[:, rows].sum(1).min() >= MIN_COUNT else everyone


def describe_heterogeneity(inputs: ReportInputs, scores: Scores, rows: Mask) -> Heterogeneity:
    study, model, direction = scores.study, inputs.model, inputs.higher_is_better
    p_value = heterogeneity_p_value(inputs, scores)
    # Where effects do not differ, each pair of rows counts twice: each helps to rank the other.
    inflation = 2.0 if p_value >= LEVEL and not inputs.frozen else 1.0
    of_ranks = replace(scores.sampling, inflation=inflation)
    potential = scores.potential_outcomes(rows)
    effects, predicted = potential[1] - potential[0], for_ranking(model, scores)
    if not varies(predicted, scores.outcome):
        predicted = np.full(study.rows, predicted.mean())
    losses = _losses(inputs, scores)
    edges = round_edges(model.cate, 0.01 * (scores.outcome.std() or 1))
    return Heterogeneity(
        detected=p_value < LEVEL,
        p_value=p_value,
        verdict=_verdict(p_value, losses[0], frozen=inputs.frozen is not None),
        rows=int(rows.sum()),
        calibration_slope=calibration_slope(replace(scores, sampling=of_ranks), predicted),
        effects=histogram(model.cate, study.treatment, edges),
        quantiles=_quantiles(scores, rows, predicted[rows], effects),
        rate=rate(predicted[rows], effects, of_ranks[rows], direction is False, inputs.seed),
        losses=losses,
        policy=None if direction is None else _policy(scores, rows, model.cate[rows], direction),
        policy_reason=NO_DIRECTION if direction is None else None,
    )


def heterogeneity_p_value(inputs: ReportInputs, scores: Scores) -> float:
    """The one-sided p-value of the slope of observed on predicted differences in effect.

    A two-sided test is invalid on held-out predictions, which err against their own rows.
    """
    fits = [inputs.frozen] if inputs.frozen else list(inputs.fits.values())
    slope = calibration_slope(scores, np.mean([fit.comparable_cate for fit in fits], 0))
    return 1.0 if slope is None else scores.sampling.p_above_zero(slope)


def for_ranking(model: HeldOut, scores: Scores) -> Floats:
    """Held-out effects, less the shift that leaving a row out gives to the effect of everyone.

    That shift opposes the row's own outcome, so a nearly flat model would rank backwards by it.
    """
    if (e := model.propensity) is None:
        return model.comparable_cate
    study = scores.study
    outcome = scores.outcome - model.outcomes[:, 0] - e * model.cate
    shifts = _constant_without(study.units, study.treatment - e, outcome, study.weights)
    return model.cate - (1 - model.shrinkage) * (shifts - shifts.mean())  # type: ignore[no-any-return]


def _constant_without(groups: Integers, arm: Floats, outcome: Floats, weights: Floats) -> Floats:
    """For each row, the one effect that best fits the centred rows of all other groups."""
    above, below = (np.bincount(groups, weights * arm * column) for column in (outcome, arm))
    slopes: Floats = (above.sum() - above) / (below.sum() - below).clip(1e-12)
    return slopes[groups]


def calibration_slope(scores: Scores, predicted: Floats) -> Estimate | None:
    if not varies(predicted, scores.outcome):
        return None
    arm, outcome = scores.centred
    columns = np.column_stack([arm, arm * (predicted - predicted.mean())])
    return scores.sampling.regress(columns, outcome)[1]


def _quantiles(scores: Scores, rows: Mask, predicted: Floats, effects: Floats) -> list[Group]:
    groups = []
    for members in quantile_groups(predicted, QUANTILES, ROWS_PER_QUANTILE):
        places = np.flatnonzero(rows)[members]
        sampling = scores.sampling[places]
        seen = sampling.mean(effects[members], scores.effect_limits)
        enough = scores.in_arm[:, places].sum(1).min() >= MIN_COUNT and sampling.units > 1
        mean = sampling.average(predicted[members])
        groups.append(Group(rows=len(members), predicted=mean, observed=seen if enough else None))
    return groups


def _losses(inputs: ReportInputs, scores: Scores) -> list[Loss]:
    """Nie and Wager's R-loss of the report's model, then of the others, then of a constant."""
    arm, outcome = scores.centred
    own = "model" if inputs.frozen else inputs.method
    effects = {own: inputs.model.cate} | {name: fit.cate for name, fit in inputs.fits.items()}
    folds = scores.study.folds(CONSTANT_FOLDS, inputs.seed)
    effects["constant"] = _constant_without(folds, arm, outcome, scores.study.weights)
    effects |= {name: effects["constant"] for name, f in inputs.fits.items() if f.shrinkage == 1}
    errors = {name: (outcome - arm * effect) ** 2 for name, effect in effects.items()}

    def gap(name: str, other: str) -> Estimate | None:
        return None if name == other else scores.sampling.mean(errors[name] - errors[other])

    return [
        Loss(
            name=name,
            loss=scores.sampling.average(errors[name]),
            minus_model=gap(name, own),
            minus_constant=gap(name, "constant"),
        )
        for name in errors
    ]


def _policy(scores: Scores, rows: Mask, cate: Floats, higher_is_better: bool) -> Policy:
    sampling, sign = scores.sampling[rows], 1 if higher_is_better else -1
    treat, (none, everyone) = sign * cate > 0, scores.potential_outcomes(rows)
    chosen = np.where(treat, everyone, none)
    limits = scores.measure.limits
    return Policy(
        share_treated=round(sampling.average(treat), 2),
        by_model=sampling.mean(chosen, limits),
        treat_all=sampling.mean(everyone, limits),
        treat_none=sampling.mean(none, limits),
        gain_over_all=sampling.mean(sign * (chosen - everyone), scores.effect_limits),
        gain_over_none=sampling.mean(sign * (chosen - none), scores.effect_limits),
    )


def _verdict(p_value: float, own: Loss, frozen: bool) -> str:
    assert own.minus_constant is not None
    if p_value >= LEVEL:
        finding = "This model's differences between patients are not confirmed"
        return (
            f"{finding if frozen else 'No difference in effect between patients was shown'} "
            f"(p = {p_value:.2f}). Differences may exist that the study is too small to find; "
            "the average effect is the safer guide."
        )
    p = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    if own.minus_constant.interval[1] < 0:
        comparison = "predicts them more closely than one effect for all"
    elif own.minus_constant.estimate < 0:
        comparison = "seems closer than one effect for all, though that could be chance"
    else:
        comparison = "predicts them no more closely than one effect for all"
    return f"The effect differs between patients ({p}). This model {comparison}."
