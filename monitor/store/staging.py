"""Summarise a batch of days into parts that a commit may then adopt."""

from pathlib import Path

import polars as pl

from calibrant.monitor.sources.batch import Advance, Batch, read_batch
from calibrant.monitor.sources.days import usable_days
from calibrant.monitor.store.state import write_part
from calibrant.monitor.summary import summarise


def summarise_batch(batch: Batch, folder: Path, advance: Advance) -> list[pl.DataFrame]:
    """Returns each day's counts and `part`. It changes nothing that a reader sees, so it can be tried again."""
    model, made = batch.model, []
    for rows in read_batch(batch, advance):
        usable, counts = usable_days(rows, model)
        summary = summarise(usable, model.kind, model.segments, extra_edges=model.exact_edges)
        cells = summary.bins.group_by("day").agg(cells=pl.len()).collect()
        counts = counts.join(cells, on="day", how="left").with_columns(pl.col("cells").fill_null(0))
        made.append(counts.with_columns(**write_part(folder, summary)))
        advance(rows.height / 2)
    return made
