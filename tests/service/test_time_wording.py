"""How an event, a horizon and frequencies are put into words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intact_service.cli.display import wording_of
from intact_service.wording.frequencies import Hundred, gap_in_100
from intact_service.wording.measures import competing_notices
from intact_service.wording.phrases import followed
from intact_service.wording.times import Timing


def timing(horizon=1826, unit="days", status="death", events=("1",), competing=()):
    return Timing("time", unit, horizon, status, events, ("0",), competing)


@pytest.mark.parametrize(
    ("horizon", "unit", "text"),
    [
        (1826, "days", "within five years"),
        (1825, "Days", "within five years"),
        (366, "d", "within one year"),
        (1800, "days", "within 1,800 days"),
        (1, "days", "within 1 day"),
        (60, "months", "within five years"),
        (18, "months", "within 18 months"),
        (12, "years", "within 12 years"),
        (2.5, "years", "within 2.5 years"),
        (365, "hours", "within 365 hours"),
        (60, "m", "within 60 m"),
        (1826, "", "by time = 1,826"),
    ],
)
def test_a_horizon_is_in_years_only_where_its_unit_makes_it_so(horizon, unit, text):
    assert timing(horizon, unit).within == text


@pytest.mark.parametrize(
    ("status", "events", "competing", "name"),
    [
        ("heart_attack", ["1"], [], "heart attack"),
        ("death", ["1"], ["2"], "death = 1"),
        ("status", ["D1"], [], "status = D1"),
        ("cens", ["1"], [], "cens = 1"),
        ("status", ["1", "2"], [], "status = 1 or 2"),
        ("first_event", ["recurrence"], ["death"], "recurrence"),
        ("relapse_status", ["present"], [], "relapse status = present"),
        ("status", ["dead - stroke"], ["dead - other"], "“dead - stroke”"),
        ("status", [f"dead of cause {n}" for n in range(9)], [], "status other than 0"),
        ("status", [f"dead of cause {n}" for n in range(9)], ["x"], "status = one of 9 values"),
    ],
)
def test_an_event_is_named_from_its_status(status, events, competing, name):
    assert timing(status=status, events=events, competing=competing).event == name


@given(st.floats(0, 1), st.floats(0, 1))
def test_a_hundred_patients_stay_a_hundred(risk, share):
    hundred = Hundred.of(risk, (1 - risk) * share)
    assert min(*hundred, hundred.neither) >= 0
    assert hundred.competing == pytest.approx(100 * (1 - risk) * share, abs=1)


def test_rounding_keeps_figures_consistent():
    assert gap_in_100(0.344, 0.236) == "10 in 100"
    assert [followed(1, 0), followed(1, 5), followed(1, None)] == ["100%", "over 99%", "about 100%"]


@pytest.mark.parametrize(
    ("interval", "status", "where"),
    [
        ((-0.1, 0.1), "pass", None),
        ((0.01, 0.1), "pass", "this patient"),
        ((-0.1, 0.1), "warn", "the study"),
    ],
)
def test_a_change_in_competing_events_is_told(interval, status, where):
    study = {"treatment": "arm", "control_value": "a", "treated_value": "b", "measure": "risk"}
    study |= {"outcome": "time", "outcome_type": "time_to_event", "units": {}, "horizon": 5}
    study |= {"status_column": "status", "event_values": ["1"], "censored_values": ["0"]}
    words = wording_of(study | {"competing_values": ["2"]})
    answer = {
        "estimates": [{"measure": "competing_risk", "effects": {"b": {"interval": interval}}}]
    }
    notices = competing_notices(words, answer, [{"name": "competing_events", "status": status}])
    assert [where in message for _, message in notices] == [True] * bool(where)
