"""Joins the methods and the evidence: a fit with its report, and a frozen model's evaluation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from intact_models.answers.model import HeldOut
from intact_models.arrays import Floats, Integers, Progress, stage
from intact_models.data.accepted import accepted_study
from intact_models.data.outcome_data import ARGUMENTS, as_outcomes
from intact_models.data.study import Study
from intact_models.errors import DataError, FitError
from intact_models.estimator import Estimator
from intact_models.evidence.assembly import build_report
from intact_models.evidence.inputs import LeftOutRows, ReportInputs
from intact_models.evidence.parts import SecondOpinion
from intact_models.evidence.preferences import Directions, Preferences
from intact_models.evidence.report import Report
from intact_models.methods import METHODS
from intact_models.question.question import Question

SUBSAMPLE_ROWS = 50_000
"""A second opinion is fitted to about this many rows, or more to keep the next two."""
SUBSAMPLE_RAREST, SUBSAMPLE_CLUSTERS = 2000, 200
"""Rows of the smaller arm and of the rarer outcome; clusters."""


def fit_with_report(
    estimator: Estimator[Any],
    study: Study,
    higher_is_better: Directions = None,
    left_out: LeftOutRows | None = None,
    progress: Progress = lambda fraction: None,
    *,
    weights: Sequence[float] | None = None,
    worthwhile: float = 0.0,
) -> Report:
    """Fit `estimator`, and the other method as a second opinion, and weigh the evidence.

    A method without a prognostic score takes on the second opinion's overlap flags. With
    several outcomes, `higher_is_better` and `weights` have an entry for each.
    """
    outcomes = len(study.question.outcomes)
    preferences = Preferences.checked(outcomes, higher_is_better, weights, worthwhile)
    estimator.fit_study(study, stage(progress, 0, estimator.time_share))
    inputs = _inputs(estimator, study, study.covariates, preferences, left_out)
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
    higher_is_better: Directions = None,
    **design: Any,
) -> Report:
    """A fitted model's report on other data. Rows that it refuses are left out, and counted.

    The arguments are those of `Study.build`. Outcomes come in the model's order, and have its
    horizons.
    """
    trained, own = estimator.question_, {name: design.pop(name, None) for name in ARGUMENTS}
    outcomes = as_outcomes(outcome, **own)
    if len(outcomes) == len(trained.outcomes):
        outcomes = [
            replace(given, name=kind.name, horizon=given.horizon or kind.horizon)
            for given, kind in zip(outcomes, trained.outcomes, strict=True)
        ]
    design.setdefault("arm_labels", trained.arms.labels)
    study, values, refused = accepted_study(estimator.schema_, X, treatment, outcomes, **design)
    left_out: LeftOutRows = {"refused_by_model": (*refused, 0)}
    return evaluate_study(estimator, study, values, higher_is_better, left_out)


def evaluate_study(
    estimator: Estimator[Any],
    study: Study,
    values: Floats,
    higher_is_better: Directions = None,
    left_out: LeftOutRows | None = None,
    progress: Progress = lambda fraction: None,
    *,
    weights: Sequence[float] | None = None,
    worthwhile: float = 0.0,
) -> Report:
    """The same for a study, whose rows the model's own schema has encoded as `values`.

    Both methods are fitted to it afresh. They supply the doubly robust scores, and stand for
    what retraining would give.
    """
    _check_same(study.question, estimator.question_)
    outcomes = len(study.question.outcomes)
    preferences = Preferences.checked(outcomes, higher_is_better, weights, worthwhile)
    inputs = _inputs(estimator, study, values, preferences, left_out)
    if not np.isfinite(levels := estimator.model_.levels(values)).all():
        raise FitError("The model has no finite answer for some of these rows.")
    frozen = HeldOut(_as_asked(levels, estimator.question_, study.question))
    others = _add_second_opinions(inputs, estimator, stage(progress, 0, 0.95))
    inputs = _with_score(inputs, others)
    if estimator.has_score:
        inputs = replace(inputs, score=frozen, score_metrics=estimator.metrics_)
    # Where covariates repeat within the study, a match with training says nothing.
    alone = np.bincount(study.patterns)[study.patterns] == 1
    share_seen = float((estimator.has_seen(values) & alone).mean())
    return build_report(replace(inputs, frozen=frozen, share_seen=share_seen))


def _check_same(given: Question, trained: Question) -> None:
    for part, field in ("arms", "treatment"), ("outcomes", "outcome"):
        if len(getattr(given, part)) != (count := len(getattr(trained, part))):
            raise DataError(
                f"other_{part}", field, f"The model has {count} {part}, and this has not."
            )
    for own, kind in zip(given.outcomes, trained.outcomes, strict=True):
        if own.type != kind.type:
            message = f"The model's outcome is {kind.type}, and this one is not."
            raise DataError("other_outcome", "outcome", message)
        if own.horizon != kind.horizon:
            raise DataError("other_horizon", "horizon", f"The model's horizon is {kind.horizon:g}.")


def _as_asked(levels: Floats, trained: Question, given: Question) -> Floats:
    """In the other study's measures. A competing risk that the model lacks is NaN."""
    found = np.full((len(levels), len(given.measures), levels.shape[2]), np.nan)
    for source, target in zip(trained.spans, given.spans, strict=True):
        count = min(source.stop - source.start, target.stop - target.start)
        found[:, target][:, :count] = levels[:, source][:, :count]
    return found


def _with_score(inputs: ReportInputs, fitted: list[Estimator[Any]]) -> ReportInputs:
    """With the prognostic score of the first that has one, and the scarce arms of its flags."""
    for estimator in fitted:
        if estimator.has_score and (overlap := estimator.flags_.overlap):
            score, metrics = inputs.fits[estimator.method], estimator.metrics_
            scarce = overlap.scarce(inputs.study.covariates)
            return replace(inputs, score=score, scarce=scarce, score_metrics=metrics)
    return inputs


def _inputs(
    estimator: Estimator[Any],
    study: Study,
    values: Floats,
    preferences: Preferences,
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
        preferences=preferences,
        first_measures=tuple(span.start for span in estimator.question_.spans),
        seed=estimator.seed,
    )


def _add_second_opinions(
    inputs: ReportInputs, model: Estimator[Any], progress: Progress
) -> list[Estimator[Any]]:
    """Fit each method that the inputs lack, and give those that did not fail."""
    rows = _subsample(inputs.study, model.seed)
    part, fitted = inputs.study.take(rows), list[Estimator[Any]]()
    others = [
        kind.as_second_opinion(model, inputs.study)
        for name, kind in METHODS.items()
        if name not in inputs.fits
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
    units, rarest = study.units, float(study.rows)
    for one in study.by_outcome:
        smallest = np.bincount(one.treatment[one.observed_rows]).min()
        competing = np.nansum(one.measured[:, 2]) if one.causes > 1 else rarest
        rarer = max(one.question.outcome.rarer(one.measured[:, 0]), 1)
        rarest = min(rarest, smallest, rarer, float(competing))
    count = units.max() + 1
    rate = max(SUBSAMPLE_ROWS / study.rows, SUBSAMPLE_RAREST / rarest, SUBSAMPLE_CLUSTERS / count)
    chosen = np.random.default_rng([seed, SUBSAMPLE_ROWS]).permutation(count) < rate * count
    for lacking in np.isnan(study.covariates[chosen[units]]).all(0).nonzero()[0]:
        chosen[units[np.isnan(study.covariates[:, lacking]).argmin()]] = True
    return np.flatnonzero(chosen[units])
