"""Summarise a batch of days into parts that a commit may then adopt."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import polars as pl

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
    return save(summaries(batch, advance), folder)


def summaries(batch: Batch, advance: Advance) -> Iterator[Summarised]:
    def summarised(rows: pl.DataFrame) -> Summarised:
        model = batch.model
        usable, counts = usable_days(rows, model)
        advance(rows.height / 2)
        return Summarised(
            counts, summarise(usable, model.kind, model.segments, extra_edges=model.exact_edges)
        )

    with closing(read_batch(batch, advance)) as chunks:
        for _, shards in groupby(map(summarised, chunks), key=lambda chunk: chunk.counts["day"].min()):
            yield reduce(_added, shards)


def _added(one: Summarised, other: Summarised) -> Summarised:
    return Summarised(add_counts(one.counts, other.counts), add_summaries(one.summary, other.summary))


def save(summarised: Iterable[Summarised], folder: Path) -> list[pl.DataFrame]:
    """Gives each day's counts, and where its cells are."""
    made = []
    for counts, summary in summarised:
        cells = summary.bins.group_by("day").agg(cells=pl.len()).collect()
        counts = counts.join(cells, on="day", how="left").with_columns(pl.col("cells").fill_null(0))
        made.append(counts.with_columns(**write_part(folder, summary)))
    return made
