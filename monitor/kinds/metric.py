"""What a metric is: a polars expression over a group's totals, with when it is undefined and maybe an interval.

A column that an expression names is one of these, and is computed only if an asked metric needs it:
    a column of `bins`, or one of the kind's `Formulas.of_cells` or `of_bands`, rolled up over the group;
    one of its `Formulas.of_totals`;
    the result of a scan (see `monitor/metrics/totals.py`), for what does not add up, such as ranks;
    the mean of a metric over the outputs, such as `mean_auc_of_outputs`;
    a design effect (see `monitor/metrics/design.py`), which is 1 for independent rows;
    the setting `quantile` or `variables`, or `reference_mean`, the slice's mean outcome in the reference.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

from calibrant.monitor.stats.intervals import Interval


class Undefined(NamedTuple):
    reason: str
    when: pl.Expr


@dataclass(frozen=True, eq=False)
class Metric:
    label: str
    value: pl.Expr
    better: Literal["lower", "higher"] | None = None
    undefined: tuple[Undefined, ...] = ()
    interval: Interval | None = None
    estimate: bool = False
    """From the store it rests on bins, not on exact sums."""
    counts_rows: bool = False
    always_bounded: bool = False
    """Its interval holds however few the events."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Formulas:
    """The named steps between a kind's `bins` and its metrics. Each may use the others."""

    cell_keys: tuple[str, ...] = ()
    """The keys of `bins` that `of_cells` needs kept apart."""
    of_cells: Mapping[str, pl.Expr] = field(default_factory=dict)
    of_bands: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Over the totals of each band of the prediction."""
    of_totals: Mapping[str, pl.Expr]
    no_interval: Undefined
    series: tuple[str, ...] = ("bias", "mae", "mse")
    """Those of `common.SERIES` that it has."""
    shock_scale: pl.Expr = field(default_factory=lambda: pl.lit(1.0))
    """Over sums of cells: what the correlation that a day's shock gives two rows is in proportion to."""
