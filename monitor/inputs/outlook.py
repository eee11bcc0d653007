"""What young days will show once they mature, if each prediction is the true chance of its event."""

from dataclasses import dataclass
from datetime import date

import polars as pl
from polars import col

from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.kinds import Analysis, kind_of
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.summary import roll_up


@dataclass(frozen=True, kw_only=True)
class Outlook:
    first: date
    last: date
    rows: int
    events: float
    brier: float
    auc: float | None


def outlook(history: History) -> Outlook | None:
    """A row counts as p of an event and 1 − p of a non-event, so the Brier score is the mean of p (1 − p)."""
    days = history.days.filter(status=DayStatus.YOUNG)
    if days.is_empty() or not kind_of(history.model).offers(Analysis.EARLY_WARNING):
        return None
    young = history.select(DayStatus.YOUNG, first=days["day"][0]).filter(ALL_ROWS)
    if history.model.outcomes.is_events_only:  # which leaves out the cases that can have no outcome
        young = young.with_outcomes()
    bins = (
        roll_up(young.bins, ["bin"], ["n", "sum_p", "weight", "weighted_p", "weighted_p2"])
        .sort("bin")
        .collect()
    )
    if not bins["weight"].sum():
        return None
    events, others = col("weighted_p"), col("weight") - col("weighted_p")
    found = bins.select(
        rows=pl.sum("weight" if history.is_sampled else "n").round().cast(pl.Int64),
        events=pl.sum("weighted_p" if history.is_sampled else "sum_p"),
        brier=(events - col("weighted_p2")).sum() / pl.sum("weight"),
        auc=((events * (others.cum_sum() - others / 2)).sum() / (events.sum() * others.sum())).fill_nan(None),
    )
    return Outlook(first=days["day"][0], last=days["day"][-1], **found.row(0, named=True))
