"""The distribution of a numeric model's errors."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from polars import col

from calibrant.monitor.edges import COARSE, amount_edges
from calibrant.monitor.metrics.bands import with_limits
from calibrant.monitor.metrics.periods import GROUP, Period, band_of, with_period
from calibrant.monitor.summary import Summary, roll_up
from calibrant.monitor.text import significant

MOST_BANDS = 25
POINTS_PER_STEP = 32


def error_distribution(
    summary: Summary, edges: Sequence[float] | None = None, by: Period | pl.Expr = "all"
) -> pl.DataFrame:
    """The `share` of the weight whose error lies in each occupied band. The two outer bands are open.

    By default the bands are round, of one width, and span the middle 99% of the errors.
    """
    errors = roll_up(with_period(summary, by).detail, [*GROUP, "error"], ["weight"]).collect()
    errors = errors.filter(col("weight") > 0)
    errors = errors if summary.exact else _spread(errors)
    edges = _even_edges(errors) if edges is None else edges
    bands = roll_up(errors.lazy(), [*GROUP, band_of(edges, "error").alias("band")], ["weight"])
    shares = bands.select(*GROUP, "band", share=col("weight") / col("weight").sum().over(GROUP))
    return with_limits(shares.sort(*GROUP, "band").collect(), edges, None)


def _spread(errors: pl.DataFrame) -> pl.DataFrame:
    """Deal each rounded error evenly over the errors that round to it, or the bands would draw a comb."""
    steps = amount_edges(COARSE).to_numpy()
    halfway = np.concatenate([steps[:1], (steps[:-1] + steps[1:]) / 2, steps[-1:]])
    at = steps.searchsorted(errors["error"].to_numpy())
    along = pl.DataFrame({"along": (np.arange(POINTS_PER_STEP) + 0.5) / POINTS_PER_STEP})
    points = errors.with_columns(start=halfway[at], width=halfway[at + 1] - halfway[at]).join(
        along, how="cross"
    )
    return points.with_columns(error=(col("error") != 0) * (col("start") + col("along") * col("width")))


def _even_edges(errors: pl.DataFrame) -> list[float]:
    if errors.is_empty():
        return []
    low, high = np.quantile(
        errors["error"].to_numpy(), [0.005, 0.995], weights=errors["weight"].to_numpy(), method="inverted_cdf"
    )
    narrowest = max(high - low, 1e-9 * abs(high)) / (MOST_BANDS - 2) or 1
    power = 10 ** math.floor(math.log10(narrowest))
    width = next(step * power for step in (1, 2, 2.5, 5, 10) if step * power >= narrowest)
    return [significant(i * width, 14) for i in range(math.floor(low / width), math.floor(high / width) + 2)]
