"""Forecasts that were overwritten with their outcomes have no error, and would pass for a better model."""

from collections.abc import Iterator
from datetime import date
from functools import cache

import numpy as np
import polars as pl

from calibrant.monitor.checks.daily import Daily
from calibrant.monitor.checks.findings import Days, OutcomesAsPredictions
from calibrant.monitor.checks.rhythm import MISSED_ROWS, episodes
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.history import LEADS, History
from calibrant.monitor.kinds import kind_of

ROUNDING = 1e-13  # of the sums of squares, which pick the days whose rows are worth counting
FEWEST_ROWS = 3


def outcomes_as_predictions(history: History, daily: Daily) -> Iterator[OutcomesAsPredictions]:
    """Runs of days with no error at all, whose chance is under e⁻¹² by how often earlier rows were exact.

    Outcomes of 0 are no evidence. A slice that has always been exact, as contracted volumes are, is left alone.
    """
    if kind_of(history.model).has_labels:
        return
    rows = daily.sums.nonzero * daily.per_step(1 / LEADS)
    is_exact = daily.sums.error_square < ROUNDING * daily.sums.outcome_square

    @cache
    def ties(index: int) -> pl.DataFrame:
        cells, n = history.summary.detail.filter(daily.slice_at(index).selector), pl.col("n")
        return cells.group_by("day").agg(n.sum(), exact=n.filter(pl.col("error") == 0).sum()).collect()

    told: set[date] = set()
    for index in np.flatnonzero((is_exact & (rows > 0)).any(axis=0)).tolist():
        own = daily.days.select("day", rows=rows[:, index], is_exact=is_exact[:, index]).filter(
            pl.col("rows") > 0
        )
        for run, closed in episodes(own, pl.col("is_exact")):
            days, seen = tuple(run["day"]), float(run["rows"].sum())
            if seen < FEWEST_ROWS or (index != ALL and (days[0] == own["day"][0] or told.issuperset(days))):
                continue
            if _is_beyond_chance(ties(index), days, seen):
                told.update(days if index == ALL else ())
                yield OutcomesAsPredictions(
                    slice=daily.slice_at(index), opened=days[0], closed=closed, days=days
                )


def _is_beyond_chance(ties: pl.DataFrame, days: Days, seen: float) -> bool:
    """`ties` has each day's rows `n`, and those that are `exact`. These days have `seen` outcomes other than 0."""
    totals = pl.sum("n", "exact")
    n, exact = ties.filter(pl.col("day") < days[0]).select(totals).row(0)
    now, exact_now = ties.filter(pl.col("day").is_in(days)).select(totals).row(0)
    return bool(exact_now == now and seen * -np.log((exact + 1) / (n + 2)) > MISSED_ROWS)
