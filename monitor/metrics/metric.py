"""What a metric is, and the kinds of interval it can carry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import polars as pl

from calibrant.monitor.metrics.pool import Pool

Z = 1.959963984540054  # every interval is at 95%

Gap = tuple[pl.Expr, str]
"""When a figure is undefined, and the reason to give."""

Interval = tuple[pl.Expr, pl.Expr]

Totals = Mapping[Callable[[Pool], pl.LazyFrame], Mapping[str, pl.Expr]]
"""For each view of the pooled cells, the named aggregations that give one figure for a slice and period."""


@dataclass(frozen=True)
class Metric:
    """Expressions over the columns that `Totals` name. Only the totals in use are computed."""

    label: str
    value: pl.Expr
    gaps: tuple[Gap, ...] = ()
    interval: Interval | None = None
    better: Literal["lower", "higher"] | None = None
    estimate: bool = False
    """From the store it rests on bins, not on exact sums."""
    counts_rows: bool = False
    always_bounded: bool = False
    """Its interval holds however few the events."""


def margin(variance: pl.Expr) -> pl.Expr:
    """Half an interval. The series is Student's t for the effective rows, with their degree of freedom."""
    freedom = pl.col("effective_rows") - 1
    t = Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
    return t * (variance.clip(0) * (freedom + 1) / freedom).sqrt()


def symmetric(value: pl.Expr, variance: pl.Expr) -> Interval:
    return value - margin(variance), value + margin(variance)


def positive(value: pl.Expr, variance: pl.Expr) -> Interval:
    """Symmetric in the logarithm, as suits a mean of skewed losses."""
    factor = (margin(variance) / value).fill_nan(0).exp()
    return value / factor, value * factor


def wilson(share: pl.Expr, variance: pl.Expr, rows: pl.Expr) -> Interval:
    """Wilson's interval for the number of trials that would give this variance, or `rows` at 0 and 1."""
    spread = (share * (1 - share)).clip(0)
    trials = pl.when(spread > 1e-14, variance > 0).then(spread / variance).otherwise(rows)
    pull = Z**2 / trials
    centre, half = (share + pull / 2) / (1 + pull), (pull * spread + pull**2 / 4).sqrt() / (1 + pull)
    return pl.min_horizontal(centre - half, share).clip(0), pl.max_horizontal(centre + half, share).clip(0, 1)
