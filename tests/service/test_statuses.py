"""A job's time, status and pooled values, checked without training."""

import numpy as np
import pytest

from intact_service.dashboard.study_form import fill_form, read_study
from intact_service.datasets.store import Column, Dataset
from intact_service.problems import Problem
from intact_service.studies.spec import JobSpec
from tests.service.test_roles import AGE, NOISE, ROWS, Y, prepare

DAYS = np.random.default_rng(1).exponential(300, ROWS).round()
STATUS = np.random.default_rng(2).choice(3, ROWS)
WORDS = np.array(["alive", "cancer", "other"])[STATUS]


def timed(status=STATUS, days=DAYS, **fields):
    job = {"status_column": "s", "event_value": 1, "censored_value": 0, "horizon": 365} | fields
    return prepare(outcomes=days, more={"s": status}, **job)


@pytest.mark.parametrize(
    ("fields", "expected", "values"),
    [
        ({}, STATUS, (["1"], ["0"], ["2"])),
        ({"event_value": [1, "2.0"]}, STATUS > 0, (["1", "2"], ["0"], [])),
        ({"censored_value": [0, 2]}, STATUS == 1, (["1"], ["0", "2"], [])),
        (
            {"status": STATUS % 2, "event_value": 0, "censored_value": None},
            1 - STATUS % 2,
            (["0"], ["1"], []),
        ),
        ({"status": STATUS % 2, "censored_value": []}, 2 - STATUS % 2, (["1"], [], ["0"])),
        (
            {"status": ["CANCER ", *WORDS[1:]], "event_value": "Cancer", "censored_value": "alive"},
            [1, *STATUS[1:]],
            (["cancer"], ["alive"], ["other"]),
        ),
        (
            {"status": ["1.0", *np.array(["0", "1", "other"])[STATUS[1:]]]},
            [1, *STATUS[1:]],
            (["1"], ["0"], ["other"]),
        ),
    ],
)
def test_each_status_is_the_event_censoring_or_a_competing_event(fields, expected, values):
    prepared = timed(**fields)
    study, design = prepared.study, prepared.design
    np.testing.assert_array_equal(study.status, np.asarray(expected)[study.source_rows])
    assert (design.event_values, design.censored_values, design.competing_values) == values
    assert (design.event_value, design.horizon) == (" or ".join(values[0]), 365)


REFUSALS = [
    ({"event_value": None}, "'0', '1' and '2'. Set event_value .* censoring in others"),
    ({"censored_value": None}, "Set censored_value"),
    ({"event_value": [1, 3]}, "event_value has '3', which is not among"),
    ({"censored_value": 7}, "censored_value has '7'"),
    ({"censored_value": [0, 1]}, "'1' cannot be in both"),
    ({"status": (1, None, 1), "censored_value": None}, "only '1' and blanks"),
    ({"status": NOISE}, "different values; it has 240"),
    ({"horizon": None}, "Give a horizon"),
    ({"horizon": 10**5}, "nobody is followed"),
    ({"horizon": 1}, "at least 10 events"),
    ({"days": [-3, *DAYS[1:]]}, "cannot be negative"),
    ({"days": ("2024-01-31", "2024-02-01", "2024-02-02")}, "'y' holds dates"),
    ({"days": ("short", "long")}, "'y' holds text"),
    ({"days": [">90", *DAYS[1:]], "columns": {"y": {"at_limit": True}}}, "is censored"),
    ({"covariates": ["age", "s"]}, "'s' is the status_column"),
    ({"covariates": ["age", "y"]}, "'y' is the outcome"),
    ({"weight_column": "s", "status": STATUS + 1, "censored_value": 2}, "is the status_column"),
    ({"status_column": "y"}, "'y' is the outcome"),
    ({"status_column": "arm"}, "'arm' is the treatment"),
    ({"status_column": "ss"}, "no column 'ss'"),
    ({"x": WORDS}, "How the time ended can be told from 'x'"),
    ({"x": np.where(STATUS == 1, AGE, None)}, "How the time ended"),
    ({"x": (STATUS == 1) & (DAYS <= 365)}, "How the time ended"),
    ({"status": [0] + [1] * 40, "x": ["a"] + ["b"] * 40}, "How the time ended"),
    ({"x": DAYS / 30, "days": [None, *DAYS[1:]]}, "restated by 'x'"),
]


@pytest.mark.parametrize(("fields", "message"), REFUSALS, ids=[m for _, m in REFUSALS])
def test_refusals(fields, message):
    with pytest.raises(Problem, match=message) as refusal:
        timed(**fields)
    assert len(refusal.value.faults) == 1


@pytest.mark.parametrize("field", ["horizon", "censored_value"])
def test_a_field_of_times_needs_a_status(field):
    with pytest.raises(Problem, match=f"{field} is for a time"):
        prepare(**{field: 1})


def test_a_blank_time_or_status_is_a_missing_outcome():
    prepared = timed([None] * 12 + [*STATUS[12:]], [*DAYS[:-12]] + [None] * 12)
    assert prepared.design.rows == ROWS
    assert prepared.design.missing_outcomes == {"control": 12, "treated": 12}
    assert prepared.warnings[0].startswith("'y' or 's' is missing in 12 treated and 12 control")


def test_a_time_with_two_values_stays_a_time():
    study = timed(days=(6, 6, 12, 12, 12), horizon=12).study
    assert (study.question.outcome.type, set(study.outcome)) == ("time_to_event", {6, 12})


def test_a_rare_status_is_not_kept_with_the_version():
    prepared = timed(["Jane Doe", *WORDS[1:]], event_value="cancer", censored_value="alive")
    assert prepared.design.competing_values == ["other", "(rare values)"]
    assert "Jane" not in repr(prepared.warnings)


def test_a_list_pools_the_events_of_a_binary_outcome():
    prepared = prepare(outcomes=(1, 2, 3, 4, None), event_value=[1, 2])
    expected = np.array([1, 1, 0, 0, np.nan])[prepared.study.source_rows % 5]
    np.testing.assert_array_equal(prepared.study.outcome, expected)
    assert (prepared.design.event_value, prepared.design.non_event_value) == ("1 or 2", "3 or 4")


def test_missing_outcomes_hide_no_leak():
    with pytest.raises(Problem, match="restated by 'x'"):
        prepare(outcomes=[None, *Y[1:]], x=2 * Y)


@pytest.mark.parametrize(
    ("time", "others", "status"),
    [
        ("days", {"cens": STATUS % 2}, "cens"),
        ("AVAL", {"CNSR": STATUS % 2}, "CNSR"),
        ("futime", {"pstat": STATUS % 2, "death": STATUS % 2}, "death"),
        ("ptime", {"pstat": STATUS % 2, "death": STATUS % 2}, "pstat"),
        ("OS_MONTHS", {"OS_STATUS": WORDS, "DFS_STATUS": WORDS}, "OS_STATUS"),
        ("days_to_mi", {"mi": STATUS % 2}, "mi"),
        ("followUp", {"patient_status": WORDS}, "patient_status"),
        ("length_of_stay", {"smoking_status": STATUS, "sex": STATUS % 2}, None),
        ("days", {"status": NOISE}, None),
        ("cd420", {"cens": STATUS % 2}, None),
        ("t", {"delta": STATUS % 2}, "delta"),
        ("t", {"died": STATUS % 2}, None),
        ("age_years", {"death": STATUS % 2}, None),
    ],
)
def test_a_follow_up_time_beside_a_status_is_refused_until_the_job_decides(time, others, status):
    job = {"more": {time: DAYS, **others}, "outcome": time}
    if status:
        with pytest.raises(Problem, match=f"Set status_column to '{status}'"):
            prepare(**job)
        job["status_column"] = None
    assert prepare(**job).design.outcome_type == "continuous"


def test_a_stored_job_tells_a_null_status_from_none_at_all():
    roles = {"name": "m", "treatment": "t", "outcome": "y", "covariates": ["x"]}
    assert "status_column" not in JobSpec(**roles).stored()
    assert JobSpec(**roles, status_column=None).stored()["status_column"] is None


@pytest.mark.parametrize(
    "fields",
    [{}, {"status_column": None}, {"status_column": "s", "event_value": "1", "horizon": 9}],
)
def test_the_study_form_holds_a_status_or_its_absence(fields):
    columns = [Column(name=name, type="numeric", missing=0) for name in "tyxs"]
    dataset = Dataset.model_construct(id="d", columns=columns)
    job = JobSpec(name="m", treatment="t", outcome="y", covariates=["x"], **fields)
    form, lost = fill_form(dataset, job)
    assert (read_study(dataset, form).stored(), lost) == (job.stored(), [])
