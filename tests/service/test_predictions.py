import pytest

from intact_service.demo.cohort import NEW_PATIENT, STUDY
from intact_service.predictions.schemas import ModelPrediction


def numbers(answer):
    return [answer["mu0"], answer["mu1"], answer["cate"], *answer["cate_interval"]]


@pytest.fixture
def effect(server, model):
    return lambda record, **more: server.http.get(
        f"/v1/models/{model}/effect", params=record, **more
    )


@pytest.fixture
def seen(cohort):
    return {name: cohort[0][name] for name in STUDY["covariates"]}


def test_an_unseen_patient_is_answered_from_the_prior(effect, model):
    response = effect(NEW_PATIENT)
    answer = response.json()
    optional = {"prior", "own_effect", "cate_se", "contributions", "flagged_values"}
    optional |= {"estimates", "curves", "verdicts", "net_benefit"}
    assert set(answer) == set(ModelPrediction.model_fields) - optional
    assert (answer["model"], answer["basis"], answer["flags"]) == (f"{model}:1", "prior", [])
    assert answer["cate"] == pytest.approx(answer["mu1"] - answer["mu0"])
    assert answer["cate_interval"][0] < answer["cate"] < answer["cate_interval"][1] < 0
    assert response.headers["cache-control"] == "no-store"


def test_a_seen_patient_is_answered_from_the_posterior(server, model, effect, seen, cohort):
    answer = effect(seen).json()
    assert answer["basis"] == "posterior"
    by_id = server.http.get(f"/v1/models/{model}/patients/{cohort[0]['patient_id']}/effect")
    assert by_id.json() == answer
    as_unseen = effect(seen | {"basis": "prior"}).json()
    assert as_unseen["basis"] == "prior"
    assert numbers(as_unseen) == pytest.approx(numbers(answer["prior"]), rel=1e-4)


def test_without_the_cohort_scope_nobody_is_seen(server, effect, seen):
    answer = effect(seen, headers=server.headers_for("predict")).json()
    assert answer == effect(seen | {"basis": "prior"}).json()


@pytest.mark.parametrize("copies", [1, 20])
def test_a_batch_keeps_its_order_around_refused_records(server, model, effect, seen, copies):
    ageless = {name: value for name, value in seen.items() if name != "age"}
    records = [ageless, NEW_PATIENT, seen | {"sex": "X"}, seen, seen | {"age": 650}] * copies
    answers = server.http.post(f"/v1/models/{model}/predict", json={"records": records}).json()
    assert len(answers["predictions"]) == len(records)
    absent, new, unknown, known, far = answers["predictions"][-5:]
    assert [(a["error"]["code"], a["error"]["field"]) for a in (absent, unknown, far)] == [
        ("missing_field", "age"),
        ("unknown_category", "sex"),
        ("out_of_range", "age"),
    ]
    assert numbers(new) == pytest.approx(numbers(effect(NEW_PATIENT).json()), rel=1e-4)
    assert numbers(known) == numbers(effect(seen).json())


@pytest.mark.parametrize("records", [[], [{}]])
def test_a_batch_with_nothing_to_answer(server, model, records):
    response = server.http.post(f"/v1/models/{model}/predict", json={"records": records})
    assert [list(answer) for answer in response.json()["predictions"]] == [["error"]] * len(records)


@pytest.mark.parametrize(("field", "value"), [("age", 40), ("basis", "posterior")])
def test_an_unclear_query_is_refused(effect, field, value):
    response = effect([*NEW_PATIENT.items(), (field, value)])
    assert (response.status_code, response.json()["field"]) == (422, field)
