"""A chart is a few marks on two scales. This turns them into positions; blocks.html.j2 draws them.

Marks are paths in a square that stretches with the page. Text is placed in percent and keeps its size,
so one drawing is legible on a phone, a desk and paper.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from html import escape
from itertools import groupby, pairwise
from statistics import median
from typing import Any, Literal, NamedTuple

from markupsafe import Markup

from calibrant.reports.formats import Record
from calibrant.reports.page import block
from calibrant.reports.scales import SIDE, Scale, tight

NARROW_AXIS, WIDE_AXIS = 32, 80  # characters of ticks that there is room for
LEAST_GUTTER = 4  # characters
OVERHANG = 9  # a longer tick at the very end would run off the page
WIDEST = 3  # times a band's usual width

Values = Sequence[float | None]


class Mark(NamedTuple):
    """`style` is a class of the stylesheet. A None breaks a line or band, and leaves out anything else.

    Bands, whiskers and bars run from `y` to `top`. Bands and bars stand on places that are one unit apart.
    """

    shape: Literal["line", "dots", "band", "whiskers", "bars"]
    style: str
    x: Values
    y: Values
    top: Values = ()
    label: str = ""


class Region(NamedTuple):
    """A stretch of the x axis, named in the legend; or, as a rule, one place on it, named there."""

    style: str
    label: str
    start: float
    end: float = 0


def chart(
    title: str,
    marks: Sequence[Mark],
    x: Scale,
    y: Scale,
    *,
    note: str = "",
    x_title: str = "",
    regions: Iterable[Region] = (),
    rules: Sequence[Region] = (),
    tips: Sequence[tuple[float, str]] = (),
    tall: bool = False,
) -> Markup:
    """`tips` are in order of x, and each shows wherever its x is the nearest."""
    drawn = [
        (f"{mark.shape} {mark.style}", mark.label, shape) for mark in marks if (shape := path(mark, x, y))
    ]
    spans = [(span, x.steps(span[2:])) for span in regions if span.end > x.low and span.start < x.high]
    legend = {label: style for style, label, _ in reversed(drawn) if label}
    legend |= {span.label: f"region {span.style}" for span, _ in spans}
    edges = [0, *((left + right) // 2 for left, right in pairwise(x.steps(at for at, _ in tips))), SIDE]
    gutter = max([LEAST_GUTTER, *(len(text) for _, text in y.ticks)])
    layers = (
        strips((f"region {span.style}", start, end, "") for span, (start, end) in spans),
        axis("y", y),
        axis("x", x, gutter),
        block("paths", drawn),
        _rules(rules, x) if rules else "",
        strips(("tip", edges[at], edges[at + 1], text) for at, (_, text) in enumerate(tips)),
    )
    return block("chart", title, note, legend, layers, x_title, gutter, len(rules), tall)


def sparkline(marks: Sequence[Mark], periods: int, values: Sequence[float]) -> Markup:
    """A chart the size of a word, with no axes. It spans the `values`."""
    x, y = tight([-0.5, periods - 0.5]), tight(values)
    return block("paths", [(f"{mark.shape} {mark.style}", "", path(mark, x, y)) for mark in marks])


def columns(rows: Sequence[Record], *names: str) -> list[list[Any]]:
    """All None for one that the rows lack, such as the bounds of a metric with no interval."""
    return [[row.get(name) for row in rows] for name in names]


def known(*series: Iterable[float | None]) -> list[float]:
    return [value for values in series for value in values if value is not None]


def extent(marks: Sequence[Mark]) -> list[float]:
    """Where a band is far wider than usual it may run off the axis, or one thin period would flatten the rest."""
    values = known(*(column for mark in marks if mark.shape != "band" for column in (mark.y, mark.top)))
    for mark in (mark for mark in marks if mark.shape == "band"):
        ends = list(zip(known(mark.y), known(mark.top), strict=True))
        widest = WIDEST * median([top - low for low, top in ends] or [0])
        values += [end for low, top in ends if top - low <= widest for end in (low, top)]
    return values


def strips(stretches: Iterable[tuple[str, int, int, str]]) -> Markup:
    """Rectangles of full height, each with a class, a start, an end and a tip. A page has thousands."""
    return Markup(
        "".join(
            f'<rect class="{style}" x="{start / 10}%" width="{max(end - start, 1) / 10}%" height="100%">'
            + (f"<title>{escape(tip, quote=False)}</title></rect>" if tip else "</rect>")
            for style, start, end, tip in stretches
        )
    )


@lru_cache
def axis(name: Literal["x", "y"], scale: Scale, gutter: int = LEAST_GUTTER) -> Markup:
    """Where an x axis has many ticks, every other one is `minor`, which a narrow chart hides."""
    places = scale.steps((value for value, _ in scale.ticks), *((0, SIDE) if name == "x" else (SIDE, 0)))
    ticks = [(at / 10, text) for at, (_, text) in zip(places, scale.ticks, strict=True)]
    if name == "y":
        return block("y_axis", ticks)
    room = max(1 - (gutter - LEAST_GUTTER) / NARROW_AXIS, 0.25)  # long labels on the y axis narrow this one
    ticks = ticks[:: int(sum(len(text) + 3 for _, text in ticks) / (room * WIDE_AXIS)) + 1]
    is_crowded = sum(len(text) + 3 for _, text in ticks) > room * NARROW_AXIS
    return block(
        "x_axis", [(at, text) for at, text in ticks if len(text) <= OVERHANG or at < 100], is_crowded
    )


def _rules(rules: Sequence[Region], x: Scale) -> Markup:
    """Labels run towards the wider side, each on its own line, stacked so that no rule crosses one."""
    placed = sorted((x.steps([rule.start])[0] / 10, rule.style, rule.label) for rule in rules)
    return block("rules", *((placed[::-1], "end") if placed[-1][0] > 60 else (placed, "start")))


def path(mark: Mark, x: Scale, y: Scale) -> str:
    """A stroke of no length draws nothing, so a lone point gets a very short one."""
    low = y.steps(mark.y, SIDE, 0)
    points = zip(x.steps(mark.x), low, y.steps(mark.top, SIDE, 0) or low, strict=True)
    half = round(SIDE / (x.high - x.low) * (0.5 if mark.shape == "band" else 0.42))
    parts = []
    for run in (
        list(run) for is_broken, run in groupby(points, lambda point: None in point) if not is_broken
    ):
        if mark.shape == "line":
            parts += ["M", " ".join([f"{at} {low}" for at, low, _ in run]), "h.1"]
        elif mark.shape == "band":
            run = [(run[0][0] - half, *run[0][1:]), *run, (run[-1][0] + half, *run[-1][1:])]
            outline = [f"{at} {low}" for at, low, _ in run] + [f"{at} {top}" for at, _, top in run[::-1]]
            parts += ["M", " ".join(outline), "z"]
        elif mark.shape == "bars":
            parts += [f"M{at - half} {low}V{top}h{2 * half}V{low}z" for at, low, top in run]
        else:
            parts += [f"M{at} {low}V{top}h.1" for at, low, top in run]
    return "".join(parts)
