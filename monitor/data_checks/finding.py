"""What a check finds, how flagged days become one finding, and what a feed's rhythm is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Ints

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


def offsets(dates: pl.Series, first: date) -> Ints:
    return dates.to_physical().to_numpy().astype(np.int64) - (first - date(1970, 1, 1)).days


def episodes(days: pl.DataFrame, flag: pl.Expr, calm: int = 1) -> Iterator[tuple[pl.DataFrame, date | None]]:
    """Each run of flagged days, and the day it ended on: the last of `calm` sound ones in a row."""
    flagged = days.select(flag.arg_true()).to_series().to_numpy()
    if not flagged.size:
        return
    if days.height > 1 and np.median(np.diff(offsets(days["day"], date.min))) > 6:
        calm = 1  # batches are too far apart to wait for several
    for run in np.split(flagged, np.flatnonzero(np.diff(flagged) > calm) + 1):
        end = int(run[-1]) + calm
        yield days[run], days["day"][end] if end < days.height else None


def span(days: pl.Series) -> str:
    return f"on {days[0]}" if len(days) == 1 else f"on {len(days):,} days from {days[0]} to {days[-1]}"


def longest_usual_gap(deliveries: Ints) -> int:
    """The most days from one delivery to the next that a feed's rhythm allows, holidays included."""
    gaps = sorted(np.diff(deliveries)[-RECENT_GAPS:].tolist(), reverse=True)
    # Outages are no rhythm, so the longest gaps are passed over. A new feed has yet to show its rhythm.
    usual: int = gaps[max(len(gaps) // 20, 1)] if len(gaps) >= 10 else max(*gaps, 7) if gaps else 31
    return usual if usual == 1 else usual + max(math.ceil(usual / 4), 2)
