"""Stream a summary's cells into arrays, with their slices numbered.

Hashing the names of slices is most of the cost of a group-by. A slice's cells lie together, so here a name is
looked up once for each run of them. Any other order gives the same result, only more slowly.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats, Ints
from calibrant.monitor.slices import SLICE

BATCH_CELLS = 200_000
DAY_BITS, GROUP_BITS = 24, 8  # each is packed with half its range added, as it may be negative

Numbers = dict[tuple[Any, ...], int]


@dataclass(frozen=True)
class Cells:
    """`slices` is sorted, so all rows come first, and `slice` is a place in it. `day` counts from 1970."""

    slices: pl.DataFrame
    slice: Ints
    day: Ints
    group: Ints
    sums: Floats


def numbers_of(slices: pl.DataFrame) -> Numbers:
    return {key: number for number, key in enumerate(slices.rows())}


def batches(cells: pl.LazyFrame, numbers: Numbers, *columns: pl.Expr) -> Iterator[list[Any]]:
    """Each cell's slice number, then these columns, as arrays. New slices are added to `numbers`."""
    chosen = cells.select(*SLICE, *(column.alias(str(place)) for place, column in enumerate(columns)))
    for batch in chosen.collect_batches(chunk_size=BATCH_CELLS, lazy=True):
        segment, value, *others = batch
        is_new = segment[1:].ne_missing(segment[:-1]) | value[1:].ne_missing(value[:-1])
        starts = np.flatnonzero(np.append(len(batch) > 0, is_new.to_numpy()))
        runs = [numbers.setdefault(key, len(numbers)) for key in batch[starts, :2].rows()]
        index = np.array(runs, int).repeat(np.diff(starts, append=len(batch)))
        yield [index, *(column.to_numpy() for column in others)]


def roll_up(cells: pl.LazyFrame, group: pl.Expr, *terms: pl.Expr) -> Cells | None:
    """Sum the terms by slice, day and a `group` from −128 to 127. None if there are no cells."""
    half_day, half_group, shift = 2 ** (DAY_BITS - 1), 2 ** (GROUP_BITS - 1), DAY_BITS + GROUP_BITS
    numbers: Numbers = {}
    parts = []
    for index, day, own, *values in batches(cells, numbers, pl.col("day").cast(pl.Int64), group, *terms):
        keys = index << shift | (day + half_day) << GROUP_BITS | own.astype(int) + half_group
        parts.append(_add_neighbours(keys, values))
    if not numbers:
        return None
    keys, sums = (np.concatenate(side, axis=-1) for side in zip(*parts, strict=True))
    order = np.argsort(keys, kind="stable")
    keys, sums = _add_neighbours(keys[order], sums.take(order, axis=1))
    day, groups = (keys >> GROUP_BITS) % 2**DAY_BITS - half_day, keys % 2**GROUP_BITS - half_group
    return Cells(*_in_order(numbers, keys >> shift), day, groups, sums)


def as_cells(table: pl.DataFrame, *sums: str) -> Cells:
    """For a table that already has one row for each slice, day and `group`."""
    numbers: Numbers = {}
    index = np.concatenate([each for (each,) in batches(table.lazy().select(SLICE), numbers)])
    day, group = (table[name].cast(pl.Int64).to_numpy() for name in ("day", "group"))
    return Cells(
        *_in_order(numbers, index),
        day,
        group,
        table.select(pl.col(sums).cast(float)).to_numpy(order="fortran").T,
    )


def _in_order(numbers: Numbers, index: Ints) -> tuple[pl.DataFrame, Ints]:
    """The slices sorted, and `index` renumbered to match."""
    slices = pl.DataFrame(list(numbers), dict.fromkeys(SLICE, pl.String), orient="row")
    slices = slices.with_row_index().sort(SLICE)
    return slices.drop("index"), np.argsort(slices["index"].to_numpy())[index]


def _add_neighbours(keys: Ints, values: Any) -> tuple[Ints, Floats]:
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.stack([np.add.reduceat(each, starts, dtype=float) for each in values])
