"""How a job's several arms and outcomes are read and refused. Nothing is trained."""

from types import SimpleNamespace

import numpy as np
import pytest

from intact_models import MAX_ARMS, MAX_OUTCOMES
from intact_service.datasets.reading import read_records
from intact_service.problems import Problem, validated
from intact_service.settings import Settings
from intact_service.studies import size, spec
from intact_service.studies.evaluation import EvaluationRequest, read_labelled, spec_for
from intact_service.studies.same_coding import check_coding
from intact_service.studies.spec import JobSpec
from tests.service.test_roles import AGE, NOISE, ROWS, Y, prepare

DOSES = "placebo", "10 mg", "5 mg"
PLACE = np.arange(ROWS) % 3
RANDOM = np.random.default_rng(1)
MORE = {
    "bleed": RANDOM.random(ROWS) < 0.3,
    "days": RANDOM.exponential(100, ROWS),
    "status": 1 * (RANDOM.random(ROWS) < 0.6),
}
TIME = {"outcome": "days", "status_column": "status", "event_value": 1, "horizon": 90}
THIRDS = dict.fromkeys(DOSES, 0.33)


def arms(values=DOSES, **fields):
    return {"arms": values, "control_value": "placebo"} | fields


def several(*outcomes, **fields):
    return {"outcome": None, "listed": [{"outcome": "y"}, *outcomes], "more": MORE} | fields


def weighed(*weights, better=True):
    named = zip(("y", "bleed"), weights, strict=True)
    return several(
        listed=[{"outcome": n, "weight": w, "higher_is_better": better} for n, w in named]
    )


def test_arms_come_in_natural_order():
    prepared = prepare(**arms(control_value="PLACEBO", propensity=THIRDS))
    assert prepared.design.arm_rows == {"placebo": 80, "5 mg": 80, "10 mg": 80}
    study = prepared.study
    np.testing.assert_array_equal(study.treatment, np.array([0, 2, 1])[study.source_rows % 3])
    np.testing.assert_allclose(study.propensity, 1 / 3)
    assert prepare((10, 2.5, -1, 3), control_value=3).design.arms == ["3", "-1", "2.5", "10"]


def test_pooled_arms_add_up_their_chances():
    chances = {"placebo": 0.34, "5 mg": "e", "10 mg": "e"}
    fields = arms(treated_value=DOSES[1:], propensity=chances, more={"e": [0.33]})
    prepared = prepare(**fields)
    assert prepared.design.arm_rows == {"placebo": 80, "5 mg or 10 mg": 160}
    np.testing.assert_allclose(prepared.study.propensity, 0.66)
    assert prepare(list("abcd"), control_value=["c", "a"]).design.arms == ["a or c", "b", "d"]


def test_other_arms_are_not_missing():
    prepared = prepare(**arms((*DOSES, None), treated_value="5 mg", propensity=THIRDS))
    design = prepared.design
    assert (design.rows, design.other_arms) == (120, ["10 mg"])
    assert design.rows_left_out == {"control": 0, "treated": 0, "unknown": 60, "other_arms": 60}
    assert prepared.left_out["other_arm"] == prepared.left_out["missing_treatment"] == (0, 0, 60)
    np.testing.assert_allclose(prepared.study.propensity, 0.5)


def test_a_part_describes_one_outcome_in_two_arms():
    gaps = MORE | {"days": np.where((PLACE == 1) & (AGE < 60), None, MORE["days"])}
    prepared = prepare(**arms(**several(TIME, more=gaps)))
    part, lacking = prepared.design.part("days", "10 mg"), ((PLACE == 1) & (AGE < 60)).sum()
    assert (part.treated_value, part.rows, part.treated_rows) == ("10 mg", 160, 80)
    assert (part.measure, part.horizon, prepared.design.horizon) == ("risk", 90, None)
    assert part.missing_outcomes == {"control": 0, "treated": lacking}
    assert f"{lacking} rows of '10 mg'" in prepared.warnings[0]


REFUSALS = [
    ({"arms": DOSES}, "control_value", "Set control_value"),
    ({"arms": DOSES, "treated_value": "5 mg"}, "control_value", "Set control_value"),
    (arms(control_value="none"), "control_value", "not among the values"),
    (arms(control_value=DOSES), "treatment", "leaves none"),
    (arms(treated_value=DOSES[:2]), "control_value", "cannot be in both"),
    (arms([*DOSES * 19, "20 mg", *DOSES[1:]]), "treatment", "'20 mg' has 4"),
    (arms([*(DOSES * 80)[1:], "see Ann's notes"]), "treatment", "a rare value in 1 row"),
    (arms((*DOSES, "uncertain")), "treatment", "No arm can be called"),
    (arms(range(11), control_value=0), "treatment", "up to 10 arms"),
    ({"arms": range(11)}, "treatment", "up to 10 arms"),
    (arms(propensity=0.5), "propensity", "under the label of each arm"),
    (arms(propensity=THIRDS | {"20 mg": 0.01}), "propensity", "nothing else"),
    (arms(propensity=THIRDS | {"5 mg": 0.5}), "propensity", "add up to 1"),
    (arms(propensity={"placebo": 0.8, "5 mg": 0.1, "10 mg": 0.1}), "propensity", "does not fit"),
    (arms(x=PLACE > 0), "x", "treatment can be told"),
    (arms(x=np.where(PLACE == 1, AGE, None)), "x", "treatment can be told"),
    (several({"outcome": "y"}), "outcomes", "the outcome of two outcomes"),
    (several(TIME, {"outcome": "status"}), "status_column", "'status' is the outcome"),
    (several(TIME, covariates=["age", "days"]), "covariates", "'days' is the outcome"),
    (several(TIME, covariates=["age", "status"]), "covariates", "'status' is the status_column"),
    (several(TIME, horizon=90), "horizon", "belongs in the outcome"),
    (several(TIME | {"horizon": None}), "outcomes.1.horizon", "'days': "),
    (several(TIME | {"event_value": None}), "outcomes.1.event_value", "Set event_value"),
    (several({"outcome": "days"}), "outcomes.1.status_column", "looks like a follow-up time"),
    (several({"outcome": "bleed"}, x=MORE["bleed"] * 3), "x", "'bleed': The outcome is restated"),
    (several(TIME, x=MORE["status"] + 1), "x", "'days': How the time ended"),
    (weighed(1, None), "outcomes", "missing for 'bleed'"),
    (weighed(0, 0), "outcomes", "one must be above 0"),
    (weighed(1, 2, better=None), "outcomes", "need higher_is_better"),
    ({"worthwhile": 1}, "worthwhile", "needs higher_is_better"),
    ({"outcomes": NOISE > 0, "worthwhile": 2, "higher_is_better": True}, "worthwhile", "as 0.02"),
]


@pytest.mark.parametrize(("fields", "field", "message"), REFUSALS, ids=[m for *_, m in REFUSALS])
def test_refusals(fields, field, message):
    with pytest.raises(Problem, match=message) as refusal:
        prepare(**fields)
    assert [fault.field for fault in refusal.value.faults] == [field]
    assert "Ann" not in str(refusal.value)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({}, "missing"),
        ({"outcome": "y", "outcomes": [{"outcome": "z"}]}, "conflicting_fields"),
        ({"outcomes": [{"outcome": f"y{n}"} for n in range(9)]}, "too_long"),
    ],
)
def test_a_job_has_one_outcome_or_a_list(fields, code):
    with pytest.raises(Problem) as refusal:
        validated(JobSpec, {"name": "m", "treatment": "t", "covariates": ["x"]} | fields)
    assert [fault.code for fault in refusal.value.faults] == [code]


def test_an_outcome_may_say_that_it_is_never_censored():
    listed = [{"outcome": "y"}, {"outcome": "days", "status_column": None}]
    assert prepare(**several(listed=listed)).design.outcomes[1].outcome_type == "continuous"
    job = JobSpec(name="m", treatment="t", covariates=["x"], outcomes=listed)
    assert job.stored()["outcomes"] == listed


def test_a_job_has_the_librarys_limits():
    assert (spec.MAX_ARMS, spec.MAX_OUTCOMES) == (MAX_ARMS, MAX_OUTCOMES)


def test_the_size_allows_for_arms_and_outcomes(monkeypatch):
    monkeypatch.setattr(size, "MAX_COMPARED_ROWS", 2 * ROWS)
    prepare(**arms())
    with pytest.raises(Problem, match="may have 120 rows"):
        prepare(**arms(**several(TIME)))


def evaluate(trained, values, **request):
    """The design of an evaluation whose treatment repeats these values."""
    prepared = prepare(**trained)
    version = SimpleNamespace(name="m", study=prepared.design, input_schema=prepared.study.schema)
    columns = {"arm": np.resize(values, ROWS), "y": Y, "age": AGE, "z": NOISE, **MORE}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    table = read_records([dict(zip(columns, row, strict=True)) for row in rows], Settings())
    request = EvaluationRequest(**request)
    design = read_labelled(table, spec_for(version, request, table), version)[0].design
    check_coding(design, version.study, request)
    return design


TWO_OF_THREE, CODES = arms(treated_value="5 mg"), arms((0, 1, 2), control_value=1, treated_value=2)


def test_an_evaluation_is_coded_as_training_was():
    upper = [dose.upper() for dose in DOSES]
    design = evaluate(arms(**several(TIME)), upper, outcomes=[{"outcome": "z"}, {}])
    assert design.arms == ["PLACEBO", "5 MG", "10 MG"]
    assert [(own.outcome, own.horizon) for own in design.outcomes] == [("z", None), ("days", 90)]
    assert evaluate(TWO_OF_THREE, DOSES).other_arms == ["10 mg"]
    assert evaluate(arms(treated_value=DOSES[1:]), DOSES[:2]).arms == ["placebo", "10 mg"]
    assert evaluate(CODES, (1, 2, 3), control_value=2, treated_value=3).arms == ["2", "3"]
    pair = {"arms": DOSES[:2], "treated_value": "10 mg"}
    assert evaluate(pair, DOSES, control_value="placebo").rows == 160


@pytest.mark.parametrize(
    ("trained", "values", "request_", "code"),
    [
        (arms(), DOSES[:2], {}, "other_arms"),
        (arms(), (*DOSES, "20 mg"), {}, "other_arms"),
        (arms(), ("placebo", "5 mg", "20 mg"), {}, "other_arms"),
        (arms(), DOSES, {"control_value": "5 mg"}, "other_arms"),
        (arms(), DOSES, {"treated_value": "5 mg"}, "other_arms"),
        (CODES, (1, 2, 3), {}, "other_arms"),
        (CODES, (0, 1, 2), {"control_value": 0, "treated_value": 2}, "other_control"),
        (TWO_OF_THREE, DOSES, {"treated_value": "10 mg"}, "reversed_value"),
        (several(TIME), (0, 1), {"outcomes": [{}]}, "other_outcomes"),
        (several(TIME), (0, 1), {"outcomes": [{"outcome": "days"}, {}]}, "other_outcome"),
        (
            several({"outcome": "z"}, more={"z": NOISE}),
            (0, 1),
            {"outcomes": [{}, {"outcome": "bleed"}]},
            "other_outcome",
        ),
    ],
)
def test_an_evaluation_of_another_question_is_refused(trained, values, request_, code):
    with pytest.raises(Problem) as refusal:
        evaluate(trained, values, **request_)
    assert refusal.value.faults[0].code == code
