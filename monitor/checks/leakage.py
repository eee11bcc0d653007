"""Forecasts that were overwritten with their outcomes have no error, and would pass for a better model."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby

import numpy as np
import polars as pl

from calibrant.monitor.checks.daily import Daily
from calibrant.monitor.checks.findings import OutcomesAsPredictions
from calibrant.monitor.checks.rhythm import MISSED_ROWS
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

    told = np.zeros(len(rows), bool)
    for index in range(rows.shape[1]):
        steps, end = np.flatnonzero(rows[:, index]), 0
        for has_no_error, run in groupby(is_exact[steps, index]):
            start, end = end, end + len(list(run))
            own, seen = steps[start:end], rows[steps[start:end], index].sum()
            if not has_no_error or seen < FEWEST_ROWS or (index != ALL and (not start or told[own].all())):
                continue
            days = daily.dates(own)
            (n, exact), (now, exact_now) = (
                ties(index).filter(which).select(pl.sum("n", "exact")).row(0)
                for which in (pl.col("day") < days[0], pl.col("day").is_in(days))
            )
            if exact_now == now and seen * -np.log((exact + 1) / (n + 2)) > MISSED_ROWS:
                told[own] |= index == ALL
                closed = daily.day(int(steps[end])) if end < len(steps) else None
                yield OutcomesAsPredictions(
                    slice=daily.slice_at(index), opened=days[0], closed=closed, days=days
                )
