import io
import json
import os
import pty
import re
import socket
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from typer.testing import CliRunner

from intact_client import Client, IntactError, JobFailed, ServiceError, payloads
from intact_client.data import as_file
from intact_service import __version__
from intact_service.cli import app
from intact_service.demo.cohort import NEW_PATIENT, STUDY
from intact_service.studies.cautions import CAUTIONS
from tests.service.harness import QUICK
from tests.service.test_reading import FILES

ROLES = "--treatment", "second_drug", "--outcome", "systolic_change", "--covariates", "age,sex"
FOREST = "--method", "causal_forest", "--option", "trees=100"
VALUES = [f"{name}={value}" for name, value in NEW_PATIENT.items()]


@pytest.fixture(autouse=True)
def environment(server, monkeypatch, tmp_path):
    for name in "INTACT_KEY", "INTACT_ADMIN_KEY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("INTACT_URL", str(server.http.base_url))
    monkeypatch.setenv("INTACT_DATA_DIR", str(server.folder / "data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def client():
    with Client() as client:
        yield client


@pytest.fixture
def file(tmp_path, cohort):
    pl.DataFrame(cohort).write_csv(path := tmp_path / f"{tmp_path.name} (2).csv")
    return path


def intact(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*arguments, status=0):
    return json.loads(intact(*arguments, "--json", status=status).stdout)


def test_a_data_set_has_its_files_name_unless_it_is_given_one(client, server, file, cohort):
    assert client.upload(file)["name"] == file.name
    assert file.name in intact("datasets").stdout
    assert client.upload(cohort)["name"] is None
    assert client.upload(file, name="Köln\0\n2024")["name"] == "Köln 2024"
    attached = server.http.post("/v1/datasets", files={"file": ("a.csv", file.read_bytes())})
    assert attached.json()["name"] == "a.csv"


def test_a_path_records_and_frames_are_read_alike(client, cohort, tmp_path):
    records = [
        r | {"bmi": None, "smoker": None} if i % 50 == 1 else r for i, r in enumerate(cohort)
    ]
    pl.DataFrame(records).write_csv(path := tmp_path / "study.csv")
    frame = pd.DataFrame(records).set_index("patient_id")
    forms = path, records, pl.DataFrame(records), frame, frame.convert_dtypes()
    model = client.train(frame, **STUDY | QUICK | {"name": "forms"})["model"]
    expected = client.predict(model, records)
    assert expected[1]["flagged_values"]["missing_values"] == ["bmi", "smoker"]
    for data in forms:
        assert client.check(data, **STUDY)["input_schema"] == client.model(model)["input_schema"]
        answers = client.predict(model, data, batch_size=128)
        assert [a["flags"] for a in answers] == [a["flags"] for a in expected]
        assert answers[0].keys() == expected[0].keys()
        intervals = [[a["cate_interval"] for a in some] for some in (answers, expected)]
        np.testing.assert_allclose(*intervals, rtol=1e-6)


def test_a_polars_frame_has_the_same_values_as_json_and_as_parquet(client, model, cohort):
    frame = pl.DataFrame(cohort[:20]).cast({"bmi": pl.Float32, "sex": pl.Categorical})
    timed = frame.with_columns(stay=pl.duration(days=2))
    answers = client.predict(model, frame)
    assert {answer["basis"] for answer in answers} == {"posterior"}
    for data, start in (frame, b"[{"), (timed, b"PAR1"):
        with as_file(data) as body:
            assert body.read().startswith(start)
        assert client.score(model, data, "effects.parquet") == 0
        scored = pl.read_parquet("effects.parquet")["cate"].to_list()
        assert scored == pytest.approx([answer["cate"] for answer in answers])


def test_a_labelled_score_is_an_outcome_by_its_codes(client, cohort):
    frame = pl.DataFrame(cohort).with_columns(pain=pl.int_range(pl.len()) % 4)
    labels = {"pain": dict(enumerate(["none", "mild", "moderate", "severe"]))}
    pyreadstat.write_dta(frame, "study.dta", variable_value_labels=labels)
    study = {"treatment": "second_drug", "outcome": "pain", "covariates": ["age", "sex"]}
    with pytest.raises(ServiceError, match="pain"):
        client.check("study.dta", name="pain", **study)
    checked = client.check("study.dta", reading={"codes": ["pain"]}, name="pain", **study)
    assert checked["study"]["outcome_type"] == "continuous"


def test_an_r_file_is_uploaded_with_its_options():
    options = "--read", "sheet=kinds", "--read", "codes=pain"
    dataset = as_json("datasets", "upload", FILES / "several.rda", *options)
    types = {column["name"]: column["type"] for column in dataset["columns"]}
    assert (types["pain"], types["arm"], types["day"]) == ("numeric", "categorical", "date")


def test_one_patient_may_be_a_row_of_a_frame(client, model):
    frame = pd.DataFrame([NEW_PATIENT] * 2)
    for row in frame.iloc[0], frame.head(1), pl.DataFrame([NEW_PATIENT]):
        assert client.effect(model, row) == client.effect(model, NEW_PATIENT)
    with pytest.raises(ValueError, match="2 rows"):
        client.effect(model, frame)


def test_answers_are_the_services_own(client, server, model, cohort):
    record = NEW_PATIENT | {"age": np.int64(61), "bmi": np.float64(29.4)}
    assert client.effect(model, record) == server.effect(model).json()
    assert client.patient(model, cohort[0]["patient_id"])["basis"] == "posterior"
    assert client.effect(model, cohort[0], basis="prior")["basis"] == "prior"
    good, bad = client.predict(model, [NEW_PATIENT, NEW_PATIENT | {"bmi": float("inf")}])
    assert ("cate" in good, bad["error"]["field"]) == (True, "bmi")
    assert client.score(model, [NEW_PATIENT, NEW_PATIENT | {"sex": "?"}], io.BytesIO()) == 1
    for patient_id in "..", "a/b?c#d":
        with pytest.raises(ServiceError, match="not trained on a patient with this id"):
            client.patient(model, patient_id)


def test_the_typed_payloads_have_only_fields_of_the_service(server):
    schemas = server.http.get("/openapi.json").json()["components"]["schemas"]
    schemas["ModelPrediction"]["properties"] |= schemas["ModelArmsPrediction"]["properties"]
    names = {"Prediction": "ModelPrediction", "Key": "NewKey"}
    for name in "Dataset", "Column", "Job", "Version", "Alias", "Fault", *names:
        fields = getattr(payloads, name).__annotations__.keys() - {"error"}
        assert fields <= schemas[names.get(name, name)]["properties"].keys(), name


def test_a_refused_study_is_a_readable_error_and_leaves_no_upload(client, file):
    before = client.datasets()
    with pytest.raises(ServiceError, match=r"'agee'.*\n.*'bmii'") as caught:
        client.train(file, **STUDY | {"covariates": ["agee", "bmii"]})
    assert (caught.value.status, len(caught.value.errors)) == (422, 2)
    assert client.check(file, **STUDY)["study"]["rows"] == 300
    assert client.datasets() == before


def test_a_cancelled_job_is_an_error(client, file):
    job = client.submit(file, **STUDY | {"name": "cancelled", "options": {"folds": 10}})
    assert as_json("jobs", "cancel", job["id"])["status"] == "cancelled"
    with pytest.raises(JobFailed, match="was cancelled"):
        client.wait(job["id"])
    assert as_json("jobs", "wait", job["id"], status=5)["status"] == "cancelled"


def test_the_local_admin_key_is_not_for_another_host():
    with pytest.raises(IntactError, match="no key for this service"):
        Client("https://intact.test")


def test_train_report_promote_and_roll_back(file):
    options = "--treated-value", "no", "--unit", "systolic_change=mmHg", "--propensity", "0.55"
    trained = intact("train", file, *ROLES, *FOREST, *options, "--lower-is-better")
    assert all(caution in trained.stderr for caution in CAUTIONS)
    name = trained.stdout.partition(":1 is ready")[0]
    assert name == f"{file.parent.name}-2"
    study = as_json("models", "show", name)["study"]
    expected = {"treated_value": "no", "propensity": 0.55, "higher_is_better": False}
    assert expected.items() <= study.items()
    ate = as_json("report", name)["average_effects"]["ate"]["estimate"]
    shown = re.search(r"\(ATE\) +(\S+)", intact("report", name).stdout)[1]
    assert float(shown) == pytest.approx(ate, abs=0.051)
    assert "favours second_drug = yes" in intact("predict", name, "age=61", "sex=F").stdout

    job = as_json("jobs")[0]
    again = intact("train", "--dataset", job["dataset_id"], "--name", name, *ROLES, *FOREST)
    assert f"intact models promote {name}:2" in again.stdout
    assert "which version" in intact("models", "promote", name, status=1).stderr
    assert as_json("models", "promote", f"{name}:2")["version"] == 2
    assert as_json("models", "rollback", name)["version"] == 1
    assert [v["aliases"] for v in as_json("models", "--name", name)] == [[], ["current"]]
    assert job["id"] in intact("jobs").stdout
    assert job["dataset_id"] in intact("datasets").stdout
    intact("datasets", "delete", job["dataset_id"])
    assert job["dataset_id"] not in intact("datasets", "list").stdout


def test_risks_are_in_percent_and_flags_in_words(cohort, tmp_path):
    fell = pl.DataFrame(cohort).with_columns(pl.col("systolic_change") < -8)
    fell.write_csv(file := tmp_path / "fell.csv")
    intact("train", file, *ROLES, *FOREST, "--bounds", "age=18:110", "--match-case", "sex")
    assert "Average effect (percentage points)" in intact("report", "fell").stdout
    patient = "predict", "fell", "age=100", "sex=F"
    shown = intact(*patient, "--contributions").stdout
    risk = re.search(r"second_drug = yes +(\S+) .* %\n", shown)[1]
    assert float(risk) == pytest.approx(100 * as_json(*patient)["mu1"], abs=0.051)
    assert "Flag extrapolated: Outside the study's range (age). A value is higher or lower" in shown
    assert "between 18 and 110" in intact("predict", "fell", "age=111", "sex=F", status=1).stderr
    intact("train", file, *ROLES, "--bounds", "age=18-110", status=2)


def test_an_answer_comes_with_the_checks_that_its_model_failed(client, cohort):
    confounded = [r | {"second_drug": r["age"] + 3 * (i % 5) > 68} for i, r in enumerate(cohort)]
    model = client.train(confounded, **STUDY | QUICK | {"name": "confounded"})["model"]
    failed = [c["message"] for c in client.report(model)["checks"] if c["status"] == "fail"]
    warnings = intact("predict", model, *VALUES).stderr
    assert failed
    assert all(message in warnings for message in failed)


def test_predict_for_values_and_for_a_file(server, model, tmp_path):
    answer = server.effect(model).json()
    assert as_json("predict", model, *VALUES) == answer
    patients, output = tmp_path / "patients.csv", tmp_path / "effects.parquet"
    pl.DataFrame([NEW_PATIENT, NEW_PATIENT | {"sex": "X"}]).write_csv(patients)
    printed = intact("predict", model, patients, status=6).stdout
    intact("predict", model, patients, "-o", output, status=6)
    intact("predict", "absent", patients, "-o", output, status=1)
    for wrong in patients, "effects.xlsx", "absent/effects.csv":
        intact("predict", model, patients, "-o", wrong, status=1)
    for table in pl.read_csv(printed.encode()), pl.read_parquet(output):
        assert table["cate"].to_list() == [pytest.approx(answer["cate"]), None]
    assert set(tmp_path.iterdir()) == {patients, output}


def test_each_kind_of_failure_has_its_exit_status(model, tmp_path):
    assert "no field 'bmi'" in intact("predict", model, "age=61", status=1).stderr
    assert as_json("report", "absent", status=1)["code"] == "not_found"
    assert "absent.csv: No such file" in intact("train", "absent.csv", *ROLES, status=1).stderr
    intact("predict", model, "age=61", "age=62", status=2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "intact serve" in intact("models", "--url", url, status=3).stderr

    (key := tmp_path / "ward.key").write_text(intact("keys", "create", "cli ward").stdout)
    intact("predict", model, *VALUES, "--key-file", key)
    assert "scope admin" in intact("keys", "--key-file", key, status=4).stderr
    intact("keys", "revoke", next(k["id"] for k in as_json("keys") if k["name"] == "cli ward"))
    intact("models", "--key-file", key, status=4)


def test_names_from_a_study_stay_text_in_a_terminal(cohort, tmp_path):
    name = "[bold]age, \x1b[2J years"
    (file := tmp_path / "study.json").write_text(json.dumps([r | {name: r["age"]} for r in cohort]))
    shown = intact("train", file, *ROLES[:-1], f'sex,"{name}"', "--dry-run").stdout
    assert r"[bold]age, \x1b[2J years" in shown


def test_a_terminal_gets_a_progress_bar(file):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "intact_service", "train", file, *ROLES, *FOREST, "--json"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as run:
        os.close(terminal)
        drawn = b""
        with suppress(OSError):  # how Linux tells that a terminal has closed
            while chunk := os.read(screen, 4096):
                drawn += chunk
        os.close(screen)
        assert json.load(run.stdout)["status"] == "succeeded"
    assert "━" in drawn.decode()


def test_version():
    assert intact("--version").stdout == f"Intact {__version__}\n"


def test_help_has_the_cautions_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "intact_service", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(caution in " ".join(result.stdout.split()) for caution in CAUTIONS)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"torch", "numpy", "fastapi", "sqlalchemy", "httpx"})
