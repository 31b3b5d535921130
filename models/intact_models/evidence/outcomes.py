"""How well μ0 and μ1 fit the outcomes seen in each arm."""

import numpy as np

from intact_models.arrays import Floats, Integers
from intact_models.evidence.disclosure import quantile_groups, suppress
from intact_models.evidence.inference import varies
from intact_models.evidence.inputs import ReportInputs
from intact_models.evidence.parts import ArmCounts, ArmFit, Fit, Group, ScoreGroup
from intact_models.evidence.scores import Scores

GROUPS, ROWS_PER_GROUP, EVENTS_PER_GROUP = 10, 20, 15


def describe_fit(inputs: ReportInputs, scores: Scores) -> Fit:
    score = inputs.score
    control, treated = (_arm_fit(scores, inputs.model.outcomes[:, arm], arm) for arm in (0, 1))
    return Fit(
        control=control,
        treated=treated,
        prognostic_score=[] if score is None else _score_groups(scores, score.outcomes),
        training_curves=inputs.score_metrics.get("training_curves", {}),
    )


def _arm_fit(scores: Scores, predicted: Floats, arm: int) -> ArmFit:
    rows, kind = scores.in_arm[arm], scores.study.question.outcome
    sampling, predicted = scores.sampling[rows], predicted[rows]
    observed, known = scores.outcome[rows], scores.known[rows]

    def mean_square(centre: Floats | float) -> float:
        """From the known outcomes, weighted to stand for all. Corrected ones are noisier."""
        squares = np.nan_to_num((known - centre) ** 2)
        return sampling.linearised(squares, scores.corrected.weights[rows])[0]

    error, variance = mean_square(predicted), mean_square(sampling.average(observed))
    slope, secret = None, kind.tells_few(known)
    if varies(predicted, scores.outcome):
        columns = np.column_stack([np.ones(len(predicted)), predicted - predicted.mean()])
        slope = sampling.regress(columns, observed)[1]
    groups = []
    for members in _groups(predicted, kind.rarer(known), 1):
        part = sampling[members]
        hidden = kind.tells_few(known[members]) or part.units < 2
        seen = part.mean(observed[members], kind.measure.limits)
        if interval := kind.exact_interval(known[members], part.units):
            ends = min(interval[0], seen.estimate), max(interval[1], seen.estimate)
            seen = seen.model_copy(update={"interval": ends})
        mean = part.average(predicted[members])
        groups.append(Group(rows=len(members), predicted=mean, observed=None if hidden else seen))
    return ArmFit(
        rmse=error**0.5,
        r_squared=1 - error / (variance or 1)
        if np.nanmin(known) < np.nanmax(known) and not secret
        else None,
        brier=None if kind.events(known) is None else error,
        bias=None if secret else sampling.mean(predicted - observed),
        calibration_slope=slope,
        calibration=groups,
    )


def _score_groups(scores: Scores, outcomes: Floats) -> list[ScoreGroup]:
    study, kind = scores.study, scores.study.question.outcome
    groups = _groups(outcomes.mean(1), kind.rarer(scores.known), 2)
    counts = [suppress([(study.treatment[g] == arm).sum() for g in groups]) for arm in (0, 1)]

    def observed(rows: Integers) -> float | None:
        if kind.tells_few(scores.known[rows]):
            return None
        return float(
            np.clip(scores.sampling[rows].average(scores.outcome[rows]), *kind.measure.limits)
        )

    described = []
    for rows, control, treated in zip(groups, *counts, strict=True):
        mu0, mu1 = np.average(outcomes[rows], 0, study.weights[rows])
        described.append(
            ScoreGroup(
                score=(mu0 + mu1) / 2,
                mu0=mu0,
                mu1=mu1,
                # Groups are of equal size, so either count would give the other away.
                rows=ArmCounts(
                    control=None if treated is None else control,
                    treated=None if control is None else treated,
                ),
                observed_control=observed(rows[study.treatment[rows] == 0]),
                observed_treated=observed(rows[study.treatment[rows] == 1]),
            )
        )
    return described


def _groups(predicted: Floats, rarer: float, arms: int) -> list[Integers]:
    """Quantiles of a prediction: fewer where events are rare."""
    most = int(np.clip(rarer / (arms * EVENTS_PER_GROUP), 1, GROUPS))
    return quantile_groups(predicted, most, arms * ROWS_PER_GROUP)
