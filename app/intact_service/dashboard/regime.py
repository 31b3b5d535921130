"""The treatment regime: the effect over two covariates, with the others at typical values."""

import math
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np

from intact_models import Covariate, Report
from intact_service.access.keys import Caller
from intact_service.dashboard.charts import Axis, Plot
from intact_service.dashboard.patient import options_of
from intact_service.predictions.resident import ResidentModel
from intact_service.problems import invalid
from intact_service.wording.figures import includes_no_effect
from intact_service.wording.phrases import with_unit

STEPS = 16
MOST_LEVELS = 12
LABEL_ROOM = 54
"""The characters that fit along the horizontal axis."""
SHADES = 5


@dataclass(frozen=True)
class Regime:
    x: str
    y: str
    plot: Plot
    largest: float
    """The size of effect that has the darkest shade."""
    decides: bool
    """Whether any patient's own estimate may name an arm, by its sign alone."""


@dataclass(frozen=True)
class _Side:
    axis: Axis
    values: list[Any]

    @property
    def cells(self) -> list[tuple[tuple[float, float], Any]]:
        edges = np.linspace(self.axis.low, self.axis.high, len(self.values) + 1).tolist()
        return list(zip(pairwise(edges), self.values, strict=True))


def regime_choices(resident: ResidentModel, report: Report) -> list[str]:
    """The covariates that fit on an axis, the most important first."""
    rank = {row.covariate: place for place, row in enumerate(report.drivers.importance)}
    names = [c.name for c in resident.estimator.schema_.covariates if len(c.levels) <= MOST_LEVELS]
    return sorted(names, key=lambda name: rank.get(name, len(rank)))


def draw_regime(
    resident: ResidentModel, report: Report, caller: Caller, x: str, y: str
) -> Regime | None:
    if len(choices := regime_choices(resident, report)) < 2:
        return None
    x = x or next(name for name in choices if name != y)
    if not y or y == x:
        y = next(name for name in choices if name != x)
    if x not in choices or y not in choices:
        raise invalid("unknown_covariate", None, "Choose two of this model's covariates.")
    covariates = {c.name: c for c in resident.estimator.schema_.covariates}
    across, up = _side(covariates[x], report), _side(covariates[y], report)
    cells = list(product(across.cells, up.cells))
    records = [report.typical_patient | {x: a, y: b} for (_, a), (_, b) in cells]
    answers = resident.answer(records, caller, prior=True)
    if resident.is_several:
        answers = [_of_part(answer, report) for answer in answers]
    largest = max((abs(answer["cate"]) for answer in answers if _supported(answer)), default=0)
    plot = Plot(across.axis, up.axis)
    for ((xs, _), (ys, _)), answer in zip(cells, answers, strict=True):
        if not _supported(answer):
            plot.box(xs, ys, "cell unsupported")
            plot.line(list(zip(xs, ys, strict=True)), "strike")
            continue
        shade = min(max(math.ceil(SHADES * abs(answer["cate"]) / (largest or 1)), 1), SHADES)
        plot.box(xs, ys, f"cell {'up' if answer['cate'] > 0 else 'down'}{shade}")
        if "limited_overlap" in answer["flags"]:
            corner = [(xs[0], ys[1]), (xs[0], sum(ys) / 2), ((2 * xs[0] + xs[1]) / 3, ys[1])]
            plot.area(corner, "unsure")
        if includes_no_effect(answer["cate_interval"]):
            plot.dot(sum(xs) / 2, sum(ys) / 2, "unsure", radius=2.2)
    rule = resident.evidence.rule
    decides = rule.by_patient and not (rule.undermined or rule.choice or rule.worthwhile)
    return Regime(x, y, plot, largest, decides)


def _of_part(answer: dict[str, Any], part: Report) -> dict[str, Any]:
    """The effect and flags of the report's own outcome and arm, among several."""
    if "error" in answer:
        return answer
    estimate = next(own for own in answer["estimates"] if own["outcome"] == part.outcome)
    effect, by_arm = estimate["effects"][part.arm], answer.get("flagged_arms", {})
    pair = {part.control, part.arm}
    flags = [flag for flag in answer["flags"] if pair.intersection(by_arm.get(flag, pair))]
    return {"cate": effect["estimate"], "cate_interval": effect["interval"], "flags": flags}


def _supported(answer: dict[str, Any]) -> bool:
    return "error" not in answer and "no_support" not in answer["flags"]


def _side(covariate: Covariate, report: Report) -> _Side:
    title = with_unit(covariate.name, covariate.unit)
    options = options_of(covariate, report)
    if covariate.range and not options:
        edges = np.linspace(*covariate.range, STEPS + 1)
        return _Side(Axis.between(*covariate.range, title), ((edges[1:] + edges[:-1]) / 2).tolist())
    room = min(LABEL_ROOM // len(options), 16)
    ticks = [
        (place + 0.5, option if len(option) <= room else f"{option[: room - 1]}…")
        for place, option in enumerate(options)
    ]
    return _Side(Axis(0, len(options), ticks, title), list(options))
