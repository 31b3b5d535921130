"""One model of three arms and three outcomes, through the API, the client and the command."""

import csv
import io
import json

import numpy as np
import polars as pl
import pytest

from intact_client import Client, ServiceError
from intact_client.measures import column_name
from intact_models import CheckpointError
from intact_service.predictions.schemas import ModelArmsPrediction
from intact_service.registry import loading
from intact_service.registry.agreement import check_agreement, outline
from intact_service.registry.transfer import read_file
from intact_service.settings import Settings
from tests.service.harness import PATIENCE_SECONDS
from tests.service.test_client import as_json, environment, intact  # noqa: F401
from tests.service.test_transfer import export

ARMS = "usual care", "=low: 5", 'high, "10"'
CONTROL, LOW, HIGH = ARMS
OUTCOMES = [
    {"outcome": "pain", "higher_is_better": False, "weight": 1},
    {"outcome": "bleed", "higher_is_better": False, "weight": 0.5},
    {"outcome": "days", "status_column": "status", "event_value": 1, "horizon": 80}
    | {"higher_is_better": False, "weight": 0},
]
JOB = {
    "covariates": ["age", "weight.kg"],
    "treatment": "arm",
    "control_value": CONTROL,
    "outcome": None,
    "outcomes": OUTCOMES,
    "id_column": "id",
    "propensity": dict.fromkeys(ARMS, 1 / 3),
    "higher_is_better": None,
    "columns": {},
    "method": "causal_forest",
    "options": {"trees": 200},
}
PATIENT = {"age": 60, "weight.kg": 75}
FEARS_BLEEDING = {"pain": 1, "bleed": 50, "days": 0}
IN_QUERY = {f"weight.{name}": weight for name, weight in FEARS_BLEEDING.items()}


def simulate(rows, seed):
    """Each dose takes one more point of pain away, and adds 30 points to the risk of a bleed."""
    rng, dose = np.random.default_rng(seed), np.arange(rows) % 3
    age, time, followed = rng.normal(60, 8, rows), *rng.exponential([[100], [300]], (2, rows))
    columns = {
        "id": [f"P{seed}-{row}" for row in range(rows)],
        "age": age,
        "weight.kg": rng.normal(75, 10, rows),
        "arm": np.array(ARMS)[dose],
        "pain": age / 20 - dose + rng.normal(size=rows),
        "bleed": rng.random(rows) < 0.1 + 0.3 * dose,
        "days": np.minimum(time, followed),
        "status": 1 * (time < followed),
    }
    return pl.DataFrame(columns)


@pytest.fixture(scope="module")
def doses(server):
    return server.train(records=simulate(600, 0).to_dicts(), **JOB)["model"]


@pytest.fixture
def client():
    with Client() as client:
        yield client


def test_an_answer_has_every_arm_and_outcome(server, doses):
    answer = server.effect(doses, PATIENT | {"curves": True}).json()
    assert set(answer) <= set(ModelArmsPrediction.model_validate(answer).model_fields_set)
    pain, bleed, *_ = answer["estimates"]
    assert [own["measure"] for own in answer["estimates"]] == [
        "mean",
        "risk",
        "risk",
        "restricted_mean",
    ]
    assert list(pain["arms"]) == list(answer["curves"][0]["arms"]) == list(ARMS)
    for dose, arm in enumerate(ARMS[1:], 1):
        effects = pain["effects"][arm]["estimate"], bleed["effects"][arm]["estimate"]
        assert effects == (pytest.approx(-dose, abs=0.4), pytest.approx(0.3 * dose, abs=0.15))
        assert answer["net_benefit"][arm]["estimate"] == pytest.approx(-effects[0] - effects[1] / 2)
    assert (answer["verdict"], answer["favoured_arm"]) == ("clear", HIGH)
    assert (answer["verdicts"]["pain"][HIGH], answer["verdicts"]["bleed"][HIGH]) == (
        "lower",
        "higher",
    )
    refused = server.effect(doses, PATIENT | {"contributions": True})
    assert (refused.status_code, refused.json()["code"]) == (422, "no_contributions")


def test_a_patients_own_weights_change_the_choice(server, client, doses):
    answer = server.effect(doses, PATIENT | IN_QUERY).json()
    assert answer["favoured_arm"] == CONTROL
    assert client.effect(doses, PATIENT, weights=FEARS_BLEEDING) == answer
    assert client.patient(doses, "P0-1", weights=FEARS_BLEEDING)["favoured_arm"] == CONTROL
    assert client.effect(doses, PATIENT)["favoured_arm"] == HIGH


@pytest.mark.parametrize(
    "change", [{"bleed": "much"}, {"bleed": -1}, {"bleed": "nan"}, {"other": 1}]
)
def test_bad_weights_are_refused(server, doses, change):
    query = IN_QUERY | {f"weight.{name}": weight for name, weight in change.items()}
    refusal = server.effect(doses, PATIENT | query)
    assert (refusal.status_code, refusal.json()["code"]) == (422, "invalid_weights")


def test_a_model_of_one_outcome_takes_no_weights(client, model, cohort):
    with pytest.raises(ServiceError, match="several outcomes"):
        client.effect(model, cohort[0], weights={"systolic_change": 1})


def test_files_and_frames_have_the_same_columns(client, doses, tmp_path):
    frame = simulate(5, 1).with_columns(age=pl.Series([50, 55, 60, 65, -1]), cate=1.0)
    frame.write_csv(path := tmp_path / "patients.csv")
    from_frame, from_file = (
        client.predict(doses, data, weights=FEARS_BLEEDING) for data in (frame, path)
    )
    assert from_frame[:4] == from_file[:4]
    assert from_frame[4]["error"]["code"] == from_file[4]["error"]["code"]
    scored = io.BytesIO()
    assert client.score(doses, path, scored, weights=FEARS_BLEEDING) == 1
    row = next(csv.DictReader(io.StringIO(scored.getvalue().decode())))
    answer = from_frame[0]
    assert {name for name in row if ":" in name} == {name for name in answer if ":" in name}
    assert (
        float(row[r"effect:bleed:risk:=low\: 5"])
        == answer["estimates"][1]["effects"][LOW]["estimate"]
    )
    assert float(row[f"net_benefit_low:{HIGH}"]) == answer["net_benefit"][HIGH]["interval"][0]
    assert (row["favoured_arm"], row[f"verdict:pain:{HIGH}"]) == (CONTROL, "lower")
    assert "cate" not in row
    assert {"input_cate", "flagged_arms"} < set(row)


def test_column_names_never_collide():
    pairs = ("a:b", "c"), ("a", "b:c"), ("a\\", "b:c"), ("a\\:b", "c"), ("a:b\\", "c")
    assert len({column_name("verdict", *pair) for pair in pairs}) == len(pairs)


def test_the_client_sends_fewer_records_where_it_must(client, monkeypatch):
    def call(*path, body):
        if len(body["records"]) > 3:
            fault = {"code": "too_many_records", "field": "records", "message": "Send fewer."}
            raise ServiceError({"status": 422, "detail": "Send fewer.", "errors": [fault]} | fault)
        return {"model": "m:1", "predictions": body["records"]}

    monkeypatch.setattr(client, "_call", call)
    answers = client.predict("m", [{"row": row} for row in range(11)])
    assert [answer["row"] for answer in answers] == list(range(11))


def test_an_evaluation_covers_every_arm_and_outcome(server, doses):
    path = f"/v1/models/{doses}/evaluations"
    job = server.http.post(path, json={"records": simulate(240, 2).to_dicts()}).json()
    done = server.http.get(f"{path}/{job['id']}", params={"wait": PATIENCE_SECONDS}).json()
    assert done["status"] == "succeeded", done
    assert len(done["report"]["further"]) == 5
    assert done["report"]["net_benefit"][HIGH]["estimate"] == pytest.approx(1.7, abs=0.5)
    assert server.effect(doses, PATIENT).json()["favoured_arm"] == HIGH


def test_an_export_must_describe_its_checkpoint(server, doses):
    manifest, checkpoint = read_file(io.BytesIO(export(server, doses).content), Settings())
    study, report = manifest.version.study, manifest.version.report
    asked = outline(loading.load(checkpoint).question_)
    check_agreement(asked, study, report)
    pain, bleed, days = study.outcomes
    for change in (
        {"arms": [CONTROL, HIGH, LOW]},
        {"outcomes": [pain, bleed]},
        {"outcomes": [pain, bleed, days.model_copy(update={"horizon": 12})]},
        {"outcomes": [pain, bleed.model_copy(update={"higher_is_better": True}), days]},
    ):
        with pytest.raises(CheckpointError, match="not its model's"):
            check_agreement(asked, study.model_copy(update=change), report)
    with pytest.raises(CheckpointError):
        check_agreement(asked, study, report.parts[0])


def test_the_papers_preset_is_refused_before_queueing(server):
    job = JOB | {"method": "intact_vae", "options": {"preset": "paper"}, "outcomes": OUTCOMES[:2]}
    refusal = server.submit(records=simulate(120, 0).to_dicts(), **job).json()
    assert refusal["field"] == "options.preset"


def test_the_command_takes_arms_and_outcomes(tmp_path):
    simulate(120, 0).write_csv(path := tmp_path / "doses.csv")
    arguments = [
        *("train", path, "--dry-run", "--treatment=arm", "--covariates=age", "--worthwhile=0.2"),
        *(f"--control-value={CONTROL}", f"--propensity={json.dumps(JOB['propensity'])}"),
        *(f"--outcomes={json.dumps(outcome)}" for outcome in OUTCOMES),
    ]
    study = as_json(*arguments)["study"]
    assert (study["arms"], study["worthwhile"]) == (list(ARMS), 0.2)
    assert [own["weight"] for own in study["outcomes"]] == [1, 0.5, 0]
    assert f"40 in {HIGH}" in intact(*arguments).stdout
    intact(*arguments, "--outcome=pain", status=2)
