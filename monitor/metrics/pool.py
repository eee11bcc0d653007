"""A summary's cells, gathered by slice and period, in the forms that metrics are written over."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, get_args

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.errors import UsageError
from calibrant.monitor.summary import SLICE, Summary
from calibrant.monitor.summary.tables import weighted_mean

Period = Literal["day", "week", "month", "quarter", "year", "all"]

GROUP = ("period", *SLICE)
MEANS = ("mean_prediction", "mean_outcome")
TENTHS = tuple(tenth / 10 for tenth in range(1, 10))
_LENGTHS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}


@dataclass(frozen=True)
class MetricSettings:
    """What some metrics need to know of the model."""

    bands: tuple[float, ...] | None = None
    quantile: float | None = None
    variables: int | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        short, long = model.costs.short, model.costs.long
        ratio = short / (short + long) if isinstance(short, float) and isinstance(long, float) else None
        return cls(model.bands, ratio or model.quantile, model.variables)


@dataclass(frozen=True)
class Pool:
    """A summary whose tables hold `group`, a number for each slice and period to report on."""

    summary: Summary
    settings: MetricSettings
    _views: dict[object, pl.LazyFrame] = field(default_factory=dict)

    def once(self, view: Callable[["Pool"], pl.LazyFrame]) -> pl.LazyFrame:
        """A view that several others build on, computed on first use."""
        if view not in self._views:
            self._views[view] = view(self).collect().lazy()
        return self._views[view]


def with_period(summary: Summary, by: Period | pl.Expr) -> Summary:
    """Name each cell's period by its first day. Weeks start on Monday."""
    if isinstance(by, pl.Expr):
        return summary.map(lambda table: table.with_columns(period=by).drop_nulls("period"))
    if by not in get_args(Period):
        raise UsageError(f"There is no period {by!r}. Choose from: {', '.join(get_args(Period))}.")
    period = pl.lit(None, pl.Date) if by == "all" else pl.col("day").dt.truncate(_LENGTHS[by])
    return summary.map(lambda table: table.with_columns(period=period))


def band_of(edges: Sequence[float], column: str = "bin") -> pl.Expr:
    """Counts from 0. A prediction on an edge goes up."""
    return pl.lit(pl.Series(edges, dtype=pl.Float64)).search_sorted(pl.col(column), side="right")


def rounding(rows: pl.Expr) -> pl.Expr:
    """The most relative error that a running sum of so many scores can gather."""
    return 1e-12 + 4e-16 * rows


def moments(pool: Pool) -> pl.LazyFrame:
    """Cells of either kind of model, with the columns that a numeric model's have."""
    cells = pool.summary.bins
    if pool.summary.kind == "numeric":
        return cells
    weight, weight_sq, p = pl.col("weight"), pl.col("weight_sq"), pl.col("mean_prediction")
    error, scatter = p - pl.col("outcome"), pl.col("weighted_p2") - weight * p**2
    return cells.with_columns(mean_prediction=(pl.col("weighted_p") / weight).fill_nan(0)).with_columns(
        mean_outcome=pl.col("outcome").cast(pl.Float64),
        # Equal scores leave only rounding noise, which must not read as a spread.
        m2_prediction=pl.when(scatter > rounding(pl.col("n")) * pl.col("weighted_p2"))
        .then(scatter)
        .otherwise(0),
        m2_outcome=0.0,
        co_moment=0.0,
        sum_error=weight * error,
        abs_error=weight * error.abs(),
        sq_error=weight * error**2 + scatter.clip(0),
        w2_error=weight_sq * error,
        w2_abs_error=weight_sq * error.abs(),
        w2_sq_error=weight_sq * (error**2 + (scatter.clip(0) / weight).fill_nan(0)),
        w2_quartic_error=weight_sq * error**4,
    )


def from_group_mean(*columns: str) -> list[pl.Expr]:
    """Squares of these distances stay right for amounts near 1e9."""
    return [pl.col(name) - weighted_mean(name).over("group") for name in columns]


def centred(pool: Pool) -> pl.LazyFrame:
    return moments(pool).with_columns(from_group_mean(*MEANS))
