"""Read the rows of a batch of days in one pass, and hand them over a chunk at a time."""

import math
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from calibrant.monitor.config import Model
from calibrant.monitor.sources.connection import Connection, connect, explaining
from calibrant.monitor.sources.features import feature_columns
from calibrant.monitor.sources.labels import Labels
from calibrant.monitor.sources.repeats import IDS, hash_of
from calibrant.monitor.sources.sides import Sides, describe_sources, open_sides
from calibrant.monitor.sources.spill import Spill
from calibrant.monitor.sources.vocabulary import Vocabulary, read_vocabularies

PIECE_ROWS = 250_000
CHUNK_ROWS = 1_000_000
MANY_CHUNKS = 40
WIDE_ROW = 16  # inputs. Rows with more are taken fewer at a time.
FEW_OUTPUTS = 5
JOIN_GROWTH = 3  # past this many joined rows a prediction, the outcomes are narrowed first

Advance = Callable[[float], object]
"""Told how many more rows are done. Reading a row is half of its work, and summarising it the rest."""


def breadth(model: Model) -> int:
    """Each output has cells of its own, so a model with many is summed and stored in smaller pieces."""
    return math.ceil(max(len(model.outputs), 1) / FEW_OUTPUTS)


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
    versions: Mapping[str, date] = field(default_factory=dict)
    """The first day of each, the oldest first. Empty unless one of these days has several, and ids."""
    features: tuple[str, ...] = ()
    """The inputs to read with the rows."""
    share: float = 1
    """Of the cases, drawn by id and day before the join."""

    def sampled(self, share: float) -> "Batch":
        return replace(self, share=share, rows=tuple(math.ceil(share * rows) for rows in self.rows))

    @property
    def width(self) -> float:
        return max(len(self.features) / WIDE_ROW, breadth(self.model))

    @contextmanager
    def opened(self) -> Iterator[tuple[Connection, Sides]]:
        with connect(describe_sources(self.model), self.timezone) as connection:
            # The buffer lets DuckDB go on joining while a piece of its result is being worked on.
            connection.execute("SET preserve_insertion_order = false; SET streaming_buffer_size = '32MB'")
            files = self.prediction_files, self.outcome_files
            yield connection, open_sides(connection, self.model, self.labels, *files)

    def rows_query(
        self, sides: Sides, segments: Mapping[str, str], *, narrowed: bool = False, only_new: bool = False
    ) -> str:
        return sides.query(
            "rows",
            segments,
            ids_like_keys=sides.ids_like_keys,
            days=self.days,
            has_gaps=self.has_gaps,
            as_of=self.as_of,
            horizon=self.model.horizon_days,
            dated=self.model.outcomes.time is not None,
            events_only=self.model.outcomes.is_events_only,
            omits_zeros=self.model.outcomes.omits_zeros,
            narrowed=narrowed,
            only_new=only_new,
            share=self.share,
        )

    def chunk_of(self, rows: pl.DataFrame) -> NDArray[np.uint16]:
        """A chunk is some whole days, or one shard of a large day. An id's rows stay in one shard."""
        offsets = rows["day"].to_physical().to_numpy() - (self.days[0] - date(1970, 1, 1)).days
        first, shards = self._chunks
        chunks: NDArray[np.uint16] = first.take(offsets)
        if shards.max() > 1:
            spread = hash_of(rows.select(IDS)) if self.model.predictions.id else np.arange(rows.height)
            chunks += (spread % shards[offsets]).astype(np.uint16)
        return chunks

    @cached_property
    def _chunks(self) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
        """For each day from the first: its first chunk, and how many it fills."""
        first, shards = np.zeros((2, (self.days[-1] - self.days[0]).days + 1), np.uint16)
        # Small days make about a cell a row for each segment, so more segments call for smaller chunks.
        # But every piece is cut up among the chunks, so they must not be too many.
        cells_a_row = (1 + len(self.model.segments)) * breadth(self.model)
        wanted = max(1.5 * CHUNK_ROWS / cells_a_row, sum(self.rows) / MANY_CHUNKS)
        chunk, filled, most = 0, 0, CHUNK_ROWS / self.width
        for day, rows in zip(self.days, self.rows, strict=True):
            if filled + rows > min(wanted, most):
                chunk, filled = chunk + 1, 0
            offset = (day - self.days[0]).days
            first[offset], shards[offset] = chunk, math.ceil(rows / (2 * most))
            chunk, filled = chunk + int(shards[offset]) - 1, filled + rows
        return first, shards


def read_batch(batch: Batch, advance: Advance) -> Generator[pl.DataFrame, None, None]:
    """Rows come in any order, so they are first sorted into chunks. Memory stays flat, and the source is
    closed, freeing its writer, before the chunks are worked on."""
    for narrowed in (False, True):
        with explaining(describe_sources(batch.model)), Spill() as spill:
            if (vocabularies := _spill_join(batch, spill, narrowed, advance)) is not None:
                for rows in spill.groups():
                    if batch.versions:
                        names = pl.Series("version", list(batch.versions), pl.Enum(list(batch.versions)))
                        rows.replace_column(rows.get_column_index("version"), names.gather(rows["version"]))
                    yield rows.with_columns(vocabulary.decode(rows) for vocabulary in vocabularies)
                    advance(rows.height / 2)
                return


def _spill_join(batch: Batch, spill: Spill, narrowed: bool, advance: Advance) -> list[Vocabulary] | None:
    """None if the join explodes, and must be narrowed."""
    model = batch.model
    may_explode = model.outcomes.path and not (model.outcomes.is_events_only or narrowed)
    room = JOIN_GROWTH * sum(batch.rows) if may_explode else math.inf
    with batch.opened() as (connection, sides):
        vocabularies = read_vocabularies(connection, sides, batch.days)
        segments = {vocabulary.column: vocabulary.encoded for vocabulary in vocabularies}
        segments |= sides.version_place(batch.versions)
        inputs = feature_columns(
            sides.predictions, batch.features, sides.predictions.day(model.predictions.time)
        )
        joined = connection.sql(batch.rows_query(sides, segments | inputs, narrowed=narrowed))
        with joined.to_arrow_reader(math.ceil(PIECE_ROWS / batch.width)) as pieces:
            for rows in map(pl.DataFrame, pieces):
                if (room := room - rows.height) < 0:
                    return None
                spill.add(rows, batch.chunk_of(rows))
                advance(rows.height / 2)
    return vocabularies
