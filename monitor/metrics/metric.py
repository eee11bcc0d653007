"""What a metric is: a formula over `Totals`, with the reasons that it can be undefined, and maybe an interval."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, Floats, exact_ratio
from calibrant.monitor.metrics.pool import Columns, MetricSettings, Pool, added
from calibrant.monitor.summary import Summary
from calibrant.monitor.summary.tables import MEANS

Z = 1.959963984540054  # every interval is at 95%

Views = Mapping[str, Callable[["Totals"], Columns]]
"""What computes each total. The key lists its names, and is empty for the view that gives all others."""

Gap = tuple[str, Callable[["Totals"], Flags | bool]]
"""Why a figure can be undefined, and in which groups it is."""

AMOUNT_SUMS = (
    *("n", "zero_outcomes", "weight", "weight_sq", "abs_outcome", "pct_error", "pct_weight", "sum_error"),
    *("abs_error", "sq_error", "w2_error", "w2_abs_error", "w2_sq_error", "w2_quartic_error"),
)
_SCORE_SUMS = ("n", "weight", "weight_sq", "weighted_p", "weighted_p2", "weighted_log_loss")


@dataclass(frozen=True)
class Totals:
    """`totals[name]` has a figure for each group of cells. It is computed on first use, so unasked metrics are free."""

    summary: Summary
    keys: Sequence[str]
    views: Views
    settings: MetricSettings
    reference: Self | None = None
    is_daily: bool = False
    _found: dict[str, Floats] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Floats:
        if name not in self._found:
            self._found.update(self.views[next((key for key in self.views if name in key.split()), "")](self))
        return self._found[name]

    def mean(self, terms: str) -> Floats:
        return self[terms] / self["weight"]

    @cached_property
    def bins(self) -> Pool:
        if self.summary.kind == "numeric":
            return self.pool(self.summary.bins, (), (*AMOUNT_SUMS, *MEANS))
        return self.pool(self.summary.bins, ("bin", "outcome"), _SCORE_SUMS)

    def pool(self, cells: pl.LazyFrame, within: Sequence[str], columns: Sequence[str]) -> Pool:
        """Adds up the days of each period, so that they are read once and take little memory."""
        keys, is_added = (*self.keys, *within), self.summary.exact or self.is_daily
        cells = cells.select(*keys, *columns) if is_added else added(cells, keys, columns)
        return Pool(cells, self.keys, self.summary.exact)


@dataclass(frozen=True)
class Metric:
    label: str
    value: Callable[[Totals], Floats]
    """With an `interval`, it gives three rows: the low end, the figure and the high end."""
    better: Literal["lower", "higher"] | None = None
    gaps: tuple[Gap, ...] = ()
    interval: bool = False
    estimate: bool = False
    """From the store it rests on bins, not on exact sums."""
    counts_rows: bool = False
    always_bounded: bool = False
    """Its interval holds however few the events."""


def margin(variance: Floats, rows: Floats) -> Floats:
    """Half an interval. The series is Student's t for the effective `rows`, less their degree of freedom."""
    freedom = rows - 1
    t = Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
    return np.asarray(t * np.sqrt(variance.clip(0) * rows / freedom))


def symmetric(value: Floats, half: Floats) -> Floats:
    return np.array([value - half, value, value + half])


def positive(value: Floats, half: Floats) -> Floats:
    """Symmetric in the logarithm, as suits a mean of skewed losses."""
    factor = np.exp(exact_ratio(half, value))
    return np.array([value / factor, value, value * factor])


def wilson(share: Floats, variance: Floats, rows: Floats) -> Floats:
    """Wilson's interval for the number of trials that would give this variance, or `rows` at 0 and 1."""
    spread = (share * (1 - share)).clip(0)
    pull = Z**2 / np.where((spread > 1e-14) & (variance > 0), spread / variance, rows)
    centre, half = (share + pull / 2) / (1 + pull), np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    return np.array([np.minimum(centre - half, share), share, np.maximum(centre + half, share)]).clip(0, 1)
