"""For a time to event: how each arm's times ended, who was at risk, and the curves of risk."""

import numpy as np

from intact_models.answers.curves import RISKS, through
from intact_models.arrays import Floats, Mask
from intact_models.data.small_counts import safe_steps
from intact_models.evidence.averages import arm_mean
from intact_models.evidence.cohort import endings
from intact_models.evidence.disclosure import shown
from intact_models.evidence.parts import ArmFollowUp, Estimate, FollowUp, RiskCurve
from intact_models.evidence.scores import Scores
from intact_models.question.measures import RISK
from intact_models.question.outcomes import CAUSES, CENSORED
from intact_models.survival.kaplan_meier import KaplanMeier, PseudoValues
from intact_models.survival.timeline import Timeline, safe_times

MOST_TICKS = 6


def describe_follow_up(by_measure: list[Scores], timeline: Timeline, adjust: bool) -> FollowUp:
    """Adjusted curves are given if the study can `adjust` for all its patients."""
    study, ticks = by_measure[0].study, _ticks(timeline.times[-1])
    assert study.status is not None
    arms = []
    for arm, label in enumerate(study.question.arms.labels):
        rows = by_measure[0].in_arm[arm] & ~np.isnan(study.outcome)
        time, status, sampling = (
            study.outcome[rows],
            study.status[rows],
            by_measure[0].sampling[rows],
        )
        counts, pseudo = endings(study, arm), PseudoValues(time, status, sampling.weights)
        gone = np.sort(time).searchsorted(ticks).tolist()
        steps = zip(gone, safe_steps(gone), strict=True)
        at_risk = [shown(len(time) - count) if safe else None for count, safe in steps]
        at_risk[0] = len(time)
        for place, part in (0, counts.missing), (-1, counts.reached):
            at_risk[place] = None if part is None else at_risk[place]
        curves = []
        for c, scores in enumerate(by_measure[RISKS]):
            ended = status == CAUSES[c]
            safe = safe_times(time[ended], timeline.times) & (counts[c] is not None)
            crude = [
                sampling.mean(pseudo.of(ended & (time <= t), t), RISK.limits) if show else None
                for t, show in zip(timeline.times, safe, strict=True)
            ]
            adjusted = _adjusted(scores, arm, timeline.curves[c, arm], c, safe) if adjust else None
            curves.append(RiskCurve(measure=scores.measure.name, crude=crude, adjusted=adjusted))
        staying = KaplanMeier.of(time, status, sampling.weights, CENSORED).before(ticks[-1])
        arms.append(
            ArmFollowUp(
                arm=label,
                events=counts.events,
                competing_events=counts.competing,
                censored=counts.censored,
                share_followed=round(float(staying), 2 if counts.censored is not None else 1),
                at_risk=at_risk,
                curves=curves,
            )
        )
    times = timeline.times.tolist()
    return FollowUp(horizon=times[-1], times=times, at_risk_times=ticks.tolist(), arms=arms)


def _adjusted(
    scores: Scores, arm: int, shape: Floats, cause: int, safe: Mask
) -> list[Estimate | None]:
    """Doubly robust at each time, and then kept from falling. It ends at the report's own risk."""
    assert scores.corrected.risks is not None
    risks, estimates = scores.corrected.risks[:, cause], list[Estimate | None]()
    ceiling = 1.0
    for k in reversed(range(len(shape))):
        if not safe[k]:
            estimates.append(None)
            continue
        predicted = scores.outcomes[:, arm]
        if k < len(shape) - 1:
            predicted = through(shape[[k, -1]], predicted[:, None])[:, 0]
        value, influence, bias = arm_mean(scores, "ate", arm, predicted, risks[:, k] - predicted)
        ceiling = max(min(ceiling, value), 0.0)
        estimates.append(scores.sampling.estimate(ceiling, influence, RISK.limits, bias))
    return estimates[::-1]


def _ticks(horizon: float) -> Floats:
    """Round steps from 0, and the horizon."""
    unit = 10.0 ** np.floor(np.log10(horizon / MOST_TICKS))
    step = next(size * unit for size in (1, 2, 5, 10) if size * unit * MOST_TICKS >= horizon)
    return np.append(np.arange(0, horizon - step / 3, step).round(12), horizon)
