"""What both methods answer for a time to event, and what their report says."""

import json

import numpy as np
import pytest
from scipy.special import expit

from intact_models import (
    CausalForest,
    DataError,
    Estimator,
    IntactVAE,
    Study,
    evaluate,
    fit_with_report,
)

HORIZON = 4
METHODS = {"vae": lambda: IntactVAE(folds=3), "forest": lambda: CausalForest(trees=200)}


def rates(x):
    """Causes × rows × arms: constant hazards."""
    event = 0.15 * np.exp(0.6 * x[:, :1] + np.outer(-0.6 - 0.6 * x[:, 1], (0, 1)))
    return np.array([event, 0.07 * np.exp(0.5 * x[:, 2:3] + (0, 0.5))])


def truth(x):
    """Rows × measures × arms."""
    event, other = rates(x)
    mean = -np.expm1(-HORIZON * (event + other)) / (event + other)
    return np.stack([event * mean, mean, other * mean], 1)


def simulate(seed, rows):
    """Confounded, censored by a covariate, with competing events and some missing times."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    arm = 1 * (rng.random(rows) < expit(0.6 * x[:, 0]))
    end = rng.exponential(10 * np.exp(-0.5 * x[:, 0]))
    times = np.vstack([end, rng.exponential(1 / rates(x)[:, np.arange(rows), arm])])
    time, status = np.where(rng.random(rows) < 0.05, np.nan, times.min(0)), times.argmin(0)
    return (x, arm, time), {"event": status == 1, "competing": status == 2}


DATA, ENDS = simulate(0, 4000)
NEW = np.random.default_rng(1).normal(size=(500, 4))


@pytest.fixture(scope="module", params=METHODS)
def fitted(request):
    named = {"outcome_name": "years", "arm_labels": ("placebo", "drug"), "ids": np.arange(4000)}
    model = METHODS[request.param]()
    study = Study.build(*DATA, **ENDS, horizon=HORIZON, **named)
    return model, fit_with_report(model, study, higher_is_better=False)


def test_every_measure_is_near_the_truth_and_covered(fitted):
    model, _ = fitted
    answer, levels = model.predict(NEW), truth(NEW)
    effects = np.diff(levels)
    errors = np.sqrt(((answer.effects.value - effects) ** 2).mean((0, 2)))
    allowed = 1 if model.method == "intact_vae" else 2
    assert (errors < allowed * np.array([0.045, 0.13, 0.045])).all()
    low, high = np.moveaxis(answer.effects.ends, -1, 0)
    assert ((low <= effects) & (effects <= high)).mean(0).min() > 0.85


@pytest.mark.parametrize("x", [NEW, DATA[0][:500], 1.3 * NEW], ids=["new", "seen", "far"])
def test_curves_rise_within_their_bands_to_the_answer(fitted, x):
    answer = fitted[0].predict(x)
    curves = answer.curves
    assert (curves.times[0], curves.times[-1]) == (0, HORIZON)
    assert (np.diff(curves.table, axis=3) >= -1e-9).all()
    assert curves.table.min() >= 0
    assert max(curves.table.max(), curves.value.sum(1).max()) <= 1 + 1e-9
    assert curves.table[..., -1, :] == pytest.approx(answer.levels.table[:, ::2], abs=1e-6)
    areas = HORIZON - np.trapezoid(curves.value.sum(1), curves.times)
    gap = np.abs(areas - answer.levels.value[:, 1]).mean()
    assert gap < (0.01 if fitted[0].method == "intact_vae" else 0.03)


def test_a_saved_model_answers_alike_by_record_and_by_id(fitted):
    model, restored = fitted[0], Estimator.restore(fitted[0].dump())
    x = np.vstack([NEW[:2], DATA[0][7]])
    records = restored.predict(x).to_records(curves=True)
    assert records == model.predict(x).to_records(curves=True)
    assert restored.predict_patient(7).to_records(curves=True)[0]["curves"] == records[2]["curves"]
    risk, mean, competing = records[0]["estimates"]
    assert (risk["outcome"], mean["measure"], competing["horizon"]) == (
        "years",
        "restricted_mean",
        4,
    )
    assert risk["arms"]["drug"]["estimate"] == records[0]["mu1"]
    assert risk["effects"]["drug"]["interval"] == records[0]["cate_interval"]


def test_the_report_adjusts_what_kaplan_meier_does_not(fitted):
    report, levels = fitted[1], truth(DATA[0]).mean(0)
    for comparison, effect in zip(report.comparisons, np.diff(levels)[:, 0], strict=True):
        ate = comparison.average_effects.ate
        assert abs(ate.estimate - effect) < 2.5 * ate.se
    crude = report.average_effects.crude
    assert crude.estimate - np.diff(levels)[0, 0] > 3 * crude.se
    control, treated = (arm.curves[0] for arm in report.follow_up.arms)
    for kind, effect in ("crude", crude), ("adjusted", report.average_effects.ate):
        gap = getattr(treated, kind)[-1].estimate - getattr(control, kind)[-1].estimate
        assert gap == pytest.approx(effect.estimate, abs=1e-6)
    statuses = {check.name: check.status for check in report.checks}
    assert (statuses["follow_up"], statuses["competing_events"]) == ("pass", "warn")
    assert statuses["outcome_fit"] != "fail"
    assert report.rows.used == 4000
    # Fewer events is better, and so a longer time is.
    rankings = [comparison.heterogeneity.rate.ranking for comparison in report.comparisons]
    assert rankings[:2] == ["lowest_first", "highest_first"]


def test_an_evaluation_keeps_the_models_horizon(fitted):
    data, ends = simulate(2, 500)
    with pytest.raises(DataError, match="horizon is 4"):
        evaluate(fitted[0], *data, **ends, horizon=3)
    if fitted[0].method == "causal_forest":
        report = evaluate(fitted[0], *data, event=ends["event"])
        assert (report.follow_up.horizon, len(report.comparisons)) == (4, 2)


def test_curves_cross_where_treatment_harms_early_and_helps_late():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(2000, 3)), rng.integers(2, size=2000)
    time = np.floor(10 * rng.exponential(size=2000) ** np.where(arm, 2, 0.6))  # ties, and zeros
    model = IntactVAE(folds=2).fit(x, arm, time, event=np.ones(2000), horizon=19)
    curves = model.predict(np.zeros((1, 3))).curves
    expected = -np.expm1(-(((np.floor(curves.times) + 1) / 10) ** (1 / np.array([[0.6], [2]]))))
    assert np.abs(curves.value[0, 0] - expected).max() < 0.05
    assert np.sign(np.diff(curves.value[0, 0], axis=0)[0, [0, -1]]).tolist() == [1, -1]


def test_a_horizon_that_few_reach_fails_its_check_and_small_counts_stay_hidden():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(300, 2)), np.arange(300) % 2
    event, end = rng.exponential(20, 300), rng.exponential(3, 300)
    time = np.minimum(event, end)
    horizon = min(np.sort(time[arm == own])[-3] for own in (0, 1))
    competing = (event > end) & (np.arange(300) < 3)
    study = Study.build(x, arm, time, event=event < end, competing=competing, horizon=horizon)
    report = fit_with_report(CausalForest(trees=100), study)
    assert "follow_up" in [check.name for check in report.failures]
    assert [comparison.measure for comparison in report.comparisons] == ["risk", "restricted_mean"]
    for own in json.loads(report.follow_up.model_dump_json())["arms"]:
        at_risk = [count for count in own["at_risk"] if count is not None]
        counts = [own["events"], own["competing_events"], own["censored"], *at_risk]
        assert not {1, 2, 3, 4} & {*counts, *-np.diff(at_risk)}


@pytest.mark.parametrize("unit", [1e-6, 0.7, 1e9])
def test_a_model_whose_events_are_at_0_or_at_the_horizon_can_be_saved(unit):
    x, arm = DATA[0][:250], DATA[1][:250]
    design = {"event": np.ones(250), "horizon": unit, "weights": np.exp(x[:, 1])}
    model = CausalForest(trees=100).fit(x, arm, unit * (x[:, 0] > 0), **design)
    assert Estimator.restore(model.dump()).predict(NEW).mu0 == pytest.approx(1)


TIME = np.nan_to_num(DATA[2], nan=1)
REFUSALS = {
    "negative_time": (TIME - 0.1, {}),
    "horizon_required": (TIME, {"horizon": None}),
    "horizon_beyond_follow_up": (TIME, {"horizon": 1000}),
    "invalid_value": (TIME, {"horizon": -1}),
    "too_few_events": (TIME, {"horizon": 1e-4}),
    "event_required": (TIME, {"event": None}),
    "invalid_status": (TIME, {"event": 1 + ENDS["event"]}),
    "not_finite": (np.where(ENDS["event"], TIME, np.inf), {}),
}


@pytest.mark.parametrize("code", REFUSALS)
def test_times_that_cannot_answer_are_refused(code):
    time, changes = REFUSALS[code]
    with pytest.raises(DataError) as caught:
        Study.build(*DATA[:2], time, **{"event": ENDS["event"], "horizon": HORIZON} | changes)
    assert caught.value.code == code


def test_the_longest_horizon_that_a_refusal_names_is_accepted():
    with pytest.raises(DataError) as caught:
        Study.build(*DATA, **ENDS, horizon=1000)
    longest = float(caught.value.message.split("supports is ")[1].split(",")[0])
    assert Study.build(*DATA, **ENDS, horizon=longest).question.outcome.horizon == longest
    with pytest.raises(DataError):
        Study.build(*DATA, **ENDS, horizon=1.001 * longest)
