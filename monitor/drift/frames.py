"""The figures behind the alarm, as frames to show."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from calibrant.monitor.arrays import Floats, Ints, ratio
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.drift.group import Episode
from calibrant.monitor.drift.judgement import Judgement
from calibrant.monitor.drift.result import DAILY, SLICES
from calibrant.monitor.drift.scan import WINDOWS, Check, Scan
from calibrant.monitor.drift.state import OWN, State, z_of
from calibrant.monitor.history import REFERENCE_DATA_DAYS, REFERENCE_SPAN_DAYS

MAIN = 0  # the place of the main signal
POWER_Z = 0.84  # a change this far past the threshold is seen four times in five
BLIND = 5.0  # a slice has too little data if its odds could multiply by this much unseen
# Slices are ranked on whichever of these is longer.
RECENT_DAYS, RECENT_STEPS = REFERENCE_SPAN_DAYS, REFERENCE_DATA_DAYS
NOISE_Z = 2.0


def day_frame(slices: pl.DataFrame, days: Ints, measure: str, **columns: Floats) -> pl.DataFrame:
    """Arrays by step and slice, as rows of `DAILY`."""
    step, index = np.nonzero(columns["n"] > 0)
    values = {name: np.broadcast_to(x, columns["n"].shape)[step, index] for name, x in columns.items()}
    keys = {
        "day": days[step],
        **slices[index].to_dict(),
        "measure": pl.repeat(measure, len(step), eager=True),
    }
    return pl.DataFrame(keys | values, DAILY, strict=False)


def daily_frame(scan: Scan) -> pl.DataFrame:
    frames, counts = [], scan.watch.counts
    for place in np.flatnonzero(scan.is_level).tolist():
        signal, noise = scan.signals[place], scan.noise.overdispersion
        own = noise.variance[place], noise.variance[place] * noise.autocorrelation[place]
        # A contrast leaves out the shocks that all rows share.
        shock, autocovariance = (values + ~signal.is_exposed * values[ALL] for values in own)
        figures = {
            "n": counts.rows,
            "observed": signal.own.observed,
            "expected": scan.expected(place),
            "variance": signal.own.variance,
            "shock": shock,
            "persistence": ratio(autocovariance, shock),
        }
        frames.append(day_frame(counts.slices, counts.days, signal.measure.name, **figures))
    return pl.concat(frames)


def slice_frame(scan: Scan, found: Judgement) -> pl.DataFrame:
    """The slices with a fault first, and then by how far each is off."""
    watch, slices = scan.watch, np.arange(len(scan.watch.ready))
    is_learning = watch.ready >= watch.steps
    detectable = _detectable(scan, Check(MAIN, slices))
    if found.state.late:
        # A thin reference blurs a change, but not a departure from the predictions.
        from_zero = _detectable(found.state.late, Check(OWN, slices)) * found.state.record.log_odds
        detectable = np.where(detectable > np.log(BLIND), from_zero, detectable)
    is_blind = detectable > np.log(BLIND)
    faults = [fault for fault in found.faults if fault.closed is None]
    falls = found.ranking.falls if found.ranking else []
    drifts = [*found.drifts, *falls, *(fault for fault in faults if fault.is_drift)]
    is_drifting = np.isin(slices, [drift.check.slice for drift in drifts if drift.closed is None])
    is_off = np.isin(
        slices, [fault.check.slice for fault in (*faults, *(rider.fault for rider in found.riders))]
    )
    statuses = ["drifting", "miscalibrated", "learning", "too little data"]
    figures = {
        "status": np.select([is_drifting, is_off, is_learning, is_blind], statuses, "steady"),
        "evidence": np.where(is_learning, np.nan, _tonight(scan, found.drifts + found.improvements)),
        "detectable": np.exp(np.where(is_blind | is_learning, np.nan, detectable)),
    }
    frame = pl.DataFrame(watch.counts.slices.to_dict() | figures, SLICES, nan_to_null=True)
    return frame[np.lexsort((-_how_far_off(found.state).round(9), ~(is_drifting | is_off)))]


def _how_far_off(state: State) -> Floats:
    """By slice: the least that its recent bias can well be, in the outcome's own units. Where that is none, a
    number under zero that orders the slices by their evidence."""
    counts, slices = state.watch.counts, np.arange(len(state.watch.ready))
    last = len(counts.days) - 1
    first = min(
        int(np.searchsorted(counts.days, counts.days[-1] - RECENT_DAYS, "right")), last + 1 - RECENT_STEPS
    )
    first = max(first, 0)
    total = state.total(first, last, slices)
    z = np.abs(z_of(total)) / state.spread(first, last, slices)
    bias = ratio(np.abs(total.residual), counts.rows[first:].sum(axis=0))
    return np.where(z > NOISE_Z, bias * (1 - ratio(NOISE_Z, z)), z - NOISE_Z)


def _tonight(scan: Scan, drifts: Sequence[Episode]) -> Floats:
    """By slice: the strength of its strongest window that ends on the last step."""
    last, checks = scan.watch.steps - 1, scan.checks
    # Windows stop short of a drift that is over, and an open one is read from its start.
    earliest = scan.watch.ready[checks.slice]
    for drift in drifts:
        for check in (drift.check, *drift.echoes):
            earliest[check] = drift.started if drift.closed is None else drift.ended + 1
    first = np.minimum(np.maximum(last + 1 - np.array(WINDOWS)[:, None, None], earliest), last)
    return np.asarray(scan.over(first, last, checks).strength.max(axis=(0, 1)))


def _detectable(scan: Scan, checks: Check) -> Floats:
    """By slice: the change, in log odds, that would probably have alarmed by now."""
    watch, last = scan.watch, scan.watch.steps - 1
    error = scan.over(np.minimum(watch.ready, last), last, checks).standard_error
    change = np.maximum(scan.threshold[last, *checks] * error, watch.tolerance) + POWER_Z * error
    rows = watch.counts.rows.sum(axis=0)
    # A column's only value has no rest, and is watched as all rows.
    return np.asarray(np.where(rows == rows[ALL], change[ALL], change))
