"""A chart is a few marks on two scales. This turns them into positions; charts.html.j2 draws them.

Marks are paths in a square that stretches with the page. Text is placed in percent and keeps its size,
so one drawing is legible on a phone, a desk and paper.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import ClassVar, Literal

from calibrant.reports.scales import Scale

SIDE = 1000
NARROW_AXIS, WIDE_AXIS = 32, 80  # characters of ticks that there is room for
OVERHANG = 9  # a longer tick at the very end would run off the page

Values = Iterable[float | None]


@dataclass(frozen=True)
class Mark:
    """`style` is a class of the stylesheet. A None breaks a line or band, and leaves out anything else.

    Bands, whiskers and bars run from `y` to `top`. Bands and bars are `width` wide at each x.
    """

    shape: Literal["line", "dots", "band", "whiskers", "bars"]
    style: str
    x: Values
    y: Values
    top: Values | None = None
    label: str = ""
    width: float = 0


@dataclass(frozen=True)
class Region:
    """A stretch of the x axis, named in the legend; or, with no `end`, one place on it, named there."""

    style: str
    label: str
    start: float
    end: float | None = None


@dataclass(frozen=True)
class Placed:
    """Text at a position, or over a width, in percent of the plot."""

    at: float
    text: str
    style: str = ""
    width: float = 0

    @property
    def middle(self) -> float:
        return round(self.at + self.width / 2, 1)


@dataclass(frozen=True)
class Chart:
    macro: ClassVar[str] = "chart"
    title: str
    note: str
    x_title: str
    x_ticks: tuple[Placed, ...]
    y_ticks: tuple[Placed, ...]
    gutter: int  # characters in the longest y tick
    regions: tuple[Placed, ...]
    rules: tuple[Placed, ...]
    paths: tuple[tuple[str, str], ...]  # classes, path
    notches: str  # the path that marks the x ticks
    legend: tuple[tuple[str, str], ...]  # classes, label
    tips: tuple[Placed, ...]
    tall: bool


def chart(
    title: str,
    marks: Sequence[Mark],
    x: Scale,
    y: Scale | Callable[[list[float]], Scale],
    *,
    note: str = "",
    x_title: str = "",
    regions: Sequence[Region] = (),
    tips: Iterable[tuple[float, str]] = (),
    tall: bool = False,
) -> Chart:
    """`y` may be a function that fits a scale to the marks. A tip shows wherever its x is the nearest."""
    y = y if isinstance(y, Scale) else y(_extent(marks))
    drawn = [(mark, path) for mark in marks if (path := _path(mark, x, y))]
    spans = [span for span in regions if span.end is not None and span.end > x.low and span.start < x.high]
    legend = {mark.label: f"{mark.shape} {mark.style}" for mark, _ in reversed(drawn) if mark.label}
    legend |= {span.label: f"region {span.style}" for span in spans}
    return Chart(
        title=title,
        note=note,
        x_title=x_title,
        x_ticks=x_ticks(x),
        y_ticks=tuple(Placed(_percent(1 - y.place(value)), text) for value, text in y.ticks),
        gutter=max([4, *(len(text) for _, text in y.ticks)]),
        regions=tuple(over(x.place(s.start), x.place(s.end or 0), s.label, s.style) for s in spans),
        rules=_rules([region for region in regions if region.end is None], x),
        paths=tuple((f"{mark.shape} {mark.style}", path) for mark, path in drawn),
        notches="".join(f"M{round(x.place(value) * SIDE)} {SIDE}v18" for value, _ in x.ticks),
        legend=tuple((style, label) for label, style in legend.items()),
        tips=_tips(sorted((x.place(at), text) for at, text in tips)),
        tall=tall,
    )


def known(*columns: Values) -> list[float]:
    return [value for column in columns for value in column if value is not None]


def _extent(marks: Sequence[Mark]) -> list[float]:
    """The widest tenth of a band may run off the axis, so that one thin period does not flatten the rest."""
    values = []
    for mark in marks:
        low, top = sorted(known(mark.y)), sorted(known(() if mark.top is None else mark.top), reverse=True)
        widest = len(low) // 10 if mark.shape == "band" else 0
        values += low[widest:] + top[widest:]
    return values


def x_ticks(scale: Scale) -> tuple[Placed, ...]:
    """Where there are many, every other tick is `minor`, which a narrow chart hides."""
    characters = [len(text) + 3 for _, text in scale.ticks]
    step = sum(characters) // WIDE_AXIS + 1
    crowded = sum(characters[::step]) > NARROW_AXIS
    return tuple(
        Placed(_percent(scale.place(value)), text, "minor" if crowded and position % 2 else "")
        for position, (value, text) in enumerate(scale.ticks[::step])
        if len(text) <= OVERHANG or value < scale.high
    )


def _percent(share: float) -> float:
    return round(share * 100, 1)


def over(start: float, end: float, text: str, style: str = "") -> Placed:
    return Placed(_percent(start), text, style, max(round(_percent(end) - _percent(start), 1), 0.1))


def _rules(rules: Sequence[Region], x: Scale) -> tuple[Placed, ...]:
    """Labels run towards the wider side, each on its own line, stacked so that no rule crosses one."""
    side = "end" if any(x.place(rule.start) > 0.6 for rule in rules) else "start"
    rules = sorted(rules, key=lambda rule: rule.start, reverse=side == "end")
    return tuple(Placed(_percent(x.place(rule.start)), rule.label, f"{rule.style} {side}") for rule in rules)


def _tips(tips: Sequence[tuple[float, str]]) -> tuple[Placed, ...]:
    places = [at for at, _ in tips]
    edges = [0, *((left + right) / 2 for left, right in pairwise(places)), 1]
    return tuple(over(edges[i], edges[i + 1], text) for i, (_, text) in enumerate(tips))


def _path(mark: Mark, x: Scale, y: Scale) -> str:
    points = list(zip(mark.x, mark.y, mark.y if mark.top is None else mark.top, strict=True))
    runs = [list(run) for is_whole, run in groupby(points, key=_is_drawable) if is_whole]
    return "".join(_run(mark, run, x, y) for run in runs)


def _is_drawable(point: Sequence[float | None]) -> bool:
    return all(value is not None and math.isfinite(value) for value in point)


def _run(mark: Mark, points: Sequence[Sequence[float | None]], x: Scale, y: Scale) -> str:
    """An unbroken run of points. A stroke of no length draws nothing, so a lone point gets a very short one."""
    at, low, top = map(known, zip(*points, strict=True))
    half = mark.width / 2
    if mark.shape == "band":
        at, low, top = [at[0] - half, *at, at[-1] + half], [low[0], *low, low[-1]], [top[0], *top, top[-1]]
        at, low = at + at[::-1], low + top[::-1]
    xs, ys = x.steps(at, 0, SIDE), y.steps(low, SIDE, 0)
    if mark.shape == "whiskers":
        return "".join(map("M{} {}V{}".format, xs, ys, y.steps(top, SIDE, 0)))
    if mark.shape == "bars":
        left, right = (x.steps([middle + side for middle in at], 0, SIDE) for side in (-half, half))
        return "".join(map("M{0} {1}V{2}H{3}V{1}z".format, left, ys, y.steps(top, SIDE, 0), right))
    if mark.shape == "dots":
        return "".join(map("M{} {}h.1".format, xs, ys))
    return "M" + " ".join(map("{} {}".format, xs, ys)) + ("z" if mark.shape == "band" else "h.1")
