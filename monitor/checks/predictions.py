"""Are predictions arriving as usual, and usable?"""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, Floats, Ints
from calibrant.monitor.checks.breaks import Break, Gauge, find_breaks
from calibrant.monitor.checks.daily import Daily, Place
from calibrant.monitor.checks.findings import (
    IssueCollapsed,
    PredictionsCollapsed,
    PredictionsStopped,
    SliceStopped,
    UnusableRows,
)
from calibrant.monitor.checks.rhythm import (
    MISSED_ROWS,
    RECENT_GAPS,
    episodes,
    longest_usual_gap,
    offsets,
    once_mature,
)
from calibrant.monitor.drift.counts import ALL, EPOCH
from calibrant.monitor.findings import RETIRED
from calibrant.monitor.history import LEADS, SET_ASIDE, DayStatus, History, set_aside_by_reason
from calibrant.monitor.slices import Slice
from calibrant.monitor.sources.screening import Reason

COLLAPSED_SHARE = 0.3
LEAST_USUAL_ROWS = 50  # a day. Fewer come and go with a calendar of their own, as matches do.
NEW_NORMAL_DAYS = 90
HOLIDAY_DAYS = 3  # so many days may be as quiet as the model's quietest weekday
SEASON_SHIFT = 21  # days

_OUTCOME_REASONS = (Reason.UNKNOWN_LABEL, Reason.BAD_OUTCOME, Reason.UNDATED_OUTCOME)


def silence(days: pl.DataFrame, as_of: date) -> tuple[list[PredictionsStopped], date | None]:
    """An unusual silence is an incident, unless the model is out of season. Then it gives the season's last day.

    `days` are the model's `deliveries`.
    """
    if days.is_empty():
        return [], None
    last, active = days["day"][-1], offsets(days["day"], as_of)
    allowed, recent = longest_usual_gap(active), active[-RECENT_GAPS:]
    rows_a_day = days["rows"].tail(RECENT_GAPS).sum() / (recent[-1] - recent[0] + 1)
    if -active[-1] <= allowed or -active[-1] * rows_a_day < MISSED_ROWS:
        return [], None
    if _is_off_season(active):
        return [], last
    return [PredictionsStopped(opened=last + timedelta(allowed + 1), last=last)], None


def _is_off_season(active: Ints) -> bool:
    """It was as silent a year ago, and two years ago. `active` counts days from the as-of day.

    One silence may have been an outage. A history that starts when the season does shows a second, if the first
    was too long for an outage.
    """
    paused, resumed = np.append(-np.inf, active[:-1]), active

    def silences(ago: int) -> Ints:
        covers = (paused <= active[-1] - ago + SEASON_SHIFT) & (resumed >= -ago - SEASON_SHIFT)
        return np.flatnonzero(covers & (resumed - paused > 2 * SEASON_SHIFT))

    last_year, before = silences(365)[:, None], silences(730)
    is_alike = abs(resumed[last_year] - 365 - resumed[before]) <= 2 * SEASON_SHIFT
    return bool((is_alike & ((before > 0) | ((resumed - paused)[last_year] > NEW_NORMAL_DAYS))).any())


def collapsed(history: History, daily: Daily) -> Iterator[PredictionsCollapsed]:
    """Days with far fewer rows than usual, in all or in a large slice."""
    rows = daily.sums.rows.copy()
    rows[:, [ALL]] = daily.per_step(pl.col("source_rows") - pl.col("repeats"))
    # A slice's rows are those that were usable, and a frozen day lacks the segments that were added since.
    has_column = rows @ (daily.columns[:, None] == daily.columns) > 0
    is_whole = has_column | (daily.per_step(pl.col("frozen")) == 0)
    is_whole &= (daily.per_step(pl.col("status") != DayStatus.WITHHELD) > 0) | (daily.columns == ALL)
    is_large = daily.is_large.copy()
    if history.issues:
        # The leads that reach a day come and go with the issues, which are watched for themselves.
        is_large[:, [history.model.is_by_lead(name) for name in daily.slices["segment"]]] = False
        is_large[:, ALL] = False
        yield from _issues_collapsed(history)
    gauge = _volume(daily.numbers, daily.columns, rows, is_whole * daily.per_step(LEADS), is_large)
    for found, usual in _collapses(history, gauge):
        if history.model.version_segment in daily.slice_at(found.slice).columns:
            continue  # versions are meant to come and go
        if found.slice == ALL or not _has_moved(gauge, found, usual):
            yield _finding(
                PredictionsCollapsed if found.slice == ALL else SliceStopped, found, daily.place(found)
            )


def _issues_collapsed(history: History) -> Iterator[PredictionsCollapsed]:
    days, rows = history.deliveries["day"], history.deliveries.select(pl.col("rows").cast(float)).to_numpy()
    gauge = _volume(offsets(days, EPOCH), np.array([ALL]), rows, np.ones_like(rows), rows > 0)
    for found, _ in _collapses(history, gauge):
        closed = None if found.closed is None else days[found.closed]
        place = Place(slice=Slice(), opened=days[found.started], closed=closed, days=tuple(days[found.steps]))
        yield _finding(IssueCollapsed, found, place)


def _finding(kind: type[PredictionsCollapsed], found: Break, place: Place) -> PredictionsCollapsed:
    return kind(
        **place,
        closed_because=RETIRED if found.is_accepted else None,
        observed=round(found.observed[found.steps].sum()),
        expected=float(found.expected[found.steps].sum()),
    )


def _volume(days: Ints, columns: Ints, rows: Floats, exposure: Floats, is_large: Flags) -> Gauge:
    return Gauge(
        days=days,
        columns=columns,
        observed=rows,
        exposure=exposure * ~_is_between_batches(days, rows[:, ALL])[:, None],
        sampling="poisson",
        bar=COLLAPSED_SHARE,
        is_large=is_large & (np.maximum.accumulate(rows) >= LEAST_USUAL_ROWS),
    )


def _collapses(history: History, gauge: Gauge) -> Iterator[tuple[Break, Floats]]:
    """Each with the rows that were usual before it."""

    def accept(found: Break) -> int:
        return int(np.searchsorted(gauge.days, gauge.days[found.started] + NEW_NORMAL_DAYS))

    for found in find_breaks(gauge, history.model.drift, accept):
        usual = gauge.expected_before(found.started)
        if found.expected[found.steps].max() >= LEAST_USUAL_ROWS and not _is_holiday(gauge, found, usual):
            yield found, usual


def _is_between_batches(days: Ints, rows: Floats) -> Flags:
    """A few rows that were scored well before the next batch was due."""
    is_batch = rows >= COLLAPSED_SHARE * np.quantile(rows, 0.5, weights=rows, method="inverted_cdf")
    waits = np.diff(days[is_batch])
    if not waits.size or np.median(waits) <= 6:
        return np.zeros(len(days), bool)
    last_batch = np.maximum.accumulate(np.where(is_batch, days, days[0] - waits.max()))
    return np.asarray(~is_batch & (days - last_batch < 0.8 * np.median(waits)))


def _is_holiday(gauge: Gauge, found: Break, usual: Floats) -> bool:
    """A few days, which are no quieter than the quietest day of the week before."""
    if gauge.is_batched or len(found.steps) > HOLIDAY_DAYS:
        return False
    week = usual[max(found.started - 7, 0) : found.started + 1]
    quietest = week[week[:, ALL] > 0, found.slice].min()
    return bool((found.observed[found.steps] >= quietest / 2).all())


def _has_moved(gauge: Gauge, found: Break, usual: Floats) -> bool:
    """Most of a slice's rows turned up under another value of its column, as when it is renamed."""
    steps, is_sibling = found.steps[found.steps <= found.opened], gauge.columns == gauge.columns[found.slice]
    rows, due = gauge.observed[steps].sum(axis=0), usual[steps].sum(axis=0)
    return bool((rows - 2 * due)[is_sibling].clip(0).sum() > (due - rows)[found.slice] / 2)


def unusable(history: History, days: pl.DataFrame) -> Iterator[UnusableRows]:
    share, is_withheld = SET_ASIDE / (pl.col("rows") + SET_ASIDE), pl.col("status") == DayStatus.WITHHELD
    has_jumped = (SET_ASIDE >= 20) & (share > 0.01 + 4 * share.shift().rolling_median(60, min_samples=5))
    for episode, closed in episodes(days, is_withheld | has_jumped, calm=3):
        reasons = set_aside_by_reason(episode)
        main = next(iter(reasons))
        # A bad outcome can come to light as late as the horizon, and should be heard of then.
        if closed and main in _OUTCOME_REASONS:
            closed = once_mature(history, episode, closed)
        yield UnusableRows(
            opened=episode["day"][0],
            closed=closed,
            days=tuple(episode["day"]),
            rows=sum(reasons.values()),
            main_reason=main,
            withheld_days=episode.filter(is_withheld).height,
        )
