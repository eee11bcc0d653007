"""Early warnings from a model's young days, and the provisional figures behind them."""

from dataclasses import replace
from math import log

import numpy as np
import polars as pl

from calibrant.monitor.drift.arrivals import SHORTFALL_Z, Arrivals, Nights, find_warnings, replay
from calibrant.monitor.drift.baseline import fit_baseline
from calibrant.monitor.drift.counts import Labelled
from calibrant.monitor.drift.frames import day_frame
from calibrant.monitor.drift.result import DriftCheck
from calibrant.monitor.drift.tally import Flags, Ints, ratio, sum_by
from calibrant.monitor.drift.wording import EPOCH, day_of, incident_of, tally_words, where
from calibrant.monitor.history import History
from calibrant.monitor.summary import SLICE

LEAST_DATED = 20


def add_early_warning(check: DriftCheck, history: History, data: Labelled) -> DriftCheck:
    """`data` holds mature and young days, with every row that may yet have an event."""
    assert check.reference
    model, calendar = history.model, np.arange(data.counts.days[0], (history.as_of - EPOCH).days + 1)
    arrivals = _arrivals(history, data, calendar, (check.reference[1] - EPOCH).days)
    if arrivals is None:
        need = (
            f"{LEAST_DATED} {model.event_name} in the reference period, dated (`outcomes.time`) early enough"
        )
        return replace(check, early=f"There is no early warning. It needs {need}.")
    nights = replay(arrivals, model.drift.false_alarms_per_year, log(model.drift.tolerance))

    def so_far(*at: int) -> str:
        counts = tally_words(nights.observed[at], nights.expected[at], model.event_name, "due by then")
        return f"{counts}, on the {nights.lengths[at[0]]} days of predictions to {day_of(calendar[at[1]])}"

    incidents = list(check.incidents)
    for warning in find_warnings(arrivals, nights, _confirmed(check, history, data), data.counts.columns):
        window = int(nights.strength[:, warning.ended, warning.check].argmax())
        message = (
            f"More {model.event_name} than usual are coming in {where(data.slices, warning.check)}: "
            f"{so_far(window, warning.ended, warning.check)}. This is provisional: they may only be "
            f"coming sooner, and a day takes {model.horizon_days} days to mature."
        )
        incidents.append(incident_of(history, data, calendar, warning, "early_warning", message))
    early, tonight = f"Provisional: {so_far(-1, -1, 0)}.", nights.z[:, -1, 0]
    if tonight.min() < SHORTFALL_Z:
        early = (
            f"Provisional: only {so_far(int(tonight.argmin()), -1, 0)}. "
            "That is not good news until the days mature: the outcomes may be late or missing."
        )
    young = _young_frame(data, arrivals, nights)
    return replace(check, incidents=tuple(incidents), young=young, early=early if young.height else None)


def _arrivals(history: History, data: Labelled, calendar: Ints, reference_end: int) -> Arrivals | None:
    counts, horizon, day = data.counts, history.model.horizon_days, pl.col("day").cast(pl.Int64)
    events = (
        history.summary.detail.filter(pl.col("age").is_between(0, horizon - 1), day.is_in(list(counts.days)))
        .join(data.slices.lazy().with_row_index("slice"), on=SLICE, nulls_equal=True)
        .select(day, pl.col("slice", "age").cast(pl.Int64), pl.col("n").cast(pl.Float64))
        .collect()
    )
    days, index, age, n = (column.to_numpy() for column in events)
    if n[(index == 0) & (days <= reference_end)].sum() < LEAST_DATED:
        return None
    ready = np.full(len(counts.columns), (counts.days <= reference_end).sum())
    eventual = np.zeros((len(calendar), len(ready)))
    eventual[counts.days - calendar[0]] = fit_baseline(counts, 0, ready).expected.sum(axis=0).clip(0)
    return Arrivals(
        horizon, int((calendar <= reference_end).sum()), eventual, days - calendar[0], index, age, n
    )


def _young_frame(data: Labelled, arrivals: Arrivals, nights: Nights) -> pl.DataFrame:
    shape, days = arrivals.eventual.shape, data.counts.days - data.counts.days[0]
    is_young = days >= shape[0] - arrivals.horizon
    rows, young = data.counts.per_day(data.counts.n)[is_young], days[is_young]
    expected = arrivals.eventual[young] * arrivals.share_due()[shape[0] - 1 - young]
    return day_frame(
        data.slices,
        data.counts.days[is_young],
        "events",
        n=rows,
        observed=sum_by(arrivals.day * shape[1] + arrivals.slice, arrivals.n, *shape)[young],
        expected=expected,
        variance=expected * (1 - ratio(expected, rows)),
        shock=nights.shock[0] + (np.arange(shape[1]) > 0) * nights.shock[0, 0],
        persistence=np.array(0.9),  # `shock` was measured on whole weeks
    )


def _confirmed(check: DriftCheck, history: History, data: Labelled) -> Flags:
    """By night and slice: was a drift open? It becomes known one horizon after its prediction day."""
    start = day_of(data.counts.days[0])
    confirmed = np.zeros(((history.as_of - start).days + 1, data.slices.height), bool)
    names = data.slices.rows()
    for drift in (incident for incident in check.incidents if incident.kind == "drift"):
        opened, closed = (
            (day - start).days + history.model.horizon_days
            for day in (drift.opened, drift.closed or history.as_of)
        )
        confirmed[opened : closed + 1, names.index((drift.segment, drift.value))] = True
    return confirmed
