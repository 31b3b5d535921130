"""What the report's page says of patients without an outcome, in today's reports and older ones."""

from intact_models import Report
from intact_service.dashboard.rendering import render
from intact_service.dashboard.report_charts import report_plots
from intact_service.registry.schemas import Version
from intact_service.wording.studies import StudyWording
from tests.service.dashboard.test_times_to_event import text_of


def page_of(site, rows, **parts):
    """The page of `bp`, with these in place of the parts that earlier releases lacked."""
    stored = site.http.get("/v1/models/bp/report").json()
    del stored["comparisons"], stored["follow_up"], stored["tipping_point"]
    del stored["rows"]["missing_outcome"]
    report = Report.model_validate(stored | parts | {"rows": stored["rows"] | rows})
    version = Version.model_validate(site.http.get("/v1/models/bp").json())
    study = StudyWording(version.study)
    words = study.primary
    drawn = {"plots": report_plots(report, words), "baseline": [], "training_plots": {}}
    visit = {"scopes": (), "form_token": "", "evaluation": "", "regime": None, "part": 0}
    visit |= {"study": study, "design": version.study, "assumptions": report.assumptions}
    return text_of(
        render("report/page", version=version, report=report, words=words, **drawn, **visit)
    )


def test_an_older_report_says_that_they_were_left_out(site):
    left_out = {"reason": "missing_outcome", "control": 12, "treated": None, "unknown": 0}
    text = page_of(site, {"left_out": [left_out]})
    assert "Left out Missing outcome: treated suppressed, control 12" in text
    assert text.count("All patients (ATE)") == 1
    for part in "Over time", "tipping point", "stay in the study":
        assert part not in text


def test_a_continuous_outcome_has_its_tipping_point_in_its_unit(site):
    tipping = {"shift": 40, "shift_for_interval": 30, "explanation": "It would vanish."}
    tipping |= {"control_alone": -90, "treated_alone": None}
    rows = {"missing_outcome": {"control": None, "treated": 0}}
    text = page_of(site, rows, tipping_point=tipping)
    assert "no second drug suppressed second drug 0 of" in text
    assert "vanish. If only those with no second drug differed, it would take −90 mmHg." in text
    assert text.count("If only those") == 1
