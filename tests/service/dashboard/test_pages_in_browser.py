"""The dashboard as its users meet it, in Chromium."""

import csv
import re
from urllib.parse import quote, urlencode

import numpy as np
import pytest
from playwright.sync_api import expect

from intact_service.demo.cohort import NEW_PATIENT
from intact_service.studies.cautions import CAUTIONS
from tests.service.harness import QUICK

HTML = '<img src=x onerror="alert(1)">'
MARKDOWN = "**dose** [a](b) {{ 7*7 }}"
LEVEL, DRUG, EVENT = "</option><script>alert(2)</script>", "<i>drug</i>", "</svg><u>stroke</u>"
INJECTED = "main img, main script, main i, main u"


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def assert_shows(view, answer, factor=1):
    """Both outcomes and the effect, with their intervals, are the API's to the digits shown."""
    expect(view.locator(".outcome")).to_have_count(3)
    for tile, name in zip(view.locator(".outcome").all(), ("mu0", "mu1", "cate"), strict=True):
        texts = [
            tile.locator("b").inner_text(),
            *tile.locator(".nowrap").inner_text().split(" to "),
        ]
        for text, value in zip(texts, [answer[name], *answer[f"{name}_interval"]], strict=True):
            rounding = 0.5001 * 10 ** -len(text.partition(".")[2])
            assert float(text.replace("−", "-")) == pytest.approx(factor * value, abs=rounding)


def enter(view, record):
    for name, value in record.items():
        field = view.locator(f'[name="x.{quote(name)}"]')
        is_list = field.evaluate("field => field.tagName") == "SELECT"
        field.select_option(str(value)) if is_list else field.fill(str(value))


def test_from_a_file_to_a_patients_risks(page, site, tmp_path):
    """The arms have names, the effect is nil, and the columns and levels look like markup."""
    rng, file = np.random.default_rng(0), tmp_path / "study.csv"
    columns = {
        HTML: rng.normal(60, 10, 400).round(),
        MARKDOWN: rng.choice([LEVEL, "_plain_"], 400),
        "coded": rng.choice([0, 1], 400),
        "arm": rng.choice([DRUG, "placebo"], 400),
        EVENT: rng.choice(["yes", "no"], 400, p=[0.3, 0.7]),
    }
    with file.open("w", newline="") as opened:
        csv.writer(opened).writerows([columns, *zip(*columns.values(), strict=True)])
    page.get_by_role("link", name="Train a model").click()
    page.get_by_label("Study file").set_input_files(file)
    press(page, "Upload")
    for text in *CAUTIONS, HTML, MARKDOWN:
        expect(page.locator("main")).to_contain_text(text)

    page.get_by_label("Role of arm").select_option("Treatment")
    page.get_by_label(f"Role of {EVENT}").select_option("Outcome")
    page.get_by_role("button", name="Use the remaining columns").click()
    page.get_by_label("Model name").fill("trial")
    page.locator("[name=method]").select_option("causal_forest")
    press(page, "Check the study")
    expect(page.get_by_role("alert")).to_contain_text(re.compile(f"{DRUG}.*treated_value"))
    page.locator("[name=treated_value]").fill(DRUG)
    press(page, "Check the study")
    treated = (columns["arm"] == DRUG).sum()
    expect(page.get_by_role("status")).to_contain_text(f"{DRUG}: {treated} patients")
    expect(page.locator(INJECTED)).to_have_count(0)
    press(page, "Train this study")

    page.get_by_role("link", name="Read the evidence").click()  # it appears without a reload
    assumed = page.locator(".card", has_text="assumed to precede treatment").get_by_role("listitem")
    expect(assumed).to_have_text(sorted([HTML, MARKDOWN, "coded"]))
    page.get_by_label("Across").select_option(HTML)
    page.locator("[name=y]").select_option(MARKDOWN)
    press(page, "Draw")
    expect(page.locator("#regime .cell")).to_have_count(16 * 2)
    expect(page.locator(INJECTED)).to_have_count(0)

    page.get_by_role("link", name="New patient").click()
    enter(page, record := {HTML: 61, MARKDOWN: LEVEL, "coded": 1})
    press(page, "Estimate")
    answer = site.effect("trial", record | {"basis": "prior"}).json()
    assert_shows(page, answer, factor=100)
    for text in (
        "No clear difference",
        "has not been shown to tell patients apart",
        f"risk of {EVENT}",
    ):
        expect(page.locator(".answer")).to_contain_text(text)
    expect(page.locator(".answer")).not_to_contain_text("favours")
    count = round(100 * answer["mu1"])
    expect(page.locator(".outcome.treated")).to_contain_text(
        re.compile(f"{DRUG}.*{count} in", re.S)
    )
    expect(page.locator(".hundred .treated")).to_have_count(count)
    expect(page.locator(INJECTED)).to_have_count(0)


def test_a_second_version_starts_from_the_study_of_the_first(page, site):
    columns = {
        "age": {"unit": "years", "missing": ["999", "-1"], "bounds": [18, 110.5]},
        "egfr": {"type": "numeric"},
        "sex": {"type": "categorical", "match_case": True},
    }
    site.train(name="again", columns=columns, propensity=0.55, treated_value="no", seed=3, **QUICK)
    page.goto("/models/again/versions")
    page.get_by_role("link", name="Train another version").click()
    expect(page.locator("[name$='.folds']")).to_be_hidden()
    trees = page.locator("[name$='.trees']")
    expect(trees).to_have_value("100")
    trees.fill("5")
    press(page, "Train")
    expect(page.locator(".faulty input")).to_have_value("5")
    trees.fill("120")
    press(page, "Train")
    expect(page.locator("main")).to_contain_text("again:2 is trained")
    first, second = (site.http.get(f"/v1/models/again:{n}").json() for n in (1, 2))
    for field in "study", "input_schema", "description", "seed", "method", "data_hash":
        assert second[field] == first[field], field
    assert second["options"] == first["options"] | {"trees": 120}


def test_the_progress_bar_follows_a_job_until_it_is_cancelled(page, site):
    slow = site.submit(options={"preset": "paper"}).json()
    page.goto(f"/jobs/{slow['id']}")
    shown = page.get_by_role("progressbar").evaluate("bar => bar.value")
    expect(page.get_by_role("progressbar")).not_to_have_js_property("value", shown)
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel the job").click()
    expect(page.locator("h1")).to_contain_text("Cancelled")
    assert site.job(slow["id"])["status"] == "cancelled"


def test_a_patient_by_keyboard_alone(page, site):
    page.goto("/models/bp/patient")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # skips to the content
    for name in sorted(NEW_PATIENT):
        page.keyboard.press("Tab")
        page.keyboard.type(str(NEW_PATIENT[name]))
    with page.expect_navigation():
        page.keyboard.press("Enter")
    answer = site.effect("bp").json()
    assert_shows(page, answer)
    assert answer["favoured_arm"] == "treated"
    expect(page.get_by_role("heading", name="favours second drug")).to_be_focused()
    expect(page.locator(".drivers")).to_contain_text("systolic bp 162")
    assert "?" not in page.url


def test_changed_wrong_and_unusual_values(page):
    page.goto("/models/bp/patient")
    page.get_by_role("button", name="Fill in a typical patient").click()
    enter(page, {"age": 97})
    press(page, "Estimate")
    expect(page.locator(".answer")).to_contain_text("Outside the study's range")
    enter(page, {"age": 650, "bmi": "heavy"})
    expect(page.locator(".answer")).to_have_js_property("inert", True)
    press(page, "Estimate")
    expect(page.locator(".wrong")).to_contain_text(["must lie between", "must be a number"])
    expect(page.get_by_label("age")).to_be_focused()
    expect(page.locator(".answer")).to_have_count(0)


def test_a_look_up_has_the_prior_beside_the_posterior(page, site):
    page.goto("/models/bp/look-up")
    page.get_by_label("patient id").fill("SIM-0007")
    press(page, "Look up")
    [entry] = site.http.get("/v1/audit?subject=bp:1&patient_id=SIM-0007").json()["items"]
    assert entry["key_name"] == "test"
    answer = site.http.get("/v1/models/bp/patients/SIM-0007/effect").json()
    assert_shows(page, answer)
    prior = page.get_by_role("row", name="Prior: from").locator("td").last.inner_text()
    assert float(prior.split()[0].replace("−", "-")) == pytest.approx(answer["prior"]["cate"], 0.1)
    page.get_by_label("patient id").fill("nobody")
    press(page, "Look up")
    expect(page.get_by_role("alert")).to_contain_text("not trained on a patient with this id")


def test_promotion_and_rollback(page, site):
    for seed in 0, 1:
        site.train(name="twice", seed=seed, **QUICK)
    page.goto("/models/twice/versions")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("button", name="Promote version 2").click()
    assert site.effect("twice").json()["model"] == "twice:1"
    page.on("dialog", lambda dialog: dialog.accept())
    for button, model in ("Promote version 2", "twice:2"), ("Roll back to version 1", "twice:1"):
        press(page, button)
        assert site.effect("twice").json()["model"] == model
    page.goto("/models/twice:2/patient")
    expect(page.locator("h1")).to_contain_text("Not the current version")


def test_the_report_prints_as_a_model_card(page, site):
    page.goto("/models/bp/report")
    page.emulate_media(media="print")
    for check in site.http.get("/v1/models/bp/report").json()["checks"]:
        expect(page.locator(".checks")).to_contain_text(check["message"])
    assert page.locator("svg.plot:visible").count() >= 8
    expect(page.get_by_text("Model card", exact=True)).to_be_visible()
    expect(page.locator("nav:visible, button:visible, select:visible")).to_have_count(0)
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 5


@pytest.mark.parametrize("width", [390, 768])
def test_pages_fit_a_phone_and_a_tablet_and_name_their_controls(page, site, width):
    page.set_viewport_size({"width": width, "height": 1024})
    dataset = site.http.get("/v1/models/bp").json()["dataset_id"]
    views = [f"/models/bp/{view}" for view in ("report", "patient", "look-up", "versions")]
    for path in "/", "/jobs", "/datasets", f"/datasets/{dataset}", *views:
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        labels = page.locator("tbody th").evaluate_all("all => all.map(one => one.offsetWidth)")
        assert min(labels, default=width) >= 50, path
        unnamed = page.locator("input:not([type=hidden]), select, textarea").evaluate_all(
            "all => all.filter(one => !one.labels.length && !one.ariaLabel).map(one => one.name)"
        )
        assert not unnamed


def test_only_a_listed_site_can_embed_the_patient_page(stranger, site, ward):
    path = site.http.post("/v1/models/bp/embed-tokens", json={}).json()["path"]
    source = quote(f"{site.url}{path}?{urlencode(NEW_PATIENT)}")
    stranger.goto(f"http://localhost:{ward}/?{source}")
    frame = stranger.frame_locator("iframe")
    assert_shows(frame, site.effect("bp").json())
    frame.get_by_text("The patient's values").click()
    enter(frame, {"systolic_bp": 180})
    frame.get_by_role("button", name="Estimate").click()
    expect(frame.locator(".drivers")).to_contain_text("systolic bp 180")
    assert_shows(frame, site.effect("bp", NEW_PATIENT | {"systolic_bp": 180}).json())
    assert not stranger.context.cookies()

    with stranger.expect_console_message(lambda message: "frame-ancestors" in message.text):
        stranger.goto(f"http://127.0.0.1:{ward}/?{source}")
    expect(stranger.frame_locator("iframe").locator(".answer")).to_have_count(0)
