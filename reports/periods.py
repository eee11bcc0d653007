"""Days are pooled into the shortest periods that a chart has room for."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import polars as pl

from calibrant.reports import scales

# Name, step, length in days, and how one is labelled.
_GRAINS = (
    ("day", "1d", 1, "%a %-d %b %Y"),
    ("week", "1w", 7, "Week of %-d %b %Y"),
    ("fortnight", "2w", 14, "Fortnight from %-d %b %Y"),
    ("month", "1mo", 30.4, "%b %Y"),
    ("quarter", "1q", 91.3, "Q%q %Y"),
    ("year", "1y", 365.2, "%Y"),
    ("decade", "10y", 3652, "%Ys"),
    ("century", "100y", 36524, "Century from %Y"),
)


@dataclass(frozen=True)
class Periods:
    name: str
    step: str
    length: float
    label: str
    first: date
    last: date

    @classmethod
    def over(cls, days: pl.Series, most: int) -> Self:
        """Periods are no shorter than the usual gap between days, so monthly batches are drawn by month."""
        first, last = days[0], days[-1]
        gap = days.diff().dt.total_days().to_frame().median().item() or 1
        shortest = max(((last - first).days + 1) / most, gap * 0.9)
        return cls(*next((grain for grain in _GRAINS if grain[2] >= shortest), _GRAINS[-1]), first, last)

    @property
    def of_day(self) -> pl.Expr:
        return pl.col("day").dt.truncate(self.step)

    @property
    def scale(self) -> scales.Scale:
        return scales.calendar(self.first, self.last)

    @cached_property
    def calendar(self) -> pl.DataFrame:
        """Every `period` with its `label`, and its `start`, middle `x` and `end` on the scale."""
        first = pl.Series([self.first]).dt.truncate(self.step)[0]
        period, origin = pl.col("period"), date(1970, 1, 1).toordinal()
        start, end = (
            (edge.cast(pl.Int32) + origin).clip(self.first.toordinal(), self.last.toordinal() + 1)
            for edge in (period, period.dt.offset_by(self.step))
        )
        periods = pl.select(period=pl.date_range(first, self.last, self.step))
        return periods.with_columns(
            label=period.dt.strftime(self.label), start=start, end=end, x=(start + end) / 2
        )

    def spread(self, table: pl.DataFrame) -> pl.DataFrame:
        """A row for every period. One with no data is null, which breaks a line there."""
        return self.calendar.join(table, on="period", how="left", maintain_order="left")
