"""Runs of days on which a table that omits its zeros lists no row, and that are too long to be days of no sales."""

from dataclasses import dataclass

import numpy as np

from calibrant.monitor.arrays import Floats, Ints, exact_ratio, running
from calibrant.monitor.checks.daily import Daily, has_share
from calibrant.monitor.checks.rhythm import MISSED_ROWS
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.history import History

LONGEST_SILENCES = 8  # so many give the scale of their tail


@dataclass(frozen=True)
class Silence:
    """Steps on which a slice has rows and none is listed. `evidence` is −log of the chance of that."""

    slice: int
    steps: Ints
    closed: int | None
    evidence: float
    bar: float


def find_silences(
    history: History, daily: Daily, rows: Floats, listed: Floats, forecast: Floats, least: float
) -> tuple[list[Silence], Floats]:
    """Those past their bar, one for each cause, and those that are open and may pass it. Then the rows due.

    A slice is watched while it has the `least` share of the rows.
    """
    hazard = _hazard(daily.numbers % 7, rows, listed, forecast)
    due = -rows * np.expm1(-exact_ratio(hazard, rows))
    found = [
        each
        for each in _runs(ALL, hazard, listed, MISSED_ROWS)
        if each.evidence >= each.bar or each.closed is None
    ]
    for each in found:
        hazard[each.steps] = 0
    bar = MISSED_ROWS + np.log(len(daily.slices))  # Bonferroni's rule
    is_watched = has_share(daily.sums.rows, least)
    suspects = [
        each
        for index in range(1, len(daily.slices))
        if not history.model.is_by_lead(daily.slice_at(index).segment)
        for each in _runs(index, hazard, listed, bar)
        if each.evidence >= each.bar / (1 if each.closed else 2) and is_watched[each.steps[0], index]
    ]
    for each in sorted(suspects, key=lambda each: -each.evidence):
        rivals = [one.steps for one in found if daily.columns[one.slice] != daily.columns[each.slice]]
        unexplained = np.setdiff1d(each.steps, np.concatenate([[], *rivals]).astype(int))
        if hazard[unexplained, each.slice].sum() > each.evidence / 2:
            found.append(each)
    return found, due


def _hazard(weekdays: Ints, rows: Floats, listed: Floats, forecast: Floats) -> Floats:
    """By step and slice: −log of the chance that no row is listed, going by the same weekday while the slice's
    feed ran. As for a Poisson count, it falls in step with the forecast."""
    has_some = listed > 0
    has_run = np.logical_or.accumulate(has_some) & np.logical_or.accumulate(has_some[::-1])[::-1]
    usual = np.stack([rows, listed, forecast.clip(0)]) * has_run
    by_weekday = (np.eye(7)[:, weekdays] @ usual)[:, weekdays]
    overall = usual.sum(axis=1, keepdims=True)
    overall = np.where(overall[0] > 0, overall, overall[..., [ALL]])
    seen, of_them, typical = np.where(by_weekday[0] > 0, by_weekday, overall)
    scale = np.where(typical > 0, exact_ratio(forecast * seen, typical * rows), 1).clip(0, 1)
    return np.asarray(-rows * scale * np.log1p(-of_them / (seen + 1)))


def _runs(index: int, hazard: Floats, listed: Floats, bar: float) -> list[Silence]:
    """A slice's silences that are open, or past the bar."""
    ends = np.append(np.flatnonzero(listed[:, index]), len(listed))
    starts, sums = np.append(0, ends[:-1] + 1), running(hazard[:, index])
    evidence = sums[ends] - sums[starts]
    bar = _allowing_for_bursts(bar, evidence[:-1])
    is_open = ends == len(listed)
    return [
        Silence(
            index,
            starts[run] + np.flatnonzero(hazard[starts[run] : ends[run], index]),
            None if is_open[run] else int(ends[run]),
            evidence[run],
            bar,
        )
        for run in np.flatnonzero((evidence >= bar) | (is_open & (evidence > 0)))
    ]


def _allowing_for_bursts(bar: float, evidence: Floats) -> float:
    """If days are independent, the evidence of a silence has an exponential tail of scale 1. Where sales come in
    bursts the scale is larger. It is the mean excess of the longest silences that are not past the bar themselves."""
    scale = 1.0
    while True:
        longest = np.sort(evidence[(evidence > 0) & (evidence < bar * scale)])[-LONGEST_SILENCES - 1 :]
        excess = float(np.mean(longest[1:] - longest[0])) if len(longest) > LONGEST_SILENCES / 2 else 0
        if excess <= scale:
            return bar * scale
        scale = excess
