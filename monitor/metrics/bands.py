"""Tables over bands of the prediction: reliability, the score's distribution and its PSI.

`edges` lie between the bands. Each table has a row for each occupied `band`, which counts from 0, with its
`lower` and `upper` edge; these are null at the open ends of a numeric model's range.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from polars import col

from calibrant.monitor.config import Kind
from calibrant.monitor.metrics.pool import GROUP, MEANS, Period, band_of, with_period
from calibrant.monitor.metrics.table import metrics
from calibrant.monitor.summary import ALL_ROWS, SLICE, Summary

BANDS = 10
MOST_GRADES = 25
ROWS_PER_BAND = 20
EVENTS_PER_BAND = 5


def band_edges(summary: Summary) -> tuple[float, ...]:
    """Round edges that suit the predictions: up to ten bands, or one for each grade of a rating scale.

    A probability model's bands share out rows and expected events alike, so that its few high scores
    do not vanish in one band.
    """
    if summary.kind == "numeric":
        bins = _occupied(summary, "n")
        return _edges(bins, bins["n"], min(BANDS, int(bins["n"].sum()) // ROWS_PER_BAND), summary.exact)
    bins = _occupied(summary, "n", "sum_p")
    rows, events = float(bins["n"].sum()), float(bins["sum_p"].sum())
    count = min(BANDS, rows // ROWS_PER_BAND, min(events, rows - events) // EVENTS_PER_BAND)
    return _edges(bins, bins["n"] * (events or 1) + bins["sum_p"] * rows, int(count), summary.exact)


def _occupied(summary: Summary, *sums: str) -> pl.DataFrame:
    """The bins of all rows, or of whichever slices the summary has been narrowed to."""
    for slices in (ALL_ROWS, ~ALL_ROWS):
        bins = summary.bins.filter(slices).group_by("bin").agg(col(sums).sum()).sort("bin").collect()
        if len(bins):
            break
    return bins


def _edges(bins: pl.DataFrame, mass: pl.Series, count: int, exact: bool) -> tuple[float, ...]:
    if len(bins) <= 1 or len(bins) <= min(MOST_GRADES, int(bins["n"].sum()) // 10):
        return tuple(bins["bin"][1:])
    count, shares = max(count, 2), mass.to_numpy() / float(mass.sum())
    cuts = np.searchsorted(shares.cumsum() - shares / 2, np.arange(1, count) / count)
    edges = bins["bin"].gather(np.unique(cuts.clip(1, len(bins) - 1)))
    # Every number of two digits is an edge of the store's bins. Longer ones need not be.
    for digits in range(2, 16 if exact else 3):
        rounded = sorted({float(f"{edge:.{digits}g}") for edge in edges})
        if len(rounded) == len(edges) and rounded[0] > bins["bin"][0]:
            return tuple(rounded)
    return tuple(edges)


def with_limits(table: pl.DataFrame, edges: Sequence[float], kind: Kind) -> pl.DataFrame:
    ends = (0.0, 1.0) if kind == "probability" else (None, None)
    limits = pl.Series([ends[0], *edges, ends[1]], dtype=pl.Float64)
    lower, upper = (limits.gather(table["band"] + step) for step in (0, 1))
    return table.select(
        *GROUP, "band", lower.alias("lower"), upper.alias("upper"), pl.exclude(*GROUP, "band")
    )


def reliability(
    summary: Summary, edges: Sequence[float] | None = None, by: Period | pl.Expr = "all"
) -> pl.DataFrame:
    """Predicted against observed in each band, for either kind of model.

    Gives `n`, `mean_prediction`, `mean_outcome` with `mean_outcome_low` and `mean_outcome_high`, and `bias`;
    then `events` for a probability model, or `mae` and `rmse` for a numeric one. `reason` explains a null.
    """
    edges = band_edges(summary.with_outcomes()) if edges is None else edges
    banded = Summary(
        summary.kind, summary.bins.with_columns(band=band_of(edges)), summary.detail, summary.exact
    )
    extra = ["events"] if summary.kind == "probability" else ["mae", "rmse"]
    table = metrics(banded, by, only=[*MEANS, "bias", *extra], keys=(*GROUP, "band"))
    low = (col("mean_prediction") - col("bias_high")).alias("mean_outcome_low")
    high = (col("mean_prediction") - col("bias_low")).alias("mean_outcome_high")
    reason = pl.when(low.is_null()).then(pl.coalesce("bias_reason", "interval_reason")).alias("reason")
    table = table.select(*GROUP, "band", "n", *MEANS, low, high, "bias", *extra, reason)
    return with_limits(table, edges, summary.kind)


def score_distribution(
    summary: Summary, edges: Sequence[float], by: Period | pl.Expr = "all"
) -> pl.DataFrame:
    """Each band's rows `n` and `share` of the weight. Rows with no outcome count too."""
    cells = with_period(summary, by).bins.group_by(*GROUP, "bin").agg(col("n", "weight").sum())
    bands = cells.group_by(*GROUP, band=band_of(edges)).agg(col("n", "weight").sum()).sort(*GROUP, "band")
    share = (col("weight") / col("weight").sum().over(GROUP)).fill_nan(None)
    return with_limits(bands.select(*GROUP, "band", "n", share=share).collect(), edges, summary.kind)


def psi(summary: Summary, reference: Summary, by: Period | pl.Expr = "all") -> pl.DataFrame:
    """The population stability index of each slice and period, against the same slice in the reference.

    The edges are the deciles of the reference. `psi_noise` is what an unchanged population would show.
    """
    bins = _occupied(reference, "n", "weight").filter(col("weight") > 0)
    edges = _edges(bins, bins["weight"], BANDS, reference.exact)
    now, then = _shares(summary, edges, by), _shares(reference, edges, "all").drop("period")
    both = now.join(then, on=[*SLICE, "band"], how="left", nulls_equal=True, suffix="_then")
    occupied = (col("share") > 0) | (col("share_then") > 0)
    # A band that is empty on one side is given half a row, which keeps the logarithm finite.
    share, share_then = (
        pl.when(col(f"share{side}") == 0).then(0.5 / col(f"n{side}")).otherwise(f"share{side}")
        for side in ("", "_then")
    )
    table = both.group_by(GROUP).agg(
        col("n").first(),
        psi=((share - share_then) * (share / share_then).log()).filter(occupied).sum(),
        psi_noise=(occupied.sum() - 1) * (1 / col("n") + 1 / col("n_then")).first(),
        psi_reason=pl.when(col("n_then").first().is_null())
        .then(pl.lit("the reference has no rows of this slice"))
        .when(not edges)
        .then(pl.lit("the reference's predictions fall in one band")),
    )
    return table.with_columns(pl.when(col("psi_reason").is_null()).then(col("psi", "psi_noise"))).sort(GROUP)


def _shares(summary: Summary, edges: Sequence[float], by: Period | pl.Expr) -> pl.DataFrame:
    """The share of every band, empty ones included, beside the rows `n` of its whole group."""
    occupied = score_distribution(summary, edges, by).drop_nulls("share")
    every_band = pl.DataFrame({"band": range(len(edges) + 1)}, {"band": occupied["band"].dtype})
    grid = occupied.group_by(GROUP).agg(col("n").sum()).join(every_band, how="cross")
    shares = occupied.select(*GROUP, "band", "share")
    return grid.join(shares, on=[*GROUP, "band"], how="left", nulls_equal=True).with_columns(
        col("share").fill_null(0)
    )
