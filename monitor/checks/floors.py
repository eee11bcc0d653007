"""Out of season, the lower quantiles of a count sink to zero. That is no fault in the scores."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TypeVar

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats
from calibrant.monitor.checks.daily import Daily
from calibrant.monitor.checks.findings import ConstantScore, DataFinding
from calibrant.monitor.history import History
from calibrant.monitor.slices import slices_of

Found = TypeVar("Found", bound=DataFinding)
Read = Mapping[str, tuple[pl.DataFrame, Daily, pl.DataFrame]]
"""By output, the lowest first: its days, their sums, and the cells of all rows."""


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
    if not isinstance(found, ConstantScore):
        return quantile < 0.5
    if not found.slice.is_all_rows:
        return bool(np.median(totals[found.output]) == 0)
    return _commonest(read[found.output][2], found.days) == 0


def _scores(daily: Daily, found: DataFinding) -> Floats:
    """Their sum on each of its days, in its slice."""
    is_its_day = daily.days["day"].is_in(list(found.days)).to_numpy()
    return np.asarray(daily.sums.score[is_its_day, slices_of(daily.slices).index(found.slice)])


def _commonest(cells: pl.DataFrame, days: Sequence[date]) -> float:
    bins = cells.filter(pl.col("day").is_in(list(days))).group_by("bin").agg(pl.sum("n"), pl.median("mean"))
    commonest: float = bins.sort("n", "bin")["mean"][-1]
    return commonest
