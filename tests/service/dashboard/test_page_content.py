"""What the pages say, where no browser is needed to tell."""

import html
import re

import pytest

from intact_models import Report
from intact_service.dashboard.report_charts import report_plots
from intact_service.demo.cohort import simulate_cohort
from intact_service.registry.schemas import StudyDesign
from intact_service.wording.answers import Wording
from intact_service.wording.figures import number
from intact_service.wording.frequencies import in_100
from intact_service.wording.phrases import spoken
from tests.service.harness import PATIENCE_SECONDS, QUICK


def words(control="no", treated="yes", **fields):
    study = {"treatment": "new_drug", "outcome": "pain", "outcome_type": "continuous", "units": {}}
    study |= {"control_value": control, "treated_value": treated, "event_value": None}
    return Wording(StudyDesign.model_construct(arms=[control, treated], **study | fields))


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (("no", "yes"), ("no new drug", "new drug")),
        (("yes", "no"), ("new drug = yes", "new drug = no")),
        (("2", "1"), ("new drug = 2", "new drug = 1")),
        (("placebo", "aspirin"), ("placebo", "aspirin")),
    ],
)
def test_arms_have_their_own_names(values, names):
    assert (words(*values).control, words(*values).treated) == names


@pytest.mark.parametrize(
    ("answer", "headline"),
    [
        ({}, "Lower pain with new drug"),
        ({"favoured_arm": "control"}, "The estimate favours no new drug"),
        ({"verdict": "unclear"}, "No clear difference for this patient"),
        ({"verdict": "withheld"}, "This model cannot support a conclusion"),
        (
            {"verdict": "withheld", "flags": ["no_support"]},
            "The study cannot answer for this patient",
        ),
        ({"favoured_by": "study_average"}, "Lower pain with new drug, on average"),
        (
            {"favoured_by": "study_average", "favoured_arm": "treated"},
            "The study's average favours new drug",
        ),
    ],
)
def test_a_headline_claims_no_more_than_the_answer(answer, headline):
    usual = {"verdict": "lower", "favoured_by": "patient", "flags": []}
    assert words().headline(usual | answer) == headline


def test_rounding_does_not_mislead():
    assert [in_100(risk) for risk in (0.001, 0.126, 0.999)] == [
        "under 1 in 100",
        "13 in 100",
        "over 99 in 100",
    ]
    assert words().span([0.03, 4.2]) == "0.03 to 4.20"
    assert words(outcome_type="binary").difference(-0.052, 1) == "−5.2 percentage points"
    assert number(-0.01, 1, signed=True) == "0.0"
    assert spoken("__wt_71__") == "__wt 71__"


def test_the_regime_has_the_models_effects_in_the_right_places(visit, site):
    text = visit("predict").get("/models/bp/report?x=systolic_bp&y=smoker").text
    cells = re.findall(r'class="cell (\w+)" points="([\d.]+),([\d.]+)', text)
    assert len(cells) == 32
    typical = site.http.get("/v1/models/bp/report").json()["typical_patient"]
    schema = site.http.get("/v1/models/bp").json()["input_schema"]["covariates"]
    [(low, high)] = [c["range"] for c in schema if c["name"] == "systolic_bp"]
    records = [
        typical | {"systolic_bp": low + (high - low) * (step + 0.5) / 16, "smoker": smoker}
        for step in range(16)
        for smoker in ("no", "yes")
    ]
    answers = site.http.post("/v1/models/bp/predict", json={"records": records}).json()
    drawn = sorted(cells, key=lambda cell: (float(cell[1]), -float(cell[2])))
    shades = [
        (answer["cate"], int(style[-1]) * (1 if style.startswith("up") else -1))
        for answer, (style, _, _) in zip(answers["predictions"], drawn, strict=True)
        if style != "unsupported"
    ]
    assert len({shade for _, shade in shades}) > 2
    assert all(cate * shade > 0 for cate, shade in shades)
    assert sorted(shades) == sorted(shades, key=lambda pair: (pair[1], pair[0]))


def test_a_small_arms_histogram_is_as_tall_as_a_large_ones(site):
    report = site.http.get("/v1/models/bp/report").json()
    report["rows"] |= {"treated": 50, "control": 5000}
    report["overlap"]["propensity"] = {"edges": [0, 1], "treated": [50], "control": [5000]}
    report = Report.model_validate({name: report[name] for name in Report.model_fields})
    plot = report_plots(report, words())["propensity"]
    bars = [mark["points"] for tag, mark in plot.marks if tag == "polygon"]
    ends = [float(points.rpartition(",")[2]) for points in bars]
    assert ends == [plot.down(1), plot.down(-1)]


def test_an_unreadable_file_names_its_cause_and_an_option_settles_it(visit):
    analyst, file = visit("train"), {"file": ("doses.csv", "dose;age\n1,234;60\n2,345;61\n")}
    refused = analyst.submit("/datasets", files=file)
    assert refused.status_code == 422
    assert re.search(r'role="alert">.*?<li>[^<]*decimal', refused.text, re.DOTALL)
    assert analyst.submit("/datasets", {"decimal": "comma"}, files=file).status_code == 303
    assert ">doses.csv</a>" in analyst.get("/datasets").text


def test_an_unknown_address_is_a_page_for_a_browser_and_a_problem_for_a_program(visit):
    visitor, browser = visit(), {"Accept": "text/html"}
    page = visitor.get("/modles", headers=browser)
    assert (page.status_code, "Go to the models" in page.text) == (404, True)
    assert visitor.get("/modles").json()["code"] == "not_found"
    assert visitor.get("/v1/modles", headers=browser).json()["code"] == "not_found"


def test_the_study_form_lists_its_problems_and_a_second_click_trains_once(visit, site):
    analyst = visit("train")
    url = f"/datasets/{site.http.get('/v1/models/bp').json()['dataset_id']}"
    text = analyst.submit(url, {"name": "once", "role.8": "outcome", "role.9": "outcome"}).text
    for problem in "role Treatment", "role Covariate", "Only one column can have the role Outcome":
        assert problem in text
    slips = {"role.1": "covariates", "bounds.1": "18-110", "propensity": "40%"}
    text = analyst.submit(url, slips).text
    assert re.search('(?s)as in 18 to 110.*between 0 and 1.*"faulty"><th scope="row">age', text)
    form = {"role.1": "covariates", "role.8": "treatment", "role.9": "outcome", "unit.9": "mmHg"}
    form |= {"name": "once", "method": "causal_forest", "propensity": "0,4", "action": "train"}
    [job] = {analyst.submit(url, form).headers["location"] for _ in range(2)}
    model = site.job(job.rpartition("/")[2], wait=PATIENCE_SECONDS)["model"]
    study = site.http.get(f"/v1/models/{model}").json()["study"]
    assert (study["propensity"], study["units"]) == (0.4, {"systolic_change": "mmHg"})
    assert "It takes two covariates" in visit("predict").get(f"/models/{model}/report").text


def test_the_study_form_says_what_it_cannot_hold_of_a_job(visit, site):
    job = site.train(cluster_column="patient_id", columns={"sex": {"missing": ["a, b"]}}, **QUICK)
    analyst, other = visit("train"), site.http.get("/v1/models/bp").json()["dataset_id"]
    text = analyst.get(f"/datasets/{job['dataset_id']}?job={job['id']}").text
    for part in "also had the role Patient id", "held a comma", '"cluster_column" selected':
        assert part in text
    assert analyst.get(f"/datasets/{other}?job={job['id']}").status_code == 404


def test_a_models_address_opens_its_report_with_one_row_for_two_levels(visit):
    text = visit("predict").get("/models/bp", follow_redirects=True).text
    table = re.search("(?s)Patients at baseline.*?</table>", text)[0]
    assert re.findall(r"sex = \w", table) == ["sex = M"]


def test_the_request_that_the_versions_page_shows_is_answered(visit, site):
    path = re.search(r"GET (\S+)", visit("predict").get("/models/bp/versions").text)[1]
    answer = site.http.get(html.unescape(path), headers=site.headers_for("predict"))
    assert answer.json()["model"] == "bp:1"


def test_an_evaluation_has_a_report_page(visit, site):
    body = {"records": simulate_cohort(150, seed=1)}
    job = site.http.post("/v1/models/bp/evaluations", json=body).json()
    assert site.job(job["id"], wait=PATIENCE_SECONDS)["status"] == "succeeded"
    path = f"/models/bp:1/report?evaluation={job['id']}"
    assert path in visit("train").get(f"/jobs/{job['id']}").text
    assert re.search("(?s)An evaluation on other data.*<b>150</b>", visit("train").get(path).text)
    assert visit("predict").get(path).status_code == 403
