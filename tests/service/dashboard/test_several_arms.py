"""Three arms and two outcomes of mixed kinds, on pages, cards and the command line."""

import re
from urllib.parse import quote, urlencode

import numpy as np
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect
from typer.testing import CliRunner

from intact_service.cli import app
from intact_service.demo.cohort import COLUMNS, NEW_PATIENT, simulate_cohort
from tests.service.charts import MAPPING, chart, hook_request
from tests.service.dashboard.conftest import new_key
from tests.service.dashboard.test_pages_in_browser import enter, press
from tests.service.dashboard.test_times_to_event import FORM, RISK, text_of

LOW, HIGH, PAIN = "<i>low</i>", "*high*|", "</svg><u>pain</u>"
ARMS = "placebo", LOW, HIGH
WARY = {"weight.days": "1", f"weight.{quote(PAIN)}": "1"}
"""Weights by which the high dose's pain outweighs the strokes that it prevents."""


@pytest.fixture(scope="module")
def doses(site):
    """The high dose prevents strokes and hurts. The low one only eases pain."""
    rng, records = np.random.default_rng(0), simulate_cohort(600)
    for place, row in enumerate(records):
        arm = place % 3
        days, end = rng.exponential((1500, 1500, 12000)[arm]), rng.exponential(9000)
        row |= {"arm": ARMS[arm], "days": round(min(days, end)), "stroke": int(days < end)}
        row[PAIN] = rng.normal((5, 4, 7)[arm])
    stroke = {"outcome": "days", "status_column": "stroke", "event_value": 1, "horizon": 1826}
    outcomes = [stroke | {"weight": 30}, {"outcome": PAIN, "weight": 1}]
    site.train(
        name="doses",
        records=records,
        treatment="arm",
        treated_value=None,
        control_value="placebo",
        outcome=None,
        higher_is_better=None,
        outcomes=[own | {"higher_is_better": False} for own in outcomes],
        columns={n: COLUMNS[n] for n in COLUMNS if n in NEW_PATIENT} | {"days": {"unit": "days"}},
        method="causal_forest",
        options={"trees": 200},
    )
    return "/models/doses"


@pytest.fixture(scope="module")
def answer(site, doses):
    return site.effect("doses").json()


@pytest.fixture(scope="module")
def report(site, doses):
    return site.http.get(f"/v1{doses}/report").json()


def assert_tells(text, answer):
    """The verdict, the benefit beside the harm, and every arm's risk in the arm's own place."""
    assert answer["favoured_arm"] == HIGH
    assert f"favours {HIGH}" in text
    assert f"{HIGH} has a lower {RISK} and a higher {PAIN}" in text
    for arm, risk in answer["estimates"][0]["arms"].items():
        assert re.search(rf"{re.escape(arm)} (★ )?{100 * risk['estimate']:.1f}\b", text)
    for part in "Benefit", "Harm", "Net benefit", "30 for one event", "ean time free of stroke":
        assert part in text


def test_a_patients_page_and_frame_set_the_arms_side_by_side(visit, site, doses, answer):
    path = site.http.post(f"/v1{doses}/embed-tokens", json={}).json()["path"]
    framed = visit().get(f"{path}?{urlencode(NEW_PATIENT)}")
    for page in visit("predict").submit(f"{doses}/patient", FORM), framed:
        assert_tells(text_of(page.text), answer)
        assert len(set(re.findall(r'<polyline class="([^"]*)"', page.text))) == 3
    weighed = NEW_PATIENT | {"weight.days": 1, f"weight.{PAIN}": 1}
    assert f"favours {LOW}" in text_of(visit().get(f"{path}?{urlencode(weighed)}").text)


@pytest.mark.parametrize(
    ("view", "fields"), [("patient", FORM), ("look-up", {"patient_id": "SIM-0001"})]
)
def test_a_patients_own_weights_decide_or_are_refused(visit, doses, view, fields):
    clinician, path = visit("predict", "cohort"), f"{doses}/{view}"
    text = text_of(clinician.submit(path, fields | WARY).text)
    assert f"favours {LOW}" in text
    assert "This patient's weights" in text
    for wrong in (
        {"weight.days": ""},
        {"weight.days": "-1"},
        {"weight.days": "inf"},
        dict.fromkeys(WARY, "0"),
    ):
        refusal = clinician.submit(path, fields | WARY | wrong)
        assert (refusal.status_code, "favours" in refusal.text) == (422, False)


def test_the_report_sums_up_and_leads_to_each_part(visit, doses, report):
    analyst = visit("predict")
    page = analyst.get(f"{doses}/report").text
    assert f"{HIGH} +{report['net_benefit'][HIGH]['estimate']:.1f} " in text_of(page)
    assert re.findall(r'href="\?part=(\d)"', page) == ["1", "2", "3", "4"]
    strokes, pain = (analyst.get(f"{doses}/report?part={part}").text for part in (1, 3))
    ate = report["average_effects"]["ate"]["estimate"]
    assert f"The effect of {HIGH} , against placebo , on {RISK}" in text_of(strokes)
    assert f"Average effect −{-100 * ate:.1f} " in text_of(strokes)
    assert f"Treatment arm: {HIGH} against placebo Outcome {PAIN}" in text_of(pain)
    # The regime is the part's own: fewer strokes, and more pain.
    assert [set(re.findall(r'"cell (up|down)', page)) for page in (strokes, pain)] == [
        {"down"},
        {"up"},
    ]
    assert analyst.get(f"{doses}/report?part=5").status_code == 404
    for path in "/", f"{doses}/versions":
        text = text_of(analyst.get(path).text)
        assert f"{' and '.join(list(report['net_benefit']))} against placebo" in text
        assert f"{RISK} and {PAIN}" in text


def test_a_card_names_the_arm_with_its_harm(site, doses):
    site.http.put("/v1/cds-mappings/doses", json=MAPPING | {"model": "doses"}).raise_for_status()
    called = site.http.post("/cds-services/doses-patient-view", json=hook_request(chart()))
    [card] = called.json()["cards"]
    assert re.search(f"favours {re.escape(HIGH)}.*{PAIN}", card["summary"])
    assert not card.get("suggestions")
    detail = MarkdownIt().enable("table").render(card["detail"])
    assert_tells(text_of(detail), card["extension"]["intact"]["prediction"])


def test_the_command_takes_weights_and_shows_each_part(site, doses, answer):
    access = {"INTACT_URL": site.url, "INTACT_KEY": new_key(site, "predict")}

    def run(*arguments):
        return " ".join(CliRunner().invoke(app, arguments, env=access).stdout.split())

    values = [f"{name}={value}" for name, value in NEW_PATIENT.items()]
    text = run("predict", "doses", "--curves", "--weight=days=30", f"--weight={PAIN}=2", *values)
    assert_tells(text, answer)
    assert "This patient's weights" in text
    assert "risk of stroke over time" in text
    text = run("report", "doses")
    assert "Net benefit" in text
    assert f"Part 3. {PAIN}: {HIGH} against placebo" in text
    assert f"arm = {HIGH} against placebo on {PAIN}" in run("report", "doses", "--part=3")


def test_the_pages_fit_a_phone(page, doses):
    page.set_viewport_size({"width": 390, "height": 900})
    page.goto(f"{doses}/patient")
    enter(page, NEW_PATIENT)
    page.get_by_role("group", name="What matters").get_by_label("Risk of stroke").fill("1")
    press(page, "Estimate")
    expect(page.locator(".headline")).to_contain_text(f"favours {LOW}")
    boxes = page.get_by_role("group", name=RISK).get_by_role("listitem").all()
    assert len({box.bounding_box()["y"] for box in boxes}) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.goto(f"{doses}/report")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("link", name=f"{PAIN}: {LOW} against placebo").click()
    press(page, "Draw")
    expect(page.get_by_role("heading", name=f"{PAIN}: {LOW} against placebo")).to_be_visible()
