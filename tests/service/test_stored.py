"""Checkpoints and databases of every format must open, and give the answers recorded with them."""

import asyncio
import gzip
import json

import pytest

from intact_models import METHODS, Estimator, VerdictRule
from intact_service.access.keys import ALL_SCOPES, Caller
from intact_service.registry import transfer
from intact_service.registry.agreement import check_agreement, outline
from intact_service.service import Service
from intact_service.settings import Settings
from intact_service.startup import migrate
from tests.service.stored import ROOT, TODAY
from tests.service.test_storage import assert_migrated

every_format = pytest.mark.parametrize("folder", sorted(ROOT.glob("*")), ids=lambda f: f.name)


def assert_same(answers, recorded):
    assert len({answer["basis"] for answer in recorded}) == 2
    for answer, expected in zip(answers, recorded, strict=True):
        assert answer["basis"] == expected["basis"]
        for field in "mu0", "mu1", "cate", "mu0_interval", "mu1_interval", "cate_interval":
            assert answer[field] == pytest.approx(expected[field], abs=1e-3)


def test_todays_format_is_stored():
    assert {file.stem for file in TODAY.glob("*.intact")} == set(METHODS), "see stored.py"


@every_format
def test_stored_exports(folder):
    stored = json.loads((folder / "answers.json").read_text())
    columns = {name: [row[name] for row in stored["records"]] for name in stored["records"][0]}
    for method, recorded in stored["answers"].items():
        file = folder / f"{method}.intact"
        with file.open("rb") as opened:
            version = transfer.read_file(opened, Settings())[0].version
        study, estimator = version.study, Estimator.load(file)
        assert (version.name, study.arms) == (method, [study.control_value, study.treated_value])
        assert sum(study.arm_rows.values()) == study.rows
        assert study.part(study.outcome, study.treated_value) == study
        check_agreement(outline(estimator.question_), study, version.report)
        assert_same(estimator.predict(columns).to_records(), recorded)


@every_format
def test_stored_database(folder, tmp_path):
    stored = json.loads((folder / "answers.json").read_text())
    (tmp_path / "intact.db").write_bytes(gzip.decompress((folder / "intact.db.gz").read_bytes()))
    migrate(settings := Settings(data_dir=tmp_path, database_url=None))
    service = Service(settings)
    assert_migrated(service.db)
    for method, recorded in stored["answers"].items():
        resident = asyncio.run(service.models.get(method))
        assert_same(resident.answer(stored["records"], Caller("", ALL_SCOPES), False), recorded)
    service.seen.flush()
    service.db.engine.dispose()


@pytest.mark.parametrize("folder", sorted(ROOT.glob("checkpoint-1-*")), ids=lambda f: f.name)
def test_the_first_format_gets_the_fixes_that_need_no_refit(folder):
    stored = json.loads((folder / "answers.json").read_text())
    with (folder / "intact_vae.intact").open("rb") as file:
        manifest, checkpoint = transfer.read_file(file, Settings())
    model, report = Estimator.restore(checkpoint), manifest.version.report
    prediction = model.predict_encoded(model.schema_.encode_records(stored["records"]))
    seen = prediction.to_records(VerdictRule.of(report))[1]
    assert seen["own_effect"] == pytest.approx(stored["answers"]["intact_vae"][1]["cate"], abs=1e-9)
    assert seen["cate"] == seen["prior"]["cate"] != seen["own_effect"]
    assert (seen["favoured_arm"], seen["favoured_by"]) == ("treated", "study_average")
    assert model.predict_patient("SIM-0001").own_effect == seen["own_effect"]
    assert report.overlap.conditional_imbalance is model.metrics_["conditional_imbalance"] is None
    assert "confidence limit" in report.sensitivity.explanation
