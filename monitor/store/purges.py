"""Which stored days the sources no longer hold whole. They are frozen, never made again from less."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from calibrant.monitor.store.settings import MadeUnder

WITHDRAWN_SHARE = 0.05
"""A young day may lose so much as a correction, such as a cancelled loan. Frozen, it could never mature."""

_MAY_LOSE = pl.when(status="young", frozen=False).then(WITHDRAWN_SHARE).otherwise(0)
_LEAST_ROWS = pl.col("rows") * (1 - _MAY_LOSE)


def pooled_with(settings: MadeUnder, days: pl.DataFrame) -> pl.Expr:
    """Whether a day's figures mean what they would under these settings."""
    alike = [text for text in days["settings"].unique() if MadeUnder.from_json(text).pools_with(settings)]
    return pl.col("settings").is_in(alike)


def lost_predictions(stored: pl.DataFrame, source_days: pl.DataFrame, settings: MadeUnder) -> set[date]:
    """The days that need not even be read to know it."""
    counted = settings.predictions_counted
    alike = [
        text
        for text in stored["settings"].unique()
        if MadeUnder.from_json(text).predictions_counted == counted
    ]
    now = pl.col("source_rows_right")
    # Under another filter or time zone, the counts cannot be compared.
    is_short = pl.when(pl.col("settings").is_in(alike)).then(now < _LEAST_ROWS).otherwise("frozen")
    return set(stored.join(source_days, on="day", how="left").filter(now.is_null() | is_short)["day"])


def lost_usable_rows(stored: pl.DataFrame, remade: pl.DataFrame, settings: MadeUnder) -> set[date]:
    """Deleting repeats or unusable rows is no loss."""
    both = stored.filter(pooled_with(settings, stored)).join(remade, on="day")
    has_shrunk = pl.col("source_rows_right") < pl.col("source_rows")
    return set(both.filter(has_shrunk, pl.col("rows_right") < _LEAST_ROWS)["day"])


@dataclass(frozen=True)
class Feed:
    """A separate source of outcomes. `suspects` are the days in reach of rows that it may have lost."""

    suspects: frozenset[date]
    first_date: date


def lost_outcomes(
    stored: pl.DataFrame, remade: pl.DataFrame, settings: MadeUnder, feed: Feed | None
) -> set[date]:
    """A revision alone is no loss."""
    stored = stored.with_columns(is_comparable=pooled_with(settings, stored), may_lose=_MAY_LOSE)
    pairs = stored.join(remade.select("day", now="arrivals"), on="day").iter_rows(named=True)
    if feed is None:  # the outcomes are a column, which a view or a retention job has emptied
        return {
            day["day"]
            for day in pairs
            if day["is_comparable"]
            and day["status"] == "mature"
            and _has_emptied(day["arrivals"], day["now"])
        }
    is_events_only = settings.meaning["outcomes"].get("missing") == "negative"
    return {day["day"] for day in pairs if _has_lost(day, feed, is_events_only)}


def _has_emptied(before: list[dict[str, Any]], now: list[dict[str, Any]]) -> bool:
    return _total(now) < _total(before) / 2 - 1


def _has_lost(day: dict[str, Any], feed: Feed, is_events_only: bool) -> bool:
    before, now, is_suspect = day["arrivals"], day["now"], day["frozen"] or day["day"] in feed.suspects
    # A purge takes the oldest dates.
    is_purged = any(arrival["dated"] and arrival["dated"] < feed.first_date for arrival in before)
    if not day["is_comparable"]:
        return is_suspect or is_purged
    may_lose = day["may_lose"] * _total(before)
    if is_events_only:
        # New events must not hide the loss of old ones.
        now = [event for event in now if (event["dated"] or date.min) <= day["known_to"]]
    if may_lose and any(arrival["dated"] for arrival in before):
        may_lose = max(may_lose, 1)
    return is_suspect and (_total(now) < _total(before) - may_lose or (is_events_only and is_purged))


def _total(arrivals: list[dict[str, Any]]) -> int:
    return sum(arrival["rows"] for arrival in arrivals)
