"""Which of a forecast's quantiles to plan on, given what it costs to be short and to be long."""

from collections.abc import Iterable

import polars as pl
from polars import col

from calibrant.monitor.config import Costs
from calibrant.monitor.decisions.cutoff import MATERIAL
from calibrant.monitor.decisions.service import stakes
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.summary import roll_up


def priced_quantiles(details: Iterable[pl.LazyFrame], costs: Costs, is_later: pl.Expr) -> pl.DataFrame:
    """For each `output`, its `service_level` and `cost` on all rows, and whether it `is_advised`.

    `details` hold the outputs' tables of that name, together or apart. The advised one is that nearest the critical
    ratio, unless another cost less on both the earlier and the later days.
    """
    short, long = stakes(costs, 0.5)
    shortfall = col("mean_outcome") - col("mean_prediction")
    cost = short * shortfall.clip(0) + long * (-shortfall).clip(0)
    terms = {"covered": col("weight") * (col("error") >= 0), "short": short, "long": long}
    terms |= {"earlier": cost * ~is_later, "later": cost * is_later}
    table = pl.concat(
        roll_up(each.filter(ALL_ROWS), ["output"], ["weight"], **terms).collect() for each in details
    )
    level, ratio = col("output").cast(pl.Float64), col("short") / (col("short") + col("long"))
    table = table.sort(level).with_columns(critical_ratio=ratio, cost=col("earlier") + col("later"))
    nearest = (level - ratio).abs().fill_nan(0).round(9).arg_min()
    is_cheaper = pl.all_horizontal(
        col(half) < (1 - MATERIAL) * col(half).get(nearest) for half in ("earlier", "later")
    )
    advised = pl.when(is_cheaper).then("cost").arg_min().fill_null(nearest)
    return table.select(
        "output",
        "critical_ratio",
        service_level=col("covered") / col("weight"),
        cost="cost",
        is_advised=pl.int_range(pl.len()) == advised,
    ).fill_nan(None)
