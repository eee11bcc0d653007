"""What a reader should know of the rows, though it may be as intended."""

from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np
import polars as pl

from calibrant.monitor.checks.daily import LARGE_SLICE
from calibrant.monitor.checks.findings import Days
from calibrant.monitor.checks.rhythm import MISSED_ROWS, longest_usual_gap, offsets
from calibrant.monitor.history import ARRIVED, HAS_FIGURES, OBSERVED, DayStatus, History, set_aside_by_reason
from calibrant.monitor.slices import SLICE, Slice, slices_of
from calibrant.monitor.summary.takeovers import StandIn

RECENT_DAYS = 60


@dataclass(frozen=True, kw_only=True)
class DataNotes:
    set_aside: dict[str, int] = field(default_factory=dict)  # rows by reason
    repeats: int = 0
    without_outcome: int = 0  # among the mature rows
    withheld: Days = ()
    incomplete: Days = ()
    short_of_outcomes: Days = ()  # for too few days to be an incident
    frozen: Days = ()  # by retention
    assumed_negative: str = ""
    read_as_zero: int = 0
    unknown_labels: tuple[str, ...] = ()
    stand_ins: tuple[StandIn, ...] = ()
    unused_outcomes: int = 0
    passed_over: tuple[str, ...] = ()
    holes: tuple[tuple[date, date], ...] = ()  # the days with predictions on either side
    ended: tuple[tuple[Slice, date], ...] = ()  # large slices, and their last day
    spellings: tuple[tuple[Slice, ...], ...] = ()  # slices whose values differ only in case
    moved_reference: tuple[date, date] | None = None  # where the default one began, and where it begins now


def notes(history: History, days: pl.DataFrame) -> DataNotes:
    def days_that(condition: pl.Expr) -> Days:
        return tuple(days.filter(condition)["day"])

    status, active = pl.col("status"), offsets(days["day"], history.as_of)
    allowed = longest_usual_gap(active) + 1
    holes = np.flatnonzero((np.diff(active) > allowed) & (active[1:] > -RECENT_DAYS)).tolist()
    slices = _recent_slices(history, days["day"][-1])
    start, moved = days_that(HAS_FIGURES)[:1], history.earlier_start
    return DataNotes(
        set_aside=set_aside_by_reason(days) | dict(history.undated),
        repeats=int(days["repeats"].sum()),
        without_outcome=days.filter(status=DayStatus.MATURE)
        .select((OBSERVED - pl.col("with_outcome")).sum())
        .item(),
        withheld=days_that(status == DayStatus.WITHHELD),
        incomplete=days_that(status == DayStatus.INCOMPLETE),
        frozen=days_that(pl.col("frozen") & ~pl.col("day").is_in(history.held_days)),
        assumed_negative=history.assumed_negative,
        read_as_zero=_read_as_zero(days) if history.model.outcomes.omits_zeros else 0,
        unknown_labels=history.unknown_labels,
        stand_ins=history.stand_ins,
        unused_outcomes=history.unused_outcomes,
        passed_over=history.passed_over,
        holes=tuple((days["day"][hole], days["day"][hole + 1]) for hole in holes),
        ended=_ended(history, slices, timedelta(max(allowed, 7))),
        spellings=_spellings(slices),
        moved_reference=(moved, start[0]) if moved and start and not history.model.drift.reference else None,
    )


def _read_as_zero(days: pl.DataFrame) -> int:
    return int(days.filter(HAS_FIGURES).select((pl.col("with_outcome") - ARRIVED).clip(0).sum()).item())


def _recent_slices(history: History, last: date) -> pl.DataFrame:
    first = last - timedelta(RECENT_DAYS)
    recent = history.in_outline.select(DayStatus.MATURE, DayStatus.YOUNG, first=first).bins
    slices = recent.group_by(SLICE).agg(pl.sum("n"), last=pl.max("day"), days=pl.n_unique("day"))
    return slices.sort("last", *SLICE).collect()


def _ended(history: History, slices: pl.DataFrame, allowed: timedelta) -> tuple[tuple[Slice, date], ...]:
    is_large = (pl.col("n") > LARGE_SLICE * pl.max("n")) & (pl.col("n") / pl.col("days") > MISSED_ROWS)
    # When the issues stop, the shorter leads run out first.
    is_by_lead = pl.Series([history.model.is_by_lead(name) for name in slices["segment"]], dtype=pl.Boolean)
    due = pl.min_horizontal(pl.max("last"), pl.when(is_by_lead).then(max(history.issues, default=date.max)))
    ended = slices.filter(is_large, due - pl.col("last") > allowed)
    return tuple(zip(slices_of(ended), ended["last"], strict=True))


def _spellings(slices: pl.DataFrame) -> tuple[tuple[Slice, ...], ...]:
    folded = slices.sort(SLICE).with_columns(folded=pl.col("value").str.to_lowercase())
    alike = folded.filter(pl.len().over("segment", "folded") > 1)
    return tuple(tuple(slices_of(group)) for group in alike.partition_by("segment", "folded"))
