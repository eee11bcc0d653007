"""A forecast of rain, or a low quantile out of season, sinks to zero. That is no fault in the scores."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TypeVar

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats
from calibrant.monitor.checks.daily import RECENT_STEPS, Daily
from calibrant.monitor.checks.findings import ConstantScore, DataFinding
from calibrant.monitor.history import History

Found = TypeVar("Found", bound=DataFinding)
Read = Mapping[str, tuple[pl.DataFrame, Daily, pl.DataFrame]]
"""By output, the lowest first: its days, their sums, and the cells of all rows."""


def is_at_its_floor(found: ConstantScore, daily: Daily, cells: pl.DataFrame) -> bool:
    """It is 0, as it most often was before. Only the fall in its mean can then tell a fault."""
    earlier = cells["day"].filter(cells["day"] < found.opened).unique().sort().tail(RECENT_STEPS)
    return _is_zero(found, daily, cells) and _commonest(cells, earlier.to_list()) == 0


def without_floors(findings: Sequence[Found], history: History, read: Read) -> list[Found]:
    """One that could be natural is kept only as part of a fault that could not."""
    is_natural = [_could_be_natural(each, history, read) for each in findings]
    faults = [each for each, natural in zip(findings, is_natural, strict=True) if not natural]
    return [
        each
        for each, natural in zip(findings, is_natural, strict=True)
        if not natural or any(_is_part_of(each, fault) for fault in faults)
    ]


def _is_part_of(found: DataFinding, fault: DataFinding) -> bool:
    is_over_first = (found.closed or date.max) <= (fault.closed or date.max)
    return found.slice == fault.slice and found.opened in fault.days[:2] and is_over_first


def _could_be_natural(found: DataFinding, history: History, read: Read) -> bool:
    """The quantiles are still in order, and this one is at zero, or so low that no ratio of it means much."""
    assert found.output
    quantile = history.outputs[found.output].model.quantile
    if quantile is None or found.output == history.model.outputs[-1]:
        return False
    totals = {name: _scores(daily, found) for name, (_, daily, _) in read.items()}
    if (np.diff([each.sum() for each in totals.values()]) < 0).any():
        return False
    return _is_zero(found, *read[found.output][1:]) if isinstance(found, ConstantScore) else quantile < 0.5


def _is_zero(found: ConstantScore, daily: Daily, cells: pl.DataFrame) -> bool:
    if found.slice.is_all_rows:
        return _commonest(cells, found.days) == 0
    return bool(np.median(_scores(daily, found)) == 0)


def _scores(daily: Daily, found: DataFinding) -> Floats:
    """Their sum on each of its days, in its slice."""
    is_its_day = daily.days["day"].is_in(list(found.days)).to_numpy()
    return np.asarray(daily.sums_of(found.slice).score[is_its_day])


def _commonest(cells: pl.DataFrame, days: Sequence[date]) -> float:
    bins = cells.filter(pl.col("day").is_in(list(days))).group_by("bin").agg(pl.sum("n"), pl.median("mean"))
    commonest: float = bins.sort("n", "bin")["mean"][-1]
    return commonest
