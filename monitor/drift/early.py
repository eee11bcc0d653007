"""Early warnings from a model's young days, and the provisional figures behind them."""

from dataclasses import replace

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, ratio
from calibrant.monitor.cells import batches, numbers_of
from calibrant.monitor.drift.arrivals import SHORTFALL_Z, count_arrivals, find_warnings, replay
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
    model, first, slices = history.model, counts.days[0], len(counts.slices)
    calendar, end = np.arange(first, (history.as_of - EPOCH).days + 1), (check.reference[1] - EPOCH).days
    day, age, horizon = pl.col("day").cast(pl.Int64) - first, pl.col("age").cast(pl.Int64), model.horizon_days
    dated = ages.filter(age.is_between(0, horizon - 1), day + age < len(calendar))
    events = batches(dated, numbers_of(counts.slices), day, age, pl.col("n").cast(pl.Float64))
    arrivals = count_arrivals(events, horizon, end + 1 - first, len(calendar), slices)
    if arrivals.by_age[:, 0].sum() < LEAST_DATED:
        need = f"{LEAST_DATED} {model.event_name} in the reference period, dated (`outcomes.time`)"
        return replace(check, early=f"No early warning can be given. It needs {need} early enough.")
    rows, eventual = np.zeros((2, len(calendar), slices))
    baseline = fit_baseline(counts, 0, np.full(slices, (counts.days <= end).sum()))
    rows[counts.days - first], eventual[counts.days - first] = counts.rows, baseline.expected.sum(0).clip(0)
    nights = replay(arrivals, eventual, model.drift)

    def so_far(*at: int) -> str:
        seen = tally_words(arrivals.observed[at], nights.expected[at], model.event_name, "due by then")
        return f"{seen}, on the {arrivals.lengths[at[0]]} days of predictions to {day_of(calendar[at[1]])}"

    incidents = list(check.incidents)
    for warning in find_warnings(arrivals, nights, _confirmed(check, history, counts), counts.columns):
        window = int(nights.strength[:, warning.ended, warning.check].argmax())
        message = (
            f"More {model.event_name} than usual are coming in {where(counts.slices, warning.check)}: "
            f"{so_far(window, warning.ended, warning.check)}. This is provisional: they may only be "
            f"coming sooner, and a day takes {horizon} days to mature."
        )
        incidents.append(incident_of(history, counts, calendar, warning, "early_warning", message))
    early, tonight = f"Provisional: {so_far(-1, -1, 0)}.", nights.z[:, -1, 0]
    if tonight.min() < SHORTFALL_Z:
        early = (
            f"Provisional: only {so_far(int(tonight.argmin()), -1, 0)}. "
            "That is not good news until the days mature: the outcomes may be late or missing."
        )
    expected = eventual[-horizon:] * nights.due[::-1]
    young = day_frame(
        counts.slices,
        calendar[-horizon:],
        "events",
        n=rows[-horizon:],
        observed=arrivals.by_day[-horizon:],
        expected=expected,
        variance=expected * (1 - ratio(expected, rows[-horizon:])),
        shock=nights.shock[0] + (np.arange(slices) > 0) * nights.shock[0, 0],
        persistence=np.array(0.9),  # `shock` was measured on whole weeks
    )
    return replace(check, incidents=tuple(incidents), young=young, early=early if young.height else None)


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
