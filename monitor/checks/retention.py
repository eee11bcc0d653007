"""Has the store had to keep days that the sources lost?"""

from collections.abc import Iterator, Sequence
from datetime import date

import polars as pl

from calibrant.monitor.checks.findings import DataFinding, DaysHeld, HistoryLeftOut, PurgedTooSoon
from calibrant.monitor.checks.rhythm import episodes, once_mature
from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.incidents.incident import Incident

IS_STUNTED = pl.col("frozen") & (pl.col("status") == DayStatus.YOUNG)
"""A day that is frozen young can never mature."""


def lost_rows(history: History, days: pl.DataFrame) -> Iterator[DataFinding]:
    is_held = pl.col("day").is_in(history.held_days)
    for episode, _ in episodes(days, IS_STUNTED & ~is_held):
        closed = once_mature(history, episode, date.min)
        yield PurgedTooSoon(opened=episode["day"][0], closed=closed, days=tuple(episode["day"]))
    if held := history.held_days:
        immature = days.filter(is_held, IS_STUNTED).height
        yield DaysHeld(opened=held[0], days=held, model_name=history.name, immature_days=immature)
    if (outdated := history.days.filter(status=DayStatus.OUTDATED)).height:
        rows = int(outdated["rows"].sum())
        yield HistoryLeftOut(
            opened=history.as_of, days=tuple(outdated["day"]), model_name=history.name, rows=rows
        )


def overtaken_holds(history: History, standing: Sequence[Incident]) -> set[str]:
    """The ids of the holds whose first day was never restored: retention has reached it, and it is frozen for good."""
    purged = set(history.days.filter("frozen")["day"]) - set(history.held_days)
    return {each.id for each in standing if each.cause == DaysHeld.cause and each.opened in purged}
