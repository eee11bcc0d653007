"""What an unchanged model would show: rates frozen on the reference days, and each day's gap from them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from calibrant.monitor.drift.counts import Counts
from calibrant.monitor.drift.tally import TINY, Flags, Floats, Ints, Tally, contrast, ratio, sum_by
from calibrant.monitor.history import REFERENCE_DATA_DAYS

RIDGE = 2.0  # an offset in log odds is believed as if this much weight had shown none
LATE_REFERENCE_DAYS = 28  # for a slice that the reference hardly saw
MEMORY_EVENTS = (
    10.0  # how many expected events it takes to notice that the rate, and so the variance, has moved
)


@dataclass(frozen=True)
class Baseline:
    """One measure. `rows`, `events` and `expected` are by band, step and slice; `own` by step and slice.

    There are two checks for each slice, all levels first, then all slopes. A level sets the slice against the
    rest of its column (all rows, against the baseline); a slope, its high predictions against its low ones.
    """

    rows: Floats
    events: Floats
    expected: Floats
    own: Tally
    checks: Tally


def reference_steps(counts: Counts, steps: int) -> Ints:
    """For each slice, the first step after its reference. Past the last step while it is still learning."""
    seen = np.cumsum(counts.per_day(counts.n) > 0, axis=0)
    late = (seen < min(steps, LATE_REFERENCE_DAYS)).sum(axis=0) + 1
    return np.where(seen[steps - 1] >= REFERENCE_DATA_DAYS, steps, late)


def fit_baseline(counts: Counts, measure: int, ready: Ints) -> Baseline:
    """logit q = logit p + a[bin] + b[slice] + c[slice, band], each fitted on what the one before left."""
    events, claimed = counts.events[measure], counts.claimed[measure]
    learning = counts.step < ready[counts.slice]
    shape = len(ready), int(counts.bin.max()) + 1
    place = counts.slice * shape[1] + counts.bin
    n, seen, due = (sum_by(place, values * learning, *shape) for values in (counts.n, events, claimed))
    scores = logit(np.clip(ratio(due, n), 1e-9, 1 - 1e-9))
    slices, bins = np.indices(shape)

    offsets = np.zeros(shape)
    for groups in (np.zeros_like(bins), bins):
        offsets += _offsets(groups[:1], n[:1], seen[:1], scores[:1] + offsets[:1])
    offsets[1:] += _offsets(slices, n, seen, scores + offsets)[1:]
    rate = expit(scores + offsets)
    high = upper_band(n * rate * (1 - rate))
    offsets[1:] += _offsets(2 * slices + high, n, seen, scores + offsets)[1:]

    p, odds = np.clip(claimed / counts.n, 1e-9, 1 - 1e-9), np.exp(offsets).ravel()[place]
    q = p * odds / (1 - p + p * odds)
    expected = counts.n * q
    rows, observed, mean, weight = (
        by_band(counts, high, values) for values in (counts.n, events, expected, expected * (1 - q))
    )
    settled = np.arange(len(counts.days))[:, None] >= np.where(ready > ready[0], ready, 0)
    if len(ready) > 1:
        # A slice that is still learning has a fit made with hindsight. Its own outcomes stand in for it.
        few = _by_column(counts, rows.sum(axis=0) * ~settled) < rows[:, :, :1].sum(axis=0) / 2
        known = np.where(few[:, counts.columns][counts.step, counts.slice], events, np.nan)
        parts = np.where(settled[counts.step, counts.slice], expected, known)
        mean[:, :, 0] += _mix_effect(counts, high[0], parts, mean[:, :, 0])
    bands = event_tally(rows, observed, mean, weight)
    own = bands.sum(axis=1)
    checks = level_and_slope(counts, bands, settled)
    inflation = _inflation(rows.sum(axis=0), observed.sum(axis=0), mean.sum(axis=0))
    checks[1:] *= np.hstack(
        [np.ones_like(inflation[:, :1]), inflation[:, :1].repeat(len(ready) - 1, 1), inflation]
    )
    return Baseline(rows, observed, mean, own, checks)


def upper_band(weights: Floats) -> Flags:
    """For each slice and bin: is it among the high predictions, which hold about half of the weight?"""
    return np.greater(np.cumsum(weights, axis=1) - weights / 2, weights.sum(axis=1, keepdims=True) / 2)


def by_band(counts: Counts, high: Flags, values: Floats) -> Floats:
    """Cells added up by band, step and slice."""
    steps, slices = len(counts.days), len(counts.columns)
    keys = (high[counts.slice, counts.bin] * steps + counts.step) * slices + counts.slice
    return sum_by(keys, values, 2, steps, slices)


def event_tally(rows: Floats, events: Floats, expected: Floats, weight: Floats) -> Tally:
    return np.stack([events - expected, weight, weight, weight * (1 - 2 * ratio(expected, rows))])


def level_and_slope(counts: Counts, bands: Tally, counted: Flags) -> Tally:
    """The two checks of each slice. Only the `counted` slices stand for the rest of a column."""
    own = bands.sum(axis=1)
    level = contrast(own, _by_column(counts, own * counted)[..., counts.columns] - own * counted)
    level[..., 0] = own[..., 0]
    return np.concatenate([level, contrast(bands[:, 1], bands[:, 0])], axis=-1)


def _by_column(counts: Counts, values: Floats) -> Floats:
    return np.add.reduceat(values, np.flatnonzero(np.diff(counts.columns, prepend=-1)), axis=-1)


def _offsets(groups: Ints, n: Floats, events: Floats, scores: Floats) -> Floats:
    """The shift in log odds that fits each group's events, by damped Newton steps."""
    keys, offsets = groups.ravel(), np.zeros(groups.max() + 1)
    for _ in range(50):
        rate = expit(scores + offsets[groups])
        gap = np.bincount(keys, (events - n * rate).ravel()) - RIDGE * offsets
        step = gap / (np.bincount(keys, (n * rate * (1 - rate)).ravel()) + RIDGE)
        offsets += np.clip(step, -1, 1)
        if np.abs(step).max() < 1e-6:
            break
    return np.asarray(offsets[groups])


def _mix_effect(counts: Counts, high: Flags, expected: Floats, total: Floats) -> Floats:
    """Events to expect beyond `total` by band and step, because slices with their own offsets grew or shrank.

    Columns may describe the same rows, so their effects cannot be added: the largest each way is taken.
    """
    steps, columns = len(counts.days), int(counts.columns[-1]) + 1
    keys = (high[counts.bin] * steps + counts.step) * columns + counts.columns[counts.slice]
    effects = np.nan_to_num(sum_by(keys, expected, 2, steps, columns) - total[:, :, None])
    effects[:, :, 0] = 0
    return np.asarray(effects.max(axis=2) + effects.min(axis=2))


def _inflation(rows: Floats, events: Floats, expected: Floats) -> Floats:
    """The variance of each slice's counts at their present rate, over that at the baseline's."""
    due = expected * (1 - ratio(expected, rows))
    keep = MEMORY_EVENTS / (np.maximum(due, 0) + MEMORY_EVENTS)
    rate = (1 - keep) * ratio(events - expected, rows)
    for step in range(1, len(rate)):
        rate[step] += keep[step] * rate[step - 1]
    usual = np.clip(ratio(expected, rows), TINY, 1 - TINY)
    rate += usual
    return np.clip(rate * (1 - rate) / (usual * (1 - usual)), 0.25, 100)
