"""Episodes as findings: the days and figures that each is quoted with."""

from dataclasses import replace
from math import log
from typing import Any

import numpy as np

from calibrant.monitor.arrays import ratio
from calibrant.monitor.drift.counts import ALL, Counts
from calibrant.monitor.drift.faults import Fault
from calibrant.monitor.drift.findings import Comparison, DriftFinding, Miscalibration, RankingFinding
from calibrant.monitor.drift.group import Episode
from calibrant.monitor.drift.kinds import KindSignals
from calibrant.monitor.drift.ranking import LEAST_SKILL, Ranking
from calibrant.monitor.drift.scan import Scan
from calibrant.monitor.drift.series import Series
from calibrant.monitor.drift.state import SLOPE, State
from calibrant.monitor.findings import IncidentKind

LATEST_DAYS, LATEST_BATCHES = 28, 3


def drift_finding(scan: Scan, episode: Episode, kind: KindSignals) -> DriftFinding:
    """It quotes the longest run of days from the start that is over the threshold, so later ones cannot dilute it."""
    watch, check, signal = scan.watch, episode.check, scan.signals[episode.check.signal]
    own = signal.own if signal.bands else replace(signal.own, expected=scan.expected(check.signal))
    ends = np.arange(episode.opened, episode.ended + 1)
    readings = scan.over(episode.started, ends, check)
    strength = readings.strength * (readings.change * episode.change > 0)
    if not signal.bands:
        strength *= (
            own.residual[episode.started :, check.slice].cumsum()[ends - episode.started] * episode.change > 0
        )
    place = np.flatnonzero(strength >= min(strength.max(), 1))[-1]
    last, reading = int(ends[place]), readings[place]
    span, threshold = slice(episode.started, last + 1), float(scan.threshold[last, *check])

    def compared(series: Series, steps: slice = span) -> Comparison:
        total = series[steps, check.slice].sum()
        return Comparison(float(total.observed), float(total.expected))

    size, against_rest = float(reading.change), not (signal.bands or signal.is_exposed[check.slice])
    if (whole := compared(own)).observed and whole.expected and not (signal.bands or against_rest):
        # The scan's estimate falls short of a huge change. Odds move at least as far as counts do.
        size = max(size, log(whole.observed / whole.expected), key=abs)
    has_weakened = not signal.bands and episode.closed is None and last < episode.ended
    latest = None if signal.bands or has_weakened else _latest(watch.counts, episode)
    then, now = (
        kind.errors(watch.counts, steps, check.slice) for steps in (slice(watch.ready[check.slice]), span)
    )
    return DriftFinding(
        **_where_and_when(watch.counts, episode, last),
        kind=IncidentKind.DRIFT,
        cause=signal.name,
        quantity=signal.measure.quantity,
        observed=whole.observed,
        expected=whole.expected,
        size=size,
        z=abs(float(reading.z)),
        threshold=threshold,
        high=compared(signal.bands.high) if signal.bands else None,
        low=compared(signal.bands.low) if signal.bands else None,
        latest=latest and compared(own, latest),
        latest_from=latest and watch.counts.day(latest.start),
        against_rest=against_rest,
        is_improvement=not episode.is_harmful,
        since=compared(own, slice(last + 1, None)) if has_weakened else None,
        errors=(then, now) if then and now else None,
    )


def fault_finding(state: State, fault: Fault) -> Miscalibration:
    counts, index, is_slope = state.watch.counts, fault.check.slice, fault.check.signal == SLOPE
    span = slice(fault.started, fault.ended + 1)

    def compared(series: Series, steps: slice = span) -> Comparison:
        total = series[steps, index].sum()
        rows = counts.rows[steps, index].sum() if state.record.is_binomial else total.variance
        return Comparison(float(total.observed), float(total.expected), int(rows))

    own = state.bands.both
    whole, latest = compared(own), None if is_slope else _latest(counts, fault)
    return Miscalibration(
        **_where_and_when(counts, fault, fault.ended),
        kind=IncidentKind.DRIFT if fault.is_drift else IncidentKind.MISCALIBRATION,
        cause="slope" if is_slope else "level",
        quantity=state.record.quantity,
        rows=whole.rows,
        observed=whole.observed,
        expected=whole.expected,
        size=fault.change,
        z=fault.z,
        threshold=fault.threshold,
        high=compared(state.bands.high) if is_slope else None,
        low=compared(state.bands.low) if is_slope else None,
        latest=latest and compared(own, latest),
        latest_from=latest and counts.day(latest.start),
        is_from_start=not counts.rows[: fault.started, index].any(),
        reference=compared(own, slice(state.watch.ready[index])) if fault.is_drift else None,
    )


def ranking_finding(ranking: Ranking, episode: Episode) -> RankingFinding:
    skill, scan, index = ranking.skill, ranking.scan, episode.check.slice
    span, is_fall = slice(episode.started, episode.ended + 1), episode in ranking.falls
    observed = float(ratio(skill.total[span, index].sum(), skill.weight[span, index].sum()))
    expected = float(ranking.usual[index]) if is_fall else LEAST_SKILL
    return RankingFinding(
        **_where_and_when(scan.watch.counts, episode, episode.ended),
        kind=IncidentKind.RANKING,
        cause="fall" if is_fall else "none",
        quantity=skill.quantity,
        observed=observed,
        expected=expected,
        size=observed - expected,
        z=abs(float(scan.over(episode.started, episode.ended, episode.check).z)) * is_fall,
        threshold=float(scan.threshold[episode.ended, *episode.check]) * is_fall,
    )


def _latest(counts: Counts, episode: Episode) -> slice | None:
    """The slice's last four weeks, or last few batches, if the episode is open and over twice as long."""
    steps = episode.started + np.flatnonzero(counts.rows[episode.started :, episode.check.slice])
    latest = steps[-max((counts.days[steps] > counts.days[steps[-1]] - LATEST_DAYS).sum(), LATEST_BATCHES) :]
    return slice(int(latest[0]), None) if episode.closed is None and len(steps) > 2 * len(latest) else None


def _where_and_when(counts: Counts, episode: Episode, last: int) -> dict[str, Any]:
    signal, index = episode.check
    echoes = [
        echo.slice for echo in episode.echoes if echo.signal == signal and echo.slice not in (ALL, index)
    ]
    return {
        "slice": counts.slice_at(index),
        "started": counts.day(episode.started),
        "opened": counts.day(episode.opened),
        "closed": None if episode.closed is None else counts.day(episode.closed),
        "closed_because": episode.closed_because,
        "first": counts.day(episode.started),
        "last": counts.day(last),
        "ended": counts.day(episode.ended),
        "steps": last + 1 - episode.started,
        "also": tuple(counts.slice_at(other) for other in echoes if index != ALL),
    }
