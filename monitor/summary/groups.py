"""Group rows by small whole numbers, and sum over the groups. This is three times as fast as hashing keys."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from calibrant.monitor.summary.tables import MEANS, MOMENTS

Codes = NDArray[np.integer[Any]]
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Key:
    """`codes` gives each row's place among the `values`."""

    values: pl.DataFrame
    codes: Codes

    @staticmethod
    def of(column: pl.Series) -> "Key":
        if isinstance(column.dtype, pl.Enum):
            values, places = column.dtype.categories, column.to_physical()
        elif column.dtype in (pl.Date, pl.Boolean, pl.Int8, pl.Int32):
            numbers = column.cast(pl.Int8) if column.dtype == pl.Boolean else column.to_physical()
            low, high = (int(end or 0) for end in (numbers.min(), numbers.max()))  # type: ignore[arg-type]
            values, places = pl.int_range(low, high + 1, eager=True).cast(column.dtype), numbers - low
        else:  # cells come in long runs of one slice, so each run is looked up once
            lengths, runs = column.rle().struct.unnest()
            values, found = runs.drop_nulls().unique().sort(), runs.rank("dense") - 1
            places = found.gather(np.arange(len(runs)).repeat(lengths.to_numpy()))
        if places.has_nulls():
            values, places = values.clone().extend_constant(None, 1), places.fill_null(len(values))
        return Key(values.to_frame(column.name), places.to_numpy())


@dataclass(frozen=True)
class Groups(Key):
    """The combinations of some keys that occur, in order."""

    sizes: Codes

    @staticmethod
    def by(*keys: Key) -> "Groups":
        shape = [max(key.values.height, 1) for key in keys]
        codes = keys[0].codes.astype(np.intp)
        for key, size in zip(keys[1:], shape[1:], strict=True):
            codes *= size
            codes += key.codes
        if np.prod(shape) <= 4 * len(codes):
            sizes = np.bincount(codes)
            occurring = np.flatnonzero(sizes > 0)
            places = np.empty_like(sizes)
            places[occurring] = np.arange(len(occurring))
            codes, sizes = places.take(codes), sizes[occurring]
        else:  # too sparse to count every combination
            occurring, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
        parts = zip(keys, np.unravel_index(occurring, shape), strict=True)
        values = pl.DataFrame(
            [column for key, places in parts for column in key.values[places.astype(np.uint32)]]
        )
        return Groups(values, codes, sizes)

    def sum(self, terms: NDArray[Any]) -> NDArray[Any]:
        sums = np.zeros(len(self.sizes), terms.dtype)
        np.add.at(sums, self.codes, terms)
        return sums


def arrays(terms: pl.DataFrame) -> Arrays:
    return {column.name: column.fill_null(0).to_numpy() for column in terms}


def pooled(terms: Arrays, groups: Groups) -> pl.DataFrame:
    """The terms are those of rows, or of cells, which bring their own `n`."""
    sums: Arrays = {"n": groups.sizes}
    sums |= {name: groups.sum(term) for name, term in terms.items() if name not in MEANS}
    if MEANS[0] in terms:
        sums |= _centred(terms, sums, groups)
    return groups.values.hstack(pl.DataFrame(sums))


def _centred(terms: Arrays, sums: Arrays, groups: Groups) -> Arrays:
    """Weighted means, and sums of products about them. Amounts are never squared, so 1e9 ± 1 keeps its digits."""
    weight, total = terms["weight"], np.where(sums["weight"] > 0, sums["weight"], np.inf)
    found, spreads = {}, []
    for name in MEANS:
        rough = groups.sum(weight * terms[name]) / total
        gaps = terms[name] - rough.take(groups.codes)
        rounding = groups.sum(weight * gaps) / total
        found[name] = rough + rounding
        spreads.append(gaps - rounding.take(groups.codes))
    for name, (one, other) in zip(MOMENTS, combinations_with_replacement(spreads, 2), strict=True):
        if name in terms:
            found[name] = sums[name] + groups.sum(weight * one * other)
    return found
