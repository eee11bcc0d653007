"""Forecasts of counts come in whole numbers. The least move in demand can shift them all by one, or make them alike."""

from datetime import date
from typing import TypeVar

import numpy as np
import polars as pl

from calibrant.monitor.checks.daily import RECENT_STEPS, Daily, Sums
from calibrant.monitor.checks.findings import ConstantScore, ScoresJumped
from calibrant.monitor.kinds import Kind

Found = TypeVar("Found", ConstantScore, ScoresJumped)

STEP = 1 + 1e-9


def beyond_a_step(findings: list[Found], kind: Kind, daily: Daily, cells: pl.DataFrame) -> list[Found]:
    """Those that rounding cannot account for. `cells` are the fine bins of all rows, with their `mean` score."""
    if kind.has_labels or not findings:
        return findings
    is_fractional = (pl.col("n") * pl.col("mean")).round(3) % 1 != 0
    whole_until = cells.select(pl.col("day").filter(is_fractional).min()).item() or date.max
    return [each for each in findings if each.opened >= whole_until or _distance(each, daily) > STEP]


def _distance(found: ConstantScore | ScoresJumped, daily: Daily) -> float:
    """Of the scores from those before them. From a constant, it is the root mean square."""
    if isinstance(found, ScoresJumped):
        return abs(found.mean - found.usual)
    own, days = daily.sums_of(found.slice), daily.days["day"]
    earlier = np.flatnonzero((days < found.opened).to_numpy() & (own.scored > 0))[-RECENT_STEPS:]
    (usual, square), (constant, _) = _moments(own[earlier]), _moments(own[days.is_in(found.days).to_numpy()])
    return float(np.sqrt(max(square - 2 * usual * constant + constant**2, 0)))


def _moments(sums: Sums) -> tuple[float, float]:
    rows = max(sums.scored.sum(), 1)
    return sums.score.sum() / rows, sums.score_square.sum() / rows
