"""Export, import, deletion and the audit trail."""

import hashlib
import io
import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from intact_models import CausalForest
from intact_models.storage.checkpoint import pack, unpack
from intact_service.demo.cohort import NEW_PATIENT
from tests.service.harness import QUICK

PART = "model.safetensors"


@pytest.fixture(scope="module")
def forest(server):
    return server.train(**QUICK)["model"]


def export(server, ref, **arguments):
    return server.http.get(f"/v1/models/{ref}/export", **arguments)


def members(file):
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def forged(files, change):
    """The file with its model changed, and every checksum made right."""
    header, arrays = unpack(files[PART])
    change(header, arrays := {name: array.copy() for name, array in arrays.items()})
    part, manifest = pack(header, arrays), json.loads(files["version.json"])
    manifest["sha256"]["model"] = hashlib.sha256(part).hexdigest()
    return zipped(files | {PART: part, "version.json": json.dumps(manifest)})


def trail(server, **query):
    return server.http.get("/v1/audit", params=query).json()["items"][::-1]


def test_an_imported_version_answers_as_the_exported_one(server, model, cohort):
    file = export(server, model, params={"patients": True})
    assert file.headers["intact-patient-data"] == "included"
    imported = server.http.post("/v1/models/import?name=copy", content=file.content).json()
    original = server.http.get(f"/v1/models/{model}").json()
    differ = {field for field in original if original[field] != imported[field]}
    assert differ == {"model", "name", "created_at", "job_id", "imported_from"}
    assert imported["imported_from"]["job_id"] == original["job_id"]
    for record in NEW_PATIENT, cohort[0]:
        expected = server.effect(model, record).json() | {"model": "copy:1"}
        assert server.effect("copy", record).json() == expected
    assert trail(server, subject="copy")[0]["action"] == "version.import"


def test_an_export_leaves_out_single_patients_and_says_so(server, forest, cohort, tmp_path):
    trainer = server.headers_for("train")
    assert export(server, forest, params={"patients": True}, headers=trainer).status_code == 403
    response = export(server, forest, headers=trainer)
    assert response.headers["intact-patient-data"] == "left out"
    files = members(response.content)
    assert set(files) == {"version.json", PART}
    manifest = json.loads(files["version.json"])
    assert "merged" in manifest["note"]
    assert manifest["note"] in manifest["version"]["warnings"]
    sizes = [array for name, array in unpack(files[PART])[1].items() if name.endswith(".sizes")]
    assert min(array.min() for array in sizes) == 5

    (path := tmp_path / "export").write_bytes(response.content)
    answer = CausalForest.load(path).predict({name: [cohort[0][name]] for name in NEW_PATIENT})
    low, high = server.effect(forest, cohort[0] | {"basis": "prior"}).json()["cate_interval"]
    assert answer.basis == ["forest"]
    assert low < answer.cate[0] < high


def test_a_bad_file_is_refused_and_adds_nothing(server, forest):
    file = export(server, forest).content
    files, manifest = members(file), json.loads(members(file)["version.json"])

    def astray(header, arrays):
        [name] = (name for name in arrays if name.endswith(".effect.nodes"))
        arrays[name][:, 0] = 2**30

    cases = [
        (b"", "damaged"),
        (file[:-100], "damaged"),
        (file[:9000] + bytes([file[9000] ^ 1]) + file[9001:], "damaged"),
        (zipped({PART: files[PART]}), "no version.json"),
        (zipped(files | {"version.json": "[]"}), "damaged"),
        (zipped(files | {"patients.safetensors": files[PART]}), "not those that were exported"),
        (zipped(files | {"version.json": json.dumps(manifest | {"file_format": 2})}), "Upgrade"),
        (forged(files, lambda header, arrays: header.update(format_version=99)), "format 99"),
        (forged(files, astray), "do not fit together"),
    ]
    for content, cause in cases:
        problem = server.http.post("/v1/models/import?name=refused", content=content).json()
        assert (problem["status"], problem["code"]) == (422, "unusable_checkpoint"), cause
        assert cause in problem["detail"]
    assert server.http.get("/v1/models/refused").status_code == 404


def test_a_damaged_version_is_refused_by_name(server, forest):
    name = server.train(**QUICK)["name"]
    with closing(sqlite3.connect(server.folder / "data/intact.db", timeout=30)) as db, db:
        parts = "SELECT blob_id FROM checkpoint_parts WHERE name = ? AND part = 'model'"
        db.execute(
            f"UPDATE blob_chunks SET data = substr(data, 2) WHERE blob_id = ({parts})", [name]
        )
    for response in server.effect(name), export(server, name):
        assert response.json()["code"] == "unusable_checkpoint"
        assert f"{name}:1 cannot be loaded. The checkpoint is damaged" in response.json()["detail"]
    assert server.effect(forest).status_code == 200


@pytest.mark.parametrize("at_once", [False, True])
def test_deleting_a_data_set_removes_its_rows_and_keeps_its_models(server, cohort, at_once):
    mark = f"erased-{at_once}-Zq7Xw9"
    job = server.train(records=[cohort[0] | {"patient_id": mark}, *cohort[1:]], **QUICK)
    model, dataset = job["model"], f"/v1/datasets/{job['dataset_id']}"

    def on_disk():
        files = (server.folder / "data").glob("intact.db*")
        return any(mark.encode() in file.read_bytes() for file in files)

    before = server.effect(model).json()
    assert on_disk()
    deleted = server.http.delete(dataset, params={"purge_patients": at_once}).json()
    assert not on_disk()
    assert server.http.get(dataset).status_code == 404
    assert (deleted["models"], deleted["with_patients"]) == ([model], [] if at_once else [model])
    if not at_once:
        assert "DELETE /v1/models/" in deleted["note"]
        assert server.effect(model).json() == before
        assert server.effect(model, cohort[0]).json()["basis"] == "out_of_bag"
        assert server.http.delete(f"/v1/models/{job['name']}/patients").status_code == 422
        assert server.http.delete(f"/v1/models/{model}/patients").status_code == 204
    assert server.effect(model, cohort[0]).json()["basis"] == "forest"
    assert server.http.get(f"/v1/models/{model}/patients/{mark}/effect").json()["code"] == "no_ids"
    assert not server.http.get(f"/v1/models/{model}").json()["has_patients"]
    low, high = before["cate_interval"]
    assert low < server.effect(model).json()["cate"] < high


def test_a_version_with_an_alias_cannot_be_deleted_and_a_number_is_not_reused(server):
    name = server.train(**QUICK)["name"]
    server.train(name=name, **QUICK)
    route = f"/v1/models/{name}"
    for ref in "", ":1", "@current":
        assert server.http.delete(route + ref).json()["code"] == "version_in_use"
    for version in 2, 1:
        server.http.put(f"{route}/aliases/current", json={"version": version})
    assert server.http.delete(f"{route}:2").status_code == 204
    assert server.effect(f"{name}:2").status_code == 404
    assert server.http.post(f"{route}/aliases/current/rollback").json()["code"] == "no_history"
    assert server.train(name=name, **QUICK)["model"] == f"{name}:3"


def test_the_trail_tells_who_did_what(server, cohort):
    key = server.http.post("/v1/keys", json={"name": "study", "scopes": ["admin"]}).json()
    headers = {"Authorization": f"Bearer {key['key']}"}

    def call(method, path, **arguments):
        response = server.http.request(method, f"/v1/{path}", headers=headers, **arguments)
        return response.raise_for_status()

    job = server.train(headers=headers, **QUICK)
    name, model, patient = job["name"], job["model"], cohort[0]["patient_id"]
    server.train(name=name, **QUICK)
    looked_up = call("GET", f"models/{name}/patients/{patient}/effect")
    call("GET", f"models/{name}/patients/{cohort[1]['patient_id']}/effect")
    call("POST", f"models/{name}/predict", json={"records": [*cohort[:3], NEW_PATIENT]})
    assert trail(server, subject=name, action="patient.seen")[0]["details"] == {"records": 3}
    call("GET", f"models/{name}/export")
    call("PUT", f"models/{name}/aliases/current", json={"version": 2})
    call("DELETE", f"models/{model}")
    call("DELETE", f"datasets/{job['dataset_id']}")

    entries = trail(server, key_id=key["id"])
    assert [(entry["action"], entry["subject"]) for entry in entries] == [
        ("dataset.upload", job["dataset_id"]),
        ("job.submit", job["id"]),
        ("patient.look_up", model),
        ("patient.look_up", model),
        ("patient.seen", model),
        ("version.export", model),
        ("alias.set", f"{name}@current"),
        ("version.delete", model),
        ("dataset.delete", job["dataset_id"]),
    ]
    assert {entry["key_name"] for entry in entries} == {"study"}
    assert f'"{patient}"' not in json.dumps(entries)
    [entry] = trail(server, subject=model, patient_id=patient)
    assert entry["request_id"] == looked_up.headers["x-request-id"]
    logged = json.loads(server.wait_for_output(f".*{entry['request_id']}.*")[0])
    assert (logged["key_id"], logged["status"]) == (key["id"], 200)
    assert logged["route"].startswith("/v1/models/{ref}/patients/")
