"""The small arrays of counts that the alarm works on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, Floats, Ints, sum_by
from calibrant.monitor.cells import Cells
from calibrant.monitor.drift.series import Bands, Series
from calibrant.monitor.slices import Slice

EPOCH = date(1970, 1, 1)
ALL = 0  # the place of all rows among the slices


@dataclass(frozen=True)
class Counts:
    """Cells of one `step` (a day with rows), `slice` and `bin` of the prediction, each with `n` rows.

    `days` counts each step from 1970. `slices` has the `segment` and `value` of each slice, in order of segment.
    `sums` are whatever else the model's kind adds up by cell, and `daily` by step and slice.
    """

    days: Ints
    slices: pl.DataFrame
    step: Ints
    slice: Ints
    bin: Ints
    n: Floats
    sums: Mapping[str, Floats]
    daily: Mapping[str, Floats] = field(default_factory=dict)

    @cached_property
    def columns(self) -> Ints:
        return column_numbers(self.slices)

    @cached_property
    def rows(self) -> Floats:
        return self.per_day(self.n)

    @cached_property
    def _place(self) -> Ints:
        return self.step * len(self.slices) + self.slice

    def day(self, step: int) -> date:
        return day_of(self.days[step])

    def steps_through(self, day: date) -> int:
        return int((self.days <= day_number(day)).sum())

    def slice_at(self, index: int) -> Slice:
        return Slice.of(*self.slices.row(index))

    def per_day(self, values: Floats) -> Floats:
        """Cells added up by step and slice."""
        return sum_by(self._place, values, len(self.days), len(self.slices))

    def per_band(self, is_high: Flags, cells: Series) -> Bands:
        """Cells added up by step and slice, for each band."""
        places = 2 * self._place + is_high
        sums = cells.map(lambda values: sum_by(places, values, *self.rows.shape, 2))
        return Bands(low=sums[..., 0], high=sums[..., 1])

    def per_column(self, values: Floats) -> Floats:
        """Values by step and slice, added up by step and segment column."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.columns, prepend=-1)), axis=-1)


def day_of(number: int) -> date:
    return EPOCH + timedelta(int(number))


def day_number(day: date) -> int:
    return (day - EPOCH).days


def counts_of(cells: Cells, keep: Flags, n: Floats, **sums: Floats) -> Counts | None:
    """The cells to `keep`, with the days and slices that occur among them. None if there are none."""
    if not keep.any():
        return None
    kept = slice(None) if keep.all() else keep  # which copies nothing
    day, index, bins = cells.day[kept], cells.slice[kept], cells.group[kept]
    first = day.min()
    has_day, has_slice = np.bincount(day - first) > 0, np.bincount(index, minlength=len(cells.slices)) > 0
    return Counts(
        days=first + np.flatnonzero(has_day),
        slices=cells.slices.filter(has_slice),
        step=(has_day.cumsum() - 1)[day - first],
        slice=(has_slice.cumsum() - 1)[index],
        bin=bins - bins.min(),
        n=n[kept],
        sums={name: values[kept] for name, values in sums.items()},
    )


def column_numbers(slices: pl.DataFrame) -> Ints:
    """Numbers each slice's segment column. All rows are column 0."""
    return slices["segment"].rle_id().to_numpy().astype(int)
