"""Days are pooled into as many periods as a chart has room for, and figures are charted over them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from markupsafe import Markup

from calibrant.reports import formats, scales
from calibrant.reports.charts import Mark, Region, chart, extent
from calibrant.reports.formats import Record

FEW_PERIODS, MOST_PERIODS = 30, 100
MOST_TICKS = 6

# Name, length in days, and length in months. Those shorter than a month are counted back from the last day,
# because a last week of one day would be both the noisiest point and the one most looked at.
_GRAINS = (
    ("day", 1, 0),
    ("week", 7, 0),
    ("fortnight", 14, 0),
    ("month", 30, 1),
    ("quarter", 91, 3),
    ("year", 365, 12),
    ("five years", 1826, 60),
    ("century", 36524, 1200),
)
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class Periods:
    """Periods count from 0, and each is one unit wide on the axis. So is the silence between two `seasons`."""

    name: str
    edges: tuple[int, ...]  # each period's first day as an ordinal, and then the day after the last
    seasons: tuple[range, ...]

    @classmethod
    def over(cls, days: pl.Series, most: int = MOST_PERIODS) -> Self:
        """Periods are no shorter than the usual gap between days, so monthly batches are drawn by month."""
        ordinals = days.to_physical().to_numpy() + _EPOCH
        gap = np.median(np.diff(ordinals)) if len(days) > 1 else 1
        for name, length, months in _GRAINS:  # noqa: B007
            seasons = _seasons(ordinals, max(4 * length, 28))
            if length >= gap * 0.9 and sum(len(season) / length + 1 for season in seasons) <= most + 1:
                break
        # Of dense days, half a period or less at either end of a season joins its neighbour.
        stub, edges = length // 2 if gap < length / 2 else 0, []
        for days_of in seasons:
            starts = _months(days_of, months) if months else range(days_of.stop, days_of.start, -length)[::-1]
            inner = (start for start in starts if days_of.start + stub < start < days_of.stop - stub)
            edges += [days_of.start, *inner, days_of.stop]
        return cls(name, tuple(edges), seasons)

    @cached_property
    def of_day(self) -> pl.Expr:
        return count_up_to(self.edges[1:])

    @cached_property
    def labels(self) -> list[str]:
        return [formats.span(*map(date.fromordinal, (first, end - 1))) for first, end in pairwise(self.edges)]

    def place(self, ordinal: float) -> float:
        return float(np.interp(ordinal, self.edges, range(len(self.edges))))

    def region(self, style: str, label: str, first: date, last: date) -> Region:
        return Region(style, label, self.place(first.toordinal()), self.place(last.toordinal() + 1))

    @cached_property
    def gaps(self) -> list[Region]:
        ends = [(self.place(one.stop), self.place(other.start)) for one, other in pairwise(self.seasons)]
        return [Region("gap", "No data, not to scale", *gap) for gap in ends]

    @cached_property
    def scale(self) -> scales.Scale:
        ticks: list[tuple[float, str]] = []
        for ordinal, label in _ticks(self.seasons):
            if not ticks or self.place(ordinal) - ticks[-1][0] >= len(self.labels) / (MOST_TICKS + 2):
                ticks.append((self.place(ordinal), label))
        return scales.Scale(0, len(self.labels), tuple(ticks))


def count_up_to(ordinals: Sequence[int]) -> pl.Expr:
    """How many of these days, in order, are on or before each `day`."""
    days = pl.Series([ordinal - _EPOCH for ordinal in ordinals], dtype=pl.Int32)
    return pl.lit(days).search_sorted(pl.col("day").to_physical(), side="right")


def _seasons(days: np.ndarray, silence: int) -> tuple[range, ...]:
    """Long silences part the days, if they would otherwise leave over a third of the axis empty."""
    ends = np.flatnonzero(np.diff(days) > silence)
    seasons = tuple(map(range, days[[0, *ends + 1]], days[[*ends, -1]] + 1))
    whole = range(days[0], days[-1] + 1)
    return seasons if sum(map(len, seasons)) < len(whole) * 2 / 3 else (whole,)


def _months(days: range, step: int) -> list[int]:
    """The first days of every `step` months."""
    first, last = date.fromordinal(days[0]), date.fromordinal(days[-1])
    months = range(first.year * 12 + first.month - (first.day == 1), last.year * 12 + last.month)
    return [date(month // 12, month % 12 + 1, 1).toordinal() for month in months if month % step == 0]


def _ticks(seasons: Sequence[range]) -> list[tuple[float, str]]:
    """On days, Mondays, months or years, and at the start of each season."""
    shown, first = sum(map(len, seasons)), seasons[0]
    if len(seasons) == 1 and shown <= 14 * MOST_TICKS:
        step = next(step for step in (1, 2, 7, 14) if shown <= step * MOST_TICKS)
        days = [day for day in first if (day - 1) % step == 0]  # 1 is a Monday
        return [(day + 0.5, f"{date.fromordinal(day):%d %b}".lstrip("0")) for day in days]
    steps = (1, 2, 3, 6, *(12 * unit * 10**power for power in range(4) for unit in (1, 2, 5)))
    step = next(step for step in steps if shown <= step * 30.5 * MOST_TICKS)
    days = [day for season in seasons for day in (*season[: len(seasons) > 1], *_months(season, step))]
    return [(day, f"{date.fromordinal(day):{'%Y' if step >= 12 else '%b %Y'}}") for day in days]


class Timeline:
    """Records by their `period`. A line breaks at a period that has none."""

    def __init__(self, periods: Periods, records: Iterable[Record]) -> None:
        self.periods, self.x = periods, [at + 0.5 for at in range(len(periods.labels))]
        self.rows = dict(sorted((record["period"], record) for record in records))
        self.tips = cache(self._tips)  # a slice's chart and its strip of the heat map have the same

    def __getitem__(self, name: str) -> list[float | None]:
        return [self.rows[at].get(name) if at in self.rows else None for at in range(len(self.x))]

    def line(self, name: str, label: str = "", style: str = "observed") -> Mark:
        return Mark("line", style, self.x, self[name], label=label)

    def band(self, name: str, label: str) -> Mark:
        return Mark("band", "normal", self.x, self[f"{name}_low"], self[f"{name}_high"], label)

    def _tips(self, tip: Callable[[Record], str]) -> list[tuple[float, str]]:
        return [(at + 0.5, f"{self.periods.labels[at]}\n{tip(row)}") for at, row in self.rows.items()]

    def chart(
        self,
        title: str,
        note: str,
        marks: Sequence[Mark],
        tip: Callable[[Record], str],
        tick: scales.Label = scales.plain,
        include: Sequence[float] = (),
        regions: Sequence[Region] = (),
    ) -> Markup:
        """The y axis will `include` these values. With few periods, the last line gets a dot at each."""
        dotted = marks if len(self.rows) == 1 else marks[-1:] if len(self.rows) <= FEW_PERIODS else ()
        dots = [Mark("dots", f"{m.style} small", m.x, m.y) for m in dotted if m.shape == "line"]
        x, y = self.periods.scale, scales.linear([*extent(marks), *include], tick)
        regions = [*regions, *self.periods.gaps]
        return chart(title, [*marks, *dots], x, y, note=note, regions=regions, tips=self.tips(tip))
