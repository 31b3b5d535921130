import re
import sqlite3
from contextlib import closing

import pytest

JSON = {"Content-Type": "application/json"}
BROKEN_FORM = {"Content-Type": "multipart/form-data; boundary=x"}


@pytest.mark.parametrize(
    ("method", "url", "arguments", "status", "code"),
    [
        ("GET", "/nowhere", {}, 404, "not_found"),
        ("DELETE", "/v1/jobs", {}, 405, "method_not_allowed"),
        ("GET", "/v1/jobs/%00", {}, 404, "not_found"),
        ("GET", "/v1/jobs/a?wait=nan", {}, 422, "greater_than_equal"),
        ("GET", "/v1/models/a:b", {}, 404, "not_found"),
        ("GET", "/v1/models?limit=0", {}, 422, "greater_than_equal"),
        ("POST", "/v1/jobs", {"content": "{}"}, 415, "unsupported_media_type"),
        ("POST", "/v1/jobs", {"content": "{", "headers": JSON}, 422, "invalid_json"),
        ("POST", "/v1/jobs", {"content": "[" * 10**5, "headers": JSON}, 422, "invalid_json"),
        ("POST", "/v1/jobs", {"json": {}}, 422, "missing"),
        ("POST", "/v1/datasets", {"files": {"other": b"a,b"}}, 422, "missing_file"),
        ("POST", "/v1/datasets", {"content": "junk", "headers": BROKEN_FORM}, 400, "bad_request"),
        ("POST", "/v1/datasets", {"content": b"1" * (2**20 + 1)}, 413, "too_large"),
        ("POST", "/v1/datasets", {"files": {"file": b"1" * 2**20}}, 413, "too_large"),
        ("POST", "/v1/datasets", {"content": iter([b"1" * 2**19] * 3)}, 413, "too_large"),
        ("POST", "/v1/models/a/predict", {"json": {"records": [{}] * 501}}, 413, "too_large"),
    ],
)
def test_errors_are_problems(server, method, url, arguments, status, code):
    response = server.http.request(method, url, **arguments)
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (response.status_code, problem["status"], problem["code"]) == (status, status, code)


def test_a_crash_does_not_cost_the_caller_its_next_request(server):
    dataset = server.http.post("/v1/datasets", content="a,b\n1,2\n").json()["id"]
    with closing(sqlite3.connect(server.folder / "data" / "intact.db", 30)) as database, database:
        database.execute("UPDATE datasets SET columns = '[1]' WHERE id = ?", [dataset])
    crash = server.http.get(f"/v1/datasets/{dataset}")
    assert server.http.delete(f"/v1/datasets/{dataset}").status_code == 200
    assert (crash.json()["code"], crash.headers["connection"]) == ("internal_error", "close")


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_health_needs_no_key(server, path):
    assert server.http.get(path, headers={"Authorization": ""}).status_code == 200


def test_the_reference_loads_from_the_service_alone(server):
    links = re.findall(r'(?:src|href)="(.*?)"', server.http.get("/docs").text)
    assert len(links) >= 2
    for link in links:
        assert re.match(r"/\w", link)
        assert server.http.get(link).status_code == 200
    document = server.http.get("/openapi.json")
    used = set(re.findall(r'"#/components/schemas/(.*?)"', document.text))
    assert used <= set(document.json()["components"]["schemas"])


@pytest.mark.parametrize("form", ["content", "files"])
def test_upload(server, form):
    data = b"age,sex,smoker\n61,F,yes\n,M,no\n"
    response = server.http.post(
        "/v1/datasets", **{form: {"file": data} if form == "files" else data}
    )
    assert response.status_code == 201
    dataset = response.json()
    assert dataset["rows"] == 2
    assert dataset["columns"] == [
        {"name": "age", "type": "numeric", "missing": 1},
        {"name": "sex", "type": "categorical", "missing": 0},
        {"name": "smoker", "type": "boolean", "missing": 0},
    ]
    assert server.http.get(f"/v1/datasets/{dataset['id']}").json() == dataset
    assert server.http.get("/v1/datasets?limit=1").json()["items"] == [dataset]
