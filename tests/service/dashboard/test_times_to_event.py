"""Censored times, competing events and missing outcomes, on pages, cards and the command line."""

import html
import os
import re
import subprocess
import sys
from urllib.parse import urlencode

import numpy as np
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from intact_models import Report
from intact_service.cds.cards import effect_card
from intact_service.dashboard.curves import study_charts
from intact_service.demo.cohort import COLUMNS, NEW_PATIENT, simulate_cohort
from intact_service.predictions.resident import Evidence
from intact_service.registry.schemas import Version
from intact_service.wording.answers import Wording
from tests.service.charts import MAPPING, chart, hook_request
from tests.service.dashboard.conftest import new_key
from tests.service.dashboard.test_pages_in_browser import assert_shows, enter, press
from tests.service.harness import QUICK

DRUG, RIVAL = "<i>drug</i>", "</svg><u>*died*</u>"
RISK = "risk of stroke within five years"
RESTRICTED = "ean time free of stroke and of competing events, up to five years"
FORM = {f"x.{name}": value for name, value in NEW_PATIENT.items()}


@pytest.fixture(scope="module")
def strokes(site):
    """The drug prevents strokes, and brings on the deaths that compete with them."""
    rng, records = np.random.default_rng(0), simulate_cohort(900)
    for row in records:
        treated = rng.random() < 0.5
        means = {
            "stroke": 6000 if treated else 2000,
            RIVAL: 3000 if treated else 9000,
            "left": 7000,
        }
        days, status = min((round(rng.exponential(mean)), end) for end, mean in means.items())
        row |= {"arm": DRUG if treated else "placebo", "days": days, "status": status}
        if rng.random() < 0.08:
            row |= {"days": None, "status": None}
    job = {"treatment": "arm", "treated_value": DRUG, "propensity": 0.5, "outcome": "days"}
    job |= {"status_column": "status", "event_value": "stroke", "censored_value": "left"}
    columns = {name: COLUMNS[name] for name in COLUMNS if name in NEW_PATIENT}
    columns["days"] = {"unit": "days"}
    site.train(name="strokes", records=records, columns=columns, horizon=1826, **job, **QUICK)
    return "/models/strokes"


@pytest.fixture(scope="module")
def answer(site, strokes):
    return site.effect("strokes", NEW_PATIENT | {"curves": True}).json()


@pytest.fixture
def report(site, strokes):
    return site.http.get(f"/v1{strokes}/report").json()


def text_of(markup):
    assert "<i>" not in markup
    assert "<u>" not in markup
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def assert_tells(text, answer):
    """The horizon, every measure in each arm, and frequencies that add up."""
    risk, restricted, competing = (
        [measure["arms"][arm]["estimate"] for arm in ("placebo", DRUG)]
        for measure in answer["estimates"]
    )
    for part in RISK, RESTRICTED, "Treatment also changes competing events", RIVAL:
        assert part in text
    assert "risk of days" not in text
    for figure in *(f"{days:,.0f}" for days in restricted), *(f"{100 * r:.1f}" for r in competing):
        assert figure in text
    sentence = re.search("Of 100 patients like this one.*?neither in [^.]*", text)[0]
    counts = np.array(re.findall(r"\d+", sentence)[1:], int).reshape(3, 2)
    assert counts[0].tolist() == [round(100 * value) for value in risk]
    assert counts.sum(0).tolist() == [100, 100]


def test_a_patients_page_has_every_measure_and_both_curves(visit, strokes, answer):
    page = visit("predict").submit(f"{strokes}/patient", FORM).text
    assert_tells(text := text_of(page), answer)
    assert "arm's average shape" in text
    lines = re.findall(r'<polyline class="line (\w+)" points="([^"]*)"', page)
    assert [style for style, _ in lines] == ["control", "treated"] * 2
    heights = [float(point.split(",")[1]) for _, points in lines for point in points.split()]
    arms = [curve["arms"][arm] for curve in answer["curves"] for arm in ("placebo", DRUG)]
    risks = [risk for arm in arms for risk in arm["estimate"]]
    assert np.corrcoef(heights, risks)[0, 1] == pytest.approx(-1, abs=1e-5)


def test_a_look_up_and_a_frame_have_the_curves(visit, site, strokes):
    path = site.http.post(f"/v1{strokes}/embed-tokens", json={}).json()["path"]
    framed = visit().get(f"{path}?{urlencode(NEW_PATIENT)}")
    found = visit("predict", "cohort").submit(f"{strokes}/look-up", {"patient_id": "SIM-0001"})
    for page in framed, found:
        assert page.text.count('<svg class="plot"') == 2
        assert RESTRICTED in text_of(page.text)


def test_the_report_has_follow_up_every_measure_and_the_missing(visit, strokes, report):
    analyst = visit("predict")
    text, arms = text_of(analyst.get(f"{strokes}/report").text), report["follow_up"]["arms"]
    for arm in arms:
        assert " ".join([arm["arm"], *map(str, arm["at_risk"])]) in text
    rows = report["rows"]
    for part in (
        f"Censored {arms[0]['censored']} {arms[1]['censored']}",
        f"placebo {rows['missing_outcome']['control']} of {rows['control']}",
        report["tipping_point"]["explanation"],
        "Adjusted risk of stroke",
        "Aalen-Johansen risk of a competing event",
        "Calibration at the horizon",
        "Horizon 1,826 days",
    ):
        assert part in text
    assert text.count(f"Average effects of {DRUG} on the") == 3
    assert "is a censored time" not in text
    assert RISK in text_of(analyst.get("/").text)
    assert RESTRICTED in text_of(analyst.get(f"{strokes}/versions").text)


def test_a_curve_joins_across_hidden_points(site, strokes, report):
    control, treated = (arm["curves"][0] for arm in report["follow_up"]["arms"])
    control["adjusted"][3] = None
    treated["adjusted"] = [None] * len(treated["adjusted"])
    study = Version.model_validate(site.http.get(f"/v1{strokes}").json()).study
    drawn = study_charts(Report.model_validate(report), Wording(study))[0]
    [line] = [mark["points"] for tag, mark in drawn.plot.marks if tag == "polyline"]
    assert len(line.split()) == len(list(filter(None, control["adjusted"])))
    assert drawn.hidden == [DRUG]


def test_a_card_has_the_horizon_and_every_measure(site, strokes):
    site.http.put(
        "/v1/cds-mappings/strokes", json=MAPPING | {"model": "strokes"}
    ).raise_for_status()
    called = site.http.post("/cds-services/strokes-patient-view", json=hook_request(chart()))
    [card] = called.json()["cards"]
    assert (RISK in card["summary"], card["indicator"]) == (True, "warning")
    detail = MarkdownIt().enable("table").render(card["detail"])
    assert_tells(text_of(detail), card["extension"]["intact"]["prediction"])


@pytest.mark.parametrize("length", [1, 20, 60, 300])
def test_a_summary_keeps_its_horizon_however_long_the_names(site, strokes, answer, length):
    version = site.http.get(f"/v1{strokes}").json()
    version["study"]["event_values"] = ["x" * length]
    own = answer | {"verdict": "lower", "favoured_arm": "treated", "favoured_by": "patient"}
    summary = effect_card("T", Evidence(Version(**version), None, None), {}, own).summary
    assert len(summary) < 140
    assert re.search(r"within five years.*interval", summary)
    if length == 1:
        assert f"{answer['mu1']:.1%} against {answer['mu0']:.1%}" in summary


def test_the_command_shows_every_measure_and_the_curves(site, strokes, answer, report):
    def run(*arguments):
        access = {"INTACT_URL": site.url, "INTACT_KEY": new_key(site, "predict")}
        command = [sys.executable, "-m", "intact_service", *arguments]
        return " ".join(
            subprocess.check_output(command, env=os.environ | access, text=True).split()
        )

    text = run("predict", "strokes", "--curves", *(f"{k}={v}" for k, v in NEW_PATIENT.items()))
    assert_tells(text, answer)
    assert f"1,826 {100 * answer['mu0']:.1f} " in text
    text = run("report", "strokes")
    for part in RISK, RESTRICTED, "At risk", "Aalen-Johansen", "Without an outcome", "Tipping":
        assert part in text
    assert text.count("All patients (ATE)") == 3


def test_the_pages_fit_a_phone_and_print(page, strokes, answer):
    page.set_viewport_size({"width": 390, "height": 900})
    page.goto(f"{strokes}/patient")
    enter(page, NEW_PATIENT)
    press(page, "Estimate")
    assert_shows(page, answer, 100)
    page.get_by_text("The curves as a table").first.click()
    expect(page.get_by_role("row", name=f"1,826 {100 * answer['mu0']:.1f}")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.goto(f"{strokes}/report")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.emulate_media(media="print")
    expect(page.get_by_role("img", name="in each arm, up to five years")).to_have_count(4)
    expect(page.get_by_text("Numbers at risk")).to_be_visible()
