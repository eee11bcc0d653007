"""Accounts that are rescored within their horizon count one event on several prediction days."""

from datetime import date
from typing import Any

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats
from calibrant.monitor.history import LEADS, DayStatus, History
from calibrant.monitor.metrics.design import rescored_days

LEAST_PAIRED = 20  # events, below which days can agree by chance


def event_overlap(history: History, reference: tuple[date, date] | None = None) -> float:
    """On about how many days one event is counted, going by the `reference` period of a dated feed of events.

    Without such a feed, it is told from how alike successive days are.
    Two successive days that share their events have the same number of them on each date. Counts a and b of
    which s are shared differ by chance alone in the rest, so (a − b)² is about a + b − 2s.
    """
    model, day, dated = history.model, pl.col("day"), pl.col("dated")
    if model.outcomes.missing != "negative" or not model.outcomes.time:
        return rescored_days(history) if model.horizon_days else 1
    days = history.days.filter(pl.col("status") == DayStatus.MATURE)
    days = days.filter(day.is_between(*reference)) if reference else days
    days = days.select("arrivals", "day", before=day.shift(1), after=day.shift(-1))
    events = days.explode("arrivals").unnest("arrivals")
    # Only the dates that are within the reach of both days
    a = events.filter(dated >= pl.col("after")).select("dated", day="after", a="rows")
    b = events.filter(dated <= pl.col("before") + pl.duration(days=model.horizon_days))
    pairs = a.join(b.select("dated", "day", b="rows"), on=["dated", "day"], how="full").fill_null(0)
    total, apart = float((pairs["a"] + pairs["b"]).sum()), float(((pairs["a"] - pairs["b"]) ** 2).sum())
    if total < 2 * LEAST_PAIRED or apart > total / 2:
        return 1
    # Each event is new on the first of its days and shared on the others.
    counted = float(events.drop_nulls("before")["rows"].sum())
    return min(counted / max(counted - (total - apart) / 2, 1), model.horizon_days + 1)


def shared_outcomes(history: History, slices: pl.DataFrame, reference_end: date) -> Floats | None:
    """By slice: the forecasts of each target, which are worth no more than one if they err alike."""
    if not history.model.predictions.lead_column:
        return None
    leads = history.days.filter(pl.col("day") <= reference_end).select(LEADS.max()).item() or 1.0
    return np.where([history.model.is_by_lead(name) for name in slices["segment"]], 1.0, leads)


def inflation(steps: Any, overlap: float) -> Floats:
    """The variance of the events of so many successive days, over that of days which share none.

    Days k apart share 1 − k ÷ overlap of their events, and this is the sum of that over all pairs of days.
    """
    fewer, more = np.clip(steps, 1, overlap), np.maximum(steps, overlap)
    return np.asarray(fewer - (fewer * fewer - 1) / (3 * more))
