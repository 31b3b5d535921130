"""`intact report`."""

from typing import Any

import typer

from intact_service.cli import display
from intact_service.cli.display import say
from intact_service.cli.follow_up import show_follow_up
from intact_service.cli.session import Ref, Session, connected
from intact_service.wording.figures import Figures
from intact_service.wording.phrases import AVERAGES, VERDICTS, spoken, with_unit

app = typer.Typer()
SHOWN_DRIVERS = 5


@app.command()
@connected
def report(session: Session, ref: Ref) -> None:
    """Summarise the evidence for a model. With --json, give all of it."""
    whole = session.client.report(ref)
    session.give(whole, lambda _: _show(whole, session.client.model(whole["model"])["study"]))


def _show(report: dict[str, Any], study: dict[str, Any]) -> None:
    rows = report["rows"]
    say(f"{report['model']} ({report['method']}): {display.comparison(study)}")
    say(f"{rows['used']:,} rows: {rows['treated']:,} treated and {rows['control']:,} controls")
    words = display.wording_of(study)
    if missing := rows.get("missing_outcome"):
        treated, control = (display.count(missing[arm]) for arm in ("treated", "control"))
        say(f"Without an outcome, and kept in the study: treated {treated}, controls {control}")
    say()
    if len(comparisons := report.get("comparisons", ())) < 2:
        _show_averages(report["average_effects"], words)
    else:
        for comparison in comparisons:
            own = words.about(comparison["measure"])
            arm = words.arms[comparison["arm"]]
            say(f"The effect of {arm} on the {own.outcome}. {own.meaning}".strip())
            _show_averages(comparison["average_effects"], own)
    if follow_up := report.get("follow_up"):
        show_follow_up(follow_up, words)
        say()
        say(f"For the {words.outcome}:")
    say(report["heterogeneity"]["verdict"])
    drivers = report["drivers"]["importance"][:SHOWN_DRIVERS]
    if report["heterogeneity"]["detected"] and drivers:
        shares = ", ".join(f"{d['covariate']} {d['share']:.0%}" for d in drivers)
        say(f"What the predicted effects vary with: {shares}")
    if (sensitivity := report["sensitivity"]) and sensitivity["explanation"]:
        say(sensitivity["explanation"])
    if tipping := report.get("tipping_point"):
        say(f"Tipping point: {tipping['explanation']}")
    say()
    checks = (
        [spoken(check["name"]).capitalize(), VERDICTS[check["status"]], check["message"]]
        for check in report["checks"] + report["failed_evaluations"]
    )
    display.table(["Check", "Result", ""], checks)
    say()
    say("Assumptions")
    for assumption in report["assumptions"]:
        say(f"- {assumption}")


def _show_averages(averages: dict[str, Any], figures: Figures) -> None:
    decimals = figures.decimals(*(averages[n]["interval"] for n in AVERAGES if averages[n]))
    lines = [
        [label, *display.estimate(figures, effect["estimate"], effect["interval"], decimals)]
        if (effect := averages[name])
        else [label, "Withheld", averages[f"{name}_reason"]]
        for name, label in AVERAGES.items()
    ]
    title = with_unit("Average effect", figures.difference_unit)
    display.table([title, "Estimate", "95% interval"], lines)
    say()
