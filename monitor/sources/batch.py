"""Read the rows of a batch of days in one pass, and hand them over a few whole days at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.sources.connection import Connection, connect
from calibrant.monitor.sources.labels import Labels
from calibrant.monitor.sources.sides import Sides, describe_sources, open_sides
from calibrant.sql import query

CHUNK_ROWS = 1_000_000
JOIN_GROWTH = 3  # past this many joined rows a prediction, the outcomes are narrowed first

Advance = Callable[[float], object]
"""Told how many more rows are done. Reading a row is half of its work, and summarising it the rest."""


@dataclass(frozen=True)
class Batch:
    """All that a worker needs to read some days. `rows` counts each day's predictions."""

    model: Model
    timezone: str
    as_of: date
    labels: Labels | None
    days: tuple[date, ...]
    rows: tuple[int, ...]
    has_gaps: bool
    prediction_files: tuple[str, ...]
    outcome_files: tuple[str, ...]


def read_batch(batch: Batch, advance: Advance) -> Iterator[pl.DataFrame]:
    """Rows come in any order, so they are sorted into temporary files. Memory stays flat, and the source
    is closed, freeing its writer, before the slower work starts."""
    with TemporaryDirectory(prefix="calibrant-") as scratch:
        with connect(describe_sources(batch.model), batch.timezone) as connection:
            sides = open_sides(
                connection, batch.model, batch.labels, batch.prediction_files, batch.outcome_files
            )
            chunks = _spill(connection, sides, batch, Path(scratch), advance)
        for files in chunks:
            yield pl.scan_ipc(files, glob=False, hive_partitioning=False).collect()


def _spill(
    connection: Connection, sides: Sides, batch: Batch, folder: Path, advance: Advance, narrowed: bool = False
) -> Sequence[list[Path]]:
    outcomes, expected = batch.model.outcomes, sum(batch.rows)
    rows_query = query(
        "rows",
        predictions=sides.predictions_query(),
        outcomes=sides.outcomes_query(),
        keys=sides.keys,
        days=batch.days,
        has_gaps=batch.has_gaps,
        as_of=batch.as_of,
        horizon=batch.model.horizon_days,
        dated=outcomes.time is not None,
        events_only=outcomes.missing == "negative",
        narrowed=narrowed,
    )
    days, sizes = pl.Series(batch.days), pl.Series(batch.rows)
    chunk = pl.lit((sizes.cum_sum() - sizes) // CHUNK_ROWS).gather(pl.lit(days).search_sorted(pl.col("day")))
    may_explode = outcomes.path and outcomes.missing == "unknown" and not narrowed
    chunks: dict[object, list[Path]] = {}
    seen = 0
    connection.execute("SET preserve_insertion_order = false")
    with connection.sql(rows_query).to_arrow_reader(CHUNK_ROWS) as reader:
        for number, piece in enumerate(reader):
            seen += len(piece)
            if may_explode and seen > JOIN_GROWTH * expected:
                break
            pieces = (
                pl.DataFrame(piece)
                .with_columns(chunk=chunk)
                .partition_by("chunk", as_dict=True, include_key=False)
            )
            for (key,), rows in pieces.items():
                chunks.setdefault(key, []).append(folder / f"{key}-{number}.arrow")
                rows.write_ipc(chunks[key][-1])
            advance(len(piece) / 2)
        else:
            return list(chunks.values())
    return _spill(connection, sides, batch, folder, advance, narrowed=True)
