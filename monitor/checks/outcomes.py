"""Do mature days have their outcomes, and their events?"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from calibrant.monitor.arrays import ratio
from calibrant.monitor.checks import arrivals
from calibrant.monitor.checks.arrivals import MEMORY, OF_AGE, TRICKLE
from calibrant.monitor.checks.breaks import Break, Gauge, find_breaks
from calibrant.monitor.checks.daily import Daily
from calibrant.monitor.checks.findings import (
    DataFinding,
    EventsMissing,
    NoneObserved,
    OutcomesMissing,
    SliceNeverJudged,
)
from calibrant.monitor.checks.rhythm import MISSED_ROWS, episodes
from calibrant.monitor.config import Model
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.history import LEADS, OBSERVED, History
from calibrant.monitor.kinds import kind_of

COVERED = 0.9  # of the usual share of rows with an outcome
PASSING_DAYS = 6  # so many may lack some of their outcomes, as in a storm, and are only noted


def short_of_events(model: Model, as_of: date, days: pl.DataFrame) -> list[date]:
    """Days whose events the feed does not hold. Scored as they stand, they would flatter the model's book."""
    if days.is_empty() or not model.outcomes.is_events_only:
        return []
    findings: list[DataFinding] = [*barren(model, days)]
    if feed := arrivals.read_feed(model, as_of, days):
        stalls = list(arrivals.stalled(feed))
        findings += [*stalls, *(fall for fall in arrivals.thinned(feed, stalls) if not fall.is_brief)]
    return [day for finding in findings for day in finding.days]


def missing(history: History, daily: Daily, skip: set[date]) -> tuple[list[OutcomesMissing], list[date]]:
    """Mature days with far fewer outcomes or events than usual: the faults, and the days of passing shortfalls.

    Days in `skip` lack theirs for a reason that is known.
    """
    model, findings = history.model, []
    passing: list[date] = []
    if model.outcomes.omits_zeros:  # every mature row then has an outcome
        return [], []

    def accept(found: Break) -> int | None:
        return found.opened if daily.precedes(found, model.drift.reference) else None

    for gauge, finding in _gauges(model, daily, skip):
        for found in find_breaks(gauge, model.drift, accept):
            gone = found.steps_under(TRICKLE**0.5)
            # Which of a slice's rows fail the `observed` condition is not stored, so its coverage moves by nature.
            if found.is_accepted or (model.predictions.observed and found.slice != ALL and not gone):
                continue
            if gauge.is_batched or gone > 1 or found.steps_under(gauge.bar) > PASSING_DAYS:
                observed, expected = found.observed[found.steps].sum(), found.expected[found.steps].sum()
                findings.append(finding(**daily.place(found), observed=round(observed), expected=expected))
            else:
                passing += daily.dates(found.steps)
    found_days = {day for finding in findings if finding.slice.is_all_rows for day in finding.days}
    findings += (each for each in barren(model, daily.days) if found_days.isdisjoint(each.days))
    return findings, passing


def _gauges(model: Model, daily: Daily, skip: set[date]) -> Iterator[tuple[Gauge, type[OutcomesMissing]]]:
    is_judged = pl.col("status").is_in(OF_AGE) & ~pl.col("day").is_in(sorted(skip))
    sums = daily.sums * daily.per_step(is_judged / LEADS)  # forecasts of one target share its outcome
    has_labels = kind_of(model).has_labels
    events = Gauge(
        days=daily.numbers,
        columns=daily.columns,
        observed=sums.nonzero,
        exposure=sums.with_outcome,
        sampling="poisson",
        bar=TRICKLE,
        is_large=daily.is_large,
        memory=MEMORY,
        ceiling=sums.predicted if has_labels else None,
    )
    if not (has_labels and model.outcomes.time):  # dated events are watched as they arrive
        yield events, EventsMissing
    if not model.outcomes.is_events_only:
        rows = sums.rows * ratio(daily.per_step(OBSERVED / LEADS), sums.rows[:, [ALL]])
        # No noise is learned, which would come to excuse a slow loss. Passing ones are told by their length.
        coverage = replace(events, observed=np.minimum(sums.with_outcome, rows), exposure=rows, ceiling=None)
        yield replace(coverage, sampling="binomial", bar=COVERED, learns_noise=False), OutcomesMissing


def barren(model: Model, days: pl.DataFrame) -> Iterator[OutcomesMissing]:
    """Runs of mature days with no outcome at all. This needs no earlier days, so it finds a purged start too."""
    if not model.outcomes.is_events_only:
        found, basis = pl.col("with_outcome"), OBSERVED
        usual = (
            pl.when(found > 0).then(found / basis).shift().rolling_median(365, min_samples=1).forward_fill()
        )
        usual = usual.fill_null((found.sum() == 0).cast(float))
    elif model.outcomes.path and not model.outcomes.time:
        found, basis = pl.col("events"), pl.col("predicted")
        # Rare events make a day's own rate erratic, and the first days may be purged.
        usual = (found.sum() / basis.filter(found.cum_sum() > 0).sum()).fill_nan(0)
    else:
        return
    days = days.filter(OBSERVED > 0, pl.col("status").is_in(OF_AGE)).select(
        "day", found=found, due=usual * basis / LEADS
    )
    for episode, closed in episodes(days, _is_barren(pl.col("found"), pl.col("due")), calm=3):
        yield OutcomesMissing(
            opened=episode["day"][0],
            closed=closed,
            days=tuple(episode["day"]),
            observed=0,
            expected=float(episode["due"].sum()),
        )


def never_judged(history: History, daily: Daily) -> Iterator[SliceNeverJudged]:
    """A slice that never had outcomes has no usual rate to fall from, and would drop out of every figure unseen."""
    if history.model.predictions.observed:  # which may rule a whole slice out
        return
    sums = daily.sums * daily.per_step(pl.col("status").is_in(OF_AGE))
    rows, found = sums.rows.sum(axis=0), sums.with_outcome.sum(axis=0)
    due = rows * ratio(found[ALL], rows[ALL])
    for index in np.flatnonzero(daily.is_large[-1] & (found == 0) & (due >= MISSED_ROWS)).tolist():
        first = daily.day(int(np.argmax(sums.rows[:, index] > 0)))
        yield SliceNeverJudged(slice=daily.slice_at(index), opened=first, rows=int(rows[index]))


def _is_barren(found: pl.Expr, due: pl.Expr) -> pl.Expr:
    """The day is one of a run that has none, though many were due."""
    return (found == 0) & (due > 0) & (due.sum().over((found == 0).rle_id()) >= MISSED_ROWS)


def none_observed(model: Model, days: pl.DataFrame) -> Iterator[NoneObserved]:
    if not model.predictions.observed:
        return
    usual = (OBSERVED.sum() / pl.col("rows").filter(OBSERVED > 0).sum()).fill_nan(1)
    for episode, closed in episodes(
        days.with_columns(due=usual * pl.col("rows")), _is_barren(OBSERVED, pl.col("due"))
    ):
        yield NoneObserved(opened=episode["day"][0], closed=closed, days=tuple(episode["day"]))
