import numpy as np
import pytest

from intact_service.datasets.reading import read_records
from intact_service.problems import Problem
from intact_service.settings import Settings
from intact_service.studies.names import needed_columns
from intact_service.studies.roles import prepare_study
from intact_service.studies.spec import JobSpec

ROWS = 240
RANDOM = np.random.default_rng(0)
AGE = RANDOM.integers(30, 90, ROWS)
ARM = np.arange(ROWS) % 2
Y = RANDOM.normal(size=ROWS) + ARM
NOISE = RANDOM.normal(size=ROWS)


def prepare(arms=ARM, outcomes=Y, x=None, more=None, listed=None, **fields):
    """Each column repeats the values given for it. `x` is a second covariate.

    `listed` is the job's `outcomes`.
    """
    columns = {"arm": arms, "y": outcomes, "age": AGE} | ({} if x is None else {"x": x})
    covariates = list(columns)[2:]
    lists = {k: np.asarray(v, object).tolist() for k, v in (columns | (more or {})).items()}
    records = [{k: v[row % len(v)] for k, v in lists.items()} for row in range(ROWS)]
    table = read_records(records, Settings())
    roles = {"name": "m", "covariates": covariates, "treatment": "arm", "outcome": "y"}
    spec = JobSpec(**roles | fields, outcomes=listed)
    return prepare_study({name: table[name] for name in needed_columns(spec, table)}, spec)


def declaring(x, **declared):
    return {"x": x, "columns": {"x": declared}}


def also(**more):
    return {"more": more, "covariates": ["age", *more]}


@pytest.mark.parametrize(
    ("pair", "second", "spelt"),
    [
        ((0, 1), None, ("0", "1")),
        ((0.0, 1.0), None, ("0", "1")),
        ((-1, 1), None, ("-1", "1")),
        ((False, True), None, ("false", "true")),
        (("No", "YES"), None, ("No", "YES")),
        (("no", "yes", "no", "yes", "NO", "true"), True, ("no", "yes")),
        (("placebo", "drug", "placebo", "drug", "Placebo", "DRUG"), "Drug", ("placebo", "drug")),
        ((2, 1), 1, ("2", "1")),
        ((1, 2), "2", ("1", "2")),
        ((0, 2.5), 2.5, ("0", "2.5")),
        ((1, 0), 0, ("1", "0")),
        (("yes", "no"), "no", ("yes", "no")),
    ],
)
def test_the_second_value_is_coded_as_one(pair, second, spelt):
    prepared = prepare(pair, pair, treated_value=second, event_value=second)
    study, design = prepared.study, prepared.design
    np.testing.assert_array_equal(study.treatment, study.source_rows % 2)
    np.testing.assert_array_equal(study.outcome, study.source_rows % 2)
    assert (design.control_value, design.treated_value) == spelt
    assert (design.non_event_value, design.event_value) == spelt


REFUSALS = [
    ({"arms": ("drug", "placebo")}, "'drug' and 'placebo'. Set treated_value"),
    ({"arms": (1, 2)}, "'1' and '2'. Set treated_value"),
    ({"outcomes": (1, 1, 2)}, "'1' and '2'. Set event_value"),
    ({"arms": (0, 1, 2)}, "'0' in 80 rows, '1' in 80 rows, '2' in 80 rows"),
    ({"arms": (0,)}, "'0' in 240 rows"),
    ({"arms": [1] + [0] * 59}, "4 treated and 236 controls"),
    ({"outcomes": [1] + [0] * 79}, "3 events in 240 rows"),
    ({"outcomes": (5,)}, "the same in all 240 rows"),
    ({"outcomes": (None,)}, "it has 0"),
    ({"outcomes": (None, 1, None, 2, None, 3)}, "0 controls"),
    ({"arms": ("a", "b"), "treated_value": "c"}, "must be one of 'a' and 'b'"),
    ({"outcomes": ("low", "mid", "high")}, "must have numbers or two values"),
    ({"outcomes": (1, 2, 3, "lost", 5)}, "'y' should hold numbers, but data row 4 has text"),
    ({"event_value": 1}, "must have two values; it has 240"),
    ({"x": (50, 61, "<5", 70, 3)}, "'x' should hold numbers, but data row 3 has '<5'"),
    ({"x": ("<5", "<5", "<5", "<5", 7)}, "data row 1 has '<5'"),
    ({"x": (50, 61, ">90", 70, 3)}, "Declare at_limit"),
    (declaring(("<5", "low", 7, 8), at_limit=True), "data row 2 has text"),
    (declaring(("<1.000", 2500, 4000), at_limit=True), "fraction or thousands"),
    (declaring(("<5", "5-9", ">9"), at_limit=True, type="categorical"), "cannot be read at a"),
    ({"x": (1, 2, 999)}, "'x' is 999 in 80 rows"),
    ({"outcomes": (0, 1, 1, 0, 9)}, "The outcome is 9 in 48 rows"),
    ({"outcomes": (1, 2, 3), "columns": {"y": {"type": "categorical"}}}, "have no mean"),
    ({"outcomes": (1, 2, 3), "columns": {"y": {"bounds": [0, 2]}}}, "bounds in 80 rows"),
    ({"outcomes": ("Y", None, None)}, "only 'Y' and blanks. If a blank means no event"),
    ({"outcomes": ("Y", None, None), "event_value": "N"}, "the only value in 'y'"),
    ({"arms": [*ARM[:-1], 7]}, r"a rare value in 1 row \(the first is data row 240\)"),
    ({"x": ("5.1-", "6.2-", 7)}, "data row 1 has a unit or a sign"),
    ({"x": ("5 mg", "10 mg", "20mg")}, "data row 1 has a unit or a sign"),
    (declaring(("5 mg", "1 g", 3), unit="mg"), "data row 2 has a unit or a sign"),
    ({"x": [f"{age:03}" for age in AGE]}, "'x' holds digits that are stored as text"),
    ({"x": (1, 2, float("inf"))}, "'x' has an infinite value"),
    (declaring((1, 2, 30), bounds=[0, 10]), "outside its declared bounds, 0 to 10, in 80 rows"),
    ({"x": ARM * (1 + AGE % 3)}, "treatment can be told from 'x'"),
    ({"x": np.where(ARM, AGE, None)}, "treatment can be told from 'x'"),
    ({"x": ("placebo", "low", "placebo", "high")}, "treatment can be told from 'x'"),
    ({"x": [1, *ARM[1:]]}, "treatment can be told from 'x'"),
    (also(low=(0, 1, 0, 0), high=(0, 0, 0, 1)), "told from '(low|high)' with '(low|high)'"),
    ({"x": (Y * 2.2).round(1)}, "outcome is restated by 'x'"),
    ({"x": np.exp(Y)}, "outcome is restated by 'x'"),
    ({"x": np.where(Y > 0.5, "responder", "not")}, "outcome is restated by 'x'"),
    ({"x": Y + AGE}, "outcome is restated by '(x|age)' with '(x|age)'"),
    ({"outcomes": NOISE > 0, "x": np.where(NOISE > 0, AGE, None)}, "restated by 'x'"),
    ({"x": RANDOM.permutation(ROWS) + 1000}, "'x' looks like an id"),
    (also(patient_id=np.arange(ROWS) // 2 * 977), "'patient_id' looks like an id"),
    ({"x": [f"note {row // 5} {row % 3}" for row in range(ROWS)]}, "like an id or free text"),
    ({"x": ("2024-01-31", "2024-02-01", "2024-02-02")}, "'x' holds dates"),
    (also(visit_date=AGE + 45000), "'visit_date' holds dates"),
    ({"propensity": 0.9}, "of 240 rows, it expects about 216 to be treated, and 120 are"),
    ({"more": {"e": (0.8, 0.2)}, "propensity": "e"}, "of 120 rows where it is low"),
    ({"covariates": ["agee"]}, "no column 'agee'. Did you mean 'age'"),
    ({"treatment": "ARM"}, "no column 'ARM'. Did you mean 'arm'"),
    ({"columns": {"aeg": {}}}, "no column 'aeg'"),
    ({"covariates": ["age", "y"]}, "'y' is the outcome"),
    ({"covariates": ["age", "age"]}, "listed twice"),
    ({"id_column": "age"}, "'age' is the id_column"),
    ({"more": {"w": (1, "heavy", 2)}, "weight_column": "w"}, "'w' should hold numbers"),
    (
        {"more": {"p": range(7), "s": range(11)}, "id_column": "p", "cluster_column": "s"},
        "more than one cluster",
    ),
]


@pytest.mark.parametrize(("fields", "message"), REFUSALS, ids=[m for _, m in REFUSALS])
def test_refusals(fields, message):
    with pytest.raises(Problem, match=message) as refusal:
        prepare(**fields)
    assert len(refusal.value.faults) == 1


def test_one_fault_hides_no_other():
    with pytest.raises(Problem) as refusal:
        prepare((1, 2), (3,), **also(a=(1, 2), b=(1, 2, "<5"), c=(1, 2, "inf")), propensity=2)
    assert {(fault.code, fault.field) for fault in refusal.value.faults} == {
        ("treated_value_required", "treated_value"),
        ("constant_outcome", "outcome"),
        ("reveals_treatment", "a"),
        ("mixed_types", "b"),
        ("not_finite", "c"),
        ("invalid_propensity", "propensity"),
    }


@pytest.mark.parametrize(
    "fields",
    [
        {"x": 3 * ARM + NOISE},
        {"x": np.where(ARM, AGE % 3, 0)},
        {"x": NOISE, "outcomes": 100 * NOISE + ARM + Y / 10},
        {"x": NOISE > 0, "outcomes": 100 * (NOISE > 0) + Y},
        {"x": RANDOM.choice(10**6, ROWS, replace=False)},
        declaring(RANDOM.permutation(ROWS), type="numeric"),
        {"x": (7, 3, 1, 8, 5, 2, 4, 6), "more": {"school": range(8)}, "cluster_column": "school"},
    ],
    ids=["poor overlap", "one-sided", "predictable", "far apart", "income", "rank", "school size"],
)
def test_a_sound_study_is_accepted(fields):
    assert len(prepare(**fields).study.schema.covariates) == 2


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"x": ("F", "M", "m", "F", "M")}, {"levels": ("F", "M")}),
        ({"x": ("AA", "Aa", "aa")}, {"levels": ("AA", "Aa", "aa")}),
        (declaring(("b", "B", "c"), match_case=True), {"levels": ("B", "b", "c")}),
        ({"x": ("None", "a", "b")}, {"levels": ("a", "b", "None")}),
        ({"x": ("<50", "50-65", ">65")}, {"type": "categorical"}),
        ({"x": ("1st", "2nd", "3rd", "1a", "2b")}, {"type": "categorical"}),
        ({"x": ("01", "02", "03")}, {"levels": ("01", "02", "03")}),
        ({"x": ("YES", "no", None)}, {"type": "boolean", "allows_missing": True}),
        (declaring((1, 2, 3), type="categorical"), {"levels": ("1", "2", "3")}),
        (declaring(("007", "010", "020"), type="numeric"), {"range": (7, 20)}),
        (declaring(("5 mg", "2,5mg", 20), unit="mg"), {"range": (2.5, 20), "unit": "mg"}),
        (declaring((1, 2, 999), missing=[999]), {"range": (1, 2), "missing_codes": ("999",)}),
        (declaring((1, "UNK", 9.0, 2, 3), missing=["unk", 9]), {"range": (1, 3)}),
        (declaring((1, 2, 999), real=[999]), {"range": (1, 999)}),
        (declaring((1, 2, 9), type="categorical"), {"levels": ("1", "2", "9")}),
        (declaring(("1 mg", "2 mg", "999 mg"), unit="mg", missing=[999]), {"range": (1, 2)}),
        (declaring(("<0,5", "≥ 90 mg", 7), unit="mg", at_limit=True), {"range": (0.5, 90)}),
        (declaring(("<5", "<5", ">90"), at_limit=True), {"range": (5, 90), "at_limit": True}),
        (declaring((1, 2, 3), bounds=[0, 100]), {"bounds": (0, 100)}),
    ],
)
def test_a_covariate_gets_its_type(fields, expected):
    covariate = prepare(**fields).study.schema.covariates[1]
    assert {name: getattr(covariate, name) for name in expected} == expected


def test_covariates_that_say_nothing_new_are_left_out_with_a_note():
    prepared = prepare(**also(blank=(None,), copy=AGE, same=("F",)))
    assert prepared.design.assumed_pre_treatment == ["age"]
    assert prepared.warnings == [
        "'blank' is empty and was left out.",
        "'copy' repeats 'age' and was left out.",
        "'same' is constant and was left out.",
    ]


def test_an_outcome_that_marks_only_the_events_keeps_its_missing_codes_apart():
    marks = {"outcomes": ("Y", None, None, "lost", "y"), "columns": {"y": {"missing": ["lost"]}}}
    prepared = prepare(**marks, event_value="Y")
    place = np.flatnonzero(prepared.kept)[prepared.study.source_rows] % 5
    np.testing.assert_array_equal(prepared.study.outcome, np.array([1, 0, 0, np.nan, 1])[place])
    assert (prepared.design.rows, prepared.design.non_event_value) == (240, "")
    assert "Every blank in 'y' was read as no event" in prepared.warnings[-1]


@pytest.mark.parametrize(
    "fields",
    [
        {"arms": [*ARM[:-1], "Jane Doe"]},
        {"arms": ["drug"] * 239 + ["Jane Doe"]},
        {"arms": ["drug"] * 239 + ["Jane Doe"], "treated_value": "other"},
        {"arms": ["Dead"] * 239 + ["Jane Doe"], "propensity": 0.5},
        {"outcomes": ["dead", "alive"] * 119 + ["dead", "Jane Doe"], "event_value": "dead"},
        {"outcomes": [None] * 239 + ["Jane Doe"]},
    ],
)
def test_a_refusal_does_not_repeat_a_stray_cell(fields):
    with pytest.raises(Problem, match="a rare value") as refusal:
        prepare(**fields)
    assert "Jane" not in repr(refusal.value.faults)


def test_rows_of_one_id_are_a_cluster():
    ids = [f"{letter}{n}" for n in range(30) for letter in "aaAA"]
    study = prepare(more={"id": ids}, id_column="id").study
    assert len(set(study.clusters)) == len(set(zip(study.clusters, study.ids, strict=True))) == 60


def test_two_of_three_arms_are_compared_when_the_third_is_declared_missing():
    design = prepare(("a", "b", "c"), treated_value="a", columns={"arm": {"missing": ["c"]}}).design
    assert (design.rows, design.control_value, design.rows_left_out["unknown"]) == (160, "b", 80)


def test_only_rows_without_a_treatment_are_left_out():
    prepared = prepare([None, *[1, 0] * ROWS], [0.5, None, None, None, *Y])
    assert prepared.left_out["missing_treatment"] == (0, 0, 1)
    assert sorted(prepared.study.source_rows) == list(range(ROWS - 1))
    assert np.isnan(prepared.study.outcome).sum() == 3


def test_what_is_stored_with_a_version_shows_no_small_count():
    outcomes = [0.5, *[None, 0.5] * 2, *[None, None] * 3, *Y]
    prepared = prepare([None, *[1, 0] * ROWS], outcomes, x=[*NOISE[1:], 999])
    assert prepared.design.rows_left_out == {"treated": 0, "control": 0, "unknown": None}
    assert prepared.design.missing_outcomes == {"treated": 5, "control": None}
    assert prepared.warnings[:2] == [
        "'y' is missing in 5 treated and fewer than 5 control rows. They stay in the study, and "
        "are taken to have fared like similar patients in their arm.",
        "Rows left out because 'arm' is missing: fewer than 5.",
    ]
    assert "'x' is far from its other values in fewer than 5 rows" in prepared.warnings[2]


def test_a_point_beside_a_unit_is_not_taken_for_a_fraction_unless_it_must_be_one():
    with pytest.raises(Problem, match="fraction or thousands"):
        prepare(**declaring(["1.200 mg", "850 mg", "425 mg"], unit="mg"))
    for other in "0.5 mg", "0.5":
        study = prepare(**declaring(["1.200 mg", "1 mg", other], unit="mg")).study
        assert study.schema.covariates[1].range == (0.5, 1.2)
