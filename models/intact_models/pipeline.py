"""Joins the methods and the evidence: a fit with its report, and a frozen model's evaluation."""

from dataclasses import replace
from typing import Any

import numpy as np

from intact_models.answers.model import HeldOut
from intact_models.arrays import Floats, Integers, Progress, stage
from intact_models.data.accepted import accepted_study
from intact_models.data.study import Study
from intact_models.errors import DataError, FitError
from intact_models.estimator import Estimator
from intact_models.evidence.assembly import build_report
from intact_models.evidence.inputs import LeftOutRows, ReportInputs
from intact_models.evidence.report import Report, SecondOpinion
from intact_models.methods import METHODS

SUBSAMPLE_ROWS = 50_000
"""A second opinion is fitted to about this many rows, or more to keep the next two."""
SUBSAMPLE_RAREST, SUBSAMPLE_CLUSTERS = 2000, 200
"""Rows of the smaller arm and of the rarer outcome; clusters."""


def fit_with_report(
    estimator: Estimator[Any],
    study: Study,
    higher_is_better: bool | None = None,
    left_out: LeftOutRows | None = None,
    progress: Progress = lambda fraction: None,
) -> Report:
    """Fit `estimator`, and the other method as a second opinion, and weigh the evidence.

    A method without a prognostic score takes on the second opinion's overlap flags.
    """
    estimator.fit_study(study, stage(progress, 0, estimator.time_share))
    inputs = _inputs(estimator, study, study.covariates, higher_is_better, left_out)
    inputs.fits[estimator.method] = estimator.held_out_
    others = _add_second_opinions(inputs, estimator, stage(progress, estimator.time_share, 0.95))
    for other in others:
        if not estimator.flags_.overlap and (overlap := other.flags_.overlap):
            estimator.flag_overlap_by(overlap, study)
    return build_report(_with_score(inputs, [estimator, *others]))


def evaluate(
    estimator: Estimator[Any],
    X: Any,
    treatment: Any,
    outcome: Any,
    higher_is_better: bool | None = None,
    **design: Any,
) -> Report:
    """A fitted model's report on other data. Rows that it refuses are left out, and counted.

    The arguments are those of `Study.build`. The horizon is the model's.
    """
    trained = estimator.question_
    named = {"outcome_name": trained.outcome.name, "arm_labels": trained.arms.labels}
    design = named | {"horizon": trained.outcome.horizon} | design
    study, values, refused = accepted_study(estimator.schema_, X, treatment, outcome, **design)
    left_out: LeftOutRows = {"refused_by_model": (*refused, 0)}
    return evaluate_study(estimator, study, values, higher_is_better, left_out)


def evaluate_study(
    estimator: Estimator[Any],
    study: Study,
    values: Floats,
    higher_is_better: bool | None = None,
    left_out: LeftOutRows | None = None,
    progress: Progress = lambda fraction: None,
) -> Report:
    """The same for a study, whose rows the model's own schema has encoded as `values`.

    Both methods are fitted to it afresh. They supply the doubly robust scores, and stand for
    what retraining would give.
    """
    given, trained = study.question.outcome, estimator.question_.outcome
    if given.type != trained.type:
        message = f"The model's outcome is {trained.type}, and this one is not."
        raise DataError("other_outcome", "outcome", message)
    if given.horizon != trained.horizon:
        raise DataError("other_horizon", "horizon", f"The model's horizon is {trained.horizon:g}.")
    inputs = _inputs(estimator, study, values, higher_is_better, left_out)
    frozen = HeldOut(estimator.model_.levels(values))
    if not np.isfinite(frozen.levels).all():
        raise FitError("The model has no finite answer for some of these rows.")
    others = _add_second_opinions(inputs, estimator, stage(progress, 0, 0.95))
    inputs = _with_score(inputs, others)
    if estimator.has_score:
        inputs = replace(inputs, score=frozen, score_metrics=estimator.metrics_)
    # Where covariates repeat within the study, a match with training says nothing.
    alone = np.bincount(study.patterns)[study.patterns] == 1
    share_seen = float((estimator.has_seen(values) & alone).mean())
    return build_report(replace(inputs, frozen=frozen, share_seen=share_seen))


def _with_score(inputs: ReportInputs, fitted: list[Estimator[Any]]) -> ReportInputs:
    """With the prognostic score of the first that has one, and the scarce arms of its flags."""
    for estimator in fitted:
        if estimator.has_score and (overlap := estimator.flags_.overlap):
            score, metrics = inputs.fits[estimator.method], estimator.metrics_
            scarce = overlap.scarce_arms(inputs.study.covariates)
            return replace(inputs, score=score, scarce=scarce, score_metrics=metrics)
    return inputs


def _inputs(
    estimator: Estimator[Any],
    study: Study,
    values: Floats,
    higher_is_better: bool | None,
    left_out: LeftOutRows | None,
) -> ReportInputs:
    return ReportInputs(
        study=study,
        method=estimator.method,
        names=estimator.schema_.names,
        values=values,
        effect=estimator.model_.effects,
        warnings=estimator.metrics_.get("warnings", []),
        left_out=left_out or {},
        higher_is_better=higher_is_better,
        seed=estimator.seed,
    )


def _add_second_opinions(
    inputs: ReportInputs, model: Estimator[Any], progress: Progress
) -> list[Estimator[Any]]:
    """Fit each method that the inputs lack, and give those that did not fail."""
    rows = _subsample(inputs.study, model.seed)
    part, fitted = inputs.study.take(rows), list[Estimator[Any]]()
    others = [
        kind.as_second_opinion(model) for name, kind in METHODS.items() if name not in inputs.fits
    ]
    for done, other in enumerate(others):
        reason = None
        try:
            other.fit_study(part, stage(progress, done / len(others), (done + 1) / len(others)))
        except FitError as error:
            reason = str(error)
        else:
            fitted.append(other)
            values = inputs.study.covariates
            inputs.fits[other.method] = other.held_out_.extended(other.model_, values, rows)
        inputs.second_opinions.append(
            SecondOpinion(method=other.method, rows=len(rows), error=reason)
        )
    return fitted


def _subsample(study: Study, seed: int) -> Integers:
    """The rows of randomly chosen clusters, with a value for every covariate among them."""
    units, smaller = study.units, np.bincount(study.treatment[study.observed_rows]).min()
    rarest = max(min(smaller, study.question.outcome.rarer(study.measured[:, 0])), 1)
    if study.causes > 1:
        rarest = min(rarest, np.nansum(study.measured[:, 2]))
    count = units.max() + 1
    rate = max(SUBSAMPLE_ROWS / study.rows, SUBSAMPLE_RAREST / rarest, SUBSAMPLE_CLUSTERS / count)
    chosen = np.random.default_rng([seed, SUBSAMPLE_ROWS]).permutation(count) < rate * count
    for lacking in np.isnan(study.covariates[chosen[units]]).all(0).nonzero()[0]:
        chosen[units[np.isnan(study.covariates[:, lacking]).argmin()]] = True
    return np.flatnonzero(chosen[units])
