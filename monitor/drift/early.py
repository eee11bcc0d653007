"""Early warnings from a model's young days, and the provisional figures behind them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import starmap

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, Floats, ratio
from calibrant.monitor.cells import batches, numbers_of
from calibrant.monitor.drift.arrivals import SHORTFALL_Z, Events, count_arrivals, find_warnings, replay
from calibrant.monitor.drift.baseline import fit_baseline
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.drift.findings import Alarm, EarlyWarning, Provisional, Quantity, TooFewDated
from calibrant.monitor.drift.frames import day_frame
from calibrant.monitor.drift.result import DAILY
from calibrant.monitor.drift.watch import Watch
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.history import History
from calibrant.monitor.slices import slices_of

LEAST_DATED = 20


@dataclass(frozen=True)
class YoungDays:
    reading: Provisional | TooFewDated | None = None
    warnings: tuple[EarlyWarning, ...] = ()
    frame: pl.DataFrame = field(default_factory=DAILY.to_frame)


def check_young_days(
    watch: Watch, history: History, ages: pl.LazyFrame, reference_end: date, drifts: Sequence[Alarm]
) -> YoungDays:
    """The watch's counts hold every row that has, or may yet have, an event. `ages` counts those that are dated."""
    counts, horizon, first = watch.counts, history.model.horizon_days, watch.counts.day(0)
    night_count, reference = ((day - first).days + 1 for day in (history.as_of, reference_end))
    day, age = pl.col("day").cast(pl.Int64) - int(counts.days[0]), pl.col("age").cast(pl.Int64)
    dated = ages.filter(age.is_between(0, horizon - 1), day + age < night_count)
    events = batches(dated, numbers_of(counts.slices), day, age, pl.col("n").cast(pl.Float64))
    arrivals = count_arrivals(starmap(Events, events), horizon, reference, night_count, len(counts.slices))
    if (seen := int(arrivals.by_age[:, ALL].sum())) < LEAST_DATED:
        return YoungDays(TooFewDated(dated=seen, needed=LEAST_DATED))
    rows, eventual = np.zeros((2, night_count, len(counts.slices)))
    rows[counts.days - counts.days[0]] = counts.rows
    eventual[counts.days - counts.days[0]] = eventual_events(watch)
    nights = replay(watch, arrivals, eventual)

    def so_far(window: int, night: int, index: int) -> Provisional:
        at = window, night, index
        return Provisional(
            first=first + timedelta(night + 1 - int(arrivals.lengths[window])),
            last=first + timedelta(night),
            observed=float(arrivals.observed[at]),
            expected=float(nights.expected[at]),
            is_shortfall=bool(nights.reading.z[at] < SHORTFALL_Z),
        )

    warnings, strength = [], nights.strength
    for episode in find_warnings(watch, arrivals, nights, _confirmed(watch, history, drifts)):
        index = episode.check.slice
        at = int(strength[:, episode.ended, index].argmax()), episode.ended, index
        figures = so_far(*at)
        warning = EarlyWarning(
            kind=IncidentKind.EARLY_WARNING,
            cause="level",
            slice=counts.slice_at(index),
            started=first + timedelta(episode.started),
            opened=first + timedelta(episode.opened),
            closed=None if episode.closed is None else first + timedelta(episode.closed),
            closed_because=episode.closed_because,
            quantity=Quantity.EVENTS,
            first=figures.first,
            last=figures.last,
            observed=figures.observed,
            expected=figures.expected,
            size=float(nights.reading.change[at]),
            z=float(strength[at] * nights.threshold[index]),
            threshold=float(nights.threshold[index]),
        )
        warnings.append(warning)

    tonight = nights.reading.z[:, -1, ALL]
    window = int(tonight.argmin()) if tonight.min() < SHORTFALL_Z else len(tonight) - 1
    expected = eventual[-horizon:] * nights.due[::-1]
    frame = day_frame(
        counts.slices,
        counts.days[0] + np.arange(night_count)[-horizon:],
        "events",
        n=rows[-horizon:],
        observed=arrivals.by_day[-horizon:],
        expected=expected,
        variance=expected * (1 - ratio(expected, rows[-horizon:])),
        shock=nights.overdispersion[0],
        # The shock was measured on whole weeks.
        persistence=np.array(watch.corrections.largest_autocorrelation),
    )
    return YoungDays(so_far(window, night_count - 1, ALL) if frame.height else None, tuple(warnings), frame)


def eventual_events(watch: Watch) -> Floats:
    """By step and slice. No slice learns a baseline after the reference, since its events may not have come yet."""
    sums = watch.counts.sums
    baseline = fit_baseline(replace(watch, learns_newcomers=False), sums["events"], sums["predicted"])
    return baseline.both.expected.clip(0)


def _confirmed(watch: Watch, history: History, drifts: Sequence[Alarm]) -> Flags:
    """By night and slice: was a drift open? It becomes known one horizon after its prediction day."""
    first, slices, horizon = watch.counts.day(0), slices_of(watch.counts.slices), history.model.horizon_days
    is_open = np.zeros(((history.as_of - first).days + 1, len(slices)), bool)
    for drift in drifts:
        opened, closed = (
            (day - first).days + horizon for day in (drift.opened, drift.closed or history.as_of)
        )
        is_open[opened : closed + 1, slices.index(drift.slice)] = True
    return is_open
