"""Early warnings from a model's young days, and the provisional figures behind them."""

from dataclasses import replace

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, Ints, ratio, sum_by
from calibrant.monitor.cells import batches, numbers_of
from calibrant.monitor.drift.arrivals import SHORTFALL_Z, Arrivals, Nights, find_warnings, replay
from calibrant.monitor.drift.baseline import fit_baseline
from calibrant.monitor.drift.counts import Counts
from calibrant.monitor.drift.frames import day_frame
from calibrant.monitor.drift.result import DriftCheck
from calibrant.monitor.drift.wording import EPOCH, day_of, incident_of, tally_words, where
from calibrant.monitor.history import History

LEAST_DATED = 20


def add_early_warning(check: DriftCheck, history: History, counts: Counts, ages: pl.LazyFrame) -> DriftCheck:
    """`counts` holds every row that has, or may yet have, an event. `ages` counts those that are dated."""
    assert check.reference
    model, calendar = history.model, np.arange(counts.days[0], (history.as_of - EPOCH).days + 1)
    arrivals = _arrivals(counts, ages, model.horizon_days, calendar, (check.reference[1] - EPOCH).days)
    if arrivals is None:
        need = f"{LEAST_DATED} {model.event_name} in the reference period, dated (`outcomes.time`)"
        return replace(check, early=f"No early warning can be given. It needs {need} early enough.")
    nights = replay(arrivals, model.drift)

    def so_far(*at: int) -> str:
        seen = tally_words(nights.observed[at], nights.expected[at], model.event_name, "due by then")
        return f"{seen}, on the {nights.lengths[at[0]]} days of predictions to {day_of(calendar[at[1]])}"

    incidents = list(check.incidents)
    for warning in find_warnings(arrivals, nights, _confirmed(check, history, counts), counts.columns):
        window = int(nights.strength[:, warning.ended, warning.check].argmax())
        message = (
            f"More {model.event_name} than usual are coming in {where(counts.slices, warning.check)}: "
            f"{so_far(window, warning.ended, warning.check)}. This is provisional: they may only be "
            f"coming sooner, and a day takes {model.horizon_days} days to mature."
        )
        incidents.append(incident_of(history, counts, calendar, warning, "early_warning", message))
    early, tonight = f"Provisional: {so_far(-1, -1, 0)}.", nights.z[:, -1, 0]
    if tonight.min() < SHORTFALL_Z:
        early = (
            f"Provisional: only {so_far(int(tonight.argmin()), -1, 0)}. "
            "That is not good news until the days mature: the outcomes may be late or missing."
        )
    young = _young_frame(counts, arrivals, nights)
    return replace(check, incidents=tuple(incidents), young=young, early=early if young.height else None)


def _arrivals(counts: Counts, ages: pl.LazyFrame, horizon: int, calendar: Ints, end: int) -> Arrivals | None:
    """`end` is the last day of the reference."""
    day, age = pl.col("day").cast(pl.Int64) - calendar[0], pl.col("age").cast(pl.Int64)
    early = ages.filter(age.is_between(0, horizon - 1), day + age < len(calendar))
    parts = list(batches(early, numbers_of(counts.slices), day, age, pl.col("n").cast(pl.Float64)))
    if not parts:
        return None
    index, days, waited, n = map(np.concatenate, zip(*parts, strict=True))
    reference = int((calendar <= end).sum())
    if n[(index == 0) & (days < reference)].sum() < LEAST_DATED:
        return None
    ready = np.full(len(counts.slices), (counts.days <= end).sum())
    eventual = np.zeros((len(calendar), len(ready)))
    eventual[counts.days - calendar[0]] = fit_baseline(counts, 0, ready).expected.sum(axis=0).clip(0)
    return Arrivals(horizon, reference, eventual, days, index, waited, n)


def _young_frame(counts: Counts, arrivals: Arrivals, nights: Nights) -> pl.DataFrame:
    shape, days = arrivals.eventual.shape, counts.days - counts.days[0]
    is_young = days >= shape[0] - arrivals.horizon
    rows, young = counts.rows[is_young], days[is_young]
    expected = arrivals.eventual[young] * arrivals.share_due[shape[0] - 1 - young]
    return day_frame(
        counts.slices,
        counts.days[is_young],
        "events",
        n=rows,
        observed=sum_by(arrivals.day * shape[1] + arrivals.slice, arrivals.n, *shape)[young],
        expected=expected,
        variance=expected * (1 - ratio(expected, rows)),
        shock=nights.shock[0] + (np.arange(shape[1]) > 0) * nights.shock[0, 0],
        persistence=np.array(0.9),  # `shock` was measured on whole weeks
    )


def _confirmed(check: DriftCheck, history: History, counts: Counts) -> Flags:
    """By night and slice: was a drift open? It becomes known one horizon after its prediction day."""
    start = day_of(counts.days[0])
    confirmed = np.zeros(((history.as_of - start).days + 1, counts.slices.height), bool)
    names = counts.slices.rows()
    for drift in (incident for incident in check.incidents if incident.kind == "drift"):
        opened, closed = (
            (day - start).days + history.model.horizon_days
            for day in (drift.opened, drift.closed or history.as_of)
        )
        confirmed[opened : closed + 1, names.index((drift.segment, drift.value))] = True
    return confirmed
