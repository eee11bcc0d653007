"""Compute metrics for each slice and period of a summary."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date

import polars as pl
from polars import col

from calibrant.monitor.config import Kind
from calibrant.monitor.history import History
from calibrant.monitor.metrics import numeric, probability
from calibrant.monitor.metrics.metric import Gap, Metric, Totals
from calibrant.monitor.metrics.pool import GROUP, MetricSettings, Period, Pool, moments, with_period
from calibrant.monitor.summary import SLICE, Summary
from calibrant.monitor.summary.tables import weighted_mean

METRICS: Mapping[Kind, Mapping[str, Metric]] = {
    "probability": probability.METRICS,
    "numeric": numeric.METRICS,
}

_NO_SETTINGS = MetricSettings()
_WEIGHTLESS: Gap = (col("weight") == 0, "the weights add up to 0")
_SCORE_SUMS = ("n", "weight", "weight_sq", "weighted_p", "weighted_p2", "weighted_log_loss")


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
    kind = numeric if summary.kind == "numeric" else probability
    chosen = {name: kind.METRICS[name] for name in (kind.METRICS if only is None else only)}
    columns = [col("n")]
    for name, metric in chosen.items():
        columns += _columns(name, metric if intervals else replace(metric, interval=None), kind.TOO_FEW)
    if intervals:
        columns.append(_reason([kind.TOO_FEW]).alias("interval_reason"))
    needed = {name for column in columns for name in column.meta.root_names()}

    pool = Pool(with_period(summary.with_outcomes(), by), settings)
    totals = _totals(pool, keys, kind.TOTALS, needed).with_columns(
        quantile=pl.lit(settings.quantile, pl.Float64), variables=pl.lit(settings.variables, pl.Int64)
    )
    if "reference_mean" in needed:
        totals = _with_reference_mean(totals, reference)
    estimates = [name for name, metric in chosen.items() if metric.estimate and not summary.exact]
    table = totals.select(*keys, *columns, estimates=pl.lit(estimates, pl.List(pl.String)))
    return table.sort(keys).collect(engine="in-memory")


def model_metrics(
    history: History,
    by: Period | pl.Expr = "all",
    *,
    first: date | None = None,
    last: date | None = None,
    only: Collection[str] | None = None,
) -> pl.DataFrame:
    """The `metrics` of a model's mature days, under its own settings and reference period."""
    reference = history.mature(*history.reference) if history.reference else None
    settings = MetricSettings.of(history.model)
    return metrics(history.mature(first, last), by, only=only, settings=settings, reference=reference)


def _reason(gaps: Sequence[Gap]) -> pl.Expr:
    return pl.coalesce(pl.when(applies).then(pl.lit(reason)) for applies, reason in gaps)


def _columns(name: str, metric: Metric, too_few: Gap) -> list[pl.Expr]:
    if metric.counts_rows:
        return [metric.value.alias(name)]
    overflow = (~metric.value.is_finite().fill_null(False), "the figures are too extreme to compute it")
    reason = _reason([_WEIGHTLESS, *metric.gaps, overflow])
    columns = [pl.when(reason.is_null()).then(metric.value).alias(name)]
    bounded = reason.is_null() if metric.always_bounded else reason.is_null() & ~too_few[0]
    for side, bound in zip(("low", "high"), metric.interval or (), strict=False):
        columns.append(pl.when(bounded, bound.is_finite()).then(bound).alias(f"{name}_{side}"))
    return [*columns, reason.alias(f"{name}_reason")]


def _totals(pool: Pool, keys: Sequence[str], totals: Totals, needed: set[str]) -> pl.LazyFrame:
    wanted = {view: {name: sums[name] for name in sums.keys() & needed} for view, sums in totals.items()}
    wanted = {view: sums for view, sums in wanted.items() if sums}
    if wanted.keys() == {moments}:
        return moments(pool).group_by(keys).agg(**wanted[moments]).collect().lazy()
    table, summary = _numbered(pool.summary, keys)
    pool = Pool(summary, pool.settings)
    for view, sums in wanted.items():
        table = table.join(view(pool).group_by("group").agg(**sums).collect(), on="group", how="left")
    return table.lazy()


def _numbered(summary: Summary, keys: Sequence[str]) -> tuple[pl.DataFrame, Summary]:
    """The groups, and a summary that names them by number, which is much quicker to sort and pool by."""
    bins = summary.bins
    if summary.kind == "probability" and not summary.exact:
        # Adding up the days first saves reading them once for each view.
        bins = bins.group_by(*keys, "bin", "outcome").agg(col(_SCORE_SUMS).sum()).collect().lazy()
    groups = bins.select(keys).unique().collect().with_row_index("group")

    def renamed(cells: pl.LazyFrame) -> pl.LazyFrame:
        cells = cells.join(groups.lazy(), on=keys, nulls_equal=True).drop(keys)
        return cells.collect().lazy() if summary.exact else cells

    detail = renamed(summary.detail) if summary.kind == "numeric" else summary.detail
    return groups, replace(summary, bins=renamed(bins), detail=detail)


def _with_reference_mean(totals: pl.LazyFrame, reference: Summary | None) -> pl.LazyFrame:
    if reference is None:
        return totals.with_columns(reference_mean=pl.lit(None, pl.Float64))
    cells = moments(Pool(reference.with_outcomes(), _NO_SETTINGS)).filter(col("weight") > 0)
    means = cells.group_by(SLICE).agg(reference_mean=weighted_mean("mean_outcome")).collect()
    return totals.join(means.lazy(), on=SLICE, how="left", nulls_equal=True)
