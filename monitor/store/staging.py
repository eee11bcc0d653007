"""Summarise a batch of days into parts that a commit may then adopt."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from datetime import date
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.sources.batch import Advance, Batch, read_batch
from calibrant.monitor.sources.days import day_counts, usable_days
from calibrant.monitor.store.packing import SMALL_PART_CELLS
from calibrant.monitor.store.state import write_part
from calibrant.monitor.summary import Summary, add_summaries, summarise


class Summarised(NamedTuple):
    """Some whole days: the counts of each, and their summary."""

    counts: pl.DataFrame
    summary: Summary


def summarise_batch(batch: Batch, folder: Path, advance: Advance) -> list[pl.DataFrame]:
    """It changes nothing that a reader sees, so it can be tried again."""
    return save(summaries(batch, advance), batch, folder)


def summaries(batch: Batch, advance: Advance) -> Iterator[Summarised]:
    """Enough days at a time to make a part of a good size."""
    waiting: list[Chunk] = []
    with closing(read_batch(batch, advance)) as chunks:
        for _, shards in groupby(_two_at_a_time(chunks, batch.model, advance), key=lambda chunk: chunk.first):
            waiting.append(reduce(_added, shards))
            if sum(chunk.cells for chunk in waiting) >= SMALL_PART_CELLS:
                yield _together(waiting)
                waiting = []
    if waiting:
        yield _together(waiting)


class Chunk(NamedTuple):
    first: date
    tally: pl.DataFrame
    summary: Summary

    @property
    def cells(self) -> int:
        return self.summary.bins.select(pl.len()).collect().item()  # type: ignore[no-any-return]


def _two_at_a_time(chunks: Iterator[pl.DataFrame], model: Model, advance: Advance) -> Iterator[Chunk]:
    """Most of the work uses one core, so a second chunk keeps another busy."""
    running: deque[Future[Chunk]] = deque()
    with ThreadPoolExecutor(2) as threads:
        for rows in chunks:
            running.append(threads.submit(_summarised, rows, model))
            if len(running) == 3:
                yield running.popleft().result()
            advance(rows.height / 2)
        yield from (chunk.result() for chunk in running)


def _summarised(rows: pl.DataFrame, model: Model) -> Chunk:
    usable, tally = usable_days(rows, model)
    summary = summarise(usable, model.kind, model.segments, extra_edges=model.exact_edges)
    return Chunk(rows.select(pl.min("day")).item(), tally, summary)


def _added(one: Chunk, other: Chunk) -> Chunk:
    return Chunk(one.first, pl.concat([one.tally, other.tally]), add_summaries(one.summary, other.summary))


def _together(chunks: list[Chunk]) -> Summarised:
    _, tallies, summaries = zip(*chunks, strict=True)
    bins, detail = pl.concat(each.bins for each in summaries), pl.concat(each.detail for each in summaries)
    summary = Summary(summaries[0].kind, bins.collect().lazy(), detail.collect().lazy())
    return Summarised(day_counts(pl.concat(tallies), summary), summary)


def save(summarised: Iterable[Summarised], batch: Batch, folder: Path) -> list[pl.DataFrame]:
    """Gives each day's counts, and where its cells are."""
    is_weighted = bool(batch.model.predictions.weight)
    return [counts.with_columns(**write_part(folder, summary, is_weighted)) for counts, summary in summarised]
