"""The short list at the top of a report. Each check reads the report's other parts."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from intact_models.evidence.follow_up_checks import (
    Result,
    competing_events,
    follow_up,
    missing_outcomes,
)
from intact_models.evidence.inputs import ReportInputs
from intact_models.evidence.parts import Check, Estimate, Status
from intact_models.evidence.report import Report
from intact_models.evidence.scores import Scores
from intact_models.evidence.units import difference, percent
from intact_models.question.outcomes import OUTCOMES

FEW_ROWS, VERY_FEW_ROWS, FEW_EVENTS, FEW_CLUSTERS = 100, 30, 25, 30
MANY_REFUSED = 0.05
MIN_EQUIPOISE, MIN_COMPARABLE = 0.2, 0.95
IMBALANCE, GROSS_IMBALANCE = 0.1, 0.25
BIAS = 0.1
"""As a share of the prediction error."""
SLOPES = (0.8, 1.25)
SOME_SEEN, MOST_SEEN = 0.01, 0.5


def run_checks(report: Report, inputs: ReportInputs, scores: Scores) -> list[Check]:
    return [
        Check(name=name, status=status, message=message)
        for name, (status, message) in _results(report, inputs, scores)
    ]


def _results(report: Report, inputs: ReportInputs, scores: Scores) -> Iterator[tuple[str, Result]]:
    if inputs.frozen:
        yield "new_data", _new_data(inputs)
    yield "sample_size", _sample_size(scores)
    yield "missing_outcomes", missing_outcomes(report, scores)
    if report.follow_up:
        yield "follow_up", follow_up(report, scores)
    if competing := competing_events(report):
        yield "competing_events", competing
    yield "overlap", _overlap(report)
    yield "balance", _balance(report)
    yield "outcome_fit", _outcome_fit(report)
    for name, check in EFFECT_CHECKS.items():
        yield name, check(report)
    if inputs.warnings:
        yield "training", ("warn", " ".join(inputs.warnings))
    for opinion in report.second_opinions:
        if opinion.error:
            message = f"The report lacks {opinion.method}, which could not be fitted."
            yield "second_opinion", ("warn", f"{message} {opinion.error}")


def _new_data(inputs: ReportInputs) -> Result:
    refused = sum(inputs.left_out.get("refused_by_model", ()))
    if inputs.share_seen > SOME_SEEN:
        return "fail" if inputs.share_seen > MOST_SEEN else "warn", (
            f"{percent(inputs.share_seen)} of the rows have the covariates of a training row. "
            "If they are the same patients, this report flatters the model."
        )
    if (share := refused / (refused + inputs.study.rows)) > MANY_REFUSED:
        return "warn", f"The model refuses {percent(share)} of the rows, which are left out."
    return "pass", "The model answers nearly all rows, and recognises none or few from training."


def _sample_size(scores: Scores) -> Result:
    study, observed = scores.study, scores.in_arm & ~np.isnan(scores.study.outcome)
    control, treated = scores.in_arm.sum(1)
    size = f"The study has {treated:,} treated patients and {control:,} controls"
    if (smaller := observed.sum(1).min()) < FEW_ROWS:
        status: Status = "fail" if smaller < VERY_FEW_ROWS else "warn"
        few = "few" if smaller == min(control, treated) else "those with an outcome are few"
        return status, f"{size}: {few} for telling patients' effects apart."
    if min(study.question.outcome.rarer(scores.known[arm]) for arm in observed) < FEW_EVENTS:
        return "warn", f"{size}, but an arm has under {FEW_EVENTS} events or non-events."
    if (clusters := scores.sampling.units) < FEW_CLUSTERS:
        return "warn", f"{size}, but only {clusters} clusters, so intervals are rough."
    return "pass", f"{size}."


def _overlap(report: Report) -> Result:
    overlap, effects = report.overlap, report.average_effects
    comparable = overlap.covariates.share_comparable
    message = (
        f"By their covariates, {comparable:.0%} of patients have others like them in both arms"
    )
    if comparable >= MIN_COMPARABLE and overlap.equipoise >= MIN_EQUIPOISE and effects.ate:
        return "pass", f"{message}."
    if overlap.prognostic_score:
        message += f"; by the prognostic score, {overlap.prognostic_score.share_comparable:.0%}"
    message += f". {overlap.equipoise:.0%} have a preference score from 0.3 to 0.7."
    grave = not overlap.propensity_known and (overlap.equipoise < MIN_EQUIPOISE or not effects.ate)
    return "fail" if grave else "warn", message


def _balance(report: Report) -> Result:
    overlap = report.overlap
    if not overlap.balance:
        return "warn", "Every covariate has counts too small to show its balance."
    worst = max(overlap.balance, key=lambda row: abs(row.after))
    size = abs(worst.after)
    message = f"After weighting, the largest standardised difference is {size:.2f} ({worst.term})"
    if size <= IMBALANCE:
        return "pass", f"{message}."
    error = (1 / overlap.effective_control + 1 / overlap.effective_treated) ** 0.5
    by_chance = size < error * ndtri(1 - 0.025 / len(overlap.balance))
    if overlap.propensity_known and by_chance:
        return "pass", f"{message}, as chance may give in a trial of this size."
    grave = size > GROSS_IMBALANCE and (not by_chance or report.average_effects.ate is None)
    return "fail" if grave else "warn", f"{message}; the usual limit is {IMBALANCE}."


def _outcome_fit(report: Report) -> Result:
    tolerance = BIAS * max(report.fit.control.rmse, report.fit.treated.rmse)
    for name, fit in ("controls", report.fit.control), ("treated", report.fit.treated):
        if fit.bias and _outside(fit.bias, -tolerance, tolerance):
            size = _difference(report, abs(fit.bias.estimate))
            side = "high" if fit.bias.estimate > 0 else "low"
            return "fail", f"Predicted outcomes for the {name} are on average {size} too {side}."
        if fit.calibration_slope and _outside(fit.calibration_slope, *SLOPES):
            slope = fit.calibration_slope.estimate
            return "warn", f"The calibration slope for the {name} is {slope:.2f}; 1 is ideal."
    return "pass", "Held-out predictions show no clear miscalibration in either arm."


def _average_effect(report: Report) -> Result:
    effects = report.average_effects
    if effects.ate is None:
        return "warn", f"The model's mean effect cannot be checked. {effects.ate_reason}"
    mean, (low, high) = effects.model_mean, effects.ate.interval
    status: Status = "pass" if low <= mean <= high else "warn"
    if report.kind == "evaluation" and (mean < 0 < low or high < 0 < mean):
        status = "fail"
    return status, (
        f"The model's mean effect, {_difference(report, mean)}, lies "
        f"{'within' if status == 'pass' else 'outside'} the doubly robust interval, "
        f"{_difference(report, low, high)}."
    )


def _personalisation(report: Report) -> Result:
    heterogeneity = report.heterogeneity
    if heterogeneity.loses_to_constant:
        return "fail", "This model's effects are further from the data than one effect for all."
    return "pass" if heterogeneity.beats_constant else "warn", heterogeneity.verdict


def _hidden_confounding(report: Report) -> Result:
    if report.overlap.propensity_known:
        return "pass", "Treatment is stated to have been assigned with known probabilities."
    explanation = report.sensitivity.explanation if report.sensitivity else ""
    return "warn", f"Unless treatment was randomised, it cannot be ruled out. {explanation}".strip()


EFFECT_CHECKS = {
    "average_effect": _average_effect,
    "personalisation": _personalisation,
    "hidden_confounding": _hidden_confounding,
}
"""They need nothing but the report, so a stored one can be judged again."""


def _outside(estimate: Estimate, low: float, high: float) -> bool:
    return estimate.interval[1] < low or estimate.interval[0] > high


def _difference(report: Report, *ends: float) -> str:
    return difference(OUTCOMES[report.outcome_type].measure, *ends)
