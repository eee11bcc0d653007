"""Tables that set a model's outputs beside each other."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from calibrant.monitor.kinds.quantiles import central_intervals, claimed_coverage
from calibrant.monitor.metrics.periods import GROUP, Period, with_period
from calibrant.monitor.summary import Summary, roll_up

Record = Mapping[str, Any]


def confusion(summary: Summary, by: Period | pl.Expr = "all") -> pl.DataFrame:
    """For each period and slice: `n` rows had this `label`, where that class was `predicted` as the likeliest.

    `share` is of the label's weight. A pair that never came up has no row.
    """
    keys = [*GROUP, "label", "predicted"]
    cells = with_period(summary, by).tables["confusion"].cast(dict.fromkeys(keys[-2:], pl.String))
    share = pl.col("weight") / pl.sum("weight").over(*GROUP, "label")
    return roll_up(cells, keys, ["n", "weight"]).with_columns(share=share.fill_nan(None)).sort(keys).collect()


def coverage(whole: Record, outputs: Mapping[str, Record]) -> pl.DataFrame:
    """From rows of metrics: the `claimed` and `observed` share of outcomes from `lower` to `upper`.

    The quantiles come first, and have no `lower`. Then come the central intervals.
    """
    rows = [(None, name, float(name), own["coverage"], None, None) for name, own in outputs.items()]
    intervals = [
        (*ends, claimed_coverage(ends), *(whole[f"{name}{part}"] for part in ("", "_low", "_high")))
        for name, ends in central_intervals(list(outputs)).items()
    ]
    schema = dict.fromkeys(("lower", "upper"), pl.String) | dict.fromkeys(
        ("claimed", "observed", "observed_low", "observed_high"), pl.Float64
    )
    return pl.DataFrame([*rows, *intervals], schema, orient="row")
