"""The checks on who was observed, and for how long."""

import numpy as np

from intact_models.data.small_counts import MIN_COUNT, is_small
from intact_models.evidence.parts import Status
from intact_models.evidence.report import Report
from intact_models.evidence.scores import Scores
from intact_models.evidence.units import difference, percent
from intact_models.question.measures import COMPETING_RISK

MANY_MISSING, MOST_MISSING = 0.05, 0.5
FEW_FOLLOWED, HARDLY_FOLLOWED = 0.2, 0.05
"""As the chance of being observed."""
MANY_PATIENTS = 0.2
FEW_AT_RISK = 10

Result = tuple[Status, str]


def missing_outcomes(report: Report, scores: Scores) -> Result:
    if (p_value := report.rows.missing_outcome_p_value) is None:
        return "pass", "No patient in either arm lacks an outcome."
    lost = (scores.in_arm & np.isnan(scores.study.outcome)).sum(1)
    share = lost.sum() / report.rows.used
    amount = "Some" if any(map(is_small, lost)) else f"{percent(share)} of"
    arms = f"more in one arm (p = {p_value:.2g})" if p_value < 0.05 else "about as many in each arm"
    message = (
        f"{amount} outcomes are missing, {arms}. Those patients stay in the study, and are taken "
        "to fare like others with their covariates."
    )
    status: Status = "warn" if share > MANY_MISSING or p_value < 0.05 else "pass"
    if status == "warn" and report.tipping_point:
        shift = difference(scores.measure, report.tipping_point.shift)
        message += f" Being off by {shift}, oppositely in the arms, would undo the average effect."
    if not report.follow_up and (unlikely := _unlikely_observed(scores)):
        return "fail" if share > MOST_MISSING else unlikely[0], f"{message} {unlikely[1]}"
    return "fail" if share > MOST_MISSING else status, message


def follow_up(report: Report, scores: Scores) -> Result:
    assert report.follow_up
    study, horizon = scores.study, report.follow_up.horizon
    least = min(arm.share_followed for arm in report.follow_up.arms)
    message = f"But for events, {least:.0%} or more of each arm would be followed to the horizon."
    advice = "An earlier horizon would rest on more patients."
    at_risk = (scores.in_arm & (study.outcome >= horizon)).sum(1)
    # Few are left also where nearly all have had the event, and then little is unknown.
    censored = (scores.in_arm & np.isnan(scores.known) & ~np.isnan(study.outcome)).sum(1)
    fewest = np.where(censored > 2 * at_risk + MIN_COUNT, at_risk, FEW_AT_RISK).min()
    findings: list[Result] = []
    if fewest < FEW_AT_RISK:
        few = f"Under {FEW_AT_RISK} patients in one arm are still at risk there."
        findings.append(("fail" if fewest < MIN_COUNT and least < FEW_FOLLOWED else "warn", few))
    if unlikely := _unlikely_observed(scores):
        findings.append(unlikely)
    if not findings:
        return "pass", message
    statuses, sentences = zip(*findings, strict=True)
    return "fail" if "fail" in statuses else "warn", " ".join([message, *sentences, advice])


def competing_events(report: Report) -> Result | None:
    """None where the report compares no competing risk."""
    found = [c.average_effects for c in report.comparisons if c.measure == COMPETING_RISK.name]
    if not found or (ate := found[0].ate or found[0].overlap) is None:
        return None
    size = difference(COMPETING_RISK, *ate.interval)
    if ate.interval[0] <= 0 <= ate.interval[1]:
        return "pass", f"Treatment has no clear effect on the risk of a competing event ({size})."
    return "warn", (
        f"Treatment changes the risk of a competing event, by {size}. Such an event rules this "
        "one out, so read the two risks together."
    )


def _unlikely_observed(scores: Scores) -> Result | None:
    """Whether many patients are of a kind that is seldom observed, in either arm."""
    limits: list[tuple[Status, float]] = [("fail", HARDLY_FOLLOWED), ("warn", FEW_FOLLOWED)]
    for status, limit in limits:
        rare = scores.corrected.chances < limit
        share = max(scores.sampling.linearised(rare, arm)[0] for arm in scores.in_arm)
        if share > MANY_PATIENTS:
            return status, (
                f"About {share:.0%} of one arm had a chance under {limit:.0%} of being observed, "
                "so the result for them rests on the model."
            )
    return None
