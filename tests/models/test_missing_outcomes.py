"""Patients without an outcome stay in the study."""

import numpy as np
import pytest
from scipy.special import expit

from intact_models import CausalForest, DataError, IntactVAE, Study, fit_with_report

rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 3))
ARM = rng.integers(2, size=len(X))
FULL = X[:, 1] + ARM * (1 + X[:, 0]) + rng.normal(size=len(X))
LOST = rng.random(len(X)) < expit(1.2 * X[:, 0] + ARM - 1.8)
Y = np.where(LOST, np.nan, FULL)


@pytest.fixture(scope="module")
def fitted():
    model = IntactVAE(folds=2)
    return model, fit_with_report(model, Study.build(X, ARM, Y))


def test_the_average_is_for_all_patients(fitted):
    report = fitted[1]
    ate, crude = report.average_effects.ate, report.average_effects.crude
    assert ate.interval[0] < 1 < ate.interval[1] < 1.2
    assert crude.interval[1] < 0.85
    assert report.average_effects.model_mean == pytest.approx(1, abs=0.12)
    assert report.rows.used == len(X)
    assert report.rows.missing_outcome.treated == (LOST & (ARM == 1)).sum()


def test_the_tipping_point_undoes_the_effect(fitted):
    tipping = fitted[1].tipping_point
    for shifts in (tipping.shift, -tipping.shift), (0, tipping.treated_alone):
        moved = FULL + LOST * np.take(shifts, ARM)
        assert moved[ARM == 1].mean() - moved[ARM == 0].mean() == pytest.approx(0, abs=0.15)
    assert 0 < tipping.shift_for_interval < tipping.shift


def test_a_patient_without_an_outcome_gets_the_prior(fitted):
    model = fitted[0]
    answer = model.predict(X[LOST])
    assert answer.table == pytest.approx(model.predict(X[LOST], "prior").table, abs=1e-6)
    assert answer.own_effect == pytest.approx(answer.cate)
    # More of the treated are lost, which must not pass for fewer having been treated.
    assert model.predict_propensity(X[X[:, 0] > 1]).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("method", [IntactVAE(folds=2), CausalForest(trees=200)], ids=repr)
def test_a_covariate_may_vary_only_where_the_outcome_is_missing(method):
    x = np.column_stack([X, LOST * np.abs(X[:, 2]) * (X[:, 1] > 1)])[:600]
    event = [None if lost else value > 0.5 for lost, value in zip(LOST[:600], FULL, strict=False)]
    answer = method.fit(x, ARM[:600], event).predict(x)
    assert method.question_.outcome.type == "binary"
    assert answer.cate.mean() == pytest.approx(0.22, abs=0.1)


def test_only_rows_with_an_outcome_count_towards_an_arms_size():
    with pytest.raises(DataError, match="10 rows with an outcome; the study has 0 treated"):
        Study.build(X, ARM, np.where(ARM, np.nan, FULL))
