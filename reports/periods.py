"""Days are pooled into the shortest periods that a chart has room for, and figures are charted over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial
from typing import Self

import polars as pl

from calibrant.reports import formats, scales
from calibrant.reports.charts import Chart, Mark, Region, chart
from calibrant.reports.page import Record

FEW_PERIODS, MOST_PERIODS = 30, 100
MOST_EMPTY = 2.5  # a seasonal model's axis may span this many times the periods that have data

# Name, length in days, and the calendar's step. Those without one are counted back from the last day,
# because a last week of one day would be both the noisiest point and the one most looked at.
_GRAINS = (
    ("day", 1, ""),
    ("week", 7, ""),
    ("fortnight", 14, ""),
    ("month", 30, "1mo"),
    ("quarter", 91, "1q"),
    ("year", 365, "1y"),
    ("five years", 1826, "5y"),
    ("century", 36524, "100y"),
)


@dataclass(frozen=True)
class Periods:
    name: str
    length: int
    step: str
    first: date
    last: date
    stub: timedelta  # a calendar period with less than this at either end of the days joins its neighbour

    @classmethod
    def over(cls, days: pl.Series, most: int = MOST_PERIODS) -> Self:
        """Periods are no shorter than the usual gap between days, so monthly batches are drawn by month."""
        gap = days.cast(pl.Int32).diff().to_frame().median().item() or 1
        shortest = max(((days[-1] - days[0]).days + 1) / (most * MOST_EMPTY), gap * 0.9)
        for name, length, step in _GRAINS:
            periods = cls(
                name, length, step, days[0], days[-1], timedelta(length // 3 if gap < length / 10 else 0)
            )
            if length >= shortest and days.to_frame("day").select(periods.of_day).n_unique() <= most:
                break
        return periods

    @property
    def of_day(self) -> pl.Expr:
        """The period's first day. Days left over at the start join the first whole period."""
        if self.step:
            start = pl.col("day").clip(upper_bound=self.last - self.stub).dt.truncate(self.step)
            return pl.when(start <= self.first + self.stub).then(self.first).otherwise(start)
        earliest = max(((self.last - self.first).days + 1) // self.length - 1, 0)
        back = (self.last - pl.col("day")).dt.total_days() // self.length
        return (
            pl.when(back >= earliest)
            .then(self.first)
            .otherwise(self.last - pl.duration(days=(back + 1) * self.length - 1))
        )

    @cached_property
    def scale(self) -> scales.Scale:
        return scales.calendar(self.first, self.last)

    @cached_property
    def calendar(self) -> pl.DataFrame:
        """Every `period` with its `label`, and its `start`, middle `x` and `end` on the scale."""
        firsts = (
            pl.select(day=pl.date_range(self.first, self.last))
            .select(self.of_day.unique().sort())
            .to_series()
        )
        starts = [first.toordinal() for first in firsts]
        ends = [*starts[1:], self.last.toordinal() + 1]
        labels = [
            formats.span(first, date.fromordinal(end - 1)) for first, end in zip(firsts, ends, strict=True)
        ]
        periods = pl.DataFrame({"period": firsts, "label": labels, "start": starts, "end": ends})
        return periods.with_columns(x=(pl.col("start") + pl.col("end")) / 2)

    def spread(self, table: pl.DataFrame) -> "Timeline":
        return Timeline(self, self.calendar.join(table, on="period", how="left", maintain_order="left"))


@dataclass(frozen=True)
class Timeline:
    """A row for every period. Its `n` and figures are null where it has no data, which breaks a line there."""

    periods: Periods
    rows: pl.DataFrame

    def line(self, name: str, label: str = "", style: str = "observed") -> Mark:
        return Mark("line", style, self.rows["x"], self.rows[name], label=label)

    def band(self, name: str, label: str) -> Mark:
        low, high = self.rows[f"{name}_low"], self.rows[f"{name}_high"]
        return Mark("band", "normal", self.rows["x"], low, high, label, self.periods.length)

    def chart(
        self,
        title: str,
        note: str,
        marks: Sequence[Mark],
        tip: Callable[[Record], str],
        tick: scales.Label = scales.plain,
        include: Sequence[float] = (),
        regions: Sequence[Region] = (),
    ) -> Chart:
        """The y axis will `include` these values. With few periods, the last line gets a dot at each."""
        tips = [(row["x"], f"{row['label']}\n{tip(row)}") for row in self.rows.to_dicts() if row["n"]]
        dotted = marks if len(tips) == 1 else marks[-1:] if len(tips) <= FEW_PERIODS else ()
        dots = [
            Mark("dots", f"{mark.style} small", mark.x, mark.y) for mark in dotted if mark.shape == "line"
        ]
        y = partial(scales.linear, label=tick, include=include)
        return chart(title, [*marks, *dots], self.periods.scale, y, note=note, regions=regions, tips=tips)
