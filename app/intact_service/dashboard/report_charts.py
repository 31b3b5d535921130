"""The plots of an evidence report, and its table of patients."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import copysign

from intact_models import BaselineRow, Group, Histogram, Report
from intact_service.dashboard.charts import Axis, Plot
from intact_service.wording.answers import Wording
from intact_service.wording.figures import number
from intact_service.wording.phrases import with_unit


def report_plots(report: Report, words: Wording) -> dict[str, Plot]:
    effect = with_unit("effect", words.difference_unit)
    outcome = with_unit("risk at the horizon" if words.timing else "outcome", words.unit)
    heterogeneity, fit, factor = report.heterogeneity, report.fit, words.factor
    arms = {"control": fit.control.calibration, "treated": fit.treated.calibration}
    return {
        "propensity": _mirrored(report, report.overlap.propensity, "Probability of treatment", 1),
        "effects": _mirrored(report, heterogeneity.effects, f"Predicted {effect}", factor),
        "effect_calibration": _calibration({"effect": heterogeneity.quantiles}, effect, factor),
        "outcome_calibration": _calibration(arms, outcome, factor),
        "toc": _ranking(report, "toc", f"Excess {effect}", factor),
        "qini": _ranking(report, "qini", with_unit("Qini", words.difference_unit), factor),
        "prognosis": _prognosis(report, f"Expected {outcome}", factor),
    }


def training_plots(report: Report) -> dict[str, Plot]:
    plots = {}
    for name, curve in report.fit.training_curves.items():
        if len(curve) > 1:
            steps = Axis.between(0, len(curve) - 1)
            whole = [(step, number(step, 0)) for step, _ in steps.ticks if step.is_integer()]
            # An axis that hugged a flat curve would make its noise look like a trend.
            heights = Axis.over([*curve, 0.9 * curve[-1], 1.1 * curve[-1]])
            plots[name] = plot = Plot(Axis(0, steps.high, whole, "Stretch of training"), heights)
            plot.line(list(enumerate(curve)), "effect")
    return plots


def baseline_rows(report: Report) -> list[BaselineRow]:
    """Of a covariate's two levels only the second, unless some values are missing."""
    counts = Counter(row.covariate for row in report.baseline)
    implied = {
        (first.covariate, first.level)
        for first, second in pairwise(report.baseline)
        if first.covariate == second.covariate and counts[first.covariate] == 2
        if first.kind == second.kind == "level"
    }
    return [row for row in report.baseline if (row.covariate, row.level) not in implied]


def _mirrored(report: Report, histogram: Histogram, title: str, factor: int) -> Plot:
    """The treated above the line, and controls below it: in shares, so that a small arm shows."""
    patient = {"treated": 1 / report.rows.treated, "control": -1 / report.rows.control}
    peaks = [max(n or 1 for n in getattr(histogram, arm)) * patient[arm] for arm in patient]
    shares = Axis.over(peaks, "Share of the arm (%)", 100)
    y = replace(shares, ticks=[(value, label.lstrip("−")) for value, label in shares.ticks])
    plot = Plot(Axis.over(histogram.edges, title, factor), y)
    for arm, height in patient.items():
        for edges, count in zip(pairwise(histogram.edges), getattr(histogram, arm), strict=False):
            if count is None:
                plot.dot(sum(edges) / 2, copysign(0.015 * (y.high - y.low), height), arm, 1.8)
            elif count:
                plot.box(edges, (0, count * height), f"bar {arm}")
    plot.level(0)
    return plot


def _calibration(series: Mapping[str, Sequence[Group]], quantity: str, factor: int) -> Plot:
    shown = [(s, g.predicted, g.observed) for s in series for g in series[s] if g.observed]
    predicted = [x for _, x, _ in shown]
    x = Axis.over(predicted, f"Predicted {quantity}", factor)
    ends = [x.low, x.high, *(end for _, _, observed in shown for end in observed.interval)]
    plot = Plot(x, Axis.over(ends, f"Observed {quantity}", factor))
    plot.line([(x.low, x.low), (x.high, x.high)], "reference")
    for style, value, observed in shown:
        plot.line([(value, end) for end in observed.interval], f"whisker {style}")
        plot.dot(value, observed.estimate, style)
    return plot


def _ranking(report: Report, measure: str, title: str, factor: int) -> Plot:
    curve = [(point.share, getattr(point, measure)) for point in report.heterogeneity.rate.curve]
    band = [(share, estimate.interval[0]) for share, estimate in curve]
    band += [(share, estimate.interval[1]) for share, estimate in reversed(curve)]
    plot = Plot(
        Axis.between(0, 1, "Share of patients, in the model's order (%)", 100),
        Axis.over([0, *(y for _, y in band)], title, factor),
    )
    plot.area(band, "band effect")
    plot.level(0)
    plot.line([(share, estimate.estimate) for share, estimate in curve], "effect")
    return plot


def _prognosis(report: Report, title: str, factor: int) -> Plot:
    groups = report.fit.prognostic_score
    curves = {
        "control": [(group.score, group.mu0) for group in groups],
        "treated": [(group.score, group.mu1) for group in groups],
    }
    observed = [
        (group.score, mean, arm)
        for arm in curves
        for group in groups
        if (mean := getattr(group, f"observed_{arm}")) is not None
    ]
    heights = [y for curve in curves.values() for _, y in curve] + [y for _, y, _ in observed]
    plot = Plot(
        Axis.over((group.score for group in groups), "Prognostic score", factor),
        Axis.over(heights, title, factor),
    )
    for arm, curve in curves.items():
        plot.line(curve, arm)
    for score, mean, arm in observed:
        plot.dot(score, mean, arm)
    return plot
