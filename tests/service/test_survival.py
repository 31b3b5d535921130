"""A time to an event through a real server, from one shared fit."""

import io
import json
import subprocess
import sys
import zipfile

import polars as pl
import pytest

from intact_client import Client, ServiceError
from intact_service.demo.survival import NEW_PATIENT, STUDY, simulate_trial
from intact_service.problems import Problem
from intact_service.registry import loading
from intact_service.registry.transfer import import_version, read_file
from intact_service.settings import Settings
from intact_service.storage.database import Database
from tests.service.harness import PATIENCE_SECONDS, QUICK

TRIAL = simulate_trial(500)
MEASURES = ["risk", "restricted_mean", "competing_risk"]


@pytest.fixture(scope="module")
def trial(server):
    rows = [row | {"status": None} for row in TRIAL[:20]] + TRIAL[20:]
    return server.train(**STUDY | {"name": "trial"}, records=rows)["model"]


@pytest.fixture(scope="module")
def client(server):
    key = server.http.headers["Authorization"].split()[1]
    with Client(str(server.http.base_url), key) as client:
        yield client


def recoded(**statuses):
    return [
        row | {"status": statuses.get(row["status"].split()[0], row["status"])} for row in TRIAL
    ]


def test_the_version_and_its_report_describe_the_time(client, trial):
    study, report = client.model(trial)["study"], client.report(trial)
    assert (study["outcome_type"], study["measure"], study["rows"]) == (
        "time_to_event",
        "risk",
        500,
    )
    assert study["missing_outcomes"] == report["rows"]["missing_outcome"]
    assert [(c["outcome"], c["measure"], c["arm"]) for c in report["comparisons"]] == [
        ("months", measure, "yes") for measure in MEASURES
    ]
    assert report["average_effects"]["ate"]["estimate"] < 0


def test_every_route_gives_curves_on_request(server, client, trial):
    assert "curves" not in server.effect(trial, NEW_PATIENT).json()
    answers = [
        server.effect(trial, NEW_PATIENT | {"curves": "true"}).json(),
        client.effect(trial, NEW_PATIENT, curves=True, contributions=True),
        client.patient(trial, "SIM-0001", curves=True),
    ]
    documented = server.http.get("/openapi.json").json()["components"]["schemas"]
    for answer in answers:
        assert answer.keys() <= documented["ModelPrediction"]["properties"].keys()
        assert [own["measure"] for own in answer["estimates"]] == MEASURES
        assert answer["estimates"][0]["effects"]["yes"]["estimate"] == answer["cate"]
        event, _ = answer["curves"]
        assert event["times"][-1] == 60
        assert event["arms"]["no"]["estimate"][-1] == pytest.approx(answer["mu0"])


def test_a_model_of_another_outcome_has_no_curves(server, client, model):
    assert server.effect(model, {"curves": "true"}).json()["code"] == "no_curves"
    with pytest.raises(ServiceError, match="has no curves"):
        client.patient(model, "SIM-0001", curves=True)


def test_files_and_frames_have_the_same_further_columns(client, trial, tmp_path):
    frame = pl.DataFrame([*TRIAL[20:23], TRIAL[23] | {"sex": "?!"}])
    frame.write_csv(path := tmp_path / "patients.csv")
    client.score(trial, path, scored := tmp_path / "scored.parquet")
    ends = "", "_low", "_high"
    names = [f"{m}_{q}{end}" for m in MEASURES[1:] for q in ("mu0", "mu1", "cate") for end in ends]
    from_frame, from_path = client.predict(trial, frame), client.predict(trial, path)
    for answers in from_frame, from_path:
        assert pl.DataFrame(answers).select(names).equals(pl.read_parquet(scored).select(names))
    assert from_path[0]["estimates"] == from_frame[0]["estimates"]


def test_an_evaluation_reads_the_status_as_in_training(server, trial):
    records = simulate_trial(200, seed=1)
    queued = server.http.post(f"/v1/models/{trial}/evaluations", json={"records": records})
    assert queued.status_code == 202, queued.text
    done = server.http.get(queued.headers["Location"], params={"wait": PATIENCE_SECONDS}).json()
    assert done["status"] == "succeeded", (done, server.output[-3000:])
    assert done["report"]["follow_up"]["horizon"] == 60


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"event_value": "censored", "censored_value": "stroke"}, "reversed_value"),
        (
            {"event_value": ["stroke", "other death"], "censored_value": "censored"},
            "reversed_value",
        ),
        ({"censored_value": ["censored", "other death"]}, "reversed_value"),
        ({"censored_value": ["censored", "lost"]}, "unknown_value"),
        ({"records": recoded(censored="alive")}, "event_value_required"),
        ({"records": recoded(stroke=1, censored=0, other=2)}, "unknown_value"),
        ({"horizon": 30}, "extra_forbidden"),
    ],
)
def test_an_evaluation_that_is_coded_another_way_is_refused(server, trial, body, code):
    response = server.http.post(f"/v1/models/{trial}/evaluations", json={"records": TRIAL} | body)
    assert (response.status_code, response.json()["code"]) == (422, code)


def test_an_export_keeps_its_answers_and_must_agree_on_the_horizon(
    server, client, trial, monkeypatch
):
    # The file is past this server's limit on uploads, so it goes straight to its database.
    settings = Settings(data_dir=server.folder / "data")
    db, exported = Database(settings), server.http.get(f"/v1/models/{trial}/export").content
    described = loading.describe_untrusted(read_file(io.BytesIO(exported), settings)[1], settings)
    monkeypatch.setattr(loading, "describe_untrusted", lambda *_: dict(described))
    copy = import_version(db, settings, io.BytesIO(exported), "trial-copy").model
    assert client.model(copy)["study"] == client.model(trial)["study"]
    ours, theirs = (client.effect(ref, NEW_PATIENT, curves=True) for ref in (trial, copy))
    assert (ours["estimates"], ours["curves"]) == (theirs["estimates"], theirs["curves"])

    with (
        zipfile.ZipFile(io.BytesIO(exported)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        manifest = json.loads(old.read("version.json"))
        manifest["version"]["study"]["horizon"] = 12
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "version.json" else old.read(name))
    with pytest.raises(Problem) as refusal:
        import_version(db, settings, file, "altered")
    assert refusal.value.faults[0].code == "unusable_checkpoint"


def test_the_paper_preset_is_refused_before_it_is_queued(server):
    response = server.submit(**STUDY, records=TRIAL, options={"preset": "paper"})
    assert (response.status_code, response.json()["field"]) == (422, "options.preset")


def test_a_null_status_outlives_the_queue(client):
    job = {name: STUDY[name] for name in ("covariates", "treatment", "outcome")} | QUICK
    with pytest.raises(ServiceError, match="Set status_column to 'status'"):
        client.submit(TRIAL, name="uncensored", **job)
    done = client.train(TRIAL[:200], name="uncensored", status_column=None, progress=False, **job)
    assert client.model(done["model"])["study"]["outcome_type"] == "continuous"


@pytest.mark.parametrize(
    ("options", "event"),
    [
        (["--no-status-column"], None),
        (
            [
                *("--status-column=status", "--horizon=60", "--censored-value=censored"),
                *("--event-value=stroke", "--event-value=other death"),
            ],
            "other death or stroke",
        ),
    ],
)
def test_the_command_takes_a_status_or_its_absence(server, tmp_path, options, event):
    pl.DataFrame(TRIAL).write_csv(path := tmp_path / "trial.csv")
    command = [sys.executable, "-m", "intact_service", "train", path, "--dry-run", "--json"]
    command += ["--url", str(server.http.base_url), "--key-file", server.folder / "data/admin.key"]
    command += ["--treatment=anticoagulant", "--outcome=months", "--covariates=age,egfr", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["study"]["event_value"] == event
