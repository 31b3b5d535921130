"""Reports, evaluations, and the limits that come with each answer."""

import io

import numpy as np
import polars as pl
import pytest

from intact_service.demo.cohort import NEW_PATIENT, simulate_cohort, true_effect
from intact_service.problems import Problem
from intact_service.registry.schemas import Version
from intact_service.studies.evaluation import EvaluationRequest
from intact_service.studies.same_coding import check_coding
from tests.service.harness import PATIENCE_SECONDS, QUICK


@pytest.fixture(scope="module")
def forest(server):
    """Without a direction. Nobody under 58 is treated, and 12 outcomes are missing."""
    records = [
        row | {"second_drug": "no"} if row["age"] < 58 else row for row in simulate_cohort(500)
    ]
    for row in [row for row in records if row["second_drug"] == "yes"][:12]:
        row["systolic_change"] = None
    return server.train(records=records, higher_is_better=None, **QUICK)["name"]


def report(server, ref, **arguments):
    return server.http.get(f"/v1/models/{ref}/report", **arguments).raise_for_status().json()


def evaluate(server, ref, headers=None, **body):
    return server.http.post(f"/v1/models/{ref}/evaluations", json=body, headers=headers)


def statuses(report):
    return {check["name"]: check["status"] for check in report["checks"]}


def test_a_job_leaves_a_report_that_any_reader_gets(server, model, cohort):
    found = report(server, model, headers=server.headers_for("predict"))
    truth = np.mean(
        [true_effect(r["systolic_bp"], r["egfr"], r["smoker"] == "yes") for r in cohort]
    )
    assert (next(iter(found)), found["model"]) == ("checks", f"{model}:1")
    for name in "ate", "att", "atc", "overlap":
        assert set(found["average_effects"][name]) == {"estimate", "se", "interval"}
    ate = found["average_effects"]["ate"]
    assert abs(ate["estimate"] - truth) < 3 * ate["se"]
    assert found["heterogeneity"]["detected"] == (found["heterogeneity"]["p_value"] < 0.05)
    assert found["heterogeneity"]["rate"]["ranking"] == "lowest_first"
    assert server.effect(model, found["typical_patient"]).status_code == 200


def test_a_forests_report_counts_lost_rows_and_has_the_vaes_opinion(server, forest):
    found = report(server, forest)
    assert found["rows"]["left_out"] == []
    assert found["rows"]["missing_outcome"] == {"control": 0, "treated": 12}
    assert statuses(found)["missing_outcomes"] == "warn"
    assert statuses(found)["overlap"] != "pass"
    assert found["second_opinions"] == [{"method": "intact_vae", "rows": 500, "error": None}]
    assert found["heterogeneity"]["policy"] is None


def test_the_report_and_the_flags_travel_with_an_export(server, forest):
    file = server.http.get(f"/v1/models/{forest}/export").content
    copy = server.http.post("/v1/models/import?name=reported", content=file).json()["model"]
    assert report(server, copy) == report(server, forest) | {"model": copy}
    for ref in forest, copy:
        assert server.effect(ref).json()["flags"] == []
        flags = server.effect(ref, NEW_PATIENT | {"age": 42}).json()["flags"]
        assert flags in (["limited_overlap"], ["no_support"])


def test_an_arm_is_favoured_only_where_the_job_gave_a_direction(server, model, forest):
    assert server.effect(model).json()["favoured_arm"] == "treated"
    looked_up = server.http.get(f"/v1/models/{model}/patients/SIM-0001/effect").json()
    assert "favoured_arm" in looked_up
    assert "favoured_arm" not in server.effect(forest).json()
    file = pl.DataFrame([NEW_PATIENT, NEW_PATIENT | {"sex": "?"}]).write_csv()

    def scored(ref):
        response = server.http.post(f"/v1/models/{ref}/score", content=file)
        return pl.read_csv(io.BytesIO(response.content))

    assert scored(model)["favoured_arm"].to_list() == ["treated", None]
    assert "favoured_arm" not in scored(forest).columns


@pytest.mark.parametrize("method", ["model", "forest"])
def test_contributions_come_on_request_and_add_up(server, request, method):
    ref = request.getfixturevalue(method)
    assert "contributions" not in server.effect(ref).json()
    trained = simulate_cohort(500 if method == "forest" else 300)[0]
    body = {"records": [NEW_PATIENT, {}, trained], "contributions": True}
    new, refused, seen = server.http.post(f"/v1/models/{ref}/predict", json=body).json()[
        "predictions"
    ]
    alone = server.effect(ref, NEW_PATIENT | {"contributions": "true"}).json()
    assert set(refused) == {"error"}
    assert seen["basis"] in ("posterior", "out_of_bag")
    for answer in new, seen, alone:
        parts = answer["contributions"]
        assert set(parts["covariates"]) == set(NEW_PATIENT)
        total = parts["typical"] + sum(parts["covariates"].values()) + parts["own_outcome"]
        assert total == pytest.approx(answer["cate"], abs=1e-9)
    assert alone["contributions"]["covariates"] == pytest.approx(
        new["contributions"]["covariates"], abs=1e-4
    )
    unscoped = server.http.post(
        f"/v1/models/{ref}/predict", json=body, headers=server.headers_for("predict")
    )
    assert unscoped.json()["predictions"][2]["contributions"]["own_outcome"] == 0
    assert server.effect(ref, NEW_PATIENT | {"contributions": "some"}).status_code == 422


def test_an_evaluation_scores_the_frozen_version(server, model):
    """The new file names its arms otherwise, has only women, and holds some impossible ages."""
    frame = pl.DataFrame(simulate_cohort(600, seed=1)).filter(sex="F")
    frame = frame.with_columns(
        pl.col("second_drug").replace({"yes": "added", "no": "usual"}),
        age=pl.when(pl.int_range(pl.len()) < 20).then(650).otherwise("age"),
        sex=pl.lit("f"),
    ).drop("patient_id")
    dataset = server.http.post("/v1/datasets", content=frame.write_csv()).json()["id"]
    assert evaluate(server, model, dataset_id=dataset).json()["field"] == "treated_value"

    before, body = server.effect(model).json(), {"dataset_id": dataset, "treated_value": "added"}
    first, again = (evaluate(server, model, {"Idempotency-Key": "e"}, **body) for _ in range(2))
    assert (first.status_code, first.json()["id"]) == (202, again.json()["id"])
    done = server.http.get(first.headers["location"], params={"wait": PATIENCE_SECONDS}).json()
    assert (done["status"], done["evaluates"]) == ("succeeded", f"{model}:1"), done
    assert "data row 1: 'age' must lie between" in done["warnings"][0]
    found = done["report"]
    [refused] = found["rows"]["left_out"]
    assert refused["treated"] == (frame["second_drug"][:20] == "added").sum()
    assert (found["kind"], found["rows"]["used"]) == ("evaluation", len(frame) - 20)
    assert found["fit"]["control"]["rmse"] < 6  # the noise alone gives 5, and a constant 6.4
    assert found["heterogeneity"]["losses"][0]["name"] == "model"

    listed = server.http.get(f"/v1/models/{model}/evaluations").json()["items"]
    assert [job["id"] for job in listed] == [done["id"]]
    assert server.http.get("/v1/models", params={"name": model}).json()["total"] == 1
    assert server.effect(model).json() == before


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda row: {k: v for k, v in row.items() if k != "bmi"}, "unknown_column"),
        (lambda row: {k: v for k, v in row.items() if k != "systolic_change"}, "unknown_column"),
        (lambda row: row | {"bmi": row["bmi"] * 100}, "out_of_range"),
        (lambda row: row | {"systolic_change": int(row["systolic_change"] < -8)}, "other_outcome"),
        (lambda row: row | {"second_drug": row["second_drug"].replace("no", "x")}, "other_control"),
    ],
)
def test_data_that_cannot_judge_the_model_is_refused_at_once(server, model, cohort, change, code):
    stored = server.http.get("/v1/datasets").json()["total"]
    response = evaluate(server, model, records=list(map(change, cohort)))
    assert (response.status_code, response.json()["code"]) == (422, code)
    assert server.http.get("/v1/datasets").json()["total"] == stored


def test_an_evaluation_takes_no_other_coding_for_the_models(server, model, cohort):
    def coded(no, yes):
        return [row | {"systolic_change": (no, yes)[row["systolic_change"] < -8]} for row in cohort]

    binary = server.train(records=coded(0, 1), **QUICK)["name"]
    assert evaluate(server, binary, records=coded(1, 2)).json()["code"] == "event_value_required"
    for records, event in (coded(1, 2), 2), (coded(2, 1), 1), (coded("no", "yes"), None):
        job = evaluate(server, binary, records=records, event_value=event).raise_for_status().json()
        server.http.post(f"/v1/jobs/{job['id']}/cancel")


def test_an_evaluation_cannot_swap_named_arms(server, model):
    version = Version(**server.http.get(f"/v1/models/{model}").json())
    trained = version.study.model_copy(update={"treated_value": "drug", "control_value": "placebo"})
    swapped = trained.model_copy(update={"treated_value": "Placebo", "control_value": "Drug"})
    with pytest.raises(Problem, match="'placebo' is its opposite"):
        check_coding(swapped, trained, EvaluationRequest(treated_value="Placebo"))


def test_a_stray_cell_is_named_by_its_row_whatever_the_model_refuses(server, model, cohort):
    records = [row | {"weight": "x" if n == 50 else 1} for n, row in enumerate(cohort, 1)]
    records[0]["age"] = 650
    response = evaluate(server, model, records=records, weight_column="weight")
    assert "data row 50 has text" in response.json()["detail"]


def test_a_training_job_is_no_evaluation(server, model):
    job = server.http.get(f"/v1/models/{model}").json()["job_id"]
    assert server.http.get(f"/v1/models/{model}/evaluations/{job}").status_code == 404
