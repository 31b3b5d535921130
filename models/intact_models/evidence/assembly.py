"""Puts a report together."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from intact_models.answers.contributions import as_record, typical_values
from intact_models.answers.overlap import SCARCE
from intact_models.arrays import Floats
from intact_models.data.small_counts import MIN_COUNT
from intact_models.evidence.averages import average_effects
from intact_models.evidence.checks import run_checks
from intact_models.evidence.cohort import baseline_rows, count_rows
from intact_models.evidence.drivers import describe_drivers
from intact_models.evidence.follow_up import describe_follow_up
from intact_models.evidence.heterogeneity import comparable_rows, describe_heterogeneity
from intact_models.evidence.inference import Sampling
from intact_models.evidence.inputs import ReportInputs
from intact_models.evidence.joining import correlations_of, joined
from intact_models.evidence.outcomes import describe_fit
from intact_models.evidence.overlap import balance_rows, describe_overlap
from intact_models.evidence.parts import NO_DRIVERS, Comparison
from intact_models.evidence.report import Report
from intact_models.evidence.scores import Scores, estimate_propensity, estimate_reach
from intact_models.evidence.sensitivity import assumptions, describe_sensitivity
from intact_models.evidence.terms import terms_by_covariate
from intact_models.evidence.tipping import describe_tipping_point
from intact_models.observation.corrected import Corrected
from intact_models.survival.timeline import Timeline


def build_report(inputs: ReportInputs) -> Report:
    """A report for each outcome and each arm against the control. The first holds the others."""
    outcomes, parts, correlations = range(len(inputs.study.question.outcomes)), [], []
    # With one thread, sums do not depend on the machine's cores.
    with threadpool_limits(1, "blas"):
        for arm in range(1, inputs.study.arms):
            pair, rows = inputs.of_pair(arm), inputs.study.pair_rows(arm)
            e = estimate_propensity(pair.study, [*pair.fits.values()], inputs.seed)
            reach = estimate_reach(inputs.study, arm, [*inputs.fits.values()], inputs.seed)
            unreached = float(np.mean(reach < SCARCE * reach.mean()))
            found = [_report(pair.of_outcome(o), e, reach[rows], unreached) for o in outcomes]
            parts.append([report for report, _ in found])
            correlations.append(correlations_of([scores for _, scores in found]))
    return joined(parts, np.mean(correlations, 0))


def _report(
    inputs: ReportInputs, propensity: Floats, reach: Floats, unreached: float
) -> tuple[Report, Scores]:
    study, fits = inputs.study, [*inputs.fits.values()] or [inputs.model]
    timeline = None if study.status is None else Timeline.of(study.observed)
    corrected = Corrected.of(study, inputs.seed, timeline.times if timeline else None)
    sampling = Sampling(study.weights, study.clusters)
    scores = Scores(study, sampling, propensity, reach, corrected, fits, unreached)
    report = _describe(inputs, scores, timeline)
    return report.model_copy(update={"checks": run_checks(report, inputs, scores)}), scores


def _compare(inputs: ReportInputs, scores: Scores) -> Comparison:
    question, effects = scores.study.question, average_effects(scores, inputs.model)
    rows = comparable_rows(scores, all_supported=effects.ate is not None)
    return Comparison(
        outcome=question.outcome.name,
        measure=scores.measure.name,
        arm=question.arms.labels[1],
        average_effects=effects,
        heterogeneity=describe_heterogeneity(inputs, scores, rows),
    )


def _describe(inputs: ReportInputs, scores: Scores, timeline: Timeline | None) -> Report:
    study = inputs.study
    baseline, balance = [], []
    for terms in terms_by_covariate(study):
        table = baseline_rows(study, terms)
        baseline += table
        balance += balance_rows(scores, terms, table)
    # In an evaluation, competing events may occur in only one of the two studies.
    measures = int(np.isfinite(inputs.model.levels[0, :, 0]).sum())
    if study.causes > 1 and np.nansum(study.measured[:, 2]) < MIN_COUNT:
        measures = 2
    by_measure = [scores, *(replace(scores, place=place) for place in range(1, measures))]
    comparisons = [_compare(inputs.of_measure(own.place), own) for own in by_measure]
    effects, heterogeneity = comparisons[0].average_effects, comparisons[0].heterogeneity
    rows = comparable_rows(scores, all_supported=effects.ate is not None)
    loses = heterogeneity.loses_to_constant
    return Report(
        checks=[],
        outcome=study.question.outcome.name,
        control=study.question.arms.labels[0],
        arm=study.question.arms.labels[1],
        kind="evaluation" if inputs.frozen else "training",
        method=inputs.method,
        outcome_type=study.question.outcome.type,
        higher_is_better=inputs.higher_is_better,
        weight=inputs.preferences.weights[0] if inputs.preferences.weights else None,
        worthwhile=inputs.preferences.worthwhile,
        second_opinions=inputs.second_opinions,
        rows=count_rows(study, inputs.left_out),
        baseline=baseline,
        typical_patient=as_record(study.schema, typical_values(study)),
        overlap=describe_overlap(inputs, scores, balance),
        average_effects=effects,
        heterogeneity=heterogeneity,
        drivers=NO_DRIVERS if loses else describe_drivers(inputs, scores, rows),
        fit=describe_fit(inputs, scores),
        sensitivity=describe_sensitivity(scores, effects),
        tipping_point=describe_tipping_point(scores, effects),
        follow_up=describe_follow_up(by_measure, timeline, bool(effects.ate)) if timeline else None,
        comparisons=comparisons,
        assumptions=assumptions(study),
    )
