"""What an analysis has added up from each part, kept so that the next night need not read that part again.

A part never changes, so its sums stand for as long as the question does. Nothing here is part of the record: a
file that is missing, damaged or made for another question is worked out afresh.
"""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from calibrant.monitor.errors import DataError
from calibrant.monitor.store.state import CACHE, part_file, reading, write_table
from calibrant.monitor.summary.pooling import DailySums


@dataclass(frozen=True)
class Cache:
    """`parts` has each stored `day` and its `part`. Only the holder of the store's lock `may_write`."""

    folder: Path
    parts: pl.DataFrame
    segments: tuple[str, ...]
    may_write: bool

    def __call__(self, sums: DailySums, cells: pl.LazyFrame, days: pl.Series) -> pl.DataFrame:
        wanted = self.parts.filter(pl.col("day").is_in(days.implode()))
        asked = repr((sums.fingerprint, self.segments))
        stamps = {
            part: hashlib.sha256(f"{asked}{its_days}".encode()).hexdigest()
            for part, its_days in wanted.group_by("part", maintain_order=True).agg("day").rows()
        }
        paths = {part: part_file(self.folder, CACHE, f"{part}.{sums.name}") for part in stamps}
        with ThreadPoolExecutor(4) as threads:
            found = dict(zip(stamps, threads.map(_read, paths.values(), stamps.values()), strict=True))
        missing = wanted.filter(pl.col("part").is_in([part for part in found if found[part] is None]))
        made = sums.of(cells, missing["day"])
        for (part,), own in missing.partition_by("part", as_dict=True).items() if self.may_write else ():
            with suppress(DataError):  # a full disk must not stop an alert
                table = made.filter(pl.col("day").is_in(own["day"].implode()))
                write_table(paths[part], table, {"stamp": stamps[part]})
        return pl.concat([*(table for table in found.values() if table is not None), made])


def _read(path: Path, stamp: str) -> pl.DataFrame | None:
    with suppress(DataError, pl.exceptions.PanicException), reading(path):
        content = path.read_bytes()
        if pl.read_parquet_metadata(content)["stamp"] == stamp:
            return pl.read_parquet(content)
    return None
