"""Real censored trials, through the API. Skipped without the data, as the public studies are."""

import pytest

from intact_service.problems import Problem
from tests.service.test_public_studies import ACTG, DATA, load, prepare, pytestmark  # noqa: F401

COLON = ["sex", "age", "obstruct", "perfor", "adhere", "nodes", "differ", "extent", "surg"]


def comparisons(server, file, **job):
    """The average effects, by measure."""
    dataset = server.http.post("/v1/datasets", content=(DATA / file).read_bytes()).json()
    model = server.train(dataset_id=dataset["id"], id_column=None, options={}, **job)["model"]
    report = server.http.get(f"/v1/models/{model}/report").json()
    found = {own["measure"]: own["average_effects"]["ate"] for own in report["comparisons"]}
    print(file, found, [check["name"] for check in report["checks"] if check["status"] != "pass"])
    return found


@pytest.mark.parametrize(
    ("file", "time", "status"),
    [
        ("actg175/ACTG175.txt", "days", "cens"),
        ("survival/colon.csv", "time", "status"),
        ("survival/colon_wide.csv", "death_days", "death"),
        ("survival/byar_prostate.csv", "dtime", "status"),
        ("survival/pbc.csv", "time", "status"),
        ("survival/veteran.csv", "time", "status"),
        ("survival/mgus2.csv", "ptime", "pstat"),
        ("survival/mgus2.csv", "futime", "death"),
        ("cdisc/adtte.xpt", "AVAL", "CNSR"),
    ],
)
def test_a_censored_time_is_not_taken_for_a_number(file, time, status):
    table = load(file)
    table["arm"] = table[time].rank("ordinal") % 2
    with pytest.raises(Problem, match=f"Set status_column to '{status}'"):
        prepare(table, "arm", time, ["age" if "age" in table else "AGE"])


def test_colon(server):
    found = comparisons(
        server,
        "survival/colon_wide.csv",
        treatment="rx",
        treated_value="Lev+5FU",
        columns={"rx": {"missing": ["Lev"]}},
        outcome="death_days",
        status_column="death",
        event_value=1,
        horizon=1826,
        covariates=COLON,
    )
    assert found["risk"]["estimate"] == pytest.approx(-0.108, abs=0.040)
    assert found["restricted_mean"]["estimate"] == pytest.approx(111, abs=47)


def test_byar(server):
    found = comparisons(
        server,
        "survival/byar_prostate.csv",
        treatment="rx",
        treated_value="5.0 mg estrogen",
        columns={"rx": {"missing": ["0.2 mg estrogen", "1.0 mg estrogen"]}},
        outcome="dtime",
        status_column="status",
        event_value="dead - prostatic ca",
        censored_value="alive",
        horizon=60,
        covariates=["stage", "age", "wt", "pf", "hx", "hg", "sz", "sg", "bm"],
    )
    for measure, crude in ("risk", 0.215 - 0.276), ("competing_risk", 0.510 - 0.450):
        assert found[measure]["estimate"] == pytest.approx(crude, abs=found[measure]["se"])


@pytest.mark.parametrize(
    ("file", "job"),
    [
        (
            "survival/pbc.csv",
            {"event_value": 2, "censored_value": 0, "horizon": 1826}
            | {"covariates": ["age", "sex", "edema", "bili", "albumin", "protime", "stage"]},
        ),
        (
            "survival/veteran.csv",
            {"event_value": 1, "horizon": 180}
            | {"covariates": ["celltype", "karno", "diagtime", "age", "prior"]},
        ),
    ],
    ids=["pbc", "veteran"],
)
def test_a_trial_without_an_effect(server, file, job):
    roles = {"treatment": "trt", "treated_value": 1, "outcome": "time", "status_column": "status"}
    risk = comparisons(server, file, **roles, **job)["risk"]
    assert abs(risk["estimate"]) < risk["se"]


def test_actg175(server):
    found = comparisons(
        server,
        "actg175/ACTG175.txt",
        treatment="arms",
        columns={"arms": {"missing": [2, 3]}},
        outcome="days",
        status_column="cens",
        event_value=1,
        horizon=1000,
        covariates=[*ACTG, "cd40", "cd80"],
    )
    assert found["risk"]["estimate"] == pytest.approx(-0.163, abs=0.029)
