"""Tables that list no zeros. An absent row may be a zero or a fault of the feed, and to mistake either biases
every figure. docs/forecasts.md has the method."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Flags, Floats, exact_ratio, running
from calibrant.monitor.checks.arrivals import MEMORY, OF_AGE, TRICKLE
from calibrant.monitor.checks.breaks import Break, Gauge, find_breaks
from calibrant.monitor.checks.daily import Daily, Sums, read_daily
from calibrant.monitor.checks.findings import DataFinding, SalesMissing, ZerosLeftOut
from calibrant.monitor.checks.rhythm import MISSED_ROWS
from calibrant.monitor.checks.silences import find_silences
from calibrant.monitor.config import Model
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.history import ARRIVED, LEADS, OBSERVED, DayStatus, History
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.sources.absence import STRAY_ZEROS, Absence

WATCHED_SLICE = 0.002  # of the rows: one store in 500
SOME_LOST = 0.9  # of the usual share of rows that are listed
LOST_AMOUNT = (0.6, 1.2)  # in logarithms: the fall in the amounts, over that in the rows that are listed

IS_OF_AGE = pl.col("status").is_in(OF_AGE)


@dataclass(frozen=True)
class ZerosCheck:
    findings: tuple[DataFinding, ...] = ()
    awaited: tuple[date, ...] = ()
    """The newest mature days, if it is too soon to say whether their rows are zeros or late."""

    @property
    def withheld(self) -> set[date]:
        return {*self.awaited, *(day for finding in self.findings for day in finding.days)}


def may_lack_zeros(model: Model, days: pl.DataFrame) -> bool:
    """From the days' counts alone, which spares most models a look at their cells."""
    if kind_of(model).has_labels or days.is_empty():
        return False
    absent = days.filter(IS_OF_AGE).select((OBSERVED - pl.col("with_outcome")).sum()).item()
    return model.outcomes.omits_zeros or (model.outcomes.missing == "unknown" and absent >= MISSED_ROWS)


def check_zeros(history: History) -> ZerosCheck:
    model, days = history.model, history.days.filter(pl.col("status") != DayStatus.OUTDATED)
    if not may_lack_zeros(model, days):
        return ZerosCheck()
    daily = read_daily(history, days, WATCHED_SLICE)
    # Forecasts of one target share its row of the outcomes.
    sums = daily.sums * daily.per_step(IS_OF_AGE / LEADS)
    if model.outcomes.omits_zeros:
        return _feed_faults(history, daily, sums)
    return ZerosCheck(tuple(_left_out(history, daily, sums))[:1])


def _feed_faults(history: History, daily: Daily, sums: Sums) -> ZerosCheck:
    is_filled = daily.per_step(pl.col("with_outcome") > ARRIVED) > 0
    rows, listed = sums.with_outcome, np.where(is_filled, sums.nonzero, sums.with_outcome)
    silences, due = find_silences(history, daily, rows, listed, sums.predicted, WATCHED_SLICE)
    findings, awaited, is_sound = [], list[date](), np.ones(len(rows), bool)
    for each in silences:
        if each.evidence >= each.bar:
            findings.append(
                SalesMissing(
                    slice=daily.slice_at(each.slice),
                    opened=daily.day(int(each.steps[0])),
                    closed=None if each.closed is None else daily.day(each.closed),
                    days=daily.dates(each.steps),
                    observed=0,
                    expected=float(due[each.steps, each.slice].sum()),
                )
            )
        else:
            awaited += daily.dates(each.steps)
        is_sound[each.steps] = False

    for found in _thinned(history, daily, sums * is_sound[:, None], listed):
        observed, expected = found.observed[found.steps].sum(), found.expected[found.steps].sum()
        findings.append(SalesMissing(**daily.place(found), observed=round(observed), expected=expected))
    return ZerosCheck(tuple(findings), tuple(awaited))


def _thinned(history: History, daily: Daily, sums: Sums, listed: Floats) -> list[Break]:
    """Nearly all the rows of a large slice are lost; or some of all rows, as of a store that is no segment."""
    settings = history.model.drift
    gauge = Gauge(
        days=daily.numbers,
        columns=daily.columns,
        observed=listed * (sums.with_outcome > 0),
        exposure=sums.with_outcome,
        sampling="poisson",
        bar=TRICKLE,
        is_large=daily.is_large,
        memory=MEMORY,
    )

    def accept(found: Break) -> int | None:
        return found.opened if daily.precedes(found, settings.reference) else None

    def fall(found: Break) -> float:
        """Of the outcomes against the forecasts, over that of the listed rows. It is 1 if rows are lost at random,
        more if sales fall, since those that remain are smaller too, and 0 if the forecast foresaw it."""
        outcomes, forecasts = (each[:, found.slice] for each in (sums.outcome, sums.predicted))
        now, before = (
            exact_ratio(outcomes[steps].sum(), forecasts[steps].sum())
            for steps in (found.steps, np.s_[: found.started])
        )
        return float(
            np.log(exact_ratio(now, before).clip(1e-9)) / np.log(np.clip(found.ratio, 1e-9, SOME_LOST))
        )

    breaks = [each for each in find_breaks(gauge, settings, accept) if fall(each) > LOST_AMOUNT[0]]
    partial = replace(gauge.only(ALL), sampling="binomial", bar=SOME_LOST)
    breaks += [
        each
        for each in find_breaks(partial, settings, accept)
        if LOST_AMOUNT[0] < fall(each) < LOST_AMOUNT[1]
        and not any(np.isin(each.steps, other.steps).any() for other in breaks)
    ]
    return [each for each in breaks if not each.is_accepted]


def _left_out(history: History, daily: Daily, sums: Sums) -> Iterator[ZerosLeftOut]:
    """In all rows, and then in each large slice. Rows that a silent feed lost are another matter."""
    silences, _ = find_silences(history, daily, sums.rows, sums.with_outcome, sums.score, WATCHED_SLICE)
    heard, is_whole = sums.map(np.copy), np.ones(len(sums.rows), bool)
    for each in (each for each in silences if each.evidence >= each.bar or each.slice == ALL):
        for name, values in vars(heard).items():
            values[each.steps, ALL] -= getattr(sums, name)[each.steps, each.slice] * (
                values[each.steps, ALL] > 0
            )
        is_whole[each.steps] = False
    unobserved = daily.per_step(IS_OF_AGE * pl.col("unobserved") / LEADS)[:, 0]
    is_of_age = sums.rows[:, ALL] > 0
    for index in np.flatnonzero(daily.is_large[-1]).tolist():
        own = heard[:, ALL] if index == ALL else sums[:, index] * is_whole
        absent, zeros = own.rows - own.with_outcome, own.with_outcome - own.nonzero
        is_within = _best_run(absent - (zeros + unobserved) / STRAY_ZEROS) & is_of_age
        absence = _absence(own[is_within])
        if absence.is_of_zeros(kind_of(history.model).is_biased_by_design):
            steps = np.flatnonzero(is_within)
            later = steps[-1] + 1 + np.flatnonzero(is_of_age[steps[-1] + 1 :])
            yield ZerosLeftOut(
                slice=daily.slice_at(index),
                opened=daily.day(int(steps[0])),
                closed=daily.day(int(later[0])) if later.size else None,
                days=daily.dates(steps),
                rows=round((absent * daily.per_step(LEADS)[:, 0])[steps].sum()),
                forecast=absence.means[0],
                others=absence.means[1],
            )


def _absence(sums: Sums) -> Absence:
    rows = sums.rows - sums.with_outcome, sums.with_outcome
    forecasts = sums.score - sums.predicted, sums.predicted, sums.score_square
    return Absence(*(float(each.sum()) for each in (*rows, *forecasts, sums.outcome, sums.outcome_square)))


def _best_run(gain: Floats) -> Flags:
    """The run of steps with the largest sum. It reaches either end unless many zeros lie that way."""
    sums = running(gain)
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    start, slack = int(sums[: end + 1].argmin()), MISSED_ROWS / STRAY_ZEROS
    steps = np.arange(len(gain))
    is_within = ((steps >= start) | (sums[start] > -slack)) & ((steps < end) | (sums[end] - sums[-1] < slack))
    return np.asarray(is_within & (gain[is_within].sum() > 0))
