"""What an unchanged model would show: rates frozen on the reference days, and each day's gap from them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from calibrant.monitor.arrays import CLIP, Flags, Floats, Ints, logit, ratio, sum_by
from calibrant.monitor.drift.counts import Counts
from calibrant.monitor.drift.tally import Tally, at_odds, contrast, odds_of
from calibrant.monitor.history import REFERENCE_DATA_DAYS

RIDGE = 2.0  # an offset in log odds is believed as if this much weight had shown none
CHANCE = 4.0  # a slice's offset is kept only as far as its chi-square passes this
LATE_REFERENCE_DAYS = 28  # for a slice that the reference hardly saw
LONE_ROWS = 5  # a day. With fewer, a slice is often alone by chance
MEMORY = 10.0  # the weight over which a slice's present rate is averaged


@dataclass(frozen=True)
class Baseline:
    """One measure, by band of the prediction (low, high), step and slice.

    A slice is `settled` unless it came late and is still learning its own baseline.
    """

    events: Floats
    tally: Tally
    settled: Flags

    @property
    def expected(self) -> Floats:
        return np.asarray(self.events - self.tally[0])


def reference_steps(counts: Counts, steps: int) -> Ints:
    """For each slice, the first step after its reference. Past the last step while it is still learning."""
    seen = np.cumsum(counts.rows > 0, axis=0)
    late = (seen < min(steps, LATE_REFERENCE_DAYS)).sum(axis=0) + 1
    return np.where(seen[steps - 1] >= REFERENCE_DATA_DAYS, steps, late)


def stands_alone(counts: Counts, reference: int) -> Flags:
    """By slice: did it have its days of the reference mostly to itself, as a sport has its season?"""
    rows = counts.rows[:reference]
    total = rows.sum(axis=0)
    # The share of other rows beside each of its own, and what that would be if all days were mixed alike
    beside, mixed = ratio((rows * (1 - rows / rows[:, :1])).sum(axis=0), total), 1 - total / total[0]
    days = (rows > 0).sum(axis=0)
    alone = (beside < mixed / 2) & (mixed > 0.1) & (days >= REFERENCE_DATA_DAYS) & (total >= LONE_ROWS * days)
    alone[0] = True
    return np.asarray(alone)


def fit_baseline(counts: Counts, measure: int, ready: Ints) -> Baseline:
    """logit q = logit p + a[bin] + b[slice] + c[slice, band], each fitted on what the one before left."""
    events, claimed, rows = counts.events[measure], counts.claimed[measure], counts.rows
    settled = np.arange(len(rows))[:, None] >= np.where(ready > ready[0], ready, 0)
    # A newcomer that takes over most rows gets no offset, which would hide the change from all rows.
    takes_over = (rows * ~settled).sum(axis=0) > (rows[:, :1] * (rows > 0) * ~settled).sum(axis=0) / 2
    learning = np.flatnonzero(counts.step < (ready * ~takes_over)[counts.slice])
    shape = len(ready), int(counts.bin.max()) + 1
    place = counts.slice * shape[1] + counts.bin
    n, seen, due = (sum_by(place[learning], x[learning], *shape) for x in (counts.n, events, claimed))
    scores = logit(ratio(due, n))
    slices, bins = np.indices(shape)

    offsets = np.zeros(shape)
    for groups in (np.zeros_like(bins), bins):
        offsets += _offsets(groups[:1], n[:1], seen[:1], scores[:1] + offsets[:1], 0)
    offsets[1:] += _offsets(slices, n, seen, scores + offsets, CHANCE)[1:]
    rate = expit(scores + offsets)
    high = upper_band(n * rate * (1 - rate))
    offsets[1:] += _offsets(2 * slices + high, n, seen, scores + offsets, CHANCE)[1:]

    p, odds = np.clip(claimed / counts.n, CLIP, 1 - CLIP), np.exp(offsets).ravel()[place]
    rate, is_high = p * odds / (1 - p + p * odds), high.ravel()[place]
    tally = event_tally(counts, is_high, events, rate)
    tally[0, ..., 0] -= _mix_effect(counts, high[0], events - counts.n * rate, settled)
    return Baseline(counts.per_band(is_high, events)[0], tally, settled)


def level_and_slope(counts: Counts, baseline: Baseline, alone: Flags) -> Tally:
    """By step and check. A level sets a slice against the rest of its column, or against the baseline if
    it stands `alone`, as all rows do. A slope sets high predictions against low ones. All levels come first."""
    own = baseline.tally.sum(axis=1)
    odds = _present_odds(own)
    moved = at_odds(own, odds[:, :1])
    counted = moved * baseline.settled
    level = _trusted(contrast(moved, _by_column(counts, counted)[..., counts.columns] - counted), odds[:, :1])
    level[..., alone] = own[..., alone]
    bands = at_odds(baseline.tally, odds)
    return np.concatenate([level, _trusted(contrast(bands[:, 1], bands[:, 0]), odds)], axis=-1)


def upper_band(weights: Floats) -> Flags:
    """For each slice and bin: is it among the high predictions, which hold about half of the weight?"""
    return np.asarray(np.cumsum(weights, axis=1) - weights / 2 > weights.sum(axis=1, keepdims=True) / 2)


def event_tally(counts: Counts, is_high: Flags, events: Floats, rate: Floats) -> Tally:
    """By band, step and slice, given the expected `rate` of each cell."""
    expected = counts.n * rate
    weight = expected * (1 - rate)
    return counts.per_band(is_high, events - expected, weight, weight * (1 - 2 * rate))[[0, 1, 1, 2]]


def _by_column(counts: Counts, values: Floats) -> Floats:
    return np.add.reduceat(values, np.flatnonzero(np.diff(counts.columns, prepend=-1)), axis=-1)


def _offsets(groups: Ints, n: Floats, events: Floats, scores: Floats, chance: float) -> Floats:
    """The shift in log odds that fits each group's events, by damped Newton steps."""
    keys, offsets = groups.ravel(), np.zeros(groups.max() + 1)
    for _ in range(50):
        rate = expit(scores + offsets[groups])
        weight = np.bincount(keys, (n * rate * (1 - rate)).ravel()) + RIDGE
        step = (np.bincount(keys, (events - n * rate).ravel()) - RIDGE * offsets) / weight
        offsets += np.clip(step, -1, 1)
        if np.abs(step).max() < 1e-6:
            break
    kept = np.maximum(1 - ratio(chance, offsets**2 * weight), 0) * (offsets**2 > 1e-9)
    return np.asarray((offsets * kept)[groups])


def _mix_effect(counts: Counts, high: Flags, gaps: Floats, settled: Flags) -> Floats:
    """By band and step: the part of the gap in all rows that comes from slices growing or shrinking.

    A slice that is still learning is left out, unless such slices hold most of the day's rows. Columns may
    describe the same rows, so their effects cannot be added: the largest each way is taken.
    """
    gaps = _by_column(counts, counts.per_band(high[counts.bin], gaps)[0] * settled)
    rows = _by_column(counts, counts.rows * settled)
    effects = (gaps[..., :1] - gaps) * (rows > rows[:, :1] / 2)
    return np.asarray(effects.max(axis=2) + effects.min(axis=2))


def _present_odds(own: Tally) -> Floats:
    """By step and slice: the odds over the baseline's, lately. For a large slice that is the day itself."""
    excess, before = np.empty_like(own[0]), np.zeros(own.shape[-1])
    for step, (gap, weight) in enumerate(zip(own[0], own[1], strict=True)):
        memory = MEMORY / (1 + np.maximum(before, 0))
        excess[step] = before = (gap + memory * before) / (weight + memory)
    return odds_of(excess, ratio(own[3], own[1]))


def _trusted(tally: Tally, odds: Floats) -> Tally:
    """A huge shared change cancels only roughly, so such a day counts for less."""
    return np.asarray(tally / (1 + tally[1] * (0.1 * np.log(odds) ** 2) ** 2))
