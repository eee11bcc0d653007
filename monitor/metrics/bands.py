"""Tables over bands of the prediction: reliability, the score's distribution and its PSI.

`edges` lie between the bands. Each table has a row for each occupied `band`, which counts from 0, with its
`lower` and `upper` edge; these are null at the open ends of a numeric model's range.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
from polars import col

from calibrant.monitor.config import MAX_GRADES, Model
from calibrant.monitor.kinds.kind import MEANS
from calibrant.monitor.kinds.metric import Undefined
from calibrant.monitor.metrics.periods import GROUP, Period, band_of, with_period
from calibrant.monitor.metrics.table import first_reason, metrics
from calibrant.monitor.metrics.totals import columns_of
from calibrant.monitor.slices import ALL_ROWS, SLICE
from calibrant.monitor.summary import Summary, roll_up
from calibrant.monitor.text import significant

BANDS = 10

OUTCOME_BOUNDS = (
    (col("mean_prediction") - col("bias_high")).alias("mean_outcome_low"),
    (col("mean_prediction") - col("bias_low")).alias("mean_outcome_high"),
)


def band_edges(summary: Summary) -> tuple[float, ...]:
    """Round edges that suit the predictions: up to ten bands, or one for each grade of a rating scale."""
    mass, capacity = summary.declared.band_mass, summary.declared.band_capacity
    bins = _occupied(summary, columns_of([col("n"), mass, capacity]))
    return _edges(bins.with_columns(mass=mass), min(BANDS, bins.select(capacity).item()), summary.exact)


def model_edges(model: Model, summary: Summary) -> tuple[float, ...]:
    """The configured bands, or else `band_edges`, which for a scorecard lie on whole points."""
    if model.bands is not None:
        return model.bands
    edges, points = band_edges(summary), model.predictions.points
    return points.rounded(edges) if points else edges


def as_written(table: pl.DataFrame, model: Model) -> pl.DataFrame:
    """A table of bands in the config's terms: each with its `grade`, and a scorecard's in the `unit` points."""
    if model.grades:
        # By the edge, not the number: where purged days lack an edge, two grades may be one band.
        names = dict(zip(pairwise([0, *(model.bands or ()), 1]), model.grades_by_risk, strict=True))
        grades = pl.Series("grade", [names.get(ends) for ends in table["lower", "upper"].rows()], pl.String)
        table = table.clone().insert_column(table.get_column_index("lower"), grades)
    if points := model.predictions.points:
        lower, upper = (list(map(points.of, table[end].fill_null(0))) for end in ("upper", "lower"))
        table = table.with_columns(
            pl.Series("lower", lower, pl.Float64),
            pl.Series("upper", upper, pl.Float64),
            unit=pl.lit("points"),
        )
    return table


def _occupied(summary: Summary, sums: Collection[str]) -> pl.DataFrame:
    """The bins of all rows, or of whichever slices the summary has been narrowed to, and these sums in each."""
    for slices in (ALL_ROWS, ~ALL_ROWS):
        if len(bins := roll_up(summary.bins.filter(slices), ["bin"], sums).sort("bin").collect()):
            break
    return bins


def _edges(occupied: pl.DataFrame, count: float, exact: bool) -> tuple[float, ...]:
    """The edges of `count` bands of about equal `mass`."""
    bins, n, mass = (occupied[name].to_numpy() for name in ("bin", "n", "mass"))
    if len(bins) <= 1 or len(bins) <= min(MAX_GRADES, n.sum() // 10):
        return tuple(bins[1:].tolist())
    count, shares = max(count, 2), mass / mass.sum()
    cuts = np.searchsorted(shares.cumsum() - shares / 2, np.arange(1, count) / count)
    edges = bins[np.unique(cuts.clip(1, len(bins) - 1))].tolist()
    # Every number of two digits is an edge of the store's bins. Longer ones need not be.
    for digits in range(2, 16 if exact else 3):
        rounded = sorted({significant(edge, digits) for edge in edges})
        if len(rounded) == len(edges) and rounded[0] > bins[0]:
            return tuple(rounded)
    return tuple(edges)


def with_limits(
    table: pl.DataFrame, edges: Sequence[float], ends: tuple[float, float] | None
) -> pl.DataFrame:
    lowest, highest = ends or (None, None)
    limits = pl.Series([lowest, *edges, highest], dtype=pl.Float64)
    lower, upper = (limits.gather(table["band"] + step) for step in (0, 1))
    return table.select(*GROUP, "band", lower=lower, upper=upper).hstack(table.drop(*GROUP, "band"))


def reliability(
    summary: Summary, edges: Sequence[float] | None = None, by: Period | pl.Expr = "all"
) -> pl.DataFrame:
    """Predicted against observed in each band, for any kind of model.

    Gives `n`, `mean_prediction`, `mean_outcome` with `mean_outcome_low` and `mean_outcome_high`, and `bias`;
    then the kind's `per_band` metrics. `reason` explains a null.
    """
    summary = summary.with_outcomes()
    edges = summary.exact_edges(band_edges(summary) if edges is None else edges)
    banded = replace(summary, bins=summary.bins.with_columns(band=band_of(edges)))
    extra = summary.declared.per_band
    table = metrics(banded, by, only=[*MEANS, "bias", *extra], keys=(*GROUP, "band"))
    reason = pl.when(col("bias_high").is_null()).then(pl.coalesce("bias_reason", "interval_reason"))
    table = table.select(*GROUP, "band", "n", *MEANS, *OUTCOME_BOUNDS, "bias", *extra, reason=reason)
    return with_limits(table, edges, summary.declared.limits)


def score_distribution(
    summary: Summary, edges: Sequence[float], by: Period | pl.Expr = "all"
) -> pl.DataFrame:
    """Each band's rows `n` and `share` of the weight. Rows with no outcome count too."""
    edges = summary.exact_edges(edges)
    table = _shares(summary, edges, by).sort(*GROUP, "band").fill_nan(None).collect()
    return with_limits(table, edges, summary.declared.limits)


def _shares(summary: Summary, edges: Sequence[float], by: Period | pl.Expr) -> pl.LazyFrame:
    """The share is NaN in a group with no weight."""
    bands = roll_up(with_period(summary, by).bins, [*GROUP, band_of(edges).alias("band")], ["n", "weight"])
    return bands.select(*GROUP, "band", "n", share=col("weight") / col("weight").sum().over(GROUP))


def psi(summary: Summary, reference: Summary, by: Period | pl.Expr = "all") -> pl.DataFrame:
    """The population stability index of each slice and period, against the same slice in the reference.

    The edges are the deciles of the reference. `psi_noise` is what an unchanged population would show.
    """
    bins = _occupied(reference, ["n", "weight"]).filter(col("weight") > 0).rename({"weight": "mass"})
    both = replace(summary, bins=pl.concat([summary.bins, reference.bins]))
    edges = both.exact_edges(_edges(bins, BANDS, reference.exact))
    now, then = _shares(summary, edges, by), _shares(reference, edges, "all").drop("period")
    then = now.select(GROUP).unique().join(then, SLICE, nulls_equal=True)
    bands = now.join(then, [*GROUP, "band"], "full", suffix="_then", nulls_equal=True, coalesce=True)

    rows, rows_then = col("n").sum(), col("n_then").sum()
    share, share_then = col("share").fill_null(0), col("share_then").fill_null(0)
    is_occupied = (share > 0) | (share_then > 0)
    # A band that is empty on one side is given half a row, which keeps the logarithm finite.
    ours = pl.when(share == 0).then(0.5 / rows).otherwise(share)
    theirs = pl.when(share_then == 0).then(0.5 / rows_then).otherwise(share_then)
    undefined = [
        Undefined("the weights add up to 0", share.is_nan().any()),
        Undefined("the reference has no rows of this slice", (rows_then == 0) | share_then.is_nan().any()),
        Undefined("the reference's predictions fall in one band", pl.lit(not edges)),
    ]
    table = bands.group_by(GROUP).agg(
        n=rows,
        psi=((ours - theirs) * (ours / theirs).log()).filter(is_occupied).sum(),
        psi_noise=(is_occupied.sum().cast(pl.Int64) - 1) * (1 / rows + 1 / rows_then),
        psi_reason=first_reason(undefined),
    )
    defined = pl.when(col("psi_reason").is_null()).then(col("psi", "psi_noise"))
    return table.with_columns(defined).sort(GROUP).collect()
