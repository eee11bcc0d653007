"""Compute metrics for each slice and period of a summary."""

from collections.abc import Collection, Mapping
from datetime import date

import numpy as np
import polars as pl

from calibrant.monitor.config import Kind
from calibrant.monitor.history import History
from calibrant.monitor.metrics import numeric, probability
from calibrant.monitor.metrics.groups import Floats, Mask
from calibrant.monitor.metrics.metric import Gap, Metric, Totals
from calibrant.monitor.metrics.pool import GROUP, MetricSettings, Period, with_period
from calibrant.monitor.summary import SLICE, Summary

METRICS: Mapping[Kind, Mapping[str, Metric]] = {
    "probability": probability.METRICS,
    "numeric": numeric.METRICS,
}

DAILY_ROWS = 3_000_000  # the days of so many rows are scored at a time, which bounds the memory

_NO_SETTINGS, _EVERY_SLICE = MetricSettings(), pl.lit(True)
_WEIGHTLESS: Gap = ("the weights add up to 0", lambda t: t["weight"] == 0)


@np.errstate(all="ignore")  # a figure that is undefined gets a reason instead
def metrics(
    summary: Summary,
    by: Period | pl.Expr = "all",
    *,
    only: Collection[str] | None = None,
    settings: MetricSettings = _NO_SETTINGS,
    reference: Summary | None = None,
    keys: tuple[str, ...] = GROUP,
) -> pl.DataFrame:
    """A row for each period and slice that has outcomes: `period`, `segment`, `value`, `n` and the metrics.

    Beside each metric NAME stand NAME_reason, for when it is null, and for some NAME_low and NAME_high.
    `interval_reason` says why intervals are missing, and `estimates` lists the figures that rest on bins.
    `by` may be an expression of `day`; days for which it is null are left out. `only` names the metrics
    wanted, and the rest then cost nothing. `reference` gives each slice's baseline its mean.
    """
    kind, period = numeric if summary.kind == "numeric" else probability, by if isinstance(by, str) else None
    baseline = Totals(reference.with_outcomes(), SLICE, kind.VIEWS, settings) if reference else None
    # Even a key that never varies makes pooling a quarter slower.
    cells, pooled_by = with_period(summary.with_outcomes(), by), keys[period == "all" :]
    totals = Totals(cells, pooled_by, kind.VIEWS, settings, baseline, is_daily=period == "day")

    groups, chosen = (
        totals.bins.groups,
        {name: kind.METRICS[name] for name in (kind.METRICS if only is None else only)},
    )
    too_few, has_enough = reasons("interval", {kind.TOO_FEW[0]: kind.TOO_FEW[1](totals)}, len(groups))
    columns = [
        column for name, metric in chosen.items() for column in _columns(name, metric, totals, has_enough)
    ]
    estimates = [name for name, metric in chosen.items() if metric.estimate and not summary.exact]
    listed = pl.Series("estimates", [estimates], pl.List(pl.String)).new_from_index(0, len(groups))
    lead = [pl.Series("period", [None] * len(groups), pl.Date)] * (period == "all")
    return pl.DataFrame(
        [*lead, *groups, pl.Series("n", totals["n"].astype(np.int64)), *columns, too_few, listed]
    )


def model_metrics(
    history: History,
    by: Period | pl.Expr = "all",
    *,
    first: date | None = None,
    last: date | None = None,
    only: Collection[str] | None = None,
    slices: pl.Expr = _EVERY_SLICE,
) -> pl.DataFrame:
    """The `metrics` of a model's mature days, under its own settings and reference period."""
    # The outline holds the same sums, and only a probability model's ranks and bands need the full bins.
    reference = history.in_outline.mature(*history.reference).filter(slices) if history.reference else None
    summary = (
        (history.in_outline if history.model.kind == "numeric" else history)
        .mature(first, last)
        .filter(slices)
    )
    parts = [summary]
    if isinstance(by, str) and by == "day" and len(history.days):
        spans = history.days.group_by(pl.col("rows").cum_sum() // DAILY_ROWS, maintain_order=True).agg("day")[
            "day"
        ]
        parts = [summary.filter(pl.col("day").is_between(days[0], days[-1])) for days in spans]
    settings = MetricSettings.of(history.model)
    return pl.concat(metrics(part, by, only=only, settings=settings, reference=reference) for part in parts)


def _columns(name: str, metric: Metric, totals: Totals, has_enough: Mask) -> list[pl.Series]:
    found = metric.value(totals)
    if metric.counts_rows:
        return [pl.Series(name, found.astype(np.int64))]
    value = found[1] if metric.interval else found
    gaps = {reason: applies(totals) for reason, applies in (_WEIGHTLESS, *metric.gaps)}
    gaps["the figures are too extreme to compute it"] = ~np.isfinite(value)
    why, is_defined = reasons(name, gaps, len(value))
    is_bounded, ends = (
        is_defined & (has_enough | metric.always_bounded),
        {"low": 0, "high": 2} if metric.interval else {},
    )
    bounds = (figures(f"{name}_{end}", found[row], is_bounded) for end, row in ends.items())
    return [figures(name, value, is_defined), *bounds, why]


def figures(name: str, values: Floats, is_defined: Mask) -> pl.Series:
    return pl.Series(name, np.where(is_defined & np.isfinite(values), values, np.nan), nan_to_null=True)


def reasons(name: str, gaps: Mapping[str, Mask | bool], groups: int) -> tuple[pl.Series, Mask]:
    """The first reason that applies to each group, and the groups to which none does."""
    first = np.full(groups, -1)
    for position, applies in reversed(list(enumerate(gaps.values()))):
        first[applies] = position
    return pl.Series(f"{name}_reason", np.array([*gaps, None])[first].tolist(), pl.String), first < 0
