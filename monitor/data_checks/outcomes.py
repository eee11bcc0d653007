"""Are outcomes arriving, in time, and for the rows that should have one?"""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from calibrant.monitor.data_checks.finding import MISSED_ROWS, Finding, episodes, longest_usual_gap, span
from calibrant.monitor.history import History

LOST_SHARE = 0.05  # of a day's events: more, and the day is incomplete
COVERAGE_FALL = 0.1
LATE_SHARE = 0.1

OBSERVED = pl.col("rows") - pl.col("unobserved")
AGE = (pl.col("dated") - pl.col("day")).dt.total_days()


def _arrivals(days: pl.DataFrame) -> pl.DataFrame:
    listed = days.select("day", "status", "arrivals").explode("arrivals").unnest("arrivals")
    return listed.drop_nulls("dated").with_columns(age=AGE)


def stalled(history: History, days: pl.DataFrame) -> Iterator[Finding]:
    """Spells without one dated outcome, when by the usual delays many were due."""
    arrivals, first = _arrivals(days), days["day"][0]
    if arrivals.is_empty():
        return
    length = (history.as_of - first).days + 1
    offsets = (days["day"] - first).dt.total_days().to_numpy()
    exposed = np.bincount(offsets, days.select(OBSERVED).to_series().to_numpy(), length)
    by_age = np.bincount(arrivals["age"].to_numpy(), arrivals["rows"].to_numpy())
    # Only predictions that have reached an age say how many outcomes come at it.
    rate = by_age / np.maximum(exposed.cumsum()[::-1][: len(by_age)], 1)
    due = np.concatenate([[0], np.convolve(exposed, rate)[:length].cumsum()])
    arrived_by = np.concatenate([[0], rate.cumsum() / max(rate.sum(), 1e-300)])

    dates = arrivals["dated"].unique().sort()
    allowed, positions = longest_usual_gap(dates), (dates - first).dt.total_days().to_numpy()
    starts, ends = np.append(0, positions + 1), np.append(positions, length)
    is_stall = (ends - starts > allowed) & (due[ends] - due[starts] >= MISSED_ROWS)
    for start, end in zip(starts[is_stall].tolist(), ends[is_stall].tolist(), strict=True):
        before, after = (arrived_by[np.clip(edge - offsets, 0, len(rate))] for edge in (start, end))
        # Where a missing outcome is merely left out, the check of coverage finds the days.
        incomplete = days["day"].filter(after - before > LOST_SHARE) if _is_events_only(history) else ()
        since, resumed = first + timedelta(start), first + timedelta(end) if end < length else None
        yield Finding(
            "outcomes stalled",
            since + timedelta(allowed),
            f"The outcome feed {'was' if resumed else 'has been'} silent from {since}"
            f"{f' until {resumed}' if resumed else ''}, when about {due[end] - due[start]:,.0f} outcomes were "
            "due. The figures of the days concerned cannot be trusted until the missing outcomes are loaded.",
            resumed,
            tuple(incomplete),
            blocks_advice=True,
        )


def _is_events_only(history: History) -> bool:
    return history.model.outcomes.missing == "negative"


def thinned(history: History, days: pl.DataFrame) -> Iterator[Finding]:
    """Mature days with far fewer outcomes than usual."""
    days = days.filter(OBSERVED > 0, status="mature")
    if not _is_events_only(history):
        found, basis, what = pl.col("with_outcome"), OBSERVED, "outcomes"
    elif history.model.outcomes.path and not history.model.outcomes.time:
        found, basis, what = pl.col("events"), pl.col("expected"), history.model.event_name
    else:
        return
    rate = pl.when(found > 0).then(found / basis)
    usual = rate.shift().rolling_median(90, min_samples=1).forward_fill()
    days = days.with_columns(
        found=found, usual=usual.fill_null(1.0 if days.select(found.sum()).item() == 0 else 0)
    )
    if _is_events_only(history):
        days = days.with_columns(usual=pl.col("usual").clip(upper_bound=found.cum_sum() / basis.cum_sum()))
    due, missed = pl.col("usual") * basis, pl.col("usual") * basis - found
    is_barren = (found == 0) & (due.sum().over((found == 0).rle_id()) >= MISSED_ROWS)
    noise = (due * (1 - pl.col("usual")).clip(0)).sqrt()
    # Fewer events may be real, and is the drift alarm's business. Fewer outcomes never is.
    has_fallen = missed > pl.max_horizontal(COVERAGE_FALL * due + 4 * noise, MISSED_ROWS)
    flag = is_barren if _is_events_only(history) else is_barren | has_fallen
    for episode, closed in episodes(days.with_columns(due=due), flag, calm_days=3):
        yield Finding(
            "outcomes missing",
            episode["day"][0],
            f"Predictions made {span(episode['day'])} are mature but have {episode['found'].sum():,} {what}, "
            f"where about {episode['due'].sum():,.0f} were due. Check the outcome feed. If outcomes take longer "
            f"than the horizon of {history.model.horizon_days} days, raise `horizon_days`.",
            closed,
            tuple(episode["day"]),
            blocks_advice=True,
        )


def horizon_too_short(history: History, days: pl.DataFrame) -> Iterator[Finding]:
    horizon, mature = history.model.horizon_days, days.filter(status="mature")
    if not history.model.outcomes.time or mature.is_empty():
        return
    arrivals, evidence = _arrivals(mature), None
    total = int(arrivals["rows"].sum())
    if _is_events_only(history):
        # Later events are not this model's, so the sign is a shortfall while they are still coming fast.
        expected, ages = float(mature["expected"].sum()), (horizon + 5) // 5
        at_the_end = int(arrivals.filter(pl.col("age") > horizon - ages)["rows"].sum())
        if total < 0.8 * expected - 4 * expected**0.5 and at_the_end >= 0.4 * total * ages / (horizon + 1):
            evidence = (
                f"{history.model.event_name} had not tailed off by its end, and only {total:,} came within it "
                f"where {expected:,.0f} were predicted"
            )
    else:
        late = arrivals.filter(pl.col("age") > horizon)
        if late["rows"].sum() > max(LATE_SHARE * total, MISSED_ROWS):
            share = int(late["rows"].sum()) / total
            evidence = f"{share:.0%} of outcomes came later, the slowest after {late['age'].max()!s} days"
    if evidence:
        yield Finding(
            "horizon too short",
            history.as_of,
            f"The horizon of {horizon} days looks too short: {evidence}. If so, the newest mature days are "
            "incomplete. Set `horizon_days` to the time that outcomes take.",
        )
