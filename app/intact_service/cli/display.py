"""Text for a terminal. Names from a study are shown, never obeyed as markup or escape codes."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from intact_service.wording.figures import Figures
from intact_service.wording.phrases import listed
from intact_service.wording.times import Timing
from intact_service.wording.verdicts import VerdictWording

ARMS = "control", "treated"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def say(text: str = "") -> None:
    print(_visible(text))


def note(text: str) -> None:
    """For what is not the command's result."""
    print(_visible(text), file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Cells are never cut or wrapped, so an id can be copied."""
    from rich.cells import cell_len, set_cell_size

    lines = [[_visible(_cell(value)) for value in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(set_cell_size, line, widths)).rstrip())


def listing(items: Iterable[Mapping[str, Any]], *fields: str) -> None:
    def cell(item: Mapping[str, Any], field: str) -> Any:
        value = item[field]
        return f"{value[:16].replace('T', ' ')} UTC" if field.endswith("_at") and value else value

    header = [field.removesuffix("_at").capitalize() for field in fields]
    table(header, ([cell(item, field) for field in fields] for item in items))


class _TypedWording(VerdictWording):
    def figure(self, value: float, decimals: int | None = None, signed: bool = False) -> str:
        """With a hyphen for minus, which every terminal and every program reads."""
        return super().figure(value, decimals, signed).replace("−", "-")


def wording_of(study: Mapping[str, Any]) -> VerdictWording:
    labels = (study[f"{arm}_value"] for arm in ARMS)
    arms = {label: f"{study['treatment']} = {label}" for label in labels}
    return _TypedWording(study, arms, outcome(study).removeprefix("the "))


def is_several(study: Mapping[str, Any]) -> bool:
    return len(study["arms"]) > 2 or len(study["outcomes"]) > 1


def count(value: int | None) -> str:
    return "suppressed" if value is None else f"{value:,}"


def estimate(figures: Figures, value: float, interval: Sequence[float], decimals: int) -> list[str]:
    """The cells of a number and of its interval."""
    return [figures.figure(value, decimals), figures.span(interval, decimals)]


def outcome(study: Mapping[str, Any]) -> str:
    if timing := Timing.of(study):
        return f"the {timing.name(study['measure'])}"
    if study["event_value"]:
        return f"the risk of {study['outcome']} = {study['event_value']}"
    return str(study["outcome"])


def comparison(study: Mapping[str, Any]) -> str:
    if is_several(study):
        control, *others = study["arms"]
        outcomes = listed(outcome({**study, **own}) for own in study["outcomes"])
        arms = f"{study['treatment']} = {listed(others)} against {control}"
        return f"the effects of {arms} on {outcomes}"
    arms = f"{study['treatment']} = {study['treated_value']} against {study['control_value']}"
    return f"the effect of {arms} on {outcome(study)}"


def assumptions(texts: Iterable[str]) -> None:
    say()
    say("Assumptions")
    for text in texts:
        say(f"- {text}")


def inputs(schema: Mapping[str, Any]) -> None:
    def values(covariate: Mapping[str, Any]) -> Any:
        span = covariate["range"]
        return f"{span[0]:g} to {span[1]:g}" if span else covariate["levels"]

    table(
        ["Covariate", "Type", "Values", "Unit", "May be missing"],
        (
            [c["name"], c["type"], values(c), c["unit"], "yes" if c["allows_missing"] else "no"]
            for c in schema["covariates"]
        ),
    )


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def _visible(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
