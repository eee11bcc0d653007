"""A window's cells as arrays of slices by scores, on which any cutoff is priced with a running sum."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, Floats, Ints, running, sum_by
from calibrant.monitor.config import Costs, Model
from calibrant.monitor.decisions.shared_luck import overdispersion, positions, recounts
from calibrant.monitor.decisions.window import Window
from calibrant.monitor.edges import score_edges
from calibrant.monitor.history import History
from calibrant.monitor.slices import SLICE, slices_of
from calibrant.monitor.summary import Summary, roll_up

ABOVE_EVERY_SCORE = 1.01
LEFT_OUT = 2  # the part of the days that is neither earlier nor later
UNKNOWN = 2  # the outcome of a row that has none
SINGLE_PRECISION = 1e-7  # how far a stored score may lie from the decimal that it stands for


def below(amounts: Floats) -> Floats:
    """For each cutoff, the total over the bins that it leaves unflagged."""
    return running(amounts[..., :-1], axis=-1)


def flagged(amounts: Floats) -> Floats:
    """For each cutoff, the total over the bins that it flags."""
    return np.cumsum(amounts[..., ::-1], axis=-1)[..., ::-1]


def pick(table: Any, columns: Ints) -> Any:
    """One column of each slice's row."""
    return table[np.arange(len(table)), columns]


def ends(marked: Flags) -> tuple[Ints, Ints]:
    """The first and the last marked column of each slice."""
    return marked.argmax(axis=1), marked.shape[1] - 1 - marked[:, ::-1].argmax(axis=1)


@dataclass(frozen=True)
class BinTotals:
    """Rows by outcome, and the cases that they stand for, which differ only in a sample drawn by outcome; and what
    missing the events, or flagging the non-events, would cost, with squares."""

    events: Floats
    non_events: Floats
    unknown: Floats
    event_cases: Floats
    non_event_cases: Floats
    cases: Floats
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

    def saving(self, start: Ints, end: Ints) -> Floats:
        """What moving each slice's cutoff from `start` to `end` saves."""
        return np.asarray(pick(self.cost, start) - pick(self.cost, end))

    def all_rows(self, miss_factors: Floats) -> "BinTotals":
        """The first slice, repeated with the cost of a miss multiplied by each factor."""
        first = BinTotals(*(getattr(self, field.name)[[0] * len(miss_factors)] for field in fields(self)))
        factors = miss_factors[:, None]
        return replace(first, miss=first.miss * factors, miss_sq=first.miss_sq * factors**2)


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
class CostCurve:
    """What each cutoff would have cost in each slice, over a window and over its earlier and later days.

    `edges` are the occupied bins, then one that flags nothing.
    `scores` is the mean prediction in each bin, and `stored_edges` every cutoff that can be priced exactly.
    `overdispersion` is the variance that good and bad spells add to each slice's log-odds over the window.
    `left_out` holds the days that count for all rows, and not for a slice that the window has narrowed.
    """

    window: Window
    costs: Costs
    slices: pl.DataFrame
    overdispersion: Floats
    stored_edges: Floats
    edges: Floats
    scores: Floats
    whole: BinTotals
    earlier: BinTotals
    later: BinTotals
    left_out: BinTotals

    @cached_property
    def windows(self) -> list[Window]:
        return [self.window.of(part) for part in slices_of(self.slices)]

    @cached_property
    def prices(self) -> Prices | None:
        return prices_of(self.costs)

    @property
    def formula(self) -> float | None:
        return self.prices.formula if self.prices else None

    @property
    def priced(self) -> Flags:
        """The slices that have a cost: there are prices, and they have an outcome."""
        return np.asarray(self.whole.known.any(axis=1) & (self.prices is not None))

    def nearest_edge(self, cutoff: float) -> float:
        """The stored edge that flags most nearly the same rows: the very same, if their bin holds one grade."""
        above = int(np.searchsorted(self.stored_edges, cutoff))
        low, high = self.stored_edges[max(above - 1, 0)], self.stored_edges[above]
        scores = self.scores[:-1][self.edges[:-1] == low]
        middle = scores[0] * (1 + SINGLE_PRECISION) if len(scores) else (low + high) / 2
        return float(low if cutoff <= middle and cutoff < high else high)

    def position(self, cutoff: float) -> Ints:
        """For every slice, the column that flags the same rows as this cutoff."""
        column = min(int(np.searchsorted(self.edges, self.nearest_edge(cutoff))), len(self.edges) - 1)
        return np.full(len(self.slices), column)

    def table(self, rows: Ints, **columns: Any) -> pl.DataFrame:
        """A frame with a row for each of these slices. A column may be one value, and NaN reads as null."""
        full = {name: np.full(len(rows), x) if np.isscalar(x) else x for name, x in columns.items()}
        return pl.DataFrame(self.slices[rows].to_dict() | full, nan_to_null=True)


def read_cost_curve(history: History, window: Window, asked: Collection[float] = ()) -> CostCurve:
    model, summary = history.model, window.summary(history)
    prices = prices_of(model.costs) or Prices(0.0, 0.0)
    terms = "n", "weight" if history.is_sampled else "n", *prices.columns
    keys = (
        *SLICE,
        "bin",
        "outcome",
        pl.when(window.counts).then(window.is_later.cast(pl.Int64)).otherwise(LEFT_OUT).alias("part"),
    )
    cells = roll_up(summary.bins, keys, {*terms, "sum_p"}).collect()
    slices = cells.select(SLICE).unique().sort(SLICE)

    # A day that was purged keeps the bins of its time, so bins are merged where only some days split them.
    extra = summary.exact_edges(_written_edges(model, asked))
    possible = [0.0, *extra] if model.costs.points else score_edges(extra).to_numpy()
    stored = np.append(possible, ABOVE_EVERY_SCORE)
    bins = np.searchsorted(stored, cells["bin"].to_numpy(), side="right") - 1
    occupied, column = np.unique(bins, return_inverse=True)
    edges = stored[np.append(occupied, occupied[-1] + 1)]

    row = positions(cells, slices)
    n, sum_p = (np.bincount(column[row == 0], cells[name].to_numpy()[row == 0]) for name in ("n", "sum_p"))
    scores = np.append(sum_p / n, edges[-1])

    shape = 3, 3, len(slices), len(edges)  # part of the days, outcome, slice and bin
    part, outcome = cells.select("part", pl.col("outcome").fill_null(UNKNOWN)).cast(pl.Int64).to_numpy().T
    place = np.ravel_multi_index((part, outcome, row, column), shape)
    earlier, later, left_out = np.stack(
        [sum_by(place, cells[name].to_numpy(), *shape) for name in terms], axis=1
    )
    repeats = recounts(history, window) if prices.miss else 1.0
    parts = (_bin_totals(sums, prices, repeats) for sums in (earlier + later, earlier, later, left_out))
    luck = overdispersion(_daily_events(window.summary(history.in_outline).filter(window.counts)), slices)
    return CostCurve(window, model.costs, slices, luck, stored, edges, scores, *parts)


def _written_edges(model: Model, asked: Collection[float]) -> list[float]:
    """The extra edges that someone has written down. A formula such as 1/21 cannot be printed exactly."""
    written = {*(model.bands or ()), model.costs.current_cutoff, *asked}
    if points := model.costs.points:
        written.update(points.round_edges)
        return [edge for edge in model.exact_edges if edge in written]
    return [edge for edge in model.exact_edges if edge in written or edge == round(edge, 6)]


def _bin_totals(sums: Floats, prices: Prices, repeats: float) -> BinTotals:
    """Each of the sums is indexed by outcome. The squares stand for variance, which `repeats` multiplies."""
    n, cases, amount, square = sums[0], sums[1], sums[2], sums[3] * repeats
    miss, alarm = prices.miss, prices.alarm
    costs = amount[1] * miss, amount[0] * alarm, square[1] * miss**2, square[0] * alarm**2
    return BinTotals(n[1], n[0], n[UNKNOWN], cases[1], cases[0], cases.sum(axis=0), *costs)


def _daily_events(summary: Summary) -> pl.DataFrame:
    terms = {"expected": pl.col("sum_p"), "events": pl.col("n") * pl.col("outcome")}
    return roll_up(summary.with_outcomes().bins, [*SLICE, "day"], ["n"], **terms).collect()
