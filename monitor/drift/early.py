"""Early warnings from a model's young days, and the provisional figures behind them."""

from dataclasses import replace
from math import log

import numpy as np
import polars as pl

from calibrant.monitor.drift.arrivals import SHORTFALL_Z, Arrivals, find_warnings, replay
from calibrant.monitor.drift.baseline import fit_baseline
from calibrant.monitor.drift.counts import Labelled
from calibrant.monitor.drift.frames import day_frame
from calibrant.monitor.drift.result import DriftCheck
from calibrant.monitor.drift.tally import Flags, ratio, sum_by
from calibrant.monitor.drift.wording import EPOCH, day_of, tally_words, where
from calibrant.monitor.history import History
from calibrant.monitor.incident import Incident
from calibrant.monitor.summary import SLICE

LEAST_DATED = 20


def add_early_warning(check: DriftCheck, history: History, data: Labelled) -> DriftCheck:
    """`data` holds mature and young days, with every row that may yet have an event."""
    assert check.reference
    model, days = history.model, data.counts.days
    arrivals = _arrivals(history, data, (check.reference[1] - EPOCH).days)
    if arrivals.n[(arrivals.slice == 0) & (arrivals.day < arrivals.reference)].sum() < LEAST_DATED:
        return replace(
            check,
            early=f"There is no early warning: it needs {LEAST_DATED} {model.event_name} in the reference "
            "period that are dated (`outcomes.time`) before the horizon.",
        )
    nights = replay(arrivals, model.drift.false_alarms_per_year, log(model.drift.tolerance))

    def so_far(window: int, night: int, index: int) -> str:
        at = window, night, index
        counts = tally_words(nights.observed[at], nights.expected[at], model.event_name, "due by then")
        return (
            f"{counts}, on the predictions of the {nights.lengths[window]} days to {day_of(days[0] + night)}"
        )

    incidents = []
    for warning in find_warnings(arrivals, nights, _confirmed(check, history, data), data.counts.columns):
        segment, value = data.slices.row(warning.check)
        window = int(nights.strength[:, warning.ended, warning.check].argmax())
        incidents.append(
            Incident(
                model=history.name,
                kind="early_warning",
                cause="level",
                segment=segment,
                value=value,
                started=day_of(days[0] + warning.started),
                opened=day_of(days[0] + warning.opened),
                closed=None if warning.closed is None else day_of(days[0] + warning.closed),
                message=f"More {model.event_name} than usual are coming in {where(data.slices, warning.check)}: "
                f"{so_far(window, warning.ended, warning.check)}. This is provisional: they may only be "
                f"coming sooner, and each day takes {model.horizon_days} days to mature.",
            )
        )
    tonight = len(arrivals.eventual) - 1
    early = f"Provisional: {so_far(-1, tonight, 0)}."
    if nights.z[:, tonight, 0].min() < SHORTFALL_Z:
        early = (
            f"Provisional: only {so_far(int(nights.z[:, tonight, 0].argmin()), tonight, 0)}. "
            "That is not good news until the days mature: the outcomes may be late or missing."
        )

    age = tonight - (days - days[0])
    young = age < model.horizon_days
    due, seen = arrivals.share_due(), np.zeros_like(arrivals.eventual)
    seen += sum_by(arrivals.day * seen.shape[1] + arrivals.slice, arrivals.n, *seen.shape)
    rows = data.counts.per_day(data.counts.n)[young]
    expected = arrivals.eventual[tonight - age[young]] * due[age[young]]
    frame = day_frame(
        data.slices,
        days[young],
        "events",
        n=rows,
        observed=seen[tonight - age[young]],
        expected=expected,
        variance=expected * (1 - ratio(expected, rows)),
        shock=nights.shock[0] + (np.arange(seen.shape[1]) > 0) * nights.shock[0, 0],
        persistence=np.array(0.9),
    )
    return replace(check, incidents=(*check.incidents, *incidents), young=frame, early=early)


def _arrivals(history: History, data: Labelled, reference_end: int) -> Arrivals:
    counts, horizon = data.counts, history.model.horizon_days
    ready = np.full(len(counts.columns), (counts.days <= reference_end).sum())
    eventual = np.zeros(((history.as_of - EPOCH).days - counts.days[0] + 1, len(ready)))
    eventual[counts.days - counts.days[0]] = fit_baseline(counts, 0, ready).expected.sum(axis=0).clip(0)
    day = pl.col("day").cast(pl.Int64)
    events = (
        history.summary.detail.filter(
            pl.col("age").is_between(0, horizon - 1), day.is_in(counts.days.tolist())
        )
        .join(data.slices.lazy().with_row_index("slice"), on=SLICE, nulls_equal=True)
        .select(day - counts.days[0], pl.col("slice", "age", "n").cast(pl.Int64))
        .collect()
    )
    cohort, index, age, n = (column.to_numpy() for column in events)
    return Arrivals(
        horizon, int(reference_end - counts.days[0] + 1), eventual, cohort, index, age, n.astype(float)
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
