"""What a check finds, and how flagged days become one finding."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

RECENT_GAPS = 100
MISSED_ROWS = 12  # by chance, a feed that is due so many rows stays empty once in 160,000 times


@dataclass(frozen=True)
class Finding:
    """`incomplete` days must not feed the drift alarm."""

    cause: str
    opened: date
    message: str
    closed: date | None = None
    incomplete: tuple[date, ...] = ()
    blocks_advice: bool = False


def episodes(
    days: pl.DataFrame, flag: pl.Expr, calm_days: int = 1
) -> Iterator[tuple[pl.DataFrame, date | None]]:
    """Each run of flagged days, and the day it ended on: the last of `calm_days` sound ones in a row."""
    if days.select(pl.col("day").diff().median() > timedelta(6)).item():
        calm_days = 1  # batches are too far apart to wait for several
    flagged = days.with_row_index("position").filter(flag)
    run = (pl.col("position").diff() > calm_days).fill_null(True).cum_sum()
    for episode in flagged.with_columns(run=run).partition_by("run"):
        end = episode["position"][-1] + calm_days
        yield episode, days["day"][end] if end < days.height else None


def span(days: pl.Series) -> str:
    return f"on {days[0]}" if len(days) == 1 else f"on {len(days):,} days from {days[0]} to {days[-1]}"


def longest_usual_gap(dates: pl.Series) -> int:
    """The most days from one delivery to the next that a feed's rhythm allows, holidays included."""
    gaps = dates.diff().drop_nulls().dt.total_days().tail(RECENT_GAPS).sort(descending=True).to_list()
    # Outages are no rhythm, so the longest gaps are passed over. A new feed has yet to show its rhythm.
    usual: int = gaps[max(len(gaps) // 20, 1)] if len(gaps) >= 10 else max(*gaps, 7) if gaps else 31
    return usual if usual == 1 else usual + max(math.ceil(usual / 4), 2)
