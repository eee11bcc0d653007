"""Are outcomes arriving, in time, and for the rows that should have one?"""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import polars as pl

from calibrant.monitor.config import Model
from calibrant.monitor.data_checks.finding import MISSED_ROWS, Finding, episodes, longest_usual_gap, span

LOST_SHARE = 0.05  # of a day's events: more, and the day is incomplete
COVERAGE_FALL = 0.1
LATE_SHARE = 0.1
FEED_LAG_DAYS = 3

OBSERVED = pl.col("rows") - pl.col("unobserved")
OF_AGE = pl.col("status").is_in(["mature", "incomplete"])
AGE = (pl.col("dated") - pl.col("day")).dt.total_days()


def short_of_events(model: Model, as_of: date, days: pl.DataFrame) -> list[date]:
    """Days whose events the feed does not hold. Scored as they stand, they would flatter the model's book."""
    if days.is_empty() or not model.outcomes.is_events_only:
        return []
    findings = (*stalled(model, as_of, days), *thinned(model, days))
    return [day for finding in findings for day in finding.incomplete]


def _arrivals(days: pl.DataFrame) -> pl.DataFrame:
    listed = days.select("day", "status", "arrivals").explode("arrivals").unnest("arrivals")
    return listed.drop_nulls("dated").with_columns(age=AGE)


def stalled(model: Model, as_of: date, days: pl.DataFrame) -> Iterator[Finding]:
    """Spells without one dated outcome, when by the usual delays many were due."""
    arrivals, first = _arrivals(days), days["day"][0]
    if arrivals.is_empty():
        return
    length = (as_of - first).days + 1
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
        lost = pl.Series(after - before)
        if (
            end == length
            and end - start <= FEED_LAG_DAYS
            and not (days.select(OF_AGE).to_series() & (lost > LOST_SHARE)).any()
        ):
            continue  # many feeds land a few days late, which harms nothing until a mature day lacks outcomes
        # Where a missing outcome is merely left out, the check of coverage finds the days.
        is_short = model.outcomes.is_events_only and (end == length or not _has_caught_up(days, lost))
        incomplete = days["day"].filter(lost > LOST_SHARE) if is_short else ()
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


def _has_caught_up(days: pl.DataFrame, lost: pl.Series) -> bool:
    """The days that a stall touched are not clearly short of events."""
    days = days.with_columns(lost=lost).filter(OF_AGE)
    touched, others = days.filter(pl.col("lost") > LOST_SHARE), days.filter(pl.col("lost") <= LOST_SHARE)
    usual = others.select((pl.sum("events") / pl.sum("predicted")).fill_nan(1)).item()
    halfway = usual * (pl.col("predicted") * (1 - pl.col("lost") / 2)).sum()
    whole = usual * pl.sum("predicted")
    least = pl.min_horizontal(halfway, whole - 3 * whole.sqrt())
    return touched.height > 0 and bool(touched.select(pl.sum("events") >= least).item())


def thinned(model: Model, days: pl.DataFrame) -> Iterator[Finding]:
    """Mature days with far fewer outcomes than usual."""
    days = days.filter(OBSERVED > 0, OF_AGE)
    if not model.outcomes.is_events_only:
        found, basis, what = pl.col("with_outcome"), OBSERVED, "outcomes"
    elif model.outcomes.path and not model.outcomes.time:
        found, basis, what = pl.col("events"), pl.col("predicted"), model.event_name
    else:
        return
    rate = pl.when(found > 0).then(found / basis)
    usual = rate.shift().rolling_median(365, min_samples=1).forward_fill()
    if (
        model.outcomes.is_events_only
    ):  # rare events make a day's own rate erratic, and the first days may be purged
        since_first = basis.filter(found.cum_sum() > 0).sum()
        usual = pl.lit(days.select((found.sum() / since_first).fill_nan(0)).item())
    days = days.with_columns(
        found=found, usual=usual.fill_null(1.0 if days.select(found.sum()).item() == 0 else 0)
    )
    due, missed = pl.col("usual") * basis, pl.col("usual") * basis - found
    is_barren = (found == 0) & (due.sum().over((found == 0).rle_id()) >= MISSED_ROWS)
    noise = (due * (1 - pl.col("usual")).clip(0)).sqrt()
    # Fewer events may be real, and is the drift alarm's business. Fewer outcomes never is.
    has_fallen = missed > pl.max_horizontal(COVERAGE_FALL * due + 4 * noise, MISSED_ROWS)
    flag = is_barren if model.outcomes.is_events_only else is_barren | has_fallen
    for episode, closed in episodes(days.with_columns(due=due), flag, calm_days=3):
        yield Finding(
            "outcomes missing",
            episode["day"][0],
            f"Predictions made {span(episode['day'])} are mature but have {episode['found'].sum():,} {what}, "
            f"where about {episode['due'].sum():,.0f} were due. Check the feed, and that outcomes are not dated "
            "before their predictions. If they take longer "
            f"than the horizon of {model.horizon_days} days, raise `horizon_days`.",
            closed,
            tuple(episode["day"]),
            blocks_advice=True,
        )


def none_observed(days: pl.DataFrame) -> Iterator[Finding]:
    """Days on which no row meets the `observed` condition, so that nothing of them can ever be judged."""
    usual = (
        pl.when(OBSERVED.sum() > 0)
        .then(OBSERVED.sum() / pl.col("rows").filter(OBSERVED > 0).sum())
        .otherwise(1)
    )
    days = days.with_columns(usual=usual)
    due = (pl.col("usual") * pl.col("rows")).sum().over((OBSERVED == 0).rle_id())
    for episode, closed in episodes(days, (OBSERVED == 0) & (pl.col("rows") > 0) & (due >= MISSED_ROWS)):
        yield Finding(
            "none observed",
            episode["day"][0],
            f"No prediction made {span(episode['day'])} meets the `observed` condition, so none can be judged. "
            "Check whether the values that it tests have changed.",
            closed,
        )


def horizon_too_short(
    model: Model, as_of: date, days: pl.DataFrame, unused_outcomes: int
) -> Iterator[Finding]:
    horizon, mature = model.horizon_days, days.filter(status="mature")
    if not model.outcomes.time or mature.is_empty():
        return
    arrivals, evidence = _arrivals(mature), None
    total = int(arrivals["rows"].sum())
    if model.outcomes.is_events_only:
        # Later events may be no concern of this model, so they count only where they explain a large shortfall.
        expected, ages = float(mature["predicted"].sum()), (horizon + 5) // 5
        at_the_end = int(arrivals.filter(pl.col("age") > horizon - ages)["rows"].sum())
        is_short = (
            total < 0.7 * expected - 2 * expected**0.5
            and unused_outcomes > max(expected - total, MISSED_ROWS) / 2
        )
        if is_short and at_the_end >= 0.4 * total * ages / (horizon + 1):
            evidence = (
                f"{model.event_name} had not tailed off by its end, and only {total:,} came within it "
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
            as_of,
            f"The horizon of {horizon} days looks too short: {evidence}. If so, the newest mature days are "
            "incomplete. Set `horizon_days` to the time that outcomes take. If instead each id is scored again "
            "and again, give both sides a composite id.",
        )
