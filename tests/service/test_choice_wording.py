"""Verdicts on several arms or outcomes, and on what is worthwhile, from answers written by hand."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from intact_models import Intervals, VerdictRule
from intact_models.answers.choice import Choice
from intact_service.cds.cards import effect_card
from intact_service.dashboard.rendering import render
from intact_service.predictions.resident import Evidence
from intact_service.registry.schemas import StudyDesign
from intact_service.wording.answers import Wording
from intact_service.wording.choices import ChoiceWording
from intact_service.wording.side_by_side import panels
from intact_service.wording.verdicts import flag_notices

OUTCOMES = "stroke", "bleed"


def design(arms, outcomes=OUTCOMES, better=False, weight=None, **fields):
    coding = {"outcome_type": "binary", "event_value": "1", "non_event_value": "0"}
    listed = [
        coding | {"outcome": o, "higher_is_better": better, "weight": weight} for o in outcomes
    ]
    roles = dict.fromkeys(("id_column", "cluster_column", "weight_column", "propensity"))
    named = {"treatment": "arm", "control_value": arms[0], "treated_value": arms[1], "arms": arms}
    sizes = {"rows": 900, "treated_rows": 300, "arm_rows": dict.fromkeys(arms, 300)}
    return StudyDesign(
        **listed[0], **roles, **named, **sizes, rows_left_out={}, outcomes=listed, **fields
    )


def told(effects, unsupported=(), failed=(), averages=None, better=False, weight=None):
    """From each arm's effects on the two risks, whose standard errors are 0.01."""
    arms = ["none", *effects]
    own = Intervals.normal(
        values := np.array(list(effects.values())).T, np.full(values.shape, 0.01)
    )
    choice = Choice(
        outcomes=OUTCOMES,
        signs=None if better is None else -np.ones(2),
        weights=np.full(2, weight) if weight else None,
        worthwhile=0,
        trusted=np.array([[arm not in failed for arm in effects]] * 2),
        by_patient=np.full(values.shape, averages is None),
        effects_differ=np.zeros(values.shape, bool),
        averages=Intervals(own.table + (averages or 0)),
        outcome_correlations=np.eye(2),
        arm_correlations=np.full((len(arms), len(arms)), 0.5),
    )
    supported = np.array([[arm not in unsupported for arm in arms]])
    chosen = choice.choose(Intervals(own.table[None]), supported)

    def keyed(labels, table):
        return {
            a: {"estimate": c[0], "interval": c[1:]}
            for a, c in zip(labels, table.tolist(), strict=True)
        }

    names = ["control", "treated"] if len(arms) == 2 else arms
    answer = {
        "verdict": chosen.verdicts[0],
        "favoured_arm": [*names, "uncertain"][chosen.arms[0]],
        "favoured_by": "patient" if averages is None else "study_average",
        "flags": ["no_support"] * bool(unsupported),
        "flagged_arms": {"no_support": list(unsupported)},
        "verdicts": {
            name: dict(zip(effects, row, strict=True))
            for name, row in zip(OUTCOMES, chosen.directions[0], strict=True)
        },
        "estimates": [
            {"outcome": name, "measure": "risk", "effects": keyed(effects, table)}
            | {"arms": keyed(arms, 0.3 + np.vstack([[0, -0.02, 0.02], table]))}
            for name, table in zip(OUTCOMES, own.table, strict=True)
        ],
    }
    if weight:
        answer["net_benefit"] = keyed(effects, choice.net_benefit(own).table)
    rule = replace(VerdictRule(better), choice=choice)
    return ChoiceWording(design(arms, better=better, weight=weight), rule, answer), rule


def summary(study, rule, answer):
    version = SimpleNamespace(study=study, model="m:1", description="")
    return effect_card("Title", Evidence(version, None, rule), {}, answer).summary


GOOD, NIL, MIXED, BAD = (-0.1, 0), (0, 0), (-0.2, 0.1), (0.1, 0)
AMONG = ", of the arms that can be compared"


@pytest.mark.parametrize(
    ("effects", "case", "headline", "reason"),
    [
        ({"A": NIL, "B": GOOD}, {}, "The estimate favours B", "It clearly beats none and A"),
        ({"A": GOOD}, {}, "The estimate favours A", "A has a lower risk of stroke."),
        ({"A": BAD}, {}, "The estimate favours none", "A has a higher risk of stroke."),
        ({"A": NIL, "uncertain": GOOD}, {}, "The estimate favours uncertain", ""),
        ({"A": NIL, "uncertain": NIL}, {}, "No arm is clearly best", "each of the others"),
        ({"A": GOOD, "B": GOOD}, {}, "A and B each beat none, but no arm is clearly best", ""),
        ({"A": NIL, "B": MIXED}, {}, "No arm is clearly best: there is a trade-off", "Weights"),
        ({"A": NIL, "B": MIXED}, {"weight": 1}, "The estimate favours B", "in net benefit"),
        ({"A": NIL, "B": GOOD}, {"averages": 0.01}, "The study's average favours B", "averages"),
        ({"A": GOOD}, {"better": None}, "The arms are compared, but not ranked", "a lower risk"),
        (
            {"A": GOOD, "B": GOOD},
            {"unsupported": ["B"]},
            f"The estimate favours A{AMONG}",
            "Left out of the choice: B, for lack of patients like this one.",
        ),
        (
            {"A": GOOD, "B": NIL, "C": GOOD},
            {"unsupported": ["none"], "failed": ["C"]},
            f"The estimate favours A{AMONG}",
            "none, for lack of patients like this one; C, because the study's evidence",
        ),
        (
            {"A": GOOD, "B": NIL},
            {"unsupported": ["none", "B"]},
            "The study cannot answer for this patient",
            "No arm is named",
        ),
        ({"A": GOOD}, {"failed": ["A"]}, "This model cannot support a conclusion", "No arm"),
    ],
)
def test_a_choice_is_told_in_a_sentence(effects, case, headline, reason):
    choice, rule = told(effects, **case)
    assert choice.headline == headline
    assert reason in " ".join(choice.reasons)
    assert headline in summary(choice.study, rule, choice.answer)


def test_a_mark_that_rests_on_the_average_shows_that_average():
    choice, _ = told({"A": NIL, "B": NIL}, averages=-0.1, unsupported=["B"], weight=1)
    stroke, _, net = panels(choice)
    assert [cell.mark for cell in stroke.cells] == ["", "Benefit on average", "Withheld"]
    assert (stroke.cells[1].effect.value, stroke.cells[1].average.value) == ("0.0", "−10.0")
    assert (net.cells[1].average.value, net.cells[2].mark) == ("+0.200", "Withheld")
    [(_, title, meaning)] = flag_notices(choice.answer, choice.arms)
    assert (title, "that arm" in meaning) == ("No comparable patients with B", True)


def test_the_net_benefit_that_decides_mixes_own_effects_with_averages():
    choice, rule = told({"A": GOOD}, averages=0.03, weight=1)
    mixed = replace(rule, choice=replace(rule.choice, by_patient=np.array([[True], [False]])))
    net = panels(ChoiceWording(choice.study, mixed, choice.answer | {"favoured_by": "patient"}))[-1]
    assert net.columns["Using those averages"][1].startswith("+0.070")


def test_ten_arms_stand_in_rows():
    choice, _ = told({f"<i>{place}": GOOD if place == 4 else NIL for place in range(9)})
    page = SimpleNamespace(
        answer=choice.answer | {"basis": "forest"},
        choice=choice,
        report=None,
        has_curves=False,
        drivers=[],
    )
    version = SimpleNamespace(model="m:1", study=choice.study)
    parts = SimpleNamespace(failures=lambda notices: "")
    html = render("answer_choice", page=page, version=version, words=choice.primary, parts=parts)
    rows = re.findall(r'<tr class="favoured">.*?</tr>', html, re.S)
    assert (html.count('<tr class="'), "<i>" in html) == (20, False)
    assert re.search(r"&lt;i&gt;4.*★.*20\.0.*−10\.0.*Benefit", rows[0], re.S)


@pytest.mark.parametrize("length", [1, 40, 70, 200])
def test_a_summary_never_favours_an_arm_without_its_harm(length):
    choice, rule = told({"A": NIL, (name := "B" * length): MIXED}, weight=1)
    text = summary(choice.study, rule, choice.answer)
    assert len(text) < 140
    assert (name in text) == ("bleed" in text or "harm" in text) == (length < 200)


@pytest.mark.parametrize(
    ("interval", "headline", "reason"),
    [
        ((-0.04, -0.01), "Any benefit of A is too small to be worthwhile", "so none is favoured"),
        (
            (-0.09, -0.02),
            "Not clear whether A is worthwhile for this patient",
            "includes the least",
        ),
        ((-0.09, -0.06), "The estimate favours A", "worthwhile, 5 percentage points."),
        ((0.01, 0.04), "The estimate favours none", "That is a harm."),
    ],
)
def test_a_threshold_rewords_the_verdict(interval, headline, reason):
    study, rule = design(["none", "A"], ["stroke"], worthwhile=0.05), VerdictRule(False, (), True)
    rule = replace(rule, worthwhile=0.05)
    verdicts = rule.verdicts([interval], [False])
    answer = {"verdict": verdicts[0], "favoured_arm": rule.favoured_arms(verdicts)[0], "flags": []}
    answer |= {"favoured_by": "patient", "cate": sum(interval) / 2, "cate_interval": interval}
    answer |= {"mu0": 0.3, "mu1": 0.2, "mu0_interval": (0.2, 0.4), "mu1_interval": (0.1, 0.3)}
    words = Wording(study)
    assert words.headline(answer) == headline
    assert reason in (told := words.reason(answer, None))
    assert "no effect" not in told
    assert summary(study, rule, answer).startswith(headline)
