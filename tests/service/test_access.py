import asyncio
import itertools
import json
import logging
import re
import stat

import pytest

from intact_service.access.keys import Keyring
from intact_service.api import ROUTERS
from intact_service.demo.cohort import NEW_PATIENT, STUDY
from intact_service.logs import JsonLines
from intact_service.problems import Problem, StartupError
from intact_service.settings import Settings
from intact_service.startup import migrate
from intact_service.storage.database import Database
from tests.service.harness import QUICK

ALLOWED = {
    "predictions": {"predict"},
    "patient_effect": {"cohort"},
    "data sets": {"train"},
    "jobs": {"train"},
    "models": {"train"},
    "list_models": {"predict", "cohort", "train"},
    "get_model": {"predict", "cohort", "train"},
    "evidence": {"train"},
    "get_report": {"predict", "cohort", "train"},
    "deletion": {"train"},
    "CDS Hooks": {"predict"},
    "CDS mappings": {"train"},
    "keys": set(),
    "audit": set(),
}
"""Who may call an operation besides an admin: by its id, or else by its tag."""
PUBLIC = {"/", "/healthz", "/readyz", "/metrics"}
ROUTES = [(method, r) for router in ROUTERS for r in router.routes for method in sorted(r.methods)]
"""Every route, be it in the OpenAPI document or not."""


def fill(route, values, otherwise):
    return re.sub(r"\{(\w+).*?\}", lambda match: values.get(match[1], otherwise), route.path)


def test_the_walks_miss_no_documented_route(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    documented = {(method.upper(), path) for path in paths for method in paths[path]}
    assert documented <= {(method, route.path_format) for method, route in ROUTES}


def test_every_route_checks_the_key_and_its_scope(server):
    keys = {scope: server.headers_for(scope) for scope in ("predict", "cohort", "train", "admin")}
    for method, route in ROUTES:
        if route.path in PUBLIC:
            continue
        url = fill(route, {}, "absent")
        allowed = ALLOWED[route.name if route.name in ALLOWED else route.tags[0]] | {"admin"}
        for header in "", "Bearer wrong", "Basic YTpi":
            response = server.http.request(method, url, headers={"Authorization": header})
            assert response.status_code == 401, url
            assert response.headers["www-authenticate"] == "Bearer"
        for scope, headers in keys.items():
            status = server.http.request(method, url, headers=headers).status_code
            assert status < 500
            assert (status == 403) == (scope not in allowed), (method, url, scope)


def test_a_revoked_key_stops_working(server):
    made = server.http.post("/v1/keys", json={"name": "ward", "scopes": ["predict"]}).json()
    headers = {"Authorization": f"Bearer {made['key']}"}
    assert server.http.get("/v1/models", headers=headers).status_code == 200
    assert server.http.delete(f"/v1/keys/{made['id']}").status_code == 204
    assert server.http.get("/v1/models", headers=headers).status_code == 401
    assert made["key"] not in server.http.get("/v1/keys").text


def test_the_data_folder_is_private_and_the_database_holds_no_key(server):
    data = server.folder / "data"
    for path in data, *data.iterdir():
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    key = (data / "admin.key").read_text().strip()
    assert not any(key.encode() in path.read_bytes() for path in data.glob("intact.db*"))
    assert key not in server.output


def marked_bodies(cohort, word, number):
    """Bodies that suit some route, or nearly do, or none."""
    records = [NEW_PATIENT | {"age": value} for value in (word, number, [word])]
    records.append(NEW_PATIENT | {"sex": word, "note": word})
    for record in records:
        yield {"json": {"records": [record]}}
        yield {"json": STUDY | QUICK | {"name": "walked", "records": [cohort[0] | record, *cohort]}}
    yield from ({"json": body} for body in (records, records[0], {"records": records[0]}, word))
    yield {"content": f'{{"records": [{word}', "headers": {"Content-Type": "application/json"}}
    header = ",".join(NEW_PATIENT)
    for file in f'a,b\n1,"{word}\n', f"a,b\n1,2\n{word},{number},3\n", f"{header}\n{word},{number}":
        yield from ({"content": file}, {"files": {"file": (f"{word}.csv", file)}})
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    yield {"content": f"--x\r\n{word}\r\n{number}", "headers": form}


def test_no_route_puts_patient_values_or_keys_in_logs_metrics_or_errors(server, cohort):
    word, number, wrong_key = "MARKED+VALUE", 918273645, "intact_MARKED_KEY"
    key = server.headers_for("admin")["Authorization"]
    patients = [r | {"patient_id": f"{word}{i or ''}"} for i, r in enumerate(cohort)]
    job = server.train(records=patients, **QUICK)
    real = {"ref": job["model"], "name": job["name"], "dataset_id": job["dataset_id"]}
    queries = [NEW_PATIENT | {"age": number}, NEW_PATIENT | {"sex": word, "patient_id": word}]
    queries.append(dict.fromkeys(["key", "limit", "wait", "basis", "format"], wrong_key))
    headers = dict.fromkeys(["User-Agent", "Referer", "Origin", "Cookie", "X-Request-ID"], word)

    told, statuses = [], set()
    for method, route in sorted(ROUTES, key=lambda pair: pair[0] == "DELETE"):
        requests = [{"params": query} for query in queries]
        requests.append({"headers": {"Authorization": f"Bearer {wrong_key}"}})
        if method not in ("GET", "DELETE"):
            requests += marked_bodies(cohort, word, number)
        urls = {fill(route, values, word) for values in (real, {})}
        for url, request in itertools.product(sorted(urls), requests):
            request |= {"headers": {"Authorization": key} | headers | request.get("headers", {})}
            response = server.http.request(method, url, **request)
            statuses.add(response.status_code)
            if response.status_code == 202:
                told.append(json.dumps(server.job(response.json()["id"], wait=200)["error"]))
            if response.is_error or '"error":{' in response.text:
                told.append(response.text + str(response.headers))
    told.append(server.http.request("MARKED", f"/{word}").text)
    told += [server.http.get(path).text for path in ("/metrics", "/v1/audit?limit=1000")]

    assert {200, 202, 401, 404, 415, 422} <= statuses
    assert max(statuses) < 500
    assert "/v1/models/{ref}/effect" in server.output
    for text in *told, server.output:
        assert not re.search(f"MARKED|{number}|9.18273|{key.split()[1]}", text, re.IGNORECASE)


def test_a_logged_exception_shows_its_place_but_not_its_message():
    value = "MARKED-VALUE"
    with pytest.raises(ValueError, match=value) as caught:
        float(value)
    record = logging.makeLogRecord({"exc_info": (caught.type, caught.value, caught.tb)})
    logged = JsonLines().format(record)
    assert "float(value)" in logged
    assert "ValueError" in logged
    assert value not in logged


def test_nothing_blank_stands_for_the_admin_key(tmp_path):
    migrate(settings := Settings(data_dir=tmp_path, database_url=None, admin_key=None))
    db = Database(settings)
    with pytest.raises(Problem, match="unknown"):
        asyncio.run(Keyring(db, settings).by_digest(""))
    with pytest.raises(StartupError, match="blank"):
        Keyring(db, Settings(admin_key=" "))
    db.engine.dispose()
