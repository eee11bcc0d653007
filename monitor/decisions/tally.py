"""A window's cells as arrays of slices by scores, on which any cutoff is priced with a running sum."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from calibrant.monitor.config import Costs, Model
from calibrant.monitor.decisions.window import Window
from calibrant.monitor.summary import SLICE
from calibrant.monitor.summary.edges import score_edges

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)

ABOVE_EVERY_SCORE = 1.01
UNKNOWN = 2  # the outcome of a row that has none


def below(amounts: Floats) -> Floats:
    """For each cutoff, the total over the bins that it leaves unflagged."""
    totals = np.zeros_like(amounts)
    np.cumsum(amounts[..., :-1], axis=-1, out=totals[..., 1:])
    return totals


def flagged(amounts: Floats) -> Floats:
    """For each cutoff, the total over the bins that it flags."""
    return np.cumsum(amounts[..., ::-1], axis=-1)[..., ::-1]


def pick(table: NDArray[Scalar], columns: Indices) -> NDArray[Scalar]:
    """One column of each slice's row."""
    return table[np.arange(len(table)), columns]


def ends(marked: Flags) -> tuple[Indices, Indices]:
    """The first and the last marked column of each slice."""
    return marked.argmax(axis=1), marked.shape[1] - 1 - marked[:, ::-1].argmax(axis=1)


def share(part: Floats | float, whole: Floats | float) -> Floats:
    """NaN where there is no whole."""
    return part / np.where(np.greater(whole, 0), whole, np.nan)


@dataclass(frozen=True)
class Tally:
    """Rows by outcome; and what missing the events, or flagging the non-events, would cost, with squares."""

    events: Floats
    non_events: Floats
    unknown: Floats
    miss: Floats
    alarm: Floats
    miss_sq: Floats
    alarm_sq: Floats

    @cached_property
    def cost(self) -> Floats:
        return below(self.miss) + flagged(self.alarm)

    @cached_property
    def known(self) -> Floats:
        return self.events + self.non_events

    @cached_property
    def rows(self) -> Floats:
        return self.known + self.unknown

    def saving(self, start: Indices, end: Indices) -> Floats:
        """What moving each slice's cutoff from `start` to `end` saves."""
        return pick(self.cost, start) - pick(self.cost, end)

    def all_rows(self, miss_factors: Floats) -> Self:
        """The first slice, repeated with the cost of a miss multiplied by each factor."""
        first = {field.name: getattr(self, field.name)[[0] * len(miss_factors)] for field in fields(self)}
        first["miss"] *= miss_factors[:, None]
        first["miss_sq"] *= miss_factors[:, None] ** 2
        return replace(self, **first)


@dataclass(frozen=True)
class Prices:
    """What a false alarm and a miss cost. With per-row costs both are 1, and multiply the stored sums."""

    alarm: float
    miss: float
    per_row: bool = False

    @property
    def formula(self) -> float | None:
        return None if self.per_row else self.alarm / (self.alarm + self.miss)

    @property
    def columns(self) -> tuple[str, str]:
        return ("cost", "cost_sq") if self.per_row else ("weight", "weight_sq")


def prices_of(costs: Costs) -> Prices | None:
    if costs.per_row:
        return Prices(1.0, 1.0, per_row=True)
    if costs.false_positive and costs.false_negative:
        return Prices(float(costs.false_positive), float(costs.false_negative))
    if costs.review_cost and costs.catch_value and costs.catch_value > costs.review_cost:
        # A false alarm wastes a review, and a miss forgoes a catch that would have needed one.
        return Prices(costs.review_cost, costs.catch_value - costs.review_cost)
    return None


@dataclass(frozen=True)
class Book:
    """The cases of a window. `edges` are the occupied bins, then one that flags nothing.

    `scores` is the mean prediction in each bin, and `stored_edges` every cutoff that can be priced exactly.
    """

    window: Window
    prices: Prices | None
    slices: pl.DataFrame
    stored_edges: Floats
    edges: Floats
    scores: Floats
    whole: Tally
    earlier: Tally
    later: Tally

    @property
    def formula(self) -> float | None:
        return self.prices.formula if self.prices else None

    @property
    def priced(self) -> Flags:
        """The slices that have a cost: there are prices, and they have an outcome."""
        return np.asarray(self.whole.known.any(axis=1) & (self.prices is not None))

    def nearest_edge(self, cutoff: float) -> float:
        return float(self.stored_edges[np.abs(self.stored_edges - cutoff).argmin()])

    def position(self, cutoff: float) -> Indices:
        """For every slice, the column that flags the same rows as this cutoff."""
        column = min(int(np.searchsorted(self.edges, self.nearest_edge(cutoff))), len(self.edges) - 1)
        return np.full(len(self.slices), column)

    def table(self, **columns: pl.Expr | pl.Series | NDArray[np.generic]) -> pl.DataFrame:
        """A frame with a row for each slice, in which NaN reads as null."""
        return self.slices.with_columns(**columns).fill_nan(None)


def open_book(bins: pl.LazyFrame, model: Model, window: Window) -> Book:
    prices = prices_of(model.costs)
    priced = prices or Prices(0.0, 0.0)
    sums = ("n", *priced.columns)
    keys = (*SLICE, "bin", pl.col("outcome").fill_null(UNKNOWN), window.is_later.cast(pl.Int8).alias("later"))
    cells = bins.group_by(keys).agg(pl.sum("sum_p", *sums)).collect()
    slices = cells.select(SLICE).unique().sort(SLICE)
    cells = cells.join(slices.with_row_index("slice"), on=SLICE, nulls_equal=True)

    stored = np.append(score_edges(model.exact_edges).to_numpy(), ABOVE_EVERY_SCORE)
    occupied = cells["bin"].unique().sort().to_numpy()
    edges = np.append(occupied, stored[np.searchsorted(stored, occupied[-1], side="right")])
    column = np.searchsorted(edges, cells["bin"].to_numpy())
    scores = np.append(np.bincount(column, cells["sum_p"]) / np.bincount(column, cells["n"]), edges[-1])

    shape = (2, 3, len(slices), len(edges))
    place = np.ravel_multi_index(
        (*(cells[axis].to_numpy() for axis in ("later", "outcome", "slice")), column), shape
    )
    totals = np.stack([np.bincount(place, cells[name], math.prod(shape)).reshape(shape) for name in sums], 1)
    earlier, later = totals
    tallies = (_tally(part, priced) for part in (earlier + later, earlier, later))
    return Book(window, prices, slices, stored, edges, scores, *tallies)


def _tally(sums: Floats, prices: Prices) -> Tally:
    """Each of the sums is indexed by outcome."""
    n, amount, square = sums
    return Tally(
        events=n[1],
        non_events=n[0],
        unknown=n[UNKNOWN],
        miss=amount[1] * prices.miss,
        alarm=amount[0] * prices.alarm,
        miss_sq=square[1] * prices.miss**2,
        alarm_sq=square[0] * prices.alarm**2,
    )
