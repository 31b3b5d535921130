"""One model of four arms and three outcomes of mixed kinds, by either method."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from intact_models import (
    CausalForest,
    DataError,
    Estimator,
    IntactVAE,
    OutcomeData,
    Report,
    Study,
    VerdictRule,
    evaluate,
    fit_with_report,
)

LABELS = "none", "low", "high", "other"
DIRECTIONS, WEIGHTS = [True, False, False], [1, 2, 1]
METHODS = {"vae": lambda: IntactVAE(folds=2), "forest": lambda: CausalForest(trees=200)}


def truth(x):
    """Rows × (score, risk of harm, rate of relapse) × arms."""
    gain = 1 + 0.7 * x[:, 1:2]
    score = x[:, :1] + gain * (0, 0.5, 1, 0) + (0, 0, 0, 1) * (x[:, 2:3] > 0)
    harm = expit(-2 + 0.5 * x[:, 3:4] + (0, 0, 1.2, 0))
    return np.stack([score, harm, 0.2 * np.exp(-0.5 * score)], 1)


def simulate(seed, rows):
    """Confounded, and nobody with a high x3 gets the last arm."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    logits = np.outer(x[:, 0], (0, 0.2, 0.5, -0.3)) - np.outer(x[:, 3] > 1.7, (0, 0, 0, 20))
    arm = (softmax(logits, 1).cumsum(1) < rng.random((rows, 1))).sum(1)
    score, harm, rate = truth(x)[np.arange(rows), :, arm].T
    time, end = rng.exponential(1 / rate), rng.exponential(12, rows)
    outcomes = [
        OutcomeData(np.where(rng.random(rows) < 0.1, np.nan, rng.normal(score)), "score"),
        OutcomeData(rng.random(rows) < harm, "harm"),
        OutcomeData(np.minimum(time, end), "relapse", event=time < end, horizon=3),
    ]
    return x, arm, outcomes


def levels(x):
    found = truth(x)
    risk = -np.expm1(-3 * found[:, 2:])
    return np.concatenate([found[:, :2], risk, risk / found[:, 2:]], 1)


DATA = simulate(0, 4000)
NEW = np.random.default_rng(1).normal(size=(400, 4)).clip(-1.5, 1.5)


@pytest.fixture(scope="module", params=METHODS)
def fitted(request):
    model, study = METHODS[request.param](), Study.build(*DATA, arm_labels=LABELS, ids=range(4000))
    report = fit_with_report(model, study, DIRECTIONS, weights=WEIGHTS)
    return Estimator.restore(model.dump()), Report.model_validate_json(report.model_dump_json())


def test_every_arm_and_measure_is_near_the_truth(fitted):
    answer, expected = fitted[0].predict(NEW), levels(NEW)
    effects = expected[..., 1:] - expected[..., :1]
    errors = np.sqrt(((answer.effects.value - effects) ** 2).mean((0, 2)))
    allowed = 1 if fitted[0].method == "intact_vae" else 1.7
    assert (errors < allowed * np.array([0.17, 0.045, 0.06, 0.12])).all()
    assert answer.effects.value == pytest.approx(
        answer.levels.value[..., 1:] - answer.levels.value[..., :1]
    )
    low, high = np.moveaxis(answer.effects.ends, -1, 0)
    assert ((low <= effects) & (effects <= high)).mean() > 0.9


def test_averages_are_over_the_patients_of_all_arms(fitted):
    report, means = fitted[1], levels(DATA[0]).mean(0)
    names = [
        ("score", "mean"),
        ("harm", "risk"),
        ("relapse", "risk"),
        ("relapse", "restricted_mean"),
    ]
    assert len(report.comparisons) == 12
    for found in report.comparisons:
        own, ate = means[names.index((found.outcome, found.measure))], found.average_effects.ate
        assert abs(ate.estimate - (own[LABELS.index(found.arm)] - own[0])) < 3 * ate.se
    net = (1, -2, -1) @ (means[:3, 2] - means[:3, 0])
    assert abs(report.net_benefit["high"].estimate - net) < 3 * report.net_benefit["high"].se
    assert [(part.outcome, part.arm) for part in report.parts][2:4] == [
        ("score", "other"),
        ("harm", "low"),
    ]
    assert report.parts[-1].follow_up.arms[1].arm == "other"


def test_an_answer_names_every_arm_and_no_cate(fitted):
    model, rule = fitted[0], VerdictRule.of(fitted[1])
    new, seen = model.predict(np.vstack([NEW[0], DATA[0][5]])).to_records(rule, curves=True)
    assert not {"mu0", "mu1", "cate", "cate_interval", "own_effect"} & {*new, *seen}
    assert [tuple(one["arms"]) for one in new["estimates"]] == [LABELS] * 4
    assert tuple(new["net_benefit"]) == tuple(new["verdicts"]["harm"]) == LABELS[1:]
    effects = [one["effects"]["high"]["estimate"] for one in new["estimates"][:3]]
    assert new["net_benefit"]["high"]["estimate"] == pytest.approx(np.dot((1, -2, -1), effects))
    assert (
        new["curves"][0]["arms"]["high"]["estimate"][-1]
        == new["estimates"][2]["arms"]["high"]["estimate"]
    )
    assert model.predict_patient(5).to_records(rule, curves=True) == [seen]
    assert model.predict_propensity(NEW).sum(1) == pytest.approx(1)


def test_the_favoured_arm_follows_the_patient_and_their_weights(fitted):
    model, rule = fitted[0], VerdictRule.of(fitted[1])
    answer = model.predict(np.array([[0, 1.5, -1, 0], [0, -1.2, 1, 0]]))
    if model.method == "intact_vae":
        assert answer.judge(rule).favoured_arms == ["high", "other"]
    wary = rule.with_weights({"score": 0.1, "harm": 50, "relapse": 0})
    assert "high" not in answer.judge(wary).favoured_arms
    for wrong in {"score": 1}, {"score": -1, "harm": 1, "relapse": 1}:
        with pytest.raises(DataError, match="eight"):
            rule.with_weights(wrong)


def test_an_arm_that_nobody_like_the_patient_had_is_flagged_alone(fitted):
    [record] = fitted[0].predict(np.array([[0, 1, 0, 2.4]])).to_records(VerdictRule.of(fitted[1]))
    assert list(record["flagged_arms"].values()) == [["other"]]
    assert record["verdicts"]["score"]["high"] == "higher"


def test_an_evaluation_needs_the_same_arms_and_outcomes(fitted):
    x, arm, outcomes = simulate(2, 500)
    with pytest.raises(DataError, match="has 3 outcomes"):
        evaluate(fitted[0], x, arm, outcomes[:2])
    if fitted[0].method == "causal_forest":
        outcomes[1] = OutcomeData(1 - outcomes[1].values, "harm")
        later = evaluate(fitted[0], x, arm, outcomes, DIRECTIONS)
        rule = VerdictRule.of(fitted[1].with_evaluations([later]))
        assert "evaluation_outcome_fit" in rule.warnings


def test_a_known_propensity_is_given_by_arm():
    x, arm = DATA[0][:900], np.arange(900) % 3
    event = (arm == 2) & (x[:, 0] > 0)  # two arms have none at all
    design = {"arm_labels": LABELS[:3], "propensity": [0.33] * 3}
    report = fit_with_report(CausalForest(trees=100), Study.build(x, arm, event, **design))
    effects = [found.average_effects.ate.estimate for found in report.comparisons]
    assert effects == pytest.approx([0, 0.5], abs=0.06)
    assert report.average_effects.ate.interval[1] > 0.01
    with pytest.raises(DataError, match="to be in 'none'"):
        Study.build(x, arm, event, **design | {"propensity": [0.6, 0.2, 0.2]})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"treatment": np.where(np.arange(4000) < 3, 3, DATA[1] % 3)}, "'other' has 3"),
        ({"arm_labels": ("a", "b")}, "must be 0 or 1"),
        ({"propensity": 0.25}, "each of the 4 arms"),
        ({"propensity": [0.4] * 4}, "add up to 1"),
        ({"outcome": [DATA[2][0]] * 2}, "a name of its own"),
        (
            {"outcome": [DATA[2][0], OutcomeData(np.ones(4000), "flat")]},
            "'flat': The outcome is the same",
        ),
    ],
)
def test_a_study_that_cannot_be_fitted_says_why(changes, cause):
    given = {"treatment": DATA[1], "outcome": DATA[2], "arm_labels": LABELS}
    with pytest.raises(DataError, match=cause):
        Study.build(DATA[0], **given | changes)
