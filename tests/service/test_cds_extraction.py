from datetime import UTC, datetime

import pytest

from intact_service.cds.extraction import ckd_epi_2021, extract
from intact_service.cds.mapping import Mapping
from intact_service.cds.prefetch import Prefetch
from intact_service.problems import Problem
from tests.service.charts import LOINC, SNOMED, bundle, chart, condition, days_ago, observation

HBA1C = {"source": "observation", "codes": [f"{LOINC}|4548-4"], "unit": "mmol/mol"}
HBA1C |= {"within_days": 365}
DIABETES = {"source": "condition", "codes": [f"{SNOMED}|44054006"]}
NEXT_PAGE = [{"relation": "next", "url": "page-2"}]


def read(source, now=None, **given):
    mapping = Mapping(model="m", title="t", covariates={"x": source})
    prefetch = Prefetch(chart(**given), mapping.prefetch_templates(), "p1")
    return extract(mapping, prefetch, now or datetime.now(UTC))["x"]


def outcome(severity):
    return {"resourceType": "OperationOutcome", "issue": [{"severity": severity}]}


def hba1c(value, unit="mmol/mol", **fields):
    return observation("4548-4", value, unit, **fields)


def test_a_unit_is_converted_only_as_the_mapping_declares():
    in_percent = bundle(hba1c(7, "%"))
    undeclared = read(HBA1C, x=in_percent)
    assert undeclared.value is None
    assert "is not in mmol/mol" in undeclared.note
    declared = HBA1C | {"conversions": {"%": {"factor": 10.929, "offset": -23.5}}}
    assert read(declared, x=in_percent).value == pytest.approx(53, abs=0.01)


@pytest.mark.parametrize(
    ("fields", "passed_over"),
    [
        ({"status": "preliminary"}, True),
        ({"unit": "%"}, True),
        ({"unit": None}, True),
        ({"valueQuantity": {"value": 99, "unit": "mmol/mol", "comparator": ">"}}, True),
        ({"valueQuantity": {"value": 99}}, True),
        ({"modifierExtension": [{"url": "urn:x"}]}, True),
        ({"status": "entered-in-error"}, False),
        ({"days": -30}, False),
        ({"effectiveDateTime": None}, False),
        ({"code": {"coding": [{"system": "urn:local", "code": "4548-4"}]}}, False),
    ],
)
def test_the_latest_usable_result_is_taken_in_any_order(fields, passed_over):
    results = [hba1c(40, days=200), hba1c(99, **{"days": 5} | fields), hba1c(50, days=100)]
    for ordered in results, results[::-1]:
        reading = read(HBA1C, x=bundle(*ordered))
        assert (reading.value, reading.doubtful) == (50, passed_over)
        assert days_ago(100) in reading.note


def test_times_are_compared_across_zones_and_forms():
    day = days_ago(3)
    earlier = hba1c(40, effectiveDateTime=f"{day}T12:00:00+09:00")
    later = hba1c(50, effectiveDateTime=None, effectivePeriod={"start": f"{day}T08:00:00Z"})
    assert read(HBA1C, x=bundle(earlier, later)).value == 50


@pytest.mark.parametrize(
    "given",
    [
        None,
        bundle(),
        {"resourceType": "Bundle", "total": 0},
        bundle(hba1c(50, days=400)),
        bundle(hba1c(50), hba1c(60)),
        bundle(hba1c(50), hba1c(60, effectiveDateTime=f"{days_ago(10)}T09:00:00Z")),
    ],
)
def test_no_result_an_old_one_and_two_that_disagree_are_missing(given):
    assert read(HBA1C, x=given).value is None


@pytest.mark.parametrize(
    ("given", "value"),
    [
        (bundle(condition("44054006")), True),
        (bundle(condition("44054006", "resolved"), condition("44054006", "recurrence")), True),
        (bundle(condition("44054006"), link=NEXT_PAGE), True),
        (bundle(condition("15777000")), False),
        (bundle(condition("44054006", "resolved")), False),
        (bundle(condition("44054006", verification="refuted")), False),
        (bundle(condition("44054006", verification="provisional")), None),
        (bundle(condition("15777000"), link=NEXT_PAGE), None),
        (bundle(condition("15777000"), total=40), None),
        (bundle(condition("15777000"), outcome("warning"), total=1), False),
        (bundle(condition("15777000"), outcome("warning"), total=2), None),
        (bundle(condition("15777000"), outcome("error")), None),
        (bundle(condition("E11.9", system="http://hl7.org/fhir/sid/icd-10-cm")), None),
        (bundle(), None),
        (None, None),
    ],
)
def test_a_condition_is_present_absent_or_unknown(given, value):
    assert read(DIABETES, conditions=given).value is value


def test_a_mapping_may_take_no_conditions_as_absence():
    assert read(DIABETES | {"empty_is_absent": True}, conditions=None).value is False


@pytest.mark.parametrize(
    ("born", "age"),
    [("1960-06-15", 60), ("1960-06-16", 59), ("1960-05", 60), ("1960-06", None), ("1960", None)],
)
def test_age_is_in_completed_years_and_never_guessed(born, age):
    patient = {"resourceType": "Patient", "birthDate": born}
    now = datetime(2020, 6, 15, tzinfo=UTC)
    assert read({"source": "age"}, now, patient=patient).value == age


@pytest.mark.parametrize(
    ("creatinine", "age", "female", "egfr"),
    [(0.9, 18, False, 127), (0.7, 18, True, 128), (1.5, 90, False, 44), (0.5, 90, True, 89)],
)
def test_ckd_epi_2021(creatinine, age, female, egfr):
    assert round(ckd_epi_2021(creatinine, age, female)) == egfr


@pytest.mark.parametrize(
    ("given", "field"),
    [
        (bundle(hba1c(50, subject={"reference": "Patient/MARKED"})), "prefetch.x"),
        (
            bundle(hba1c(50, effectiveDateTime="MARKED")),
            "prefetch.x.entry.0.resource.effectiveDateTime",
        ),
        (bundle(hba1c("MARKED")), "prefetch.x.entry.0.resource.valueQuantity.value"),
        ({"resourceType": "MARKED"}, "prefetch.x"),
    ],
)
def test_a_bad_resource_is_refused_by_its_place_and_not_repeated(given, field):
    with pytest.raises(Problem) as caught:
        read(HBA1C, x=given)
    assert (caught.value.status, caught.value.faults[0].field) == (422, field)
    assert "MARKED" not in str(caught.value)
