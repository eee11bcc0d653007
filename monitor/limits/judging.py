"""Judge each limit on the model's recent days."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from typing import Any

import polars as pl

from calibrant.monitor.decisions.window import earliest_day, without
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.history import HAS_FIGURES, REFERENCE_EVENTS, DayStatus, History
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.limits.reading import Figure, Reading, is_outside
from calibrant.monitor.metrics import model_metrics, psi, with_design
from calibrant.monitor.policy import PSI, Better, Limit, limitable
from calibrant.monitor.slices import ALL_ROWS

_SCORED = DayStatus.MATURE, DayStatus.YOUNG


def check_limits(history: History, skip: Collection[date], ledger: Sequence[Incident]) -> tuple[Reading, ...]:
    """In the config's order. Days in `skip` are left out, and so are those of a version that was rolled back."""
    limits = history.model.limits
    if not limits:
        return ()
    reference, usable = history.reference, with_design(without(history, {*skip, *history.rolled_back_days}))
    breached = {
        each.cause: each.opened for each in ledger if each.kind == IncidentKind.LIMIT and not each.closed
    }
    took_over = history.releases[-1].day if history.releases else date.min

    @cache  # limits mostly share their days, and metrics their sums
    def row(is_psi: bool, first: date, last: date) -> dict[str, Any]:
        if is_psi and reference:
            spans = (first, last), reference
            now, then = (usable.select(*_SCORED, first=a, last=b).filter(ALL_ROWS) for a, b in spans)
            return psi(now, then).row(0, named=True)
        only = limits.keys() - {PSI}
        return model_metrics(usable, first=first, last=last, only=sorted(only), slices=ALL_ROWS).row(
            0, named=True
        )

    def figure(name: str, days: pl.DataFrame) -> Figure | None:
        if not (span := _window(days, limits[name])):
            return None
        found = row(name == PSI, *span)
        reason = found.get(f"{name}_reason")
        return Figure(value=found[name], reason=reason, rows=found["n"], first=span[0], last=span[1])

    def read(name: str, limit: Limit, better: Better) -> Reading:
        days = _scored_since(usable, reference) if name == PSI else _with_outcomes(usable)
        amber, red = limit.allowed("amber", better), limit.allowed("red", better)
        tonight = Reading(metric=name, amber=amber, red=red, figure=figure(name, days))
        if name not in breached or limit.red is None or is_outside(tonight.value, red):
            return tonight
        if tonight.value is None:
            # That is no recovery, but a version does not inherit the last one's breach.
            return replace(tonight, is_held=breached[name] >= took_over)
        ends = days["day"].filter(days["day"] > days["day"][-1] - timedelta(calm_days(limit)))
        earlier = (figure(name, days.filter(pl.col("day") <= end)) for end in ends[:-1])
        return replace(tonight, is_held=any(each and is_outside(each.value, red) for each in earlier))

    directions = limitable(kind_of(history.model))
    return tuple(read(name, limit, directions[name]) for name, limit in limits.items())


def calm_days(limit: Limit) -> int:
    """For so long a metric must stay clear of red. Half a window gives the figure half its rows anew."""
    return (limit.days + 1) // 2


def _with_outcomes(history: History) -> pl.DataFrame:
    """Each day's `rows`, and its events as predicted and as seen."""
    days = history.days.filter(HAS_FIGURES, pl.col("day") >= (earliest_day(history, None) or date.min))
    events = {f"events_{number}": each for number, each in enumerate(history.daily_events)}
    return days.select("day", rows="with_outcome", **events)


def _scored_since(history: History, reference: tuple[date, date] | None) -> pl.DataFrame:
    """The reference's own days would pull a PSI towards zero."""
    is_later = pl.col("day") > (reference[1] if reference else date.max)
    return history.days.filter(is_later, pl.col("status").is_in(_SCORED), pl.col("rows") > 0).select(
        "day", "rows"
    )


def _window(days: pl.DataFrame, limit: Limit) -> tuple[date, date] | None:
    """The limit's days, and as many earlier ones as it takes to hold enough. None if all of them do not."""
    rows = pl.col("rows").cum_sum(reverse=True)
    totals = [pl.col(name).cum_sum(reverse=True) for name in days.columns if name.startswith("events")]
    has_events = [pl.min_horizontal(events, rows - events) >= REFERENCE_EVENTS for events in totals]
    starts = days.filter(rows >= limit.rows, pl.any_horizontal(has_events or [True]))["day"]
    if starts.is_empty():
        return None
    last = days["day"][-1]
    recent = days["day"].filter(days["day"] > last - timedelta(limit.days))
    return min(starts[-1], recent[0]), last
