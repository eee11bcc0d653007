"""Summarise a batch of days into parts that a commit may then adopt."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.sources.batch import Advance, Batch, read_batch
from calibrant.monitor.sources.days import add_counts, usable_days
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
    with closing(read_batch(batch, advance)) as chunks:
        for _, shards in groupby(
            _two_at_a_time(chunks, batch.model, advance), key=lambda chunk: chunk.counts["day"].min()
        ):
            yield reduce(_added, shards)


def _two_at_a_time(chunks: Iterator[pl.DataFrame], model: Model, advance: Advance) -> Iterator[Summarised]:
    """Parts of the work use one core, so a second chunk keeps the others busy."""
    running: deque[Future[Summarised]] = deque()
    with ThreadPoolExecutor(2) as threads:
        for rows in chunks:
            running.append(threads.submit(_summarised, rows, model))
            if len(running) == 2:
                yield running.popleft().result()
            advance(rows.height / 2)
        yield from (chunk.result() for chunk in running)


def _summarised(rows: pl.DataFrame, model: Model) -> Summarised:
    usable, counts = usable_days(rows, model)
    return Summarised(counts, summarise(usable, model.kind, model.segments, extra_edges=model.exact_edges))


def _added(one: Summarised, other: Summarised) -> Summarised:
    return Summarised(add_counts(one.counts, other.counts), add_summaries(one.summary, other.summary))


def save(summarised: Iterable[Summarised], batch: Batch, folder: Path) -> list[pl.DataFrame]:
    """Gives each day's counts, and where its cells are."""
    made = []
    for counts, summary in summarised:
        cells = summary.bins.group_by("day").agg(cells=pl.len()).collect()
        counts = counts.join(cells, on="day", how="left").with_columns(pl.col("cells").fill_null(0))
        made.append(counts.with_columns(**write_part(folder, summary, bool(batch.model.predictions.weight))))
    return made
