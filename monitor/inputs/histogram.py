"""One input's stored cells as arrays, and their sums over coarser bands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from calibrant.monitor.arrays import Arrays, Flags, Floats, Ints
from calibrant.monitor.inputs.grid import start_of, step_of
from calibrant.monitor.inputs.sums import Form

OTHER = -1  # the label of text that no day has kept
WHOLE_WIDTH = 1 / 8  # in narrower bins, few fractions are mistaken for whole numbers


@dataclass(frozen=True)
class Cells(Arrays):
    """`day` counts from 1970. Numbers lie in the finest bins from `first` to just before `end`."""

    day: Ints
    is_null: Flags
    is_absent: Flags
    is_number: Flags
    exact: Floats  # the number that all the cell's rows have, or NaN
    first: Ints
    end: Ints
    label: Ints  # a place among the input's labels
    n: Floats
    weight: Floats
    predicted: Floats
    observed: Floats

    @property
    def is_text(self) -> Flags:
        return ~(self.is_null | self.is_number)

    @property
    def value(self) -> Floats:
        """As `exact`; but a small day keeps no number, and there a finest bin is read as its one whole number."""
        low, high = (start_of(end * self.is_number).astype(float) for end in (self.first, self.end))
        is_whole = (
            self.is_number & (self.end - self.first == 1) & (low == low.round()) & (high - low <= WHOLE_WIDTH)
        )
        return np.where(np.isnan(self.exact) & is_whole, low, self.exact)


@dataclass(frozen=True)
class Histogram:
    feature: str
    cells: Cells
    labels: Sequence[str]
    is_date: bool


def histograms(table: pl.DataFrame, features: Sequence[str]) -> Iterator[Histogram]:
    """Of those `features` that the table has, in their order."""
    by_feature = table.partition_by("feature", as_dict=True)
    return (_histogram(name, by_feature[name,]) for name in features if (name,) in by_feature)


def _histogram(feature: str, table: pl.DataFrame) -> Histogram:
    labels, places = _labels(table)
    low, high, form = table["low"].to_numpy(), table["high"].to_numpy(), table["form"]
    is_absent = (form == Form.ABSENT).to_numpy()
    sums = (
        table[name].to_numpy().astype(float) if name in table else np.zeros(len(table))
        for name in ("n", "weight", "predicted", "observed")
    )
    cells = Cells(
        table["day"].to_physical().to_numpy().astype(np.int64),
        is_absent | (form == Form.NULL).to_numpy(),
        is_absent,
        ~np.isnan(low),
        np.where(low == high, low, np.nan).astype(float),
        step_of(low),
        step_of(high) + 1,
        places,
        *sums,
    )
    return Histogram(feature, cells, labels, 2 * (form == Form.DAYS).sum() > cells.is_number.sum())


def _labels(table: pl.DataFrame) -> tuple[list[str], Ints]:
    """A text that was rare on one day is known by its digest, if just one kept label has it."""
    if not table["label"].count():
        return [], np.full(len(table), OTHER)
    known = pl.when(col("label").drop_nulls().n_unique() == 1).then(pl.max("label")).over("digest")
    labels = table.select(col("label").fill_null(known)).to_series()
    places = labels.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
    return labels.drop_nulls().unique().sort().to_list(), places


def weighted_quantiles(values: NDArray[Any], weights: Floats, shares: Any) -> NDArray[Any]:
    """The lowest values at which the running weight passes these shares of the whole."""
    order = np.argsort(values)
    passed = np.cumsum(weights[order])
    places = np.searchsorted(passed, np.asarray(shares) * passed[-1]).clip(max=len(order) - 1)
    return np.asarray(values[order[places]])


def pooled_numbers(cells: Cells) -> tuple[Floats, Floats, Ints]:
    """The lowest number of each distinct range, the number just past it, and each cell's place among them."""
    _, where, place = np.unique(
        cells.first << 32 | cells.end - cells.first, return_index=True, return_inverse=True
    )
    return start_of(cells.first[where]).astype(float), start_of(cells.end[where]).astype(float), place


def quantiles(cells: Cells, shares: Any, of_size: bool = False) -> Floats:
    """Of cells of numbers, with the rows spread evenly within each. `of_size` ignores the sign."""
    parts = (np.arange(8) + 0.5) / 8
    low, high = (start_of(end).astype(float)[:, None] for end in (cells.first, cells.end))
    value = cells.value[:, None]
    spread = np.where(np.isnan(value), low + (high - low) * parts, value).ravel()
    return weighted_quantiles(np.abs(spread) if of_size else spread, cells.n.repeat(len(parts)), shares)
