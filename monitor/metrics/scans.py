"""Scans give what does not add up, such as ranks and fits. Each passes over a group's cells as numpy arrays."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats, Ints
from calibrant.monitor.stats.runs import Runs

BATCH_CELLS = 30_000  # their arrays fit in the processor's cache

Figures = Mapping[str, Floats]
"""Each has a value for every group."""


class CellBatch(Runs):
    """The cells of a batch of groups. `cells[name]` is a column."""

    def __init__(self, sizes: Ints, table: pl.DataFrame, positions: Ints, exact: bool) -> None:
        super().__init__(sizes)
        # An exact summary has a piece for each segment column, and within a piece no column need be copied.
        first, last = (positions.min(), positions.max()) if len(positions) else (0, 0)
        self._table, self.exact = table.slice(first, last + 1 - first), exact
        is_whole = len(sizes) == 1 and len(positions) == len(self._table)
        self._positions = slice(None) if is_whole else (positions - first).astype(np.int64)
        self._columns: dict[str, Floats] = {}

    def __getitem__(self, name: str) -> Floats:
        if name not in self._columns:
            column = self._table.get_column(name).to_numpy()
            self._columns[name] = column[self._positions].astype(float, copy=False)
        return self._columns[name]


@dataclass(frozen=True)
class Scan:
    """It runs when a metric names a column that it `gives`."""

    table: str
    reads: tuple[str, ...]
    """Beside the table's keys."""
    gives: tuple[str, ...]
    reduce: Callable[[CellBatch], Figures]


def scan_groups(
    cells: pl.DataFrame, keys: Sequence[str], reducers: Sequence[Callable[[CellBatch], Figures]], exact: bool
) -> pl.DataFrame:
    """A row for each group: its keys, and its figures with null for NaN. Batches run side by side."""
    names = cells.lazy().select(keys).cast({pl.String: pl.Categorical})  # half the memory of text
    members = names.with_row_index("cell").group_by(keys).agg("cell").cast({pl.Categorical: pl.String})
    # A batch is fitted until its slowest group is done, and small groups are the slow ones.
    alike = [] if exact else [pl.col("cell").list.len()]
    groups = members.sort(*alike, *keys).collect(engine="in-memory")
    sizes = groups["cell"].list.len().to_numpy().astype(np.int64)
    positions = groups["cell"].explode().to_numpy()

    @np.errstate(all="ignore")  # a figure that is undefined gets a reason instead
    def reduced(sizes: Ints, positions: Ints) -> Figures:
        batch = CellBatch(sizes, cells, positions, exact)
        return {name: values for reduce in reducers for name, values in reduce(batch).items()}

    ends = sizes.cumsum()
    cuts = np.flatnonzero(np.diff((ends - 1) // BATCH_CELLS)) + 1
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        parts = [*threads.map(reduced, np.split(sizes, cuts), np.split(positions, ends[cuts - 1]))]
    figures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return groups.drop("cell").hstack(pl.DataFrame(figures, nan_to_null=True))
