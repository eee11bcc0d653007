"""A chart is a few marks on two scales. This turns them into positions; charts.html.j2 draws them.

Marks are paths in a square that stretches with the page. Text is placed in percent and keeps its size,
so one drawing is legible on a phone, a desk and paper.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import ClassVar, Literal

from calibrant.reports.scales import Scale

SIDE = 1000

Values = Iterable[float | None]
Point = tuple[int, ...]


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
    if not isinstance(y, Scale):
        y = y(known(*(mark.y for mark in marks), *(mark.top for mark in marks if mark.top is not None)))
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
        gutter=max((len(text) for _, text in y.ticks), default=0),
        regions=tuple(over(x.place(s.start), x.place(s.end or 0), s.label, s.style) for s in spans),
        rules=_rules([region for region in regions if region.end is None], x),
        paths=tuple((f"{mark.shape} {mark.style}", path) for mark, path in drawn),
        legend=tuple((style, label) for label, style in legend.items()),
        tips=_tips(sorted((x.place(at), text) for at, text in tips)),
        tall=tall,
    )


def known(*columns: Values) -> list[float]:
    return [value for column in columns for value in column if value is not None]


def x_ticks(scale: Scale) -> tuple[Placed, ...]:
    """Where there are many, every other tick is `minor`, which a narrow chart hides."""
    crowded = sum(len(text) + 3 for _, text in scale.ticks) > 40
    return tuple(
        Placed(_percent(scale.place(value)), text, "minor" if crowded and position % 2 else "")
        for position, (value, text) in enumerate(scale.ticks)
    )


def _percent(share: float) -> float:
    return round(share * 100, 1)


def over(start: float, end: float, text: str, style: str = "") -> Placed:
    return Placed(_percent(start), text, style, max(round(_percent(end) - _percent(start), 1), 0.1))


def _rules(rules: Sequence[Region], x: Scale) -> tuple[Placed, ...]:
    """Each label has its own line, and runs from its rule towards the wider side."""
    places = [(x.place(rule.start), rule) for rule in rules]
    return tuple(
        Placed(_percent(at), r.label, f"{r.style} {'end' if at > 0.6 else 'start'}") for at, r in places
    )


def _tips(tips: Sequence[tuple[float, str]]) -> tuple[Placed, ...]:
    places = [at for at, _ in tips]
    edges = [0, *((left + right) / 2 for left, right in pairwise(places)), 1]
    return tuple(over(edges[i], edges[i + 1], text) for i, (_, text) in enumerate(tips))


def _points(mark: Mark, x: Scale, y: Scale) -> list[Point | None]:
    """Each point as its left, middle and right, then its y and top."""
    half = mark.width / 2
    return [
        None
        if at is None or low is None or top is None
        else (
            *(round(x.place(at + side) * SIDE) for side in (-half, 0, half)),
            *(round((1 - y.place(value)) * SIDE) for value in (low, top)),
        )
        for at, low, top in zip(mark.x, mark.y, mark.y if mark.top is None else mark.top, strict=True)
    ]


def _path(mark: Mark, x: Scale, y: Scale) -> str:
    runs = [[p for p in run if p] for drawn, run in groupby(_points(mark, x, y), key=bool) if drawn]
    if mark.shape == "line":
        return "".join("M" + " ".join(f"{p[1]} {p[3]}" for p in run) + "h.1" for run in runs)
    if mark.shape == "band":
        return "".join(map(_outline, runs))
    form = {"dots": "M{1} {3}h.1", "whiskers": "M{1} {3}V{4}", "bars": "M{0} {3}V{4}H{2}V{3}z"}[mark.shape]
    return "".join(form.format(*point) for run in runs for point in run)


def _outline(run: Sequence[Point]) -> str:
    spine = [(run[0][0], run[0]), *((point[1], point) for point in run), (run[-1][2], run[-1])]
    corners = [f"{at} {point[3]}" for at, point in spine] + [f"{at} {point[4]}" for at, point in spine[::-1]]
    return f"M{' '.join(corners)}z"
