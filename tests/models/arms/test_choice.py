"""The choice among arms, from effects and errors that the tests supply."""

from dataclasses import replace

import numpy as np
import pytest

from intact_models import VerdictRule
from intact_models.answers.choice import Choice
from intact_models.answers.estimates import Intervals


def choice(outcomes, arms, **fields):
    yes, shared = np.ones((outcomes, arms - 1), bool), np.append(0, np.full(arms - 1, 0.5**0.5))
    names, averages = tuple("abcdefgh"[:outcomes]), Intervals(np.zeros((*yes.shape, 3)))
    correlations = np.eye(outcomes), np.outer(shared, shared)
    return replace(
        Choice(names, np.ones(outcomes), None, 0, yes, yes, yes, averages, *correlations), **fields
    )


def choose(effects, supported=None, **fields):
    """One patient's outcomes × contrasts, each with an error of 1."""
    effects = np.array([effects], float)
    supported = np.array([supported or [1] * (effects.shape[2] + 1)], bool)
    rule = choice(effects.shape[1], effects.shape[2] + 1, **fields)
    found = rule.choose(Intervals.normal(effects, np.ones_like(effects)), supported)
    return found.verdicts[0], found.arms[0]


@pytest.mark.parametrize(("outcomes", "arms"), [(1, 3), (1, 10), (4, 2), (8, 4)])
def test_with_no_differences_at_most_one_in_twenty_gets_a_favoured_arm(outcomes, arms):
    levels = np.random.default_rng(0).normal(0, 0.5**0.5, (20_000, outcomes, arms))
    effects = levels[..., 1:] - levels[..., :1]
    intervals = Intervals.normal(effects, np.ones_like(effects))
    found = choice(outcomes, arms).choose(intervals, np.ones((len(levels), arms), bool))
    assert np.mean(found.arms >= 0) <= 0.05


def test_the_best_arm_must_beat_the_runner_up():
    assert choose([[5, 2]]) == ("clear", 1)
    assert choose([[5, 4]]) == ("unclear", -1)
    assert choose([[-3, -4]]) == ("clear", 0)
    assert choose([[5, 2]], worthwhile=4) == ("unclear", -1)
    assert choose([[5, 2]], worthwhile=8) == ("clear", 0)


def test_an_arm_without_support_or_trust_is_left_out_of_the_choice():
    assert choose([[5, 9]], [1, 1, 0]) == ("clear", 1)
    assert choose([[5, 9]], trusted=np.array([[True, False]])) == ("clear", 1)
    assert choose([[5, 9]], [1, 0, 0]) == ("withheld", -1)


def test_a_benefit_beside_a_harm_is_a_trade_off_until_they_are_weighed():
    assert choose([[5], [-1]]) == ("clear", 1)
    assert choose([[5], [-3]]) == ("trade_off", -1)
    assert choose([[5], [-3]], weights=np.array([1, 0.2])) == ("clear", 1)
    assert choose([[5], [-3]], weights=np.array([0.1, 1])) == ("clear", 0)
    assert choose([[5], [-3]], signs=np.array([1, -1])) == ("clear", 1)


def test_the_scale_of_a_patients_weights_does_not_move_the_threshold():
    plain, weighted = (
        choice(2, 2, worthwhile=3),
        choice(2, 2, worthwhile=6, weights=np.array([2, 1])),
    )
    for rule in plain, weighted:
        assert rule.with_weights({"a": 10, "b": 7}).worthwhile == 30


@pytest.mark.parametrize(("correlation", "error"), [(0, 2**0.5), (0.5, 1), (-1, 2)])
def test_the_net_benefits_interval_respects_the_correlation(correlation, error):
    correlations = np.array([[1, correlation], [correlation, 1]])
    rule = choice(
        2, 2, signs=np.array([1, -1]), weights=np.ones(2), outcome_correlations=correlations
    )
    net = rule.net_benefit(Intervals.normal(np.array([[[3.0], [1.0]]]), np.ones((1, 2, 1))))
    assert (net.value.item(), net.error.item()) == pytest.approx((2, error))


@pytest.mark.parametrize("sign", [1, -1])
def test_worthwhile_moves_the_threshold_for_two_arms(sign):
    rule = VerdictRule(sign > 0, (), by_patient=True, worthwhile=2)
    intervals = np.sort(sign * np.array([[3, 4], [1, 4], [0.5, 1.5], [-1, 1], [-2, -1]]))
    verdicts = rule.verdicts(intervals.tolist(), [False] * 5)
    assert verdicts[1:4] == ["unclear", "not_worthwhile", "not_worthwhile"]
    assert rule.favoured_arms(verdicts) == ["treated", "uncertain", *["control"] * 3]
