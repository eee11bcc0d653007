"""The evidence of change in any check over any run of days, and the limit that it must pass."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from calibrant.monitor.arrays import TINY, Flags, Floats, Ints, ratio, running
from calibrant.monitor.config import Drift
from calibrant.monitor.drift.baseline import (
    RIDGE,
    Baseline,
    fit_baseline,
    level_and_slope,
    reference_steps,
    stands_alone,
)
from calibrant.monitor.drift.counts import Counts
from calibrant.monitor.drift.noise import Noise, learn_noise, read_news
from calibrant.monitor.drift.overlap import inflation
from calibrant.monitor.drift.tally import jump, log_odds, material, nearer_zero, normal_score, signed_root

WINDOWS = (1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377)  # in days with rows, so they count batches too

# Shares of the false alarms: level and slope of all rows, then of the slices together.
# The rest is kept for miscalibration and early warnings, and in reserve.
SHARES = np.array([[0.5, 0.05], [0.2, 0.05]])
LOOKS = 1.7  # a day's windows, in both directions, alarm about as often as this many separate tests
LONGEST_WAIT = 31


class Reading(NamedTuple):
    change: Floats  # in log odds
    error: Floats  # its standard error
    fit: Floats  # how much better a change fits than none, as a chi-square
    z: Floats  # signed, and normal when nothing has changed
    strength: Floats  # of a change beyond the tolerance, as a share of the limit


@dataclass(frozen=True)
class Evidence:
    """Running sums by step and check, from which any window is read by subtraction.

    Checks are numbered by measure, then level or slope, then slice. A check's windows start at `ready`.
    """

    counts: Counts
    baselines: list[Baseline]  # by measure
    slices: int
    alone: Flags  # by slice: its level is set against the baseline, not against other rows
    ready: Ints
    tolerance: float
    overlap: float  # the number of steps on which one event is counted
    limit: Floats
    noise: Noise
    known: Floats  # the information in each check's reference
    before: Floats  # score, information, gap, weight and skew before a window's first step
    through: Floats  # the same through a window's last step
    own: Floats  # gap, weight, variance and skew of each check's slice by itself

    def over(self, first: Any, last: Any, check: Any) -> Reading:
        first, last, check = np.broadcast_arrays(first, last, check)
        sums = self.through[:, last + 1, check] - self.before[:, first, check]
        score, information, gap, weight, skew = sums / _recounted(sums, last + 1 - first, self.overlap)
        information = np.maximum(information, TINY)
        skew, sampling = ratio(skew, weight), np.minimum(ratio(information, weight), 1)
        excess = ratio(gap, weight)
        change = log_odds(excess, skew).clip(-10, 10)
        error = np.sqrt(1 / information + 1 / self.known[check])
        # Events come whole, so half of one is given away.
        shift = nearer_zero(score, sampling / 2) / information
        lean = jump(shift, skew) * sampling**2
        root = signed_root(shift, lean)
        # The window's error is normal on the scale of `root`; the reference's, on that of log odds.
        moved = np.minimum(np.abs(root), np.abs(log_odds(shift, lean)))
        t = np.sign(root) / np.sqrt(
            1 / (root**2 * information + TINY) + 1 / (moved**2 * self.known[check] + TINY)
        )
        z = normal_score(t, self.noise.freedom[check] / np.maximum(1 - sampling, 1e-3) ** 2)
        strength = material(z, change, self.tolerance) / self.limit[last, check]
        return Reading(change, error, (signed_root(excess, jump(excess, skew)) / error) ** 2, z, strength)

    def alarms(self) -> tuple[Ints, Reading]:
        """The first step, last step and check of every window that is over its limit, and its reading."""
        found, steps = [np.zeros((3, 0), int)], len(self.limit)
        start = int(self.ready.min())
        for length in (length for length in WINDOWS if start + length <= steps):
            score, information = (
                self.through[:2, start + length :] - self.before[:2, start : steps - length + 1]
            )
            # Every correction in `over` makes this chi-square smaller.
            first, check = np.nonzero(score * score > information * self.limit[start + length - 1 :] ** 2)
            found.append(np.stack([first + start, first + start + length - 1, check]))
        windows = np.hstack(found)
        reading = self.over(*windows)
        is_over = (reading.strength > 1) & (windows[0] >= self.ready[windows[2]])
        return windows[:, is_over], Reading(*(values[is_over] for values in reading))

    def expected(self, measure: int) -> Floats:
        """By step and slice, with what the checks learned beyond the baseline, such as a weekly rhythm."""
        baseline = self.baselines[measure]
        usual = self.noise.usual[:, 2 * measure * self.slices :][:, : self.slices]
        weight = baseline.tally[1].sum(axis=0)
        beyond = usual[:, :1] + usual * (1 - ratio(weight, weight[:, :1]))
        expected: Floats = baseline.expected.sum(axis=0) + beyond * weight
        return expected.clip(0, self.counts.rows)


def gather_evidence(counts: Counts, steps: int, settings: Drift, overlap: float) -> Evidence:
    """The first `steps` are the reference."""
    days, ready, alone = counts.days, reference_steps(counts, steps), stands_alone(counts, steps)
    baselines = [fit_baseline(counts, measure, ready) for measure in range(len(counts.events))]
    checks = np.concatenate([level_and_slope(counts, baseline, alone) for baseline in baselines], axis=-1)
    limit = np.tile(_limits(days, ready, settings.false_alarms_per_year / len(baselines)), len(baselines))
    slices, ready = len(ready), np.tile(ready, 2 * len(baselines))
    reference = np.arange(len(days))[:, None] < ready
    # Peers are checks of one kind in one column. A newcomer has none, so that it cannot alter their past.
    kind, index = np.divmod(np.arange(len(ready)), slices)
    peers = 2 * slices * kind + np.where(ready == ready[0], counts.columns[index], slices + index)
    noise = learn_noise(checks, reference, days, alone[index] & (kind % 2 == 0), peers)
    news, fresh = read_news(checks, reference, noise)
    gap = checks[0] - noise.usual * checks[1]
    through = running(np.stack([*news, gap, checks[1], checks[3]]), axis=1)
    before = through[:, :-1].copy()
    before[:2] += news - fresh
    learned = through[:, np.minimum(ready, len(days)), np.arange(len(ready))]
    known = learned[1] / _recounted(learned, steps, overlap) + RIDGE
    own = np.concatenate([np.tile(running(each.tally.sum(axis=1), axis=1), 2) for each in baselines], axis=-1)
    sums, tolerance = (before, through, own), np.log(settings.tolerance)
    return Evidence(counts, baselines, slices, alone, ready, tolerance, overlap, limit, noise, known, *sums)


def _recounted(sums: Floats, steps: Any, overlap: float) -> Floats:
    """How far a window's sums overstate its evidence. Shared events add to the sampling error, not to shocks."""
    return np.asarray(1 + (inflation(steps, overlap) - 1) * ratio(sums[1], sums[3]).clip(0, 1))


def _limits(days: Ints, ready: Ints, false_alarms: float) -> Floats:
    """By step and check. The budget is spent by the calendar, so a monthly batch gets a month's worth."""
    steps = np.arange(len(days))
    waits = np.diff(days, prepend=days[0])[np.maximum(steps[:, None] - np.arange(12), 1)]
    # The longest of the recent waits may be a break between seasons, and is left out.
    wait = np.sort(waits)[:, :-1].mean(axis=1).clip(1, LONGEST_WAIT)
    chance = (false_alarms * wait / 365 / LOOKS)[:, None]
    watched = np.maximum(np.searchsorted(np.sort(ready[1:]), steps, side="right"), 1)[:, None]
    overall, each = (-ndtri(p.clip(max=0.05)) for p in (chance * SHARES[0], chance * SHARES[1] / watched))
    limits = np.repeat(each, len(ready), axis=1)
    limits[:, :: len(ready)] = overall
    return np.asarray(limits)
