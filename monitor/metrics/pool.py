"""A summary's cells, gathered by slice and period."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.errors import UsageError
from calibrant.monitor.metrics.groups import Floats, Groups, Indices, add_up
from calibrant.monitor.summary import SLICE, Summary
from calibrant.monitor.summary.tables import MEANS, weighted_mean

Period = Literal["day", "week", "month", "quarter", "year", "all"]
Columns = Mapping[str, Floats]

GROUP = ("period", *SLICE)
BATCH_CELLS = 60_000  # their arrays fit in the processor's cache
_LENGTHS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}


@dataclass(frozen=True)
class MetricSettings:
    """What some metrics need to know of the model."""

    bands: tuple[float, ...] | None = None
    quantile: float | None = None
    variables: int | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        short, long = model.costs.short, model.costs.long
        ratio = short / (short + long) if isinstance(short, float) and isinstance(long, float) else None
        return cls(model.bands, ratio or model.quantile, model.variables)


class Cells(Groups):
    """The cells of a batch of groups. `cells[name]` is a column."""

    def __init__(self, sizes: Indices, columns: Columns, positions: Indices) -> None:
        super().__init__(sizes)
        self._columns, self._positions = columns, positions

    def __getitem__(self, name: str) -> Floats:
        return self._columns[name][self._positions].astype(float, copy=False)

    def per_band(self, edges: Sequence[float]) -> Callable[[Floats], Floats]:
        """Like `total`, but with a column for each band of the prediction."""
        shape = len(self.sizes), len(edges) + 1
        place = self.numbers() * shape[1] + np.searchsorted(edges, self["bin"], side="right")
        return lambda terms: add_up(place, terms, shape[0] * shape[1]).reshape(shape)


class Pool:
    """A table's cells, in `groups` that have the same keys."""

    def __init__(self, cells: pl.LazyFrame, keys: Sequence[str]) -> None:
        table = cells.collect()
        members = table.lazy().with_row_index("cell").group_by(keys).agg("cell").sort(keys).collect()
        self.groups = members.drop("cell")
        self._sizes = members["cell"].list.len().to_numpy().astype(np.intp)
        self._positions = members["cell"].explode().to_numpy().astype(np.intp)
        self._columns = {column.name: column.to_numpy() for column in table if column.name not in keys}

    def totals(self, reduce: Callable[[Cells], Columns]) -> Columns:
        """`reduce` gives figures for each group of a batch. Batches run side by side."""
        ends = self._sizes.cumsum()
        cuts = np.flatnonzero(np.diff(ends // BATCH_CELLS)) + 1
        if not len(cuts):
            return reduce(Cells(self._sizes, self._columns, self._positions))

        @np.errstate(all="ignore")
        def batch(sizes: Indices, positions: Indices) -> Columns:
            return reduce(Cells(sizes, self._columns, positions))

        with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
            parts = list(
                threads.map(batch, np.split(self._sizes, cuts), np.split(self._positions, ends[cuts - 1]))
            )
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def added(cells: pl.LazyFrame, keys: Sequence[str], columns: Sequence[str]) -> pl.LazyFrame:
    return cells.group_by(keys).agg(
        weighted_mean(name).alias(name) if name in MEANS else pl.sum(name) for name in columns
    )


def same_slice(groups: pl.DataFrame, slices: pl.DataFrame) -> Indices:
    """The place of each group's slice among `slices`, or −1."""
    places = slices.select(SLICE).with_row_index("place")
    found = groups.join(places, SLICE, "left", nulls_equal=True, maintain_order="left")["place"]
    return found.cast(pl.Int64).fill_null(-1).to_numpy()


def with_period(summary: Summary, by: Period | pl.Expr) -> Summary:
    """Name each cell's period by its first day. Weeks start on Monday."""
    if isinstance(by, pl.Expr):
        return summary.map(lambda table: table.with_columns(period=by).drop_nulls("period"))
    if by not in get_args(Period):
        raise UsageError(f"There is no period {by!r}. Choose from: {', '.join(get_args(Period))}.")
    period = pl.lit(None, pl.Date) if by == "all" else pl.col("day").dt.truncate(_LENGTHS[by])
    return summary.map(lambda table: table.with_columns(period=period))


def band_of(edges: Sequence[float], column: str = "bin") -> pl.Expr:
    """Counts from 0. A prediction on an edge goes up."""
    return pl.lit(pl.Series(edges, dtype=pl.Float64)).search_sorted(pl.col(column), side="right")
