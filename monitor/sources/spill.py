"""Rows that arrive in any order, parked in one temporary file and read back a group at a time."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray


class Spill:
    def __init__(self, path: Path) -> None:
        self._path = str(path)
        self._writer: pa.ipc.RecordBatchFileWriter | None = None
        self._places: dict[int, list[int]] = defaultdict(list)
        self._written = 0

    def add(self, rows: pl.DataFrame, groups: NDArray[np.uint16]) -> None:
        order = np.argsort(groups, kind="stable")  # a radix sort, for 16 bits
        table = rows[order].to_arrow()
        self._writer = self._writer or pa.ipc.new_file(self._path, table.schema)
        sizes = np.bincount(groups)
        for group in np.flatnonzero(sizes).tolist():
            for batch in table.slice(sizes[:group].sum(), sizes[group]).to_batches():
                self._writer.write_batch(batch)
                self._places[group].append(self._written)
                self._written += 1

    def groups(self) -> Iterator[pl.DataFrame]:
        if self._writer is None:
            return
        self._writer.close()
        with pa.OSFile(self._path) as file:
            reader = pa.ipc.open_file(file)
            for _, places in sorted(self._places.items()):
                yield pl.DataFrame(pa.Table.from_batches(map(reader.get_batch, places))).rechunk()
