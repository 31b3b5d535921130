"""Puts a report together."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from intact_models.answers.contributions import as_record, typical_values
from intact_models.data.small_counts import is_small
from intact_models.evidence.averages import average_effects
from intact_models.evidence.checks import run_checks
from intact_models.evidence.cohort import baseline_rows, count_rows
from intact_models.evidence.drivers import describe_drivers
from intact_models.evidence.follow_up import describe_follow_up
from intact_models.evidence.heterogeneity import comparable_rows, describe_heterogeneity
from intact_models.evidence.inputs import ReportInputs
from intact_models.evidence.outcomes import describe_fit
from intact_models.evidence.overlap import balance_rows, describe_overlap
from intact_models.evidence.report import NO_DRIVERS, Comparison, Report
from intact_models.evidence.scores import Scores
from intact_models.evidence.sensitivity import assumptions, describe_sensitivity
from intact_models.evidence.terms import terms_by_covariate
from intact_models.evidence.tipping import describe_tipping_point
from intact_models.observation.corrected import Corrected
from intact_models.survival.timeline import Timeline


def build_report(inputs: ReportInputs) -> Report:
    study, fits = inputs.study, [*inputs.fits.values()] or [inputs.model]
    timeline = None if study.status is None else Timeline.of(study.observed)
    corrected = Corrected.of(study, inputs.seed, timeline.times if timeline else None)
    # With one thread, sums do not depend on the machine's cores.
    with threadpool_limits(1, "blas"):
        scores = Scores.build(study, corrected, fits, inputs.seed)
        report = _describe(inputs, scores, timeline)
    return report.model_copy(update={"checks": run_checks(report, inputs, scores)})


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
    measures = min(len(study.question.measures), inputs.model.levels.shape[1])
    if is_small(int(np.nansum(study.measured[:, 2:]))):
        measures = 2
    by_measure = [scores, *(replace(scores, place=place) for place in range(1, measures))]
    comparisons = [_compare(inputs.of_measure(own.place), own) for own in by_measure]
    effects, heterogeneity = comparisons[0].average_effects, comparisons[0].heterogeneity
    rows = comparable_rows(scores, all_supported=effects.ate is not None)
    loses = heterogeneity.loses_to_constant
    return Report(
        checks=[],
        kind="evaluation" if inputs.frozen else "training",
        method=inputs.method,
        outcome_type=study.question.outcome.type,
        higher_is_better=inputs.higher_is_better,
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
