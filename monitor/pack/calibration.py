"""Predicted against observed, for each band and slice. As supervisors ask, the tests count rows."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl
from polars import col

from calibrant.monitor.kinds import kind_of
from calibrant.monitor.metrics import GROUP, backtests
from calibrant.monitor.metrics.bands import as_written, with_limits
from calibrant.monitor.metrics.periods import band_of, with_period
from calibrant.monitor.pack.scope import Missing, Scope
from calibrant.monitor.stats.comparisons import paired_t_test
from calibrant.monitor.summary import Summary, roll_up, summarise


def event_backtests(scope: Scope) -> pl.DataFrame:
    """With `jeffreys_plain`, which takes rows to be independent, as a supervisor's template does."""
    mature = scope.mature()
    table, plain = (
        backtests(summary, scope.edges, is_sampled=scope.history.is_sampled)
        for summary in (mature, replace(mature, others={}))
    )
    table = table.with_columns(jeffreys_plain=plain["jeffreys"])
    return as_written(table, scope.model).drop("period")


def amount_backtests(scope: Scope) -> pl.DataFrame:
    """The paired t-test of outcome less prediction. A slice's last row, whose `band` is null, is for all its bands."""
    if kind_of(scope.model).is_biased_by_design:
        raise Missing("a forecast of a quantile is meant to differ from the mean outcome")
    summaries: Iterable[Summary] = [scope.mature()]
    if scope.model.predictions.weight:  # the store then holds only weighted sums
        model, chunks = scope.model, scope.rows(scope.mature_days.to_list())
        summaries = (summarise(rows.drop("weight"), model.kind, model.segments) for rows in chunks)
    bands = pl.concat(_band_sums(summary, scope) for summary in summaries)
    both = pl.concat([bands, bands.with_columns(band=None)]).group_by(*GROUP, "band").sum()
    t, p = paired_t_test(*(both[name].to_numpy() for name in ("n", "excess", "sq_error")))
    table = both.select(
        *GROUP,
        "band",
        "n",
        mean_prediction=col("predicted") / col("n"),
        mean_outcome=(col("predicted") + col("excess")) / col("n"),
        t=t,
        p_value=p,
    ).fill_nan(None)
    reason = pl.when(col("t").is_null()).then(pl.lit("every error is the same"))
    table = table.with_columns(reason=reason).sort(*GROUP, "band", nulls_last=[False, False, False, True])
    return with_limits(table, scope.edges, None).drop("period")


def _band_sums(summary: Summary, scope: Scope) -> pl.DataFrame:
    cells = with_period(summary.with_outcomes(), "all").bins.with_columns(band=band_of(scope.edges))
    terms = {"predicted": col("n") * col("mean_prediction"), "excess": -col("sum_error")}
    return roll_up(cells, [*GROUP, "band"], ["n", "sq_error"], **terms).collect()
