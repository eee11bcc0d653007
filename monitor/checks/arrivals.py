"""Outcomes by their own date: has the feed stalled, or thinned to a trickle?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, Floats, Ints, ratio, running, sum_by
from calibrant.monitor.checks.breaks import Break, Gauge, find_breaks
from calibrant.monitor.checks.daily import Daily
from calibrant.monitor.checks.findings import OutcomesStalled, OutcomesThinned
from calibrant.monitor.checks.rhythm import MISSED_ROWS, RECENT_GAPS, longest_usual_gap, offsets
from calibrant.monitor.config import Model
from calibrant.monitor.drift.counts import ALL, day_number
from calibrant.monitor.history import OBSERVED, DayStatus, History
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import SLICE

LOST_SHARE = 0.05  # of a day's events: more, and the day is incomplete
FEED_LAG_DAYS = 3
TRICKLE = 0.2  # of the usual outcomes or events. A smaller fall in events may be real, and is drift.
MEMORY = 26  # weeks or batches

OF_AGE = [DayStatus.MATURE, DayStatus.INCOMPLETE]


def dated_outcomes(days: pl.DataFrame) -> tuple[Ints, Ints, Ints]:
    """The dated outcomes' date, in days from the first of `days`, their age, and their rows."""
    listed = days.lazy().select("day", "arrivals").explode("arrivals").unnest("arrivals").drop_nulls("dated")
    day, dated, rows = listed.select("day", "dated", "rows").collect(engine="in-memory")
    position = offsets(dated, days["day"][0])
    return position, position - offsets(day, days["day"][0]), rows.to_numpy()


@dataclass(frozen=True)
class Feed:
    """The dated outcomes of some `days`. A position counts days from the first of them, up to the as-of day.

    `arrived` is by position, and `rate` has the outcomes per prediction that come at each age.
    """

    model: Model
    days: pl.DataFrame
    made: Ints  # the position of each of the days
    arrived: Floats
    rate: Floats

    def date_at(self, position: int) -> date:
        first: date = self.days["day"][0]
        return first + timedelta(int(position))

    def due(self, rows: Floats, rate: Floats) -> Floats:
        """By position, for so many `rows` on each of the days."""
        length = len(self.arrived)
        return np.convolve(np.bincount(self.made, rows, length), rate)[:length]

    def touched(self, start: int, end: int, rate: Floats) -> pl.DataFrame:
        """The days, each with the share of its outcomes that was due between these positions, as `lost`."""
        arrived_by = running(rate) / rate.sum()
        before, after = (arrived_by[np.clip(edge - self.made, 0, len(rate))] for edge in (start, end))
        return self.days.with_columns(lost=after - before)

    def rate_by_age(self, outcomes: Floats, rows: Floats) -> Floats:
        """`outcomes` are by age. Only predictions that have reached an age say how many outcomes come at it."""
        exposed = np.bincount(self.made, rows, len(self.arrived)).cumsum()[::-1]
        return np.asarray(outcomes / np.maximum(exposed[: len(outcomes)], 1))

    @property
    def observed_rows(self) -> Floats:
        return (self.days["rows"] - self.days["unobserved"]).to_numpy().astype(float)


def read_feed(model: Model, as_of: date, days: pl.DataFrame) -> Feed | None:
    """None unless some outcome has a date."""
    if not model.outcomes.time or not (outcomes := dated_outcomes(days))[0].size:
        return None
    (dated, ages, rows), first = outcomes, days["day"][0]
    arrived = sum_by(dated, rows.astype(float), (as_of - first).days + 1)
    feed = Feed(model, days, offsets(days["day"], first), arrived, np.zeros(0))
    return replace(feed, rate=feed.rate_by_age(np.bincount(ages, rows).astype(float), feed.observed_rows))


def faults(history: History, daily: Daily) -> tuple[list[OutcomesStalled | OutcomesThinned], list[date]]:
    """The feed's faults, and the mature days that a brief shortfall has left without their events."""
    if not (feed := read_feed(history.model, history.as_of, daily.days)):
        return [], []
    stalls = list(stalled(feed))
    of_outcomes = list(thinned(feed, stalls))
    of_events = (
        list(events_thinned(history, daily, feed, stalls)) if kind_of(history.model).has_labels else []
    )
    passing = [day for fall in (*of_outcomes, *of_events) if fall.is_brief for day in fall.days]
    # Of two views of one fall, that of the events can name a slice, and knows the days that lack them.
    falls = [fall for fall in of_events if not fall.is_brief]
    falls += [
        fall
        for fall in of_outcomes
        if not (fall.is_brief or any(one.since <= fall.until and fall.since <= one.until for one in falls))
    ]
    # A trickle has gaps, which are no stalls of their own.
    spans = [(fall.since, fall.until) for fall in falls if fall.slice.is_all_rows]
    stalls = [stall for stall in stalls if not any(first <= stall.since <= last for first, last in spans)]
    return [*stalls, *falls], passing


def stalled(feed: Feed) -> Iterator[OutcomesStalled]:
    """Spells without one dated outcome, when by the usual delays many were due."""
    length, due = len(feed.arrived), running(feed.due(feed.observed_rows, feed.rate))
    deliveries = np.flatnonzero(feed.arrived)
    allowed = longest_usual_gap(deliveries)
    starts, ends = np.append(0, deliveries + 1), np.append(deliveries, length)
    missed = (due[ends] - due[starts]) * _pace(running(feed.arrived), due, starts, ends)
    is_stall = (ends - starts > allowed) & (missed >= MISSED_ROWS * _lump(deliveries, due))
    for start, end, expected in zip(
        *(each[is_stall].tolist() for each in (starts, ends, missed)), strict=True
    ):
        touched = feed.touched(start, end, feed.rate)
        of_age = touched.filter(pl.col("status").is_in(OF_AGE))
        if end == length and end - start <= FEED_LAG_DAYS and not (of_age["lost"] > LOST_SHARE).any():
            continue  # many feeds land a few days late, which harms nothing until a mature day lacks outcomes
        since, resumed = feed.date_at(start), feed.date_at(end) if end < length else None
        # Where a missing outcome is merely left out, the check of coverage finds the days.
        is_short = feed.model.outcomes.is_events_only and not (resumed and _has_caught_up(of_age))
        yield OutcomesStalled(
            opened=since + timedelta(allowed),
            closed=resumed,
            days=tuple(touched.filter(pl.col("lost") > LOST_SHARE)["day"]) if is_short else (),
            since=since,
            expected=expected,
        )


def _pace(arrived: Floats, due: Floats, starts: Ints, ends: Ints) -> Floats:
    """What came in the weeks before each spell, as a share of what was due by the delays of the whole history,
    whose other years may have brought far more. The first spells make up those weeks from later ones."""
    first = np.maximum(starts - 7 * MEMORY, 0)
    last = np.minimum(ends + 7 * MEMORY - (starts - first), len(due) - 1)
    came, owed = (sums[starts] - sums[first] + sums[last] - sums[ends] for sums in (arrived, due))
    return np.asarray(np.minimum((came + 1) / (owed + 1), 1))


def _lump(deliveries: Ints, due: Floats) -> float:
    """The rows that arrive as one, such as a default that settles a year of an account's monthly scores.

    If d rows a day come at random in lumps of k, a day is empty with chance exp(−d ÷ k). Gaps of one day
    and of two are then the commonest, which they are not in a feed that keeps to a calendar.
    """
    recent = deliveries[-RECENT_GAPS:]
    gaps = np.minimum(np.diff(recent), 2 * longest_usual_gap(recent) + 1)  # outages aside
    empty = 1 - gaps.size / max(gaps.sum(), 1)
    if gaps.size < 10 or min(np.mean(gaps == 1) * empty, np.mean(gaps == 2)) <= (1 - empty) * empty / 4:
        return 1
    return max(float((due[recent[-1]] - due[recent[0]]) / (recent[-1] - recent[0]) / -np.log(empty)), 1)


def _has_caught_up(days: pl.DataFrame) -> bool:
    """The days that a stall touched are not clearly short of events."""
    touched, others = days.filter(pl.col("lost") > LOST_SHARE), days.filter(pl.col("lost") <= LOST_SHARE)
    usual = others.select((pl.sum("events") / pl.sum("predicted")).fill_nan(1)).item()
    halfway = usual * (pl.col("predicted") * (1 - pl.col("lost") / 2)).sum()
    whole = usual * pl.sum("predicted")
    least = pl.min_horizontal(halfway, whole - 3 * whole.sqrt())
    return touched.height > 0 and bool(touched.select(pl.sum("events") >= least).item())


def thinned(feed: Feed, stalls: list[OutcomesStalled]) -> Iterator[OutcomesThinned]:
    """The outcomes of all rows, which in a feed of events are its events. Only the days' counts are needed."""
    model, rows = feed.model, feed.observed_rows[:, None]
    predicted = feed.days.select("predicted").to_numpy() if model.outcomes.is_events_only else None
    is_large = np.ones(rows.shape, bool)
    arrived, columns = feed.arrived[:, None], np.zeros(1, int)
    gauge = _gauge(feed, stalls, arrived, [feed.rate], rows, predicted, columns, is_large)
    for found in find_breaks(gauge, model.drift, lambda found: _accepted(feed, gauge, found)):
        yield from _finding(feed, gauge, found, feed.rate, model.outcomes.is_events_only)


def events_thinned(
    history: History, daily: Daily, feed: Feed, stalls: list[OutcomesStalled]
) -> Iterator[OutcomesThinned]:
    """A probability model's events, in all rows and in each large slice."""
    slices = daily.slices.with_row_index("slice").lazy()
    listed = history.summary.detail.join(slices, list(SLICE), nulls_equal=True).select(
        "slice", "day", "age", "n"
    )
    events = listed.collect()
    index, ages, n = (events[name].to_numpy().astype(int) for name in ("slice", "age", "n"))
    if events.is_empty():
        return
    dated, width, sums = offsets(events["day"], feed.date_at(0)) + ages, len(daily.slices), daily.sums
    arrived = sum_by(dated * width + index, n.astype(float), len(feed.arrived), width)
    by_age = sum_by(ages * width + index, n.astype(float), ages.max() + 1, width)
    rows, predicted = sums.with_outcome, sums.predicted
    if not history.model.outcomes.is_events_only:
        rows, predicted = sums.rows, sums.score  # those that have no outcome yet may still get one
    # Each slice has its own delays: short loans stop defaulting before long ones.
    rates = [feed.rate_by_age(*each) for each in zip(by_age.T, rows.T, strict=True)]
    gauge = _gauge(feed, stalls, arrived, rates, rows, predicted, daily.columns, daily.is_large)
    for found in find_breaks(gauge, history.model.drift, lambda found: _accepted(feed, gauge, found)):
        for finding in _finding(feed, gauge, found, rates[found.slice], of_events=True):
            yield replace(finding, slice=daily.slice_at(found.slice))


def _gauge(
    feed: Feed,
    stalls: list[OutcomesStalled],
    arrived: Floats,
    rates: list[Floats],
    rows: Floats,
    predicted: Floats | None,
    columns: Ints,
    is_large: Flags,
) -> Gauge:
    """A step for each delivery, on which all that fell due since the last one is expected, whatever the rhythm."""
    deliveries = np.flatnonzero(feed.arrived)
    days = day_number(feed.date_at(0)) + deliveries
    # What comes after a stall may or may not hold its backlog.
    follows_stall = np.isin(days, [day_number(stall.closed) for stall in stalls if stall.closed])

    def due(made: Floats, by_age: list[Floats]) -> Floats:
        sums = running(np.stack([feed.due(*each) for each in zip(made.T, by_age, strict=True)], axis=1))
        return np.asarray(np.diff(sums[np.append(0, deliveries + 1)], axis=0) * ~follows_stall[:, None])

    return Gauge(
        days=days,
        columns=columns,
        observed=arrived[deliveries],
        exposure=due(rows, rates),
        sampling="poisson",
        bar=TRICKLE,
        is_large=is_large[np.searchsorted(feed.made, deliveries, "right") - 1],
        memory=MEMORY,
        ceiling=None if predicted is None else due(predicted, [ratio(rate, rate.sum()) for rate in rates]),
    )


def _accepted(feed: Feed, gauge: Gauge, found: Break) -> int | None:
    """A reference period that begins after the fall says that the new rate is normal."""
    reference = feed.model.drift.reference
    return found.opened if reference and gauge.days[found.started] <= day_number(reference[0]) else None


def _finding(
    feed: Feed, gauge: Gauge, found: Break, rate: Floats, of_events: bool
) -> Iterator[OutcomesThinned]:
    positions = gauge.days - day_number(feed.date_at(0))
    start = positions[found.started - 1] + 1 if found.started else 0
    end = positions[found.ended] + 1 if found.closed is not None else len(feed.arrived)
    if found.is_accepted:
        return
    touched = feed.touched(start, end, rate)
    # The newest days of a feed are often still filling, which harms only the days that are of age.
    is_recent = end - start < FEED_LAG_DAYS + longest_usual_gap(positions[: found.started])
    if is_brief := is_recent and found.steps_under(TRICKLE**0.5) <= FEED_LAG_DAYS and not gauge.is_batched:
        touched = touched.filter(pl.col("status").is_in(OF_AGE))
    is_whole = found.closed is not None and found.slice == ALL
    is_whole = is_whole and _has_caught_up(touched.filter(OBSERVED > 0, pl.col("status").is_in(OF_AGE)))
    yield OutcomesThinned(
        opened=feed.date_at(positions[found.opened]),
        closed=None if found.closed is None else feed.date_at(positions[found.closed]),
        days=tuple(touched.filter(pl.col("lost") > LOST_SHARE)["day"]) if of_events and not is_whole else (),
        since=feed.date_at(start),
        until=feed.date_at(end - 1),
        observed=round(found.observed[found.steps].sum()),
        expected=float(found.expected[found.steps].sum()),
        of_events=of_events,
        is_brief=is_brief,
    )
