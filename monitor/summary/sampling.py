"""Samples that were drawn by outcome, such as every fraud and one in twenty of the rest.

The alarm and the back-tests count rows. Among the rows that such a sample kept, the odds of an event are the
prediction's times k = w₀ ÷ w₁, the weight of a non-event over that of an event: prior correction, run backwards.
"""

from datetime import date

import polars as pl
from polars import col

from calibrant.monitor.edges import outline_group, score_edges
from calibrant.monitor.slices import ALL_ROWS, SLICE

LEAST_EVENTS, LEAST_LOG_RATIO = 20, 0.01
LEAST_ROWS = 5  # in a bin that gives its own weight
SPREADS = 2  # of the events' weights, relative to their mean. Exposures overlap, and sampling weights do not.

_BAND = outline_group(col("bin"))


def as_sampled(
    bins: pl.LazyFrame, is_sampled: bool, by_bin: bool = False, last_whole: date = date.max
) -> pl.LazyFrame:
    """A probability model's cells, with `sum_p` and `sum_p2` as the chances of an event in the rows that were kept.

    `population` has the rows that a cell stands for, were an event to stand for one. Weights are taken
    `by_bin` for a test of narrow bands, which would notice a rate of sampling that changes at a cutoff.
    After the day `last_whole`, the outcomes that are in are a skewed few, so the rate stays as it was on that day.
    """
    if not is_sampled:
        return bins.with_columns(population="n")
    for outcome in (0, 1):
        bins = _with_usual_weight(bins, outcome, by_bin, last_whole)
    k, p = (col("w0") / col("w1")).fill_nan(1).clip(1e-9, 1e9), col("sum_p") / col("n")
    kept, slope = k * p / (1 + (k - 1) * p), k / (1 + (k - 1) * p) ** 2
    spread = (col("sum_p2") - col("n") * p**2) * slope**2
    return bins.with_columns(
        sum_p=col("n") * kept,
        sum_p2=col("n") * kept**2 + spread,
        population=col("n") * pl.when(outcome=0).then(k).otherwise(1),
    )


def _total(outcome: int, term: pl.Expr) -> pl.Expr:
    return term.filter(col("outcome") == outcome).sum()


def _mean_weight(outcome: int) -> pl.Expr:
    return (_total(outcome, col("weight")) / _total(outcome, col("n"))).fill_nan(None)


def is_drawn_by_outcome(bins: pl.LazyFrame) -> bool:
    """Whether the weights tell the outcomes apart at equal scores. A sample drawn by score needs no correction."""
    events = {name: _total(1, col(name)) for name in ("n", "weight", "weight_sq")}
    bands = (
        bins.filter(ALL_ROWS)
        .group_by(_BAND)
        .agg(**events, log_ratio=(_mean_weight(0) / _mean_weight(1)).log())
    )
    log_ratio = col("log_ratio").dot("n") / pl.sum("n")
    spread = (pl.sum("weight_sq") * pl.sum("n") / pl.sum("weight") ** 2 - 1).clip(0).sqrt()
    is_apart = (pl.sum("n") >= LEAST_EVENTS) & (log_ratio.abs() > SPREADS * spread + LEAST_LOG_RATIO)
    return bool(bands.filter(col("log_ratio").is_finite()).select(is_apart).collect().item())


def _with_usual_weight(bins: pl.LazyFrame, outcome: int, by_bin: bool, last_whole: date) -> pl.LazyFrame:
    """That of the slice and band of scores, times a factor for the day, since the rate of sampling may change."""
    mean, name = _mean_weight(outcome), f"w{outcome}"
    means = [mean.over(*SLICE, _BAND), mean.over(SLICE), mean]
    if by_bin:
        fine = col("bin").bin_intervals(score_edges().to_list(), labels=False)
        means.insert(0, pl.when(_total(outcome, col("n")) >= LEAST_ROWS).then(mean).over(*SLICE, fine))
    bins = bins.with_columns(pl.coalesce(means).alias(name))
    is_whole = col("day") <= last_whole
    factor = _total(outcome, col("weight") * is_whole) / _total(outcome, col("n") * col(name) * is_whole)
    return bins.with_columns(col(name) * factor.over(col("day").clip(upper_bound=last_whole)).fill_nan(1))
