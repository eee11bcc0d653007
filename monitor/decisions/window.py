"""The days a decision rests on, split into earlier ones to choose on and later ones to check on."""

from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from calibrant.monitor.history import History

RECENT = timedelta(90)
# A quiet model looks further back: for enough days however old, and up to a year for enough rows.
ENOUGH_DAYS = 12
ENOUGH_ROWS = 10_000
LONGEST = timedelta(365)


@dataclass(frozen=True)
class Window:
    """`days` counts the mature days with rows. The last `later_days` of them start on `checked_from`."""

    first: date
    last: date
    days: int
    checked_from: date | None
    later_days: int

    @property
    def is_later(self) -> pl.Expr:
        return pl.col("day") >= (self.checked_from or date.max)

    def of(self, history: History) -> pl.LazyFrame:
        """The cells of its days: by score, or for a numeric model by error."""
        summary = history.select("mature", first=self.first, last=self.last)
        return summary.bins if summary.kind == "probability" else summary.detail

    def __str__(self) -> str:
        return str(self.first) if self.days == 1 else f"{self.first} to {self.last}"


def earliest_day(history: History, drift_began: date | None) -> date | None:
    """Days before an open drift, or before a reference that was set after a release, are another model's."""
    reference = history.model.drift.reference
    return max(filter(None, [drift_began, reference and reference[0]]), default=None)


def choose_window(
    history: History, drift_began: date | None, first: date | None, last: date | None
) -> Window | None:
    """The days asked for, or else the recent ones. None when they hold no outcome."""
    day, outcomes = pl.col("day"), pl.col("with_outcome")
    days = history.days.filter(pl.col("status") == "mature", pl.col("rows") > 0)
    if first or last:
        days = days.filter(day.is_between(first or date.min, last or date.max))
    else:
        days = days.filter(day >= (earliest_day(history, drift_began) or date.min))
        age = day.filter(outcomes > 0).max() - day
        newer_rows = outcomes.cum_sum(reverse=True) - outcomes
        days = days.filter(
            (age < RECENT)
            | ((age < LONGEST) & (newer_rows < ENOUGH_ROWS))
            | ((outcomes > 0).cum_sum(reverse=True) <= ENOUGH_DAYS)
        )
    known = days.filter(outcomes > 0)
    if known.is_empty():
        return None
    older_rows = outcomes.cum_sum() - outcomes
    is_later = (older_rows >= outcomes.sum() / 2) | (day == day.max())
    checked_from = known.filter(is_later)["day"][0] if len(known) > 1 else None
    later_days = len(days.filter(day >= (checked_from or date.max)))
    return Window(days["day"][0], days["day"][-1], len(days), checked_from, later_days)
