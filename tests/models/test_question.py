"""The question that a model answers, and the estimates that answer it."""

import numpy as np
import pytest

from intact_models import OUTCOMES, CausalForest, DataError, Estimates, Estimator, IntactVAE, Study
from intact_models.answers.estimates import Intervals
from intact_models.question.measures import MEAN, RISK
from intact_models.question.question import with_effects
from intact_models.vae.likelihoods import LIKELIHOODS

rng = np.random.default_rng(0)
X, ARM = rng.normal(size=(300, 2)), np.arange(300) % 2
EVENT = (rng.random(300) < 0.3).astype(float)


def test_the_outcomes_kind_is_guessed_only_when_it_is_not_told():
    assert Study.build(X, ARM, EVENT).question.measures == (RISK,)
    assert Study.build(X, ARM, X[:, 0] + EVENT).question.measures == (MEAN,)
    assert Study.build(X, ARM, EVENT, outcome_type="continuous").question.measures == (MEAN,)


@pytest.mark.parametrize(("told", "cause"), [("binary", "must be 0 or 1"), ("count", "or binary")])
def test_an_outcome_that_is_not_of_the_kind_told_is_refused(told, cause):
    with pytest.raises(DataError, match=cause):
        Study.build(X, ARM, 2 * EVENT + ARM, outcome_type=told)


@pytest.mark.parametrize("method", [IntactVAE(folds=2), CausalForest(trees=200)], ids=repr)
def test_the_question_is_stored_with_the_model(method):
    model = method.fit(X, ARM, EVENT, outcome_type="continuous")
    assert Estimator.restore(model.dump()).question_ == model.question_
    assert model.question_.outcome.type == "continuous"


def test_every_kind_of_outcome_has_a_likelihood():
    assert set(OUTCOMES) == set(LIKELIHOODS)


def test_estimates_hold_several_measures_and_arms():
    levels = np.array([[[0.2], [0.5], [0.95]]])  # one row, and three arms
    risks = Intervals.normal(with_effects(levels)[..., 0], np.full((1, 5), 0.1))
    estimates = Estimates(np.stack([risks.table, 100 * risks.table], 1)).within([RISK, MEAN])
    assert estimates.levels.value[0] == pytest.approx(np.array([[0.2, 0.5, 0.95], [20, 50, 95]]))
    assert estimates.effects.value[0] == pytest.approx(np.array([[0.3, 0.75], [30, 75]]))
    assert estimates.levels.ends[0, :, 2, 1] == pytest.approx([1, 114.6], abs=0.01)
    assert estimates.cate_interval[0] == pytest.approx([0.104, 0.496], abs=1e-3)
