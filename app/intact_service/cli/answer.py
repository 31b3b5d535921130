"""For `intact predict`: one patient's answer, for a person to read."""

from typing import Any

from intact_service.cli import display
from intact_service.cli.curves import show_curves
from intact_service.cli.display import note, say
from intact_service.cli.session import Session
from intact_service.wording.measures import competing_notices, measured, of_100_patients
from intact_service.wording.phrases import OWN_EFFECT, sentence
from intact_service.wording.verdicts import VerdictWording, failure_title, flag_notices


def show_answer(answer: dict[str, Any], session: Session, weights: dict[str, float] | None) -> None:
    model, client = answer["model"], session.client
    study = client.model(model)["study"]
    report = None if "no_report" in answer["model_warnings"] else client.report(model)
    words, several = display.wording_of(study), display.is_several(study)
    if several:
        from intact_service.cli import choices

        choices.show_answer(answer, study, report, weights)
        if "own_effect" in answer:
            say(f"For {display.outcome(study)}:")
            _show_own_effect(answer, words)
    else:
        _show_effect(answer, study, words)
        _show_own_effect(answer, words)
        _show_measures(answer, words)
        _show_verdict(answer, words, report)
        show_curves(answer, {curve["outcome"]: words for curve in answer.get("curves", ())})
    of = f" on {display.outcome(study)}" if several else " on the risk" * bool(words.timing)
    _show_contributions(answer, words, f"Part of the effect{of}")


def _show_effect(answer: dict[str, Any], study: dict[str, Any], figures: VerdictWording) -> None:
    decimals = figures.decimals(answer["cate_interval"])

    def row(label: str, unit: str, source: dict[str, Any], field: str) -> list[str]:
        cells = display.estimate(figures, source[field], source[f"{field}_interval"], decimals)
        return [label, *cells, unit]

    rows = [
        row(figures.control, figures.unit, answer, "mu0"),
        row(figures.treated, figures.unit, answer, "mu1"),
        row("Effect", figures.difference_unit, answer, "cate"),
    ]
    if prior := answer.get("prior"):
        rows.append(row("Effect from the prior", figures.difference_unit, prior, "cate"))
    say(f"{answer['model']} expects for {display.outcome(study)}, basis {answer['basis']}:")
    display.table(["", "Estimate", "95% interval", ""], rows)


def _show_own_effect(answer: dict[str, Any], figures: VerdictWording) -> None:
    if "own_effect" in answer:
        decimals = figures.decimals(answer["cate_interval"])
        say(f"Given how they fared: {figures.difference(answer['own_effect'], decimals)}.")
        say(OWN_EFFECT)


def _show_contributions(answer: dict[str, Any], figures: VerdictWording, title: str) -> None:
    if parts := answer.get("contributions"):
        decimals = figures.decimals(answer["cate_interval"])
        ranked = sorted(parts["covariates"].items(), key=lambda part: -abs(part[1]))
        ranked = [("(a typical patient)", parts["typical"]), *ranked]
        ranked += [("(their own outcome)", parts["own_outcome"])] * bool(parts["own_outcome"])
        sizes = ([name, figures.difference(part, decimals)] for name, part in ranked)
        say()
        display.table([title, "Size"], sizes)


def _show_measures(answer: dict[str, Any], words: VerdictWording) -> None:
    for own, decimals, rows in (further := measured(words, answer)):
        say()
        say(f"{sentence(own.outcome)}. {own.meaning}".strip())
        cells = (
            [
                label,
                *display.estimate(own, value, interval, decimals),
                own.difference_unit if is_effect else own.unit,
            ]
            for label, value, interval, is_effect in rows
        )
        display.table(["", "Estimate", "95% interval", ""], cells)
    if further:
        say()


def _show_verdict(
    answer: dict[str, Any], words: VerdictWording, report: dict[str, Any] | None
) -> None:
    warnings, checks, average = answer["model_warnings"], [], None
    if report:
        checks = report["checks"] + report["failed_evaluations"]
        if ate := report["average_effects"]["ate"]:
            average = ate["estimate"], ate["interval"]
    say(f"{words.headline(answer)}.")
    say(words.reason(answer, average))
    if frequencies := of_100_patients(words, answer):
        say(frequencies)
    for title, message in competing_notices(words, answer, checks):
        say(f"{title}. {message}")
    for flag, title, meaning in flag_notices(answer, words.arms):
        say(f"Flag {flag}: {title}. {meaning}")
    messages = {check["name"]: check["message"] for check in checks}
    for name in warnings:
        note(f"Warning: {failure_title(name)}. {messages.get(name, '')}".strip())
