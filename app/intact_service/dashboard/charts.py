"""The geometry of charts. `templates/charts.html` writes it out as SVG."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from intact_service.wording.figures import decimals_for, number

Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[tuple[float, str]]
    title: str = ""

    @classmethod
    def over(cls, values: Iterable[float], title: str = "", factor: float = 1) -> Self:
        """Covers the values with a margin. Its labels are the values times `factor`."""
        values = list(values) or [0]
        low, high = min(values), max(values)
        margin = 0.05 * (high - low) if high - low > 1e-9 * abs(high) else 0.1 * abs(high) or 1
        return cls.between(low - margin, high + margin, title, factor)

    @classmethod
    def between(cls, low: float, high: float, title: str = "", factor: float = 1) -> Self:
        least = factor * (high - low) / 6
        power = 10.0 ** math.floor(math.log10(least))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= least)
        steps = range(math.ceil(factor * low / step), math.floor(factor * high / step) + 1)
        ticks = [(i * step / factor, number(i * step, decimals_for(step, 1))) for i in steps]
        return cls(low, high, ticks, title)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def at(self, value: float) -> str:
        """A place in an SVG element of any width."""
        return f"{100 * self.share(value):.2f}%"

    def length(self, size: float) -> str:
        return self.at(self.low + abs(size))


@dataclass
class Plot:
    """Marks on two axes. A mark's `style` is its CSS classes."""

    WIDTH: ClassVar = 520
    HEIGHT: ClassVar = 300
    TOP: ClassVar = 10
    BOTTOM: ClassVar = 252
    LINE: ClassVar = 17
    LONGEST_LABEL: ClassVar = 18

    x: Axis
    y: Axis
    marks: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    labels: list[tuple[float, str, str]] = field(default_factory=list)
    """The height, text and style of each name in the right margin."""

    @property
    def left(self) -> int:
        return 36 + 7 * max((len(label) for _, label in self.y.ticks), default=0)

    @property
    def right(self) -> int:
        return self.WIDTH - 12 - 9 * max((len(text) for _, text, _ in self.labels), default=0)

    def name_lines(self, ends: Iterable[tuple[float, str, str]]) -> None:
        """From each one's last value, name and style. It takes room, so call it before drawing.

        Long names are left to the legend: cut short, two might look alike.
        """
        ranked, top = sorted(ends, key=lambda end: -end[0]), float(self.TOP)
        if any(len(name) > self.LONGEST_LABEL for _, name, _ in ranked):
            return
        for place, (value, name, style) in enumerate(ranked):
            lowest = self.BOTTOM - self.LINE * (len(ranked) - 1 - place)
            height = min(max(self.down(value), top), lowest)
            self.labels.append((height, name, style))
            top = height + self.LINE

    def across(self, x: float) -> float:
        return round(self.left + self.x.share(x) * (self.right - self.left), 1)

    def down(self, y: float) -> float:
        return round(self.BOTTOM - self.y.share(y) * (self.BOTTOM - self.TOP), 1)

    def line(self, points: Sequence[Point], style: str) -> None:
        self._add("polyline", f"line {style}", points=self._path(points))

    def area(self, points: Sequence[Point], style: str) -> None:
        self._add("polygon", style, points=self._path(points))

    def box(self, xs: Point, ys: Point, style: str) -> None:
        self.area([(xs[0], ys[0]), (xs[1], ys[0]), (xs[1], ys[1]), (xs[0], ys[1])], style)

    def dot(self, x: float, y: float, style: str, radius: float = 4) -> None:
        self._add("circle", f"dot {style}", cx=self.across(x), cy=self.down(y), r=radius)

    def level(self, y: float) -> None:
        self.line([(self.x.low, y), (self.x.high, y)], "reference")

    def _path(self, points: Sequence[Point]) -> str:
        return " ".join(f"{self.across(x)},{self.down(y)}" for x, y in points)

    def _add(self, tag: str, style: str, **attributes: Any) -> None:
        self.marks.append((tag, {"class": style, **attributes}))
