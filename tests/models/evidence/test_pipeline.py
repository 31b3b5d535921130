"""Both methods with their evidence: reports, evaluations, flags and contributions."""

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
    pipeline,
)


def simulate(rows, seed, slope=1.0):
    """Nobody `far` is treated, which has no bearing on the outcome. Nor is anybody very `ill`."""
    rng = np.random.default_rng(seed)
    ill, modifier, lab = rng.normal(size=(3, rows))
    far, very_ill = rng.random((2, rows)) < 0.12
    ill += 9 * very_ill
    t = (rng.random(rows) < expit(0.4 * modifier)) & ~far & ~very_ill
    y = 2 * ill + t * (1 + slope * modifier) + 0.5 * rng.normal(size=rows)
    lab[rng.random(rows) < 0.1] = np.nan
    return {"far": far, "ill": ill, "lab": lab, "modifier": modifier}, t, y


def patients(*changes):
    rows = [{"far": False, "ill": 0.0, "lab": 0.0, "modifier": 0.0} | change for change in changes]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def status(report, name):
    return next(check.status for check in report.checks if check.name == name)


@pytest.fixture(scope="module")
def data():
    return simulate(900, 0)


@pytest.fixture(scope="module")
def fits(data):
    study = Study.build(*data, ids=range(900))
    models = IntactVAE(), CausalForest()
    return {model.method: (model, fit_with_report(model, study, True)) for model in models}


@pytest.fixture(params=["intact_vae", "causal_forest"])
def model(fits, request):
    """As a service would have it: loaded from its checkpoint."""
    return Estimator.restore(fits[request.param][0].dump())


def test_both_methods_get_the_same_facts_about_the_study(fits):
    (_, vae), (_, forest) = fits.values()
    assert vae.overlap == forest.overlap
    assert vae.average_effects.att.interval == pytest.approx(forest.average_effects.att.interval)
    assert vae.heterogeneity.p_value == pytest.approx(forest.heterogeneity.p_value)
    for report, other in (vae, forest), (forest, vae):
        names = [loss.name for loss in report.heterogeneity.losses]
        assert names == [report.method, other.method, "constant"]
        assert report.heterogeneity.detected
        assert report.drivers.importance[0].covariate == "modifier"
        assert report.fit.training_curves
        assert report.overlap.conditional_imbalance is None  # the posterior equals the prior
        assert report.average_effects.atc is None


def test_the_report_judges_held_out_predictions_and_not_served_ones(fits, data):
    (vae, report), study = fits["intact_vae"], Study.build(*data)
    errors = (vae.held_out_.outcomes[:, 0] - study.outcome)[study.treatment == 0]
    assert report.fit.control.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_flags_tell_limited_overlap_from_no_support(model):
    cases = {}, {"far": True}, {"ill": 9.0}, {"lab": np.nan}, {"lab": 5.0}
    assert model.predict(patients(*cases)).flags == [
        [],
        ["limited_overlap"],
        ["no_support"],
        [],  # a tenth of the study lacked it
        ["extrapolated"],
    ]


def test_a_training_patient_has_the_same_flags_by_id_as_by_record(model, data):
    by_record = model.predict(data[0]).flags[:100]
    assert by_record == model.predict(data[0], "prior").flags[:100]
    assert by_record == [model.predict_patient(row).flags[0] for row in range(100)]
    assert ["no_support"] in by_record


def test_flags_and_contributions_need_no_training_row(model, tmp_path):
    model.save(tmp_path / "model", patients=False)
    bare, cases = Estimator.load(tmp_path / "model"), patients({"far": True}, {"ill": 9.0})
    assert bare.predict(cases).flags == model.predict(cases).flags
    assert bare.explain(cases).typical == pytest.approx(model.explain(cases).typical, abs=0.2)


@pytest.mark.parametrize("basis", [None, "prior"])
def test_contributions_add_up_and_find_the_modifier(model, data, basis):
    rows = {name: column[:30] for name, column in data[0].items()}
    parts, cate = model.explain(rows, basis), model.predict(rows, basis).cate
    assert parts.typical + parts.values.sum(1) + parts.own_outcome == pytest.approx(cate, abs=1e-12)
    assert basis is None or not parts.own_outcome.any()
    assert np.corrcoef(parts.values[:, 3], rows["modifier"])[0, 1] > 0.9
    assert not parts.values[~rows["far"], 0].any()
    alone = model.explain({name: column[7:8] for name, column in rows.items()}, basis)
    assert alone.values[0] == pytest.approx(parts.values[7], abs=1e-5)


def test_the_typical_patient_is_the_baseline_of_contributions(fits):
    model, report = fits["causal_forest"]
    typical = {name: [value] for name, value in report.typical_patient.items()}
    parts = model.explain(typical, "prior")
    assert not parts.values.any()
    assert parts.typical == pytest.approx(model.predict(typical, "prior").cate[0])


def test_an_evaluation_confirms_a_model_that_carries_over(fits):
    x, t, y = simulate(400, 1)
    x["ill"][:7] = 1000
    report = evaluate(fits["intact_vae"][0], x, t, y)
    assert (report.kind, report.rows.used) == ("evaluation", 393)
    assert [part.reason for part in report.rows.left_out] == ["refused_by_model"]
    assert report.heterogeneity.detected
    assert status(report, "new_data") == status(report, "outcome_fit") == "pass"


def test_an_evaluation_exposes_a_model_that_does_not(fits):
    report = evaluate(fits["causal_forest"][0], *simulate(400, 1, slope=-1))
    assert not report.heterogeneity.detected
    assert status(report, "personalisation") == "fail"
    losses = {loss.name: loss for loss in report.heterogeneity.losses}
    assert losses["intact_vae"].minus_model.interval[1] < 0


def test_an_evaluation_on_training_rows_says_so(fits, data):
    x, t, y = data
    rows = {name: column[:150] for name, column in x.items()}
    model = fits["intact_vae"][0]
    assert status(evaluate(model, rows, t[:150], y[:150]), "new_data") == "fail"
    with pytest.raises(DataError, match="outcome is continuous"):
        evaluate(model, x, t, y > 0)


@pytest.mark.parametrize("model", [IntactVAE(folds=2), CausalForest()], ids=repr)
def test_the_smallest_studies_get_both_methods_and_a_report(model):
    x = np.random.default_rng(0).normal(size=(26, 3))
    report = fit_with_report(model, Study.build(x[:, :2], np.arange(26) % 2, x[:, 2]))
    assert len(report.heterogeneity.losses) == 3
    assert status(report, "sample_size") == "fail"


def test_a_second_opinion_that_cannot_be_fitted_is_done_without():
    x, t, y = simulate(400, 0)
    report = fit_with_report(IntactVAE(folds=2), Study.build(x | {"given": t}, t, y))
    assert "determine the treatment" in report.second_opinions[0].error
    assert [loss.name for loss in report.heterogeneity.losses] == ["intact_vae", "constant"]
    assert status(report, "second_opinion") == "warn"


@pytest.mark.parametrize("model", [IntactVAE(folds=2), CausalForest(trees=200)], ids=repr)
def test_a_large_study_gives_its_second_opinion_a_subsample(model, data, monkeypatch):
    for limit, value in ("ROWS", 450), ("RAREST", 50), ("CLUSTERS", 50):
        monkeypatch.setattr(pipeline, f"SUBSAMPLE_{limit}", value)
    report = fit_with_report(model, Study.build(*data, clusters=np.arange(900) // 3))
    assert (report.second_opinions[0].rows, report.rows.used) == (450, 900)
    assert report.heterogeneity.losses[1].minus_constant.interval[1] < 0
    assert report.average_effects.overlap.estimate == pytest.approx(1, abs=0.25)


def test_simulated_studies_are_covered_and_raise_few_false_alarms():
    """A small version of the benchmark, with the forest and a logistic propensity alone."""
    covered, alarms, ranked = [], [], []
    for rng in np.random.default_rng(0).spawn(50):
        x = rng.normal(size=(300, 4))
        t = rng.random(300) < expit(0.6 * x[:, 0])
        study = Study.build(x, t, x[:, 0] + np.abs(x[:, 1]) + t + rng.normal(size=300))
        forest = CausalForest(trees=400).fit_study(study)
        inputs = pipeline._inputs(forest, study, study.covariates, pipeline.Preferences(), None)
        inputs.fits[forest.method] = forest.held_out_
        report = pipeline.build_report(inputs)
        low, high = report.average_effects.ate.interval
        covered.append(low < 1 < high)
        alarms.append(report.heterogeneity.detected)
        low, high = report.heterogeneity.rate.autoc.interval
        ranked.append(not low <= 0 <= high)
    assert sum(ranked) <= 5
    assert sum(covered) >= 44
    assert sum(alarms) <= 5
