"""A flat table of each mature day's metrics. A night computes only the days that have changed."""

import io
import zlib
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from pathlib import Path

import polars as pl

from calibrant.monitor.config import Config
from calibrant.monitor.history import HAS_FIGURES, History
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.metrics import metrics
from calibrant.monitor.slices import ALL_ROWS, SLICE
from calibrant.monitor.store import replace_file
from calibrant.monitor.store.state import read_state

# Each rests on its own day's sums alone, so that a day once written stays right.
OF_SUMS: tuple[str, ...] = ("events", "mean_prediction", "mean_outcome", "bias", "observed_over_expected")
OF_SUMS += ("brier", "log_loss", "mae", "rmse", "wape", "coverage", "accuracy", "wis")
OF_BINS = ("auc",)  # for all rows only: a slice's would have the whole store read again
BATCH_CELLS = 3_000_000  # the days of so many are scored at a time, which bounds the memory

COLUMNS = pl.Schema(
    {"model": pl.String(), "day": pl.Date(), "segment": pl.String(), "value": pl.String()}
    | {"output": pl.String(), "n": pl.Int64()}
    | {name: pl.Int64() if name == "events" else pl.Float64() for name in (*OF_SUMS, *OF_BINS)}
    | {"stamp": pl.UInt32()}
)
"""The same for every kind of model, so that their files read as one table."""


def write_daily_metrics(config: Config, history: History, read: Collection[date]) -> None:
    """`read` are the days that were read tonight."""
    path = config.output / "exports" / "daily" / f"{history.name}.parquet"
    state = read_state(config.store_folder(history.name))
    if state is None:
        return
    # The stamp catches what changed on a night when this file could not be written.
    days = state.days.join(history.days.filter(HAS_FIGURES), "day", "semi", maintain_order="left")
    marks = days.select("signature", "matches", "settings", "with_outcome", "events").rows()
    stamps = [zlib.crc32(repr((mark, history.model.segments)).encode()) for mark in marks]
    days = days.select("day", "cells", stamp=pl.Series(stamps, dtype=pl.UInt32))
    before = _read(path)
    kept = before.join(days, ["day", "stamp"], "semi").filter(~pl.col("day").is_in(list(read)))
    changed = days.join(kept, "day", "anti").sort("day")
    if changed.is_empty() and len(kept) == len(before) and path.exists():
        return
    batches = changed.with_columns(batch=pl.col("cells").cum_sum() // BATCH_CELLS).partition_by("batch")
    computed = (_computed(each, batch) for each in (history, *history.outputs.values()) for batch in batches)
    table = pl.concat([kept, *computed], how="diagonal_relaxed")
    file = io.BytesIO()
    table.cast(COLUMNS).sort("day", *SLICE, "output").write_parquet(file)
    replace_file(path, file.getvalue())


def _read(path: Path) -> pl.DataFrame:
    """A file that is missing or damaged is made again."""
    with suppress(OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return pl.read_parquet(path.read_bytes(), columns=COLUMNS.names())
    return pl.DataFrame(schema=COLUMNS)


def _computed(history: History, days: pl.DataFrame) -> pl.DataFrame:
    def daily(source: History, names: tuple[str, ...], slices: pl.Expr) -> pl.DataFrame:
        summary = source.mature(days["day"][0], days["day"][-1])
        summary = summary.filter(slices & pl.col("day").is_in(days["day"].to_list()))
        return metrics(summary, "day", only=names).select(*SLICE, "n", *names, day="period")

    known = kind_of(history.model).metrics
    table = daily(history.in_outline, tuple(name for name in OF_SUMS if name in known), pl.lit(True))
    if ranked := tuple(name for name in OF_BINS if name in known):
        table = table.join(
            daily(history, ranked, ALL_ROWS).drop("n"), ["day", *SLICE], "left", nulls_equal=True
        )
    return table.join(days.select("day", "stamp"), "day").with_columns(
        model=pl.lit(history.name), output=pl.lit(history.output, pl.String)
    )
