"""Compute metrics for each slice and period of a summary."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from calibrant.monitor.config import Kind
from calibrant.monitor.history import History
from calibrant.monitor.metrics import numeric, probability
from calibrant.monitor.metrics.common import Totals
from calibrant.monitor.metrics.groups import Floats, Mask
from calibrant.monitor.metrics.metric import Gap, Metric
from calibrant.monitor.metrics.pool import GROUP, MetricSettings, Period, with_period
from calibrant.monitor.summary import SLICE, Summary

METRICS: Mapping[Kind, Mapping[str, Metric[Any]]] = {
    "probability": probability.METRICS,
    "numeric": numeric.METRICS,
}

_NO_SETTINGS = MetricSettings()
_WEIGHTLESS = Gap[Totals]("the weights add up to 0", lambda t: t["weight"] == 0)


@np.errstate(all="ignore")  # a figure that is undefined gets a reason instead
def metrics(
    summary: Summary,
    by: Period | pl.Expr = "all",
    *,
    only: Collection[str] | None = None,
    intervals: bool = True,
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
    is_numeric, known = summary.kind == "numeric", METRICS[summary.kind]
    totals_of: Any = numeric.NumericTotals if is_numeric else probability.ProbabilityTotals
    too_few: Gap[Any] = numeric.TOO_FEW if is_numeric else probability.TOO_FEW
    baseline = reference and totals_of(reference.with_outcomes(), SLICE, settings)
    totals = totals_of(with_period(summary.with_outcomes(), by), keys, settings, baseline)

    chosen = {name: known[name] for name in (known if only is None else only)}
    columns = [pl.Series("n", totals["n"].astype(np.int64))]
    for name, metric in chosen.items():
        columns += _columns(name, metric if intervals else replace(metric, interval=None), totals, too_few)
    if intervals:
        columns.append(reasons("interval", {too_few.reason: too_few.applies(totals)}, len(totals.groups))[0])
    estimates = [name for name, metric in chosen.items() if metric.estimate and not summary.exact]
    columns.append(
        pl.Series("estimates", [estimates], pl.List(pl.String)).new_from_index(0, len(totals.groups))
    )
    return pl.DataFrame([*totals.groups, *columns])


def model_metrics(
    history: History,
    by: Period | pl.Expr = "all",
    *,
    first: date | None = None,
    last: date | None = None,
    only: Collection[str] | None = None,
) -> pl.DataFrame:
    """The `metrics` of a model's mature days, under its own settings and reference period."""
    reference = history.in_outline.mature(*history.reference) if history.reference else None
    days = (history.in_outline if history.model.kind == "numeric" else history).mature(first, last)
    return metrics(days, by, only=only, settings=MetricSettings.of(history.model), reference=reference)


def _columns(name: str, metric: Metric[Any], totals: Totals, too_few: Gap[Any]) -> Iterator[pl.Series]:
    value = metric.value(totals)
    if metric.counts_rows:
        yield pl.Series(name, value.astype(np.int64))
        return
    gaps = {gap.reason: gap.applies(totals) for gap in (_WEIGHTLESS, *metric.gaps)}
    gaps["the figures are too extreme to compute it"] = ~np.isfinite(value)
    why, is_defined = reasons(name, gaps, len(value))
    yield figures(name, value, is_defined)
    if metric.interval:
        is_bounded = is_defined & (metric.always_bounded | np.logical_not(too_few.applies(totals)))
        for side, bound in zip(("low", "high"), metric.interval(totals), strict=True):
            yield figures(f"{name}_{side}", bound, is_bounded)
    yield why


def figures(name: str, values: Floats, is_defined: Mask) -> pl.Series:
    return pl.Series(name, np.where(is_defined & np.isfinite(values), values, np.nan), nan_to_null=True)


def reasons(name: str, gaps: Mapping[str, Mask | bool], groups: int) -> tuple[pl.Series, Mask]:
    """The first reason that applies to each group, and the groups to which none does."""
    first = np.full(groups, -1)
    for position, applies in reversed(list(enumerate(gaps.values()))):
        first[applies] = position
    return pl.Series(f"{name}_reason", np.array([*gaps, None])[first].tolist(), pl.String), first < 0
