"""`intact report`."""

from typing import Annotated, Any

import typer

from intact_service.cli import display
from intact_service.cli.display import say
from intact_service.cli.follow_up import show_follow_up
from intact_service.cli.session import Ref, Session, connected
from intact_service.wording.figures import Figures
from intact_service.wording.phrases import AVERAGES, PART_SCOPE, VERDICTS, spoken, with_unit

app = typer.Typer()
SHOWN_DRIVERS = 5


@app.command()
@connected
def report(
    session: Session,
    ref: Ref,
    part: Annotated[
        int | None, typer.Option(min=1, help="Of several arms or outcomes: one comparison.")
    ] = None,
) -> None:
    """Summarise the evidence for a model. With --json, give all of it."""
    whole = session.client.report(ref)
    if part is None:
        return session.give(whole, lambda _: _show_whole(whole, _study(session, whole)))
    if part > (parts := 1 + len(whole["further"])):
        raise typer.BadParameter(f"--part can be at most {parts} for this model.")
    study = _study(session, whole)
    if parts == 1:
        return session.give(whole, lambda _: _show(whole, study))
    from intact_service.cli.choices import part_of

    own, design = part_of(whole, study, part)
    session.give(own, lambda _: _show(own, design, len(study["arms"]) > 2))


def _study(session: Session, report: dict[str, Any]) -> dict[str, Any]:
    study: dict[str, Any] = session.client.model(report["model"])["study"]
    return study


def _show_whole(report: dict[str, Any], study: dict[str, Any]) -> None:
    if not display.is_several(study):
        return _show(report, study)
    from intact_service.cli.choices import show_summary

    say(f"{report['model']} ({report['method']}): {display.comparison(study)}")
    show_summary(report, study)


def _show(report: dict[str, Any], study: dict[str, Any], among_arms: bool = False) -> None:
    rows = report["rows"]
    say(f"{report['model']} ({report['method']}): {display.comparison(study)}")
    if among_arms:
        say(PART_SCOPE)
    say(f"{rows['used']:,} rows: {rows['treated']:,} treated and {rows['control']:,} controls")
    words = display.wording_of(study)
    if words.worthwhile:
        say(f"The least benefit that is worthwhile is {words.least_benefit}.")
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
    display.assumptions(report["assumptions"])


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
