"""Kaplan-Meier, the likelihood of an interval, and outcomes corrected for censoring."""

import numpy as np
import pytest
from scipy import stats

from intact_models import Study
from intact_models.data.small_counts import safe_steps
from intact_models.observation.corrected import Corrected
from intact_models.observation.nuisance import Nuisance
from intact_models.survival.kaplan_meier import KaplanMeier, PseudoValues
from intact_models.vae.times.links import LINKS, interval_terms, pace_terms, survival, threshold


def tied_times(seed, rows=300):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 12, rows) * 1.0, rng.integers(0, 3, rows), rng.integers(1, 4, rows) * 1.0


@pytest.mark.parametrize("seed", range(3))
def test_kaplan_meier_agrees_with_scipy_and_so_does_its_error(seed):
    time, status, _ = tied_times(seed)
    status, ones = status % 2, np.ones(len(time))
    curve = stats.ecdf(stats.CensoredData.right_censored(time, status == 0)).sf
    assert KaplanMeier.of(time, status, ones, 1).at(curve.quantiles) == pytest.approx(
        curve.probabilities
    )
    pseudo = PseudoValues(time, status, ones).of((status == 1) & (time <= 7), 7)
    assert pseudo.mean() == pytest.approx(1 - curve.evaluate(7))
    greenwood = (curve.confidence_interval().high.evaluate(7) - curve.evaluate(7)) / 1.96
    assert pseudo.std() / len(time) ** 0.5 == pytest.approx(greenwood, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_competing_events_give_aalen_johansens_incidence(seed):
    time, status, weights = tied_times(seed)
    free, incidence = 1.0, 0.0
    for now in range(8):
        ending = (
            np.bincount(status[time == now], weights[time == now], 3) / weights[time >= now].sum()
        )
        incidence, free = incidence + free * ending[1], free * (1 - ending[1:].sum())
    pseudo = PseudoValues(time, status, weights)
    assert np.average(pseudo.of((status == 1) & (time <= 7), 7), 0, weights) == pytest.approx(
        incidence
    )
    assert pseudo.of(np.ones(len(time)), 7) == pytest.approx(1)


@pytest.mark.parametrize("link", LINKS)
def test_an_intervals_terms_are_those_of_its_link(link):
    rows = np.array([[-1, 0.5, link, 0.3], [0.4, np.inf, link, 0.3], [-200, 199, link, 0.3]], float)
    f = np.full(3, 0.2)
    chances = survival(link, rows[:, 0] + f) - survival(link, rows[:, :2].sum(1) + f)
    assert interval_terms(rows, f)[0] == pytest.approx(np.log(chances), abs=1e-5)
    assert threshold(link, survival(link, f)) == pytest.approx(f)
    for terms in pace_terms, interval_terms:
        change = (terms(rows, f + 0.01) - terms(rows, f - 0.01)) / 0.02
        assert change[0] == pytest.approx(terms(rows, f)[1], abs=1e-3)
    assert -change[1] == pytest.approx(interval_terms(rows, f)[2], abs=1e-3)


@pytest.fixture(scope="module")
def censored_by_risk():
    """The sick leave early, and some have no time at all. With the true means of each measure."""
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(20_000, 3)), rng.integers(2, size=20_000)
    event = rng.exponential(4 * np.exp(-x[:, 0] + 0.5 * arm))
    other, end = rng.exponential(10, len(x)), rng.exponential(6 * np.exp(-0.6 * x[:, 0]))
    first = np.minimum(event, other)
    truth = [(first <= 3) & (event < other), first.clip(0, 3), (first <= 3) & (other < event)]
    time = np.where(rng.logistic(size=len(x)) < x[:, 0] - 2, np.nan, np.minimum(first, end))
    ends = {"event": (first < end) & (event < other), "competing": (first < end) & (other < event)}
    return Study.build(x, arm, time, **ends, horizon=3), np.mean(truth, 1)


@pytest.mark.parametrize("blind_to", [(), (0,), (1, 2)], ids=["neither", "censoring", "events"])
def test_corrected_outcomes_are_right_if_either_model_is(censored_by_risk, blind_to, monkeypatch):
    study, truth = censored_by_risk
    hazard = Nuisance.hazard

    def blinded(self, ending):
        baseline, f, lows = hazard(self, ending)
        return baseline, np.full_like(f, f.mean()) if ending in blind_to else f, lows

    monkeypatch.setattr(Nuisance, "hazard", blinded)
    found = Corrected.of(study, 0).outcomes.mean(0)
    assert (np.abs(found - truth) < (0.008, 0.02, 0.008)).all()
    seen = study.observed
    crude = PseudoValues(seen.outcome, seen.status, seen.weights).of(seen.measured[:, 0], 3)
    assert abs(crude.mean() - truth[0]) > 0.03


def test_no_step_between_the_counts_that_are_shown_is_small():
    counts = np.array([0, 2, 6, 6, 9, 12, 14, 16])
    assert counts[safe_steps(counts.tolist())].tolist() == [0, 6, 6, 16]
