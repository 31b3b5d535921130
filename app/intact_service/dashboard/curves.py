"""Curves of risk over time, a patient's and a study's."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from intact_models import Report
from intact_service.dashboard.charts import Axis, Plot
from intact_service.wording.answers import Wording
from intact_service.wording.phrases import unadjusted_name
from intact_service.wording.times import Timing, moment

CLOSEST_TICKS = 0.11
"""As a share of the axis: labels that are nearer would touch."""
MOST_BANDS = 3
"""More would hide each other."""


class Point(NamedTuple):
    time: float
    risk: float
    interval: Sequence[float]


Arms = dict[str, list[Point]]
"""By label, the control first."""


@dataclass(frozen=True)
class Chart:
    measure: str
    arms: Arms
    plot: Plot
    words: Wording
    kind: str = ""
    """Of a study's curves: how they were estimated."""

    @property
    def styles(self) -> dict[str, str]:
        return _styles(self.arms)

    @property
    def has_bands(self) -> bool:
        return len(self.arms) <= MOST_BANDS

    @property
    def hidden(self) -> list[str]:
        """The arms that have no curve to show."""
        return [arm for arm, points in self.arms.items() if len(points) < 2]

    @property
    def rows(self) -> list[tuple[str, list[Point | None]]]:
        """Each time, with every arm's point at it."""
        by_time = [{point.time: point for point in points} for points in self.arms.values()]
        times = sorted({time for points in by_time for time in points})
        return [(moment(time), [points.get(time) for points in by_time]) for time in times]


def patient_charts(curves: Sequence[Mapping[str, Any]], words: Wording) -> list[Chart]:
    """From those of an answer's `curves` that are of one outcome."""
    if not (timing := words.timing):
        return []
    drawn = [
        {
            label: list(map(Point, curve["times"], arm["estimate"], arm["interval"]))
            for label, arm in curve["arms"].items()
        }
        for curve in curves
    ]
    x, y = _time_axis(timing), _risk_axis(drawn)
    return [
        Chart(curve["measure"], arms, _plot(x, y, arms, words), words)
        for curve, arms in zip(curves, drawn, strict=True)
    ]


def study_charts(report: Report, words: Wording) -> list[Chart]:
    """The adjusted curves, where the report has them, and then the unadjusted ones."""
    if not (follow_up := report.follow_up) or not words.timing:
        return []
    drawn: dict[tuple[str, str], Arms] = {}
    unadjusted = unadjusted_name(arm.competing_events for arm in follow_up.arms)
    for field, kind in ("adjusted", "Adjusted"), ("crude", unadjusted):
        for arm in follow_up.arms:
            for curve in arm.curves:
                if (estimates := getattr(curve, field)) is not None:
                    drawn.setdefault((kind, curve.measure), {})[arm.arm] = [
                        Point(time, estimate.estimate, estimate.interval)
                        for time, estimate in zip(follow_up.times, estimates, strict=True)
                        if estimate
                    ]
    *inner, end = follow_up.at_risk_times
    times = [*(time for time in inner if end - time > CLOSEST_TICKS * end), end]
    x = Axis(0, end, [(time, moment(time)) for time in times], words.timing.axis_title)
    y = _risk_axis(drawn.values())
    return [
        Chart(measure, arms, _plot(x, y, arms, words), words, kind)
        for (kind, measure), arms in drawn.items()
    ]


def _time_axis(timing: Timing) -> Axis:
    if (years := timing.years or 0) < 2:
        return Axis.between(0, timing.horizon, timing.axis_title)
    marked = range(0, years + 1, (years + 5) // 6)
    ticks = [(timing.horizon * year / years, str(year)) for year in marked]
    return Axis(0, timing.horizon, ticks, "Time (years)")


def _risk_axis(charts: Iterable[Arms]) -> Axis:
    """One for charts that stand together, so that their heights compare."""
    tops = [point.interval[1] for arms in charts for points in arms.values() for point in points]
    top = min(max([0.01, *tops]), 1)
    step = Axis.between(0, top, factor=100).ticks[1][0]
    return Axis.between(0, math.ceil(top / step - 1e-9) * step + 1e-9, "Risk (%)", 100)


def _plot(x: Axis, y: Axis, arms: Arms, words: Wording) -> Plot:
    """A dot marks each known point. Straight lines join them, across any that is hidden."""
    plot = Plot(x, y)
    styles = _styles(arms)
    if len(arms) > 2:
        plot.name_lines((own[-1].risk, words.arms[arm], styles[arm]) for arm, own in arms.items())
    shown = [(styles[arm], points) for arm, points in arms.items() if len(points) > 1]
    for style, points in shown if len(arms) <= MOST_BANDS else ():
        joined = _from_start(points)
        band = [(point.time, point.interval[0]) for point in joined]
        band += [(point.time, point.interval[1]) for point in reversed(joined)]
        plot.area(band, f"band {style}")
    for style, points in shown:
        plot.line([(point.time, point.risk) for point in _from_start(points)], style)
        for point in points:
            plot.dot(point.time, point.risk, f"known {style}", radius=2.4)
    return plot


def _styles(arms: Arms) -> dict[str, str]:
    """The CSS classes of each arm's marks."""
    styles = ["control", "treated", *(f"treated arm{place}" for place in range(2, len(arms)))]
    return dict(zip(arms, styles, strict=False))


def _from_start(points: list[Point]) -> list[Point]:
    """Before time 0 nobody has had an event."""
    return [Point(0, 0, (0, 0)), *points] if points[0].time else points
