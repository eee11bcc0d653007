"""Rows share their luck, by day and by account, so they are less evidence than independent rows would be."""

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtrit

from calibrant.monitor.arrays import Floats, Ints, ratio, sum_by
from calibrant.monitor.decisions.window import Window
from calibrant.monitor.history import History
from calibrant.monitor.metrics.design import group_designs, with_design
from calibrant.monitor.slices import ALL_ROWS, SLICE
from calibrant.monitor.stats.overdispersion import batch_means

BLOCKS = 12
TAIL = 0.995


def overdispersion(daily: pl.DataFrame, slices: pl.DataFrame) -> Floats:
    """The variance that good and bad spells add to each slice's log-odds over all the days.

    `daily` has the rows `n` and their `events` by slice and day, and `expected`, which is right up to a factor.
    """
    days, step = np.unique(daily["day"].to_numpy(), return_inverse=True)
    place = step * BLOCKS // max(len(days), 1) * len(slices) + positions(daily, slices)
    n, expected, events = (
        sum_by(place, daily[name].to_numpy(), BLOCKS, len(slices)) for name in ("n", "expected", "events")
    )
    total = events.sum(axis=0)
    fitted = expected * ratio(total, expected.sum(axis=0))
    found = batch_means(events - fitted, fitted * (1 - ratio(total, n.sum(axis=0))).clip(0))
    # A variance from a few blocks is itself uncertain: widen it as Student's t would.
    return np.asarray(found.variance * (stdtrit(found.degrees_of_freedom, TAIL) / ndtri(TAIL)) ** 2)


def recounts(history: History, window: Window) -> float:
    """How many times over the variance of a total counts an outcome, where accounts are scored again and again."""
    if not (history.model.horizon_days or history.model.predictions.lead_column):
        return 1.0
    designs = group_designs(window.summary(with_design(history)).filter(ALL_ROWS), SLICE)
    return 1.0 if designs is None else float(designs.collect()["recounts"].to_numpy().max(initial=1))


def positions(cells: pl.DataFrame, slices: pl.DataFrame) -> Ints:
    """Each cell's row in `slices`."""
    numbered = slices.select(SLICE).with_row_index()
    found = cells.select(SLICE).join(numbered, SLICE, nulls_equal=True, maintain_order="left")
    return found["index"].to_numpy().astype(np.int64)
