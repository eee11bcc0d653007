"""Summarise a batch of days into parts that a commit may then adopt."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import date
from functools import partial, reduce
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.sources.batch import Advance, Batch, breadth, read_batch
from calibrant.monitor.sources.days import day_counts, usable_days
from calibrant.monitor.store.packing import SMALL_PART_CELLS
from calibrant.monitor.store.state import write_part
from calibrant.monitor.summary import Summary, add_summaries, summarise
from calibrant.monitor.summary.shadows import summarise_shadows

Given = TypeVar("Given")
Made = TypeVar("Made")


class Chunk(NamedTuple):
    """Some whole days, or a shard of one."""

    first_day: date
    tally: pl.DataFrame
    summary: Summary


def summarise_batch(batch: Batch, folder: Path, advance: Advance) -> list[pl.DataFrame]:
    """It changes nothing that a reader sees, so it can be tried again."""
    return save(summaries(batch, advance), batch, folder)


def summaries(batch: Batch, advance: Advance) -> Iterator[list[Chunk]]:
    """Enough whole days at a time to make a part of a good size."""
    waiting, cells = [], 0
    with closing(read_batch(batch, advance)) as rows:
        chunks = two_at_a_time(partial(summarised, batch.model), rows)
        for _, shards in groupby(chunks, key=lambda chunk: chunk.first_day):
            waiting.append(reduce(_added, shards))
            cells += waiting[-1].summary.bins.select(pl.len()).collect().item()
            if cells * breadth(batch.model) >= SMALL_PART_CELLS:
                yield waiting
                waiting, cells = [], 0
    if waiting:
        yield waiting


def save(parts: Iterable[list[Chunk]], batch: Batch, folder: Path) -> list[pl.DataFrame]:
    """Gives each day's counts, and where its cells are."""
    return list(two_at_a_time(partial(saved, batch.model, folder), parts))


def summarised(model: Model, rows: pl.DataFrame) -> Chunk:
    usable, tally = usable_days(rows, model)
    summary = summarise(usable, model.kind, model.segments, extra_edges=model.exact_edges)
    if model.predictions.may_have_shadows:
        summary = replace(summary, others={**summary.others, **summarise_shadows(usable, model)})
    return Chunk(rows.select(pl.min("day")).item(), tally, summary)


def _added(one: Chunk, other: Chunk) -> Chunk:
    return Chunk(
        one.first_day, pl.concat([one.tally, other.tally]), add_summaries(one.summary, other.summary)
    )


def saved(model: Model, folder: Path, chunks: list[Chunk]) -> pl.DataFrame:
    _, tallies, summaries = zip(*chunks, strict=True)
    tables = {name: pl.concat(each.tables[name] for each in summaries) for name in summaries[0].tables}
    summary = Summary.of(model.kind, tables)
    pointers = write_part(folder, summary, bool(model.predictions.weight))
    return day_counts(pl.concat(tallies), summary).with_columns(pl.col("cells") * breadth(model), **pointers)


def two_at_a_time(work: Callable[[Given], Made], items: Iterable[Given]) -> Iterator[Made]:
    """Most of the work uses one core. Unlike an executor's `map`, this takes in only a few items ahead."""
    running: deque[Future[Made]] = deque()
    with ThreadPoolExecutor(2) as threads:
        for item in items:
            running.append(threads.submit(work, item))
            if len(running) == 3:
                yield running.popleft().result()
        yield from (each.result() for each in running)
