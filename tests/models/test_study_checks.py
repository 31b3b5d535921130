"""What `Study.build` refuses, and the sound studies that it must not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

from benchmarks import simulations
from intact_models import DataError, Study
from intact_models.data.accepted import accepted_study
from intact_models.data.frames import as_columns

ROWS = 1000
RANDOM = np.random.default_rng(0)
AGE = RANDOM.integers(30, 90, ROWS).astype(float)
BMI = RANDOM.normal(27, 4, ROWS).round(1)
ARM = RANDOM.integers(0, 2, ROWS)
Y = RANDOM.normal(10, 1, ROWS) - ARM
EVENT = (RANDOM.random(ROWS) < 0.3).astype(float)
COUNT = RANDOM.poisson(3, ROWS).astype(float)


def build(x=BMI, y=Y, **design):
    return Study.build({"age": AGE, "x": x}, ARM, y, **design)


def spoilt(column, value, rows=50):
    return np.append(np.resize(value, rows), column[rows:])


def codes(*arguments, **design):
    try:
        Study.build(*arguments, **design)
    except DataError as error:
        return [fault.code for fault in error.faults]
    return []


@pytest.mark.parametrize("deviation", [1, 3])
@pytest.mark.parametrize(("rows", "told"), [(5, "5"), (2, "fewer than 5")])
def test_rare_harm_trains_and_is_counted(deviation, rows, told):
    study = build(y=spoilt(deviation * (Y - 10), 300, rows))
    assert study.outcome.max() == 300
    assert f"The outcome is extreme in {told} rows" in study.warnings[0]


@pytest.mark.parametrize(("value", "rows"), [(1e12, 1), (-1e12, 1), (1e12, 150), (1e300, 2)])
@pytest.mark.parametrize("y", [Y, EVENT], ids=["continuous", "binary"])
def test_an_absurd_outcome_is_refused_until_bounds_include_it(y, value, rows):
    with pytest.raises(DataError, match=f"In {rows} rows? the outcome") as refusal:
        build(y=spoilt(y, value, rows))
    assert refusal.value.code == "absurd_outcome"
    study = build(y=spoilt(y, value, rows), declared_outcome={"bounds": (-1e300, 1e300)})
    assert (study.outcome == value).sum() == rows


@pytest.mark.parametrize("paying", [1, 0.3, 0.02])
def test_skewed_costs_train(paying):
    for rng in map(np.random.default_rng, range(10)):
        costs = (rng.random(ROWS) < paying) * rng.lognormal(7, 2, ROWS).round()
        assert build(y=costs).outcome.max() == costs.max()


@pytest.mark.parametrize(
    ("value", "rows"), [(1.7e12, 1), (-1e300, 1), (650, 3), (999, 1), (-9, 1), (1.7e12, 30)]
)
def test_a_slip_is_fitted_but_sets_no_limits(value, rows):
    study, without = build(spoilt(BMI, value, rows)), build(spoilt(BMI, np.nan, rows))
    limits = [
        s.schema.covariates[1].model_dump(include={"range", "bounds"}) for s in (study, without)
    ]
    assert limits[0] == limits[1]
    assert (study.covariates[:, 1] == value).sum() == rows
    [warning] = study.warnings
    assert warning.startswith("'x' is far from its other values in")
    assert f"{value:g}" not in warning


def test_declared_bounds_make_a_far_value_part_of_the_range():
    study = build(spoilt(BMI, 650, 1), bounds={"x": (0, 700)})
    assert (study.schema.covariates[1].range[1], study.warnings) == (650, [])


@pytest.mark.parametrize(
    ("column", "code"),
    [
        *[(BMI, [code]) for code in (-1, -9, 99, 888, 999, 999.9, 7777)],
        (BMI, [-9, 997, 998]),
        (BMI, [-1, -2, -7, -8, -9]),
        (EVENT, [9]),
        (EVENT, [-9]),
        (EVENT + 1, [7, 8, 9]),
        (AGE % 5 + 1, [9]),
        (AGE[::-1], [99]),
        (COUNT, [-1]),
        (COUNT * 100, [-9]),
        (np.append(BMI[1:], 1e9), [999]),
    ],
)
def test_a_code_is_refused_until_it_is_declared(column, code):
    x = spoilt(column, code)
    with pytest.raises(DataError, match=f"'x' is .*{code[-1]} in") as refusal:
        build(x)
    assert refusal.value.code == "undeclared_code"
    missing, real = (build(x, declared={"x": {meaning: code}}) for meaning in ("missing", "real"))
    assert np.isnan(missing.covariates[:, 1]).sum() == 50
    assert np.isnan(missing.schema.covariates[1].parse(code[0]))
    assert np.isin(real.covariates[:, 1], code).sum() == 50
    low, high = real.schema.covariates[1].range
    assert low <= code[0] <= high


@pytest.mark.parametrize(("y", "code"), [(EVENT, 9), (EVENT, -9), (Y, 999)])
@pytest.mark.parametrize("rows", [1, 50])
def test_a_code_in_the_outcome_is_refused_even_once(y, code, rows):
    y = spoilt(y, code, rows)
    with pytest.raises(DataError, match=f"The outcome is {code} in {rows} row"):
        build(y=y)
    assert np.isnan(build(y=y, declared_outcome={"missing": [code]}).outcome).sum() == rows
    assert (build(y=y, declared_outcome={"real": [code]}).outcome == code).sum() == rows


@pytest.mark.parametrize(
    "values",
    [(1, 2, 4, 8), (3, 6, 9), (-1, 0, 1), range(-5, 6), range(10), range(60, 100), (0, 50, 99)],
)
def test_honest_scales_hold_no_codes(values):
    column = np.random.default_rng(1).choice(values, ROWS)
    assert build(column).warnings == build(y=column).warnings == []


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"y": {}}, "no such covariate"),
        ({"x": {"absent": [9]}}, "'x' is not valid: absent"),
        ({"x": {"missing": ["9"], "real": [9]}}, "both missing and real"),
    ],
)
def test_a_wrong_declaration_is_refused(declared, message):
    with pytest.raises(DataError, match=message):
        build(declared=declared)


def test_limits_and_words_are_read_as_declared():
    x = [">30" if bmi > 30 else "unknown" if bmi < 20 else bmi for bmi in BMI]
    y = ["<8" if value < 8 else value for value in Y]
    declared = {"x": {"at_limit": True, "missing": ["unknown"]}}
    study = build(x, y, declared=declared, declared_outcome={"at_limit": True})
    expected = np.where(BMI < 20, np.nan, BMI.clip(max=30))
    np.testing.assert_array_equal(study.covariates[:, 1], expected[study.source_rows])
    np.testing.assert_array_equal(study.outcome, Y.clip(8)[study.source_rows])


def trial(covariates, outcome, seed, rows=250):
    rng = np.random.default_rng(seed)
    age, flags = rng.normal(60, 12, rows).round(), 1.0 * (rng.random((rows, 3)) < 0.4)
    x = {
        "measured": lambda: np.c_[age, rng.normal(27, 4, rows).round(1), flags],
        "age": lambda: np.c_[age, flags],
        "flags": lambda: flags,
        "sparse": lambda: 1.0 * (rng.random((rows, 40)) < 0.03 * rng.gamma(1, 1, (rows, 1))),
        "zeros": lambda: flags[:, :1] * rng.gamma(2, size=(rows, 3)),
    }[covariates]()
    arm, score = rng.integers(0, 2, rows), (x[:, 0] - x[:, 0].mean()) / x[:, 0].std()
    y = {
        "continuous": score + arm + rng.normal(size=rows),
        "binary": rng.random(rows) < expit(score - 1),
        "rounded": (10 * score + 8 * arm + rng.normal(size=rows)).round(),
        "noiseless": score + arm,
    }[outcome]
    return x, arm, y


@pytest.mark.parametrize(
    ("covariates", "outcome", "copies"),
    [
        ("measured", "continuous", 250),
        ("measured", "continuous", 15),
        ("measured", "binary", 250),
        ("measured", "binary", 50),
        ("measured", "binary", 500),
        ("age", "binary", 125),
        ("flags", "continuous", 25),
        ("flags", "binary", 250),
    ],
)
def test_copies_are_refused_until_an_id_or_a_declaration_explains_them(covariates, outcome, copies):
    for seed in range(5):
        patient = np.arange(250 + copies) % 250
        data = [part[patient] for part in trial(covariates, outcome, seed)]
        assert codes(*data) == codes(*data, ids=range(len(patient))) == ["repeated_rows"]
        assert codes(*data, ids=patient) == codes(*data, real_repeats=True) == []


def test_one_row_copied_many_times_is_refused():
    rows = np.append(np.arange(250), [0] * 40)
    assert codes(*(part[rows] for part in trial("measured", "continuous", 0))) == ["repeated_rows"]


@pytest.mark.parametrize("covariates", ["measured", "age", "flags", "sparse", "zeros"])
@pytest.mark.parametrize("outcome", ["continuous", "binary", "rounded", "noiseless"])
def test_rows_that_repeat_by_chance_train(covariates, outcome):
    for seed, rows in enumerate([100, 250, 1000, 5000]):
        data = trial(covariates, outcome, seed, rows)
        assert codes(*data) == codes(*data, clusters=np.arange(rows) % 8) == []


def test_the_simulated_studies_and_their_new_patients_pass():
    for simulate, rows in simulations.TUNING + simulations.UNTOUCHED:
        sample, new = (simulate(np.random.default_rng(seed), rows) for seed in (0, 1))
        study = Study.build(sample.covariates, sample.treatment, sample.outcome)
        assert study.schema.encode_columns(new.covariates).errors == {}


def test_pandas_categories_and_bands_are_levels():
    bands = pd.cut(pd.Series(AGE), [40, 60, 90])
    frame = pd.DataFrame({"site": pd.Categorical(AGE.astype(int) % 3), "band": bands})
    frame["interval"] = bands.astype(object)[::-1].to_numpy()
    schema = Study.build(frame, ARM, Y).schema
    band, interval, site = schema.covariates
    assert band.levels == interval.levels == ("(40, 60]", "(60, 90]")
    assert (site.levels, band.allows_missing) == (("0", "1", "2"), True)
    values = schema.encode_columns(as_columns(frame)).checked().values
    np.testing.assert_array_equal(values[:, 0], bands.cat.codes.replace(-1, np.nan))
    record = {"band": pd.Interval(60, 90), "interval": "(40, 60]", "site": 2}
    assert schema.encode_records([record]).values.tolist() == [[1, 0, 2]]


def test_a_categorical_outcome_is_not_averaged():
    with pytest.raises(DataError, match="categories have no mean"):
        build(y=pd.Series(AGE % 3, dtype="category"))
    assert build(y=pd.Series(EVENT, dtype="category")).question.outcome.type == "binary"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, np.asarray])
def test_a_frame_of_one_column_is_that_column(frame):
    design = {"ids": np.arange(ROWS) // 2, "weights": AGE, "propensity": np.full(ROWS, 0.5)}
    framed = {name: frame(column[:, None]) for name, column in design.items()}
    arguments = {"age": AGE, "x": frame(BMI[:, None])}, frame(ARM[:, None]), frame(Y[:, None])
    study = Study.build(*arguments, **framed)
    assert study.data_hash == build(**design).data_hash
    assert accepted_study(study.schema, *arguments, **framed).study.data_hash == study.data_hash


@pytest.mark.parametrize("name", ["treatment", "outcome", "weights", "ids"])
def test_series_in_another_order_are_refused(name):
    frame = pd.DataFrame({"age": AGE, "x": BMI, "treatment": ARM, "outcome": Y, "weights": 1.0})
    frame = frame.assign(ids=frame.index).sample(frac=1, random_state=0)
    x, parts = frame[["age", "x"]], dict(frame.iloc[:, 2:].items())
    schema = Study.build(x, **parts).schema
    parts[name] = parts[name].sort_index()
    for read in Study.build, lambda x, **parts: accepted_study(schema, x, **parts):
        with pytest.raises(DataError, match=f"index of '{name}' differs"):
            read(x, **parts)
    with pytest.raises(DataError, match="index of 'x' differs from that of 'age'"):
        as_columns({"age": x["age"], "x": x["x"].sort_index()})


def test_an_evaluation_reads_data_as_its_model_does():
    trained = build(spoilt(BMI, 99), declared={"x": {"real": [99]}}).schema
    x = spoilt(BMI.astype(object), np.array([99, 99, ">30", 1e6, 99], object))
    declared = {"x": {"at_limit": True}}
    found = accepted_study(trained, {"age": AGE, "x": x}, ARM, Y, weights=AGE, declared=declared)
    assert found.refused == tuple(np.bincount(ARM[3:50:5]))
    assert (found.values[:, 1] == 99).sum() == 30
    np.testing.assert_array_equal(found.values, found.study.covariates)
    np.testing.assert_allclose(found.study.weights * found.values[:, 0].mean(), found.values[:, 0])
