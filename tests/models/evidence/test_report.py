"""Reports on studies whose truth is known, from held-out predictions that the tests supply."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from intact_models import Preferences, Study
from intact_models.answers.model import HeldOut
from intact_models.evidence.assembly import build_report
from intact_models.evidence.inputs import ReportInputs


def varying(x):
    return 1 + x[:, 0]


def report_on(study, effect=varying, base=lambda x: x[:, 1], higher_is_better=None, **fields):
    """The report for a model that has these functions of the encoded covariates."""
    x = study.covariates
    fit = HeldOut(np.column_stack([base(x), base(x) + effect(x)])[:, None])
    names = [covariate.name for covariate in study.schema.covariates]
    inputs = ReportInputs(study, "oracle", names, x, effect, {"oracle": fit}, score=fit)
    return build_report(replace(inputs, preferences=Preferences((higher_is_better,)), **fields))


def simulate(rows=4000, seed=0, logit=lambda x: x[:, 0], **design):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    t = rng.random(rows) < expit(logit(x))
    return Study.build(x, t, x[:, 1] + t * varying(x) + rng.normal(size=rows), **design)


def status(report, name):
    return next(check.status for check in report.checks if check.name == name)


def near(estimate, truth):
    return abs(estimate.estimate - truth) < 3 * estimate.se


@pytest.fixture(scope="module")
def study():
    return simulate()


@pytest.fixture(scope="module")
def report(study):
    return report_on(study, higher_is_better=True)


@pytest.mark.parametrize("effect", [varying, lambda x: 0 * x[:, 0]], ids=["right", "wrong"])
def test_each_estimand_finds_its_own_truth_whatever_the_outcome_model(study, effect):
    effects, truth = report_on(study, effect).average_effects, varying(study.covariates)
    found = [getattr(effects, name).estimate for name in ("ate", "overlap", "att", "atc")]
    by_arm = [truth[study.treatment == arm].mean() for arm in (1, 0)]
    assert found == pytest.approx([1, 1, *by_arm], abs=0.12)
    assert not near(effects.crude, 1)


def test_with_a_right_outcome_model_the_intervals_tell_the_estimands_apart(study, report):
    effects, truth = report.average_effects, varying(study.covariates)
    assert near(effects.ate, 1)
    assert near(effects.overlap, 1)
    assert near(effects.att, truth[study.treatment == 1].mean())
    assert near(effects.atc, truth[study.treatment == 0].mean())
    assert effects.att.interval[0] > effects.ate.estimate > effects.atc.interval[1]


def test_confounding_that_the_outcome_model_missed_widens_the_interval(study, report):
    def missing_some(study):
        return report_on(study, base=lambda x: x[:, 1] + 0.2 * x[:, 0]).average_effects.ate

    known = replace(study, propensity=expit(study.covariates[:, 0]))
    assert missing_some(study).se > 3 * report.average_effects.ate.se
    assert missing_some(known).se < 1.2 * report.average_effects.ate.se


def test_checks_give_differences_in_risk_as_percentage_points():
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(4000, 3)), rng.integers(0, 2, 4000)
    study = Study.build(x, t, rng.random(4000) < 0.3 + 0.1 * t)
    checks = report_on(study, lambda x: 0.1 + 0 * x[:, 0], lambda x: 0.3 + 0 * x[:, 0]).checks
    message = next(check.message for check in checks if check.name == "average_effect")
    assert message.startswith("The model's mean effect, 10 percentage points, lies")


def test_weights_change_the_population(study):
    weights = np.where(study.covariates[:, 0] > 0, 1.8, 0.2)
    effects = report_on(replace(study, weights=weights / weights.mean())).average_effects
    assert near(effects.ate, np.average(varying(study.covariates), weights=weights))
    assert not near(effects.ate, 1)


def test_intervals_cover_in_cluster_trials():
    rng, clusters, covered = np.random.default_rng(0), np.arange(40).repeat(10), []
    for _ in range(100):
        x, t = rng.normal(size=(400, 2)), rng.permutation(40)[clusters] % 2
        y = x[:, 1] + t * varying(x) + rng.normal(size=40)[clusters] + rng.normal(size=400)
        study = Study.build(x, t, y, clusters=clusters, propensity=0.5)
        low, high = report_on(study).average_effects.ate.interval
        covered.append(low < 1 < high)
    assert np.mean(covered) >= 0.9


def test_weighting_restores_balance(report):
    first = report.overlap.balance[0]
    assert first.before > 0.7
    assert abs(first.after) < 0.1
    assert abs(first.after_overlap_weights) < 0.05
    assert report.overlap.effective_treated < 0.8 * report.rows.treated
    assert status(report, "overlap") == status(report, "balance") == "pass"


def test_personalising_is_confirmed_and_valued(report):
    found = report.heterogeneity
    assert found.detected
    assert near(found.calibration_slope, 1)
    assert all(near(group.observed, group.predicted) for group in found.quantiles)
    assert found.losses[0].minus_constant.interval[1] < 0
    assert near(found.policy.gain_over_all, 0.0833)  # E max(0, -1 - x) for a standard normal
    assert near(found.policy.gain_over_none, 1.0833)
    assert status(report, "personalisation") == "pass"


def test_a_lower_outcome_reverses_the_policy(study):
    found = report_on(study, higher_is_better=False).heterogeneity
    assert found.policy.share_treated == pytest.approx(0.16, abs=0.02)
    assert near(found.policy.gain_over_all, 1.0833)
    assert found.rate.ranking == "lowest_first"
    assert found.rate.autoc.interval[0] > 0


def test_without_a_direction_nothing_speaks_of_benefit(study):
    report = report_on(study)
    assert report.heterogeneity.policy is None
    text = report.model_dump_json(exclude={"higher_is_better", "net_benefit"}).lower()
    assert not [word for word in ("benefit", "better", "favour", "harm") if word in text]


def test_a_model_that_ranks_by_noise_or_backwards_fails(study):
    report = report_on(study, lambda x: 1 - x[:, 0] + x[:, 2])
    assert not report.heterogeneity.detected
    assert status(report, "personalisation") == "fail"


def test_drivers_name_the_modifier(report):
    assert {i.covariate: i.share for i in report.drivers.importance} == {"x0": 1, "x1": 0, "x2": 0}
    assert report.drivers.importance[0].effect_sd == pytest.approx(1, abs=0.1)
    truths = {"(average)": 1, "x0": 1, "x1": 0, "x2": 0}
    assert {c.term for c in report.drivers.projection if near(c, truths[c.term])} == set(truths)


def test_a_shifted_model_fails_the_fit_check(study, report):
    assert status(report, "outcome_fit") == "pass"
    assert report.fit.control.rmse == pytest.approx(1, abs=0.05)
    shifted = report_on(study, base=lambda x: x[:, 1] + 0.5)
    assert near(shifted.fit.treated.bias, 0.5)
    assert status(shifted, "outcome_fit") == "fail"


def test_controls_unlike_any_treated_patient_leave_the_att_alone():
    study = simulate(logit=lambda x: np.minimum(5 * x[:, 2], 0))
    e = expit(np.minimum(5 * study.covariates[:, 2], 0))
    x = study.covariates
    fit = HeldOut(np.column_stack([x[:, 1], x[:, 1] + varying(x)])[:, None], e)
    report = report_on(study, fits={"oracle": fit})
    effects = report.average_effects
    assert effects.ate is effects.atc is effects.att_reason is None
    assert "controls" in effects.atc_reason
    assert near(effects.att, 1)
    assert near(effects.overlap, 1)
    assert status(report, "overlap") == "fail"
    assert report.heterogeneity.rows < 0.8 * study.rows
    # What sets the arms apart has no bearing on the outcome: the paper's case.
    assert (
        report.overlap.covariates.coefficient
        < 0.65
        < 0.85
        < report.overlap.prognostic_score.coefficient
    )
    assert report.overlap.prognostic_score.share_comparable > 0.9

    known = report_on(replace(study, propensity=e.clip(1e-9))).average_effects
    assert None not in (known.ate, known.att, known.atc, known.overlap)


def test_a_contraindication_is_found_though_the_propensity_model_misses_it():
    study = simulate(400, logit=lambda x: np.where(x[:, 2] < -0.8, -50, 0))
    report = report_on(study)
    assert report.overlap.covariates.share_comparable == pytest.approx(0.79, abs=0.05)
    assert report.average_effects.ate is None
    assert near(report.average_effects.att, 1)


def test_a_rare_treatment_is_not_poor_overlap():
    report = report_on(simulate(logit=lambda x: 0 * x[:, 0] - 4.2))
    assert near(report.average_effects.ate, 1)
    assert status(report, "overlap") == "pass"


def test_risks_get_a_brier_score_and_an_e_value():
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(8000, 2)), rng.random(8000) < 0.5

    def risk(x):
        return 0.4 * expit(x[:, 0])

    report = report_on(Study.build(x, t, rng.random(8000) < risk(x) * (1 + t)), risk, risk)
    assert report.fit.control.brier == pytest.approx(np.mean(risk(x) * (1 - risk(x))), abs=0.01)
    assert near(report.fit.treated.calibration_slope, 1)
    sensitivity = report.sensitivity
    assert sensitivity.risk_ratio == pytest.approx(2, abs=0.2)
    assert 2.5 < sensitivity.value_for_interval < sensitivity.value < 4


def test_outcomes_missing_in_one_arm_are_pointed_out(study):
    def lacking(*counts):
        y = study.outcome.copy()
        for arm, count in enumerate(counts):
            y[np.flatnonzero(study.treatment == arm)[:count]] = np.nan
        return report_on(replace(study, outcome=y))

    even, uneven = lacking(40, 40), lacking(3, 77)
    assert [status(report, "missing_outcomes") for report in (even, uneven)] == ["pass", "warn"]
    assert uneven.rows.missing_outcome.model_dump() == {"control": None, "treated": 77}


def counts_in(part, counted=False):
    if isinstance(part, dict):
        for name, value in part.items():
            yield from counts_in(value, name in ("count", "rows", "control", "treated", "unknown"))
    elif isinstance(part, list):
        for value in part:
            yield from counts_in(value, counted)
    elif counted:
        yield part


def test_a_rare_level_cannot_be_read_off_or_worked_out():
    rng, t = np.random.default_rng(0), np.arange(200) % 2
    site = np.array(["rare"] * 6 + ["north"] * 120 + ["south"] * 74)
    lab = np.where(np.arange(200) < 3, np.nan, rng.normal(size=200))
    columns = {"a": rng.normal(size=200), "b": rng.normal(size=200), "lab": lab, "site": site}
    report = report_on(Study.build(columns, t, rng.normal(size=200)))
    table = {(row.covariate, row.level or row.kind): row.treated for row in report.baseline}
    assert (table["site", "north"].count, table["site", "north"].mean) == (60, 0.6)
    for hidden in ("site", "rare"), ("site", "south"), ("lab", "missing"):
        assert table[hidden].count is table[hidden].mean is None
    assert table["lab", "number"].count is None
    assert {row.term for row in report.overlap.balance} == {"a", "b", "lab", "site = north"}
    assert not {1, 2, 3, 4} & set(counts_in(json.loads(report.model_dump_json())))


@pytest.mark.parametrize("seed", range(40))
def test_the_smallest_and_oddest_studies_get_possible_numbers(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([20, 21, 40, 90])
    t = np.arange(rows) < 10
    x = rng.normal(size=(rows, 3)) + rng.choice([0, 20]) * t[:, None]
    x[:, 1] = x[:, 1] > np.median(x[:, 1])
    x[rng.random(rows) < rng.choice([0, 0.8]), 2] = np.nan
    x[0, 2] = 0
    binary, unit = seed % 2, rng.choice([1e-30, 1, 1e30])
    y = (rng.permutation(rows) if seed % 3 else np.arange(rows)) < 10
    y = y if binary else unit * (2.0 * y + (seed % 4) * rng.normal(size=rows))
    design = {
        "clusters": rng.choice([np.arange(rows), np.arange(rows) % 4]),
        "weights": rng.lognormal(0, rng.choice([0, 3]), rows),
    }
    study = Study.build(x, t, y, **design)
    if known := rng.choice([0, 0.5, 1e-6]):
        study = replace(study, propensity=np.full(rows, known))
    report = report_on(
        study, lambda x: 0 * x[:, 0], lambda x: 0 * x[:, 0] + y.mean(), higher_is_better=True
    )
    effects = report.average_effects
    for name in "ate", "att", "atc", "overlap":
        estimate, reason = getattr(effects, name), getattr(effects, f"{name}_reason")
        assert (estimate is None) == (reason is not None)
        assert estimate is None or np.abs(estimate.interval).max() <= np.ptp(study.outcome)
    assert not {1, 2, 3, 4} & set(counts_in(json.loads(report.model_dump_json())))
