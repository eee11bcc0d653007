"""What the outline says of each day, for all rows and for each large slice."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TypedDict

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Arrays, Flags, Floats, Ints, running, sum_by
from calibrant.monitor.cells import roll_up
from calibrant.monitor.checks.breaks import Break
from calibrant.monitor.checks.rhythm import offsets
from calibrant.monitor.drift.counts import ALL, EPOCH, column_numbers
from calibrant.monitor.history import History
from calibrant.monitor.kinds import Kind, kind_of
from calibrant.monitor.slices import SLICE, Slice, slices_of

LARGE_SLICE = 0.05  # of the rows of the last steps
RECENT_STEPS = 28


class Place(TypedDict):
    slice: Slice
    opened: date
    closed: date | None
    days: tuple[date, ...]


@dataclass(frozen=True)
class Sums(Arrays):
    """By step and slice. A square is a sum of squares."""

    rows: Floats
    scored: Floats  # the rows whose scores are known: amounts without weight have none
    score: Floats
    score_square: Floats
    varied_cells: Floats
    with_outcome: Floats
    # Of those that have an outcome
    nonzero: Floats  # events, or amounts other than 0
    predicted: Floats
    predicted_square: Floats
    outcome: Floats
    outcome_square: Floats
    error_square: Floats  # for amounts


@dataclass(frozen=True)
class Daily:
    """A step for each row of `days`, which is a part of `History.days`. All rows are the first of the `slices`."""

    days: pl.DataFrame
    slices: pl.DataFrame
    sums: Sums

    @cached_property
    def numbers(self) -> Ints:
        """Of the days, from 1970."""
        return offsets(self.days["day"], EPOCH)

    @cached_property
    def columns(self) -> Ints:
        return column_numbers(self.slices)

    @cached_property
    def is_large(self) -> Flags:
        return has_share(self.sums.rows, LARGE_SLICE)

    def per_step(self, value: pl.Expr) -> Floats:
        """An expression over `days`, as one column that goes with every slice."""
        return self.days.select(value.cast(pl.Float64)).to_numpy()

    def dates(self, steps: Ints) -> tuple[date, ...]:
        return tuple(self.days["day"].gather(steps))

    def day(self, step: int) -> date:
        day: date = self.days["day"][step]
        return day

    def place(self, found: Break) -> Place:
        """Where and when a break lies, as a finding has it."""
        return Place(
            slice=self.slice_at(found.slice),
            opened=self.day(found.started),
            closed=None if found.closed is None else self.day(found.closed),
            days=self.dates(found.steps),
        )

    def precedes(self, found: Break, reference: tuple[date, date] | None) -> bool:
        """A reference period that begins after a break says that the new rate is normal."""
        return reference is not None and self.day(found.started) <= reference[0]

    def sums_of(self, rows: Slice) -> Sums:
        return self.sums[:, slices_of(self.slices).index(rows)]

    def slice_at(self, index: int) -> Slice:
        return Slice.of(*self.slices.row(index))


def read_daily(history: History, days: pl.DataFrame, least: float = LARGE_SLICE) -> Daily:
    """Of the slices that have ever had the `least` share of the rows."""
    terms = _terms(kind_of(history.model))
    cells = roll_up(history.in_outline.summary.bins, pl.lit(0), *(x.fill_nan(0).fill_null(0) for x in terms))
    if cells is None:
        nobody = pl.DataFrame({key: [None] for key in SLICE}, dict.fromkeys(SLICE, pl.String))
        return Daily(days, nobody, Sums(*np.zeros((len(terms), days.height, 1))))
    numbers = offsets(days["day"], EPOCH)
    is_listed = np.isin(cells.day, numbers)
    place = (np.searchsorted(numbers, cells.day) * len(cells.slices) + cells.slice)[is_listed]
    sums = Sums(*(sum_by(place, each[is_listed], days.height, len(cells.slices)) for each in cells.sums))
    # A slice that has just grown large is kept too: it may have taken over another's rows.
    is_kept = has_share(sums.rows, least).any(axis=0) | (sums.rows[-1] > least * sums.rows[-1, ALL])
    return Daily(days, cells.slices.filter(is_kept), sums[:, is_kept])


def _terms(kind: Kind) -> list[pl.Expr]:
    """What a cell of `bins` adds to each of the `Sums`."""
    n, score, is_known = pl.col("n").cast(pl.Float64), kind.mean_score, kind.has_outcome
    if kind.has_labels:
        scored, square, outcome = n, pl.col("sum_p2") / n, pl.col("outcome")
        nonzero, outcome_square = n * outcome, outcome
        error_square = pl.lit(0.0)
    else:
        weight, outcome = pl.col("weight"), pl.col("mean_outcome")
        scored, square = n * (weight > 0), score**2 + pl.col("m2_prediction") / weight
        nonzero, outcome_square = n - pl.col("zero_outcomes"), outcome**2 + pl.col("m2_outcome") / weight
        spread = pl.col("m2_prediction") + pl.col("m2_outcome") - 2 * pl.col("co_moment")
        error_square = (score - outcome) ** 2 + spread / weight
    known = (is_known * scored * mean for mean in (score, square, outcome, outcome_square, error_square))
    varies = scored * kind.scores_vary
    return [n, scored, scored * score, scored * square, varies, n * is_known, nonzero * is_known, *known]


def has_share(rows: Floats, least: float) -> Flags:
    """By step and slice: of the rows of the last steps."""
    sums = running(rows)
    recent = sums[1:] - sums[np.maximum(np.arange(len(rows)) - RECENT_STEPS, 0)]
    is_large = (recent >= least * recent[:, [ALL]]) & (recent > 0)
    is_large[:, ALL] = True
    return np.asarray(is_large)
