"""The checks on real studies. Skipped unless INTACT_TEST_DATA, or ../shared/data, holds them."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from intact_service.datasets.formats import read_table
from intact_service.datasets.options import AUTOMATIC
from intact_service.datasets.reading import limits_of
from intact_service.problems import Problem
from intact_service.settings import Settings
from intact_service.studies.roles import prepare_study
from intact_service.studies.spec import JobSpec

DATA = Path(os.environ.get("INTACT_TEST_DATA", Path(__file__).parents[3] / "shared/data"))
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is absent")
NHEFS = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active"]
ACTG = ["age", "wtkg", "hemo", "homo", "drugs", "karnof", "race", "gender", "str2", "symptom"]


def load(name):
    return read_table((DATA / name).read_bytes(), AUTOMATIC, limits_of(Settings())).columns


def prepare(table, treatment, outcome, covariates=None, **fields):
    covariates = covariates or list(table.keys() - {treatment, outcome, *fields.values()})
    spec = JobSpec(name="m", treatment=treatment, outcome=outcome, covariates=covariates, **fields)
    return prepare_study(table, spec).design


def faults(*arguments):
    with pytest.raises(Problem) as refusal:
        prepare(*arguments)
    return [(fault.code, fault.field) for fault in refusal.value.faults]


def test_nhefs():
    table = load("nhefs/NHEFS.csv")
    design = prepare(table, "qsmk", "wt82_71", [*NHEFS, "wt71"], id_column="seqn")
    assert design.rows == 1629
    assert design.missing_outcomes == {"treated": 25, "control": 38}
    assert faults(table, "qsmk", "wt82_71", [*NHEFS, "seqn", "wt71", "wt82"]) == [
        ("id_covariate", "seqn"),
        ("restates_outcome", "wt82"),
    ]
    assert faults(table, "qsmk", "death", [*NHEFS, "yrdth"]) == [("restates_outcome", "yrdth")]
    assert list(load("nhefs/NHEFS_codebook.csv")) == ["Variable name", "Description"]


def test_actg175():
    table = load("actg175/ACTG175.txt")
    assert prepare(table, "treat", "cd420", [*ACTG, "cd40", "cd80"]).rows == 2139
    assert faults(table, "treat", "cd420", [*ACTG, "arms", "pidnum"]) == [
        ("id_covariate", "pidnum"),
        ("reveals_treatment", "arms"),
    ]


def test_lalonde_with_cps_controls():
    trial, survey = load("lalonde/nsw_dw.dta"), load("lalonde/cps_controls.dta")
    frames = [pl.DataFrame(trial).filter(treat=1), pl.DataFrame(survey)]
    table = pl.concat(frames, how="vertical_relaxed").to_dict()
    assert faults(table, "treat", "re78") == [("reveals_treatment", "data_id")]
    del table["data_id"]
    assert prepare(table, "treat", "re78").rows == 185 + 15992


def test_bruhn2016():
    table = load("bruhn2016/bruhn2016_schoolrct.csv")
    assert prepare(table, "treatment", "outcome.test.score", cluster_column="school").rows == 17299


def test_ihdp():
    with np.load(DATA / "ihdp/ihdp.npz") as file:
        table = {f"x{j}": pl.Series(column) for j, column in enumerate(file["x"].T)}
        table["t"] = pl.Series(file["t"])
        for y in file["yf"]:
            assert prepare(table | {"y": pl.Series(y)}, "t", "y").rows == 747


def test_acic():
    x = load("acic2016/x.csv")
    for setting in load("acic2016/settings.csv")["setting"]:
        draw = load(f"acic2016/setting_{setting}.csv")
        y = draw["y1"].zip_with(draw["z"] == 1, draw["y0"])
        assert prepare(x | {"z": draw["z"], "y": y}, "z", "y").rows == 4802


def test_twins():
    table = load("twins/Twin_data.csv.gz")
    lighter, heavier = table.pop("outcome(t=0)"), table.pop("outcome(t=1)")
    treated = pl.Series(np.random.default_rng(0).random(len(lighter)) < 0.5)
    table["t"] = treated.cast(pl.Int64)
    table["died"] = (heavier.zip_with(treated, lighter) < 9999).cast(pl.Int64)
    # A birth certificate has 8 for "not on the form", and 98 for a gain of 98 pounds or more.
    coded = ["hemo", "herpes", "hydra", "incervix", "pre4000", "preterm", "rh", "uterine"]
    assert faults(table, "t", "died") == [("undeclared_code", name) for name in (*coded, "wtgain")]
    columns = {name: {"missing": [8]} for name in coded} | {"wtgain": {"real": [98]}}
    assert prepare(table, "t", "died", list(table)[:30], columns=columns).rows == 11400


def test_ist():
    table = load("ist/ist.csv.gz")
    table["RXASP"] = (table["RXASP"] == "Y").cast(pl.Int64)
    for covariates in ["SEX"], ["AGE", "SEX"], ["AGE", "SEX", "RSBP", "RCONSC", "STYPE", "RDELAY"]:
        assert prepare(table, "RXASP", "ID14", covariates).rows == 19435
    assert faults(table, "RXASP", "OCCODE", ["AGE", "HOURLOCAL"]) == [
        ("undeclared_code", "outcome"),
        ("undeclared_code", "HOURLOCAL"),
    ]
