"""Stage 3, scan: the evidence of change in any signal, slice and run of days, and the threshold that it must pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from calibrant.monitor.arrays import TINY, Arrays, Flags, Floats, Ints, ratio, running
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.drift.noise import Noise, Totals, learn_noise
from calibrant.monitor.drift.overlap import inflation
from calibrant.monitor.drift.series import Series
from calibrant.monitor.drift.signals import Share, Signal
from calibrant.monitor.drift.watch import Watch
from calibrant.monitor.stats.deviates import (
    largest_jump,
    log_change,
    normal_score,
    signed_root,
)
from calibrant.monitor.stats.overdispersion import satterthwaite

WINDOWS = (1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377)  # in days with rows, so they count batches too
RECENT_WAITS = 12  # between days with rows, from which the pace of the budget is taken
LARGEST_CHANCE = 0.05  # of a false alarm in one test, however generous the budget


class Check(NamedTuple):
    """The places of a signal and a slice, or arrays of them. It indexes arrays that are by signal and slice."""

    signal: Any
    slice: Any


@dataclass(frozen=True)
class Windows(Arrays):
    """Runs of steps, each of one check."""

    first: Ints
    last: Ints
    signal: Ints
    slice: Ints

    @property
    def check(self) -> Check:
        return Check(self.signal, self.slice)


@dataclass(frozen=True)
class Reading(Arrays):
    change: Floats  # in log odds
    standard_error: Floats
    chi_square: Floats  # how much better a change fits than none
    z: Floats  # signed, and normal when nothing has changed
    strength: Floats  # |z| as a share of the threshold, or 0 within the tolerance: over 1 alarms


def read(
    watch: Watch,
    totals: Totals,
    reference_information: Floats,
    degrees_of_freedom: Floats,
    threshold: Floats,
    tolerance: Floats | None = None,
) -> Reading:
    """The one test: a signed likelihood root, studentised. Every alarm uses it.

    t = r ÷ √(1 ÷ I + 1 ÷ I₀), where r is the root of the estimated change, and I and I₀ are the information of these
    days and of the reference. It becomes a normal z by the degrees of freedom of the overdispersion.
    """
    corrections = watch.corrections
    information = np.maximum(totals.information, TINY)
    sampling = totals.sampling_share
    excess, skew = ratio(totals.residual, totals.variance), ratio(totals.third_cumulant, totals.variance)
    change = log_change(excess, skew).clip(-10, 10)
    reference_variance = corrections.reference_error / reference_information
    standard_error = np.sqrt(1 / information + reference_variance)

    estimate = totals.score / information
    jump = largest_jump(estimate, skew) if corrections.bennett else skew
    # Only sampling error is skewed, not the shocks.
    lean = jump * sampling**corrections.skew_fading
    root = signed_root(estimate, lean)
    # The window's error is normal on the scale of the root, and the reference's on that of log odds.
    stretch = np.maximum(ratio(root, log_change(estimate, lean)) * corrections.reference_scale, 1)
    t = root / np.sqrt(1 / information + stretch**2 * reference_variance)
    if corrections.satterthwaite:
        degrees_of_freedom = satterthwaite(degrees_of_freedom, 1 - sampling)
    z = normal_score(t, degrees_of_freedom) if corrections.student else t

    is_material = np.abs(change) > (watch.tolerance if tolerance is None else tolerance)
    strength = np.where(is_material & (z * change > 0), np.abs(z), 0) / threshold
    chi_square = (signed_root(excess, largest_jump(excess, skew)) / standard_error) ** 2
    return Reading(change, standard_error, chi_square, z, strength)


def threshold(watch: Watch, share: Share, years: Floats | float, slices: Ints | int, index: Ints) -> Floats:
    """Bonferroni's rule: the z that spends so many `years` of this share of the budget in one test.

    The `slices` that are being watched split their share evenly. `index` says which slice is tested.
    """
    own = np.where(index == ALL, share.all_rows, share.slices / np.maximum(slices, 1))
    return np.asarray(-ndtri(np.minimum(watch.settings.false_alarms_per_year * years * own, LARGEST_CHANCE)))


@dataclass(frozen=True)
class Scan:
    """Running sums by step, signal and slice, from which any window is read by subtraction."""

    watch: Watch
    signals: Sequence[Signal]
    noise: Noise
    threshold: Floats
    reference_information: Floats
    before: Totals  # a window's first step
    through: Totals  # its last step

    @property
    def checks(self) -> Check:
        """All of them, by signal and slice."""
        return Check(*np.indices(self.reference_information.shape))

    @property
    def is_level(self) -> Flags:
        """By signal."""
        return np.array([signal.bands is None for signal in self.signals])

    def totals(self, first: Any, last: Any, check: Check) -> Totals:
        return self.through[last, *check] - self.before[first, *check]

    @cached_property
    def tolerance(self) -> Floats:
        """By signal and slice."""
        usual = np.full(len(self.watch.ready), self.watch.tolerance)
        return np.stack([usual if each.tolerance is None else each.tolerance for each in self.signals])

    def over(self, first: Any, last: Any, check: Check) -> Reading:
        totals = _recounted(self.watch, self.totals(first, last, check), last + 1 - first, check.slice)
        degrees = self.noise.overdispersion.degrees_of_freedom[check]
        known, threshold = self.reference_information[check], self.threshold[last, *check]
        reading = read(self.watch, totals, known, degrees, threshold, self.tolerance[check])
        direction = np.array([signal.direction for signal in self.signals])[check.signal]
        return replace(reading, strength=reading.strength * (direction * reading.change >= 0))

    def candidates(self, start: int, least_z: Callable[[int, slice], Floats]) -> Windows:
        """The windows from step `start` on that may pass the `least_z` of their length and last steps."""
        steps, found = self.watch.steps, [np.zeros((4, 0), int)]
        for length in (length for length in WINDOWS if start + length <= steps):
            firsts, lasts = slice(start, steps + 1 - length), slice(start + length - 1, steps)
            score = self.through.score[lasts] - self.before.score[firsts]
            information = self.through.information[lasts] - self.before.information[firsts]
            # `read` can only make this chi-square smaller, so it is spared the rest.
            first, signal, index = np.nonzero(
                np.abs(score) > np.sqrt(information.clip(TINY)) * least_z(length, lasts)
            )
            found.append(np.stack([first + start, first + start + length - 1, signal, index]))
        return Windows(*np.hstack(found))

    def alarms(self) -> tuple[Windows, Reading]:
        """Every window that is over its threshold."""
        windows = self.candidates(int(self.watch.ready.min()), lambda _, lasts: self.threshold[lasts])
        windows = windows[windows.first >= self.watch.ready[windows.slice]]
        reading = self.over(windows.first, windows.last, windows.check)
        return windows[reading.strength > 1], reading[reading.strength > 1]

    def expected(self, signal: int) -> Floats:
        """By step and slice, for a level: with what was learned beyond the baseline, such as a weekly rhythm."""
        own, usual = self.signals[signal].own, self.noise.usual[:, signal]
        beyond = usual[:, [ALL]] + usual * (1 - ratio(own.variance, own.variance[:, [ALL]]))
        return np.asarray((own.expected + beyond * own.variance).clip(0, self.watch.counts.rows))


def scan(watch: Watch, signals: Sequence[Signal], noise: Noise | None = None) -> Scan:
    """For a change since the reference, unless it is given a `noise` that measures from zero."""
    is_from_zero = noise is not None
    noise = noise or learn_noise(watch, *stacked(signals))
    sums = noise.under_way.map(running)
    through = sums[1:]
    # Nothing foretold a change on the day that it begins.
    before = through - noise.beginning
    slices = np.arange(len(watch.ready))
    reference = sums[np.minimum(watch.ready, watch.steps), np.arange(len(signals))[:, None], slices]
    known = _recounted(watch, reference, watch.reference, slices).information + watch.corrections.ridge
    known = known + np.inf if is_from_zero else known
    years = years_per_step(watch)[:, None] / watch.corrections.looks
    watched = np.searchsorted(np.sort(watch.ready[slices != ALL]), np.arange(watch.steps), side="right")[
        :, None
    ]
    thresholds = np.stack(
        [threshold(watch, signal.share, years, watched, slices) for signal in signals], axis=1
    )
    return Scan(watch, signals, noise, thresholds, known, before, through)


def stacked(signals: Sequence[Signal]) -> tuple[Series, Flags]:
    """What is tested, by step, signal and slice, and which checks are exposed."""
    tested = Series.stack([signal.tested for signal in signals], axis=1)
    return tested, np.stack([signal.is_exposed for signal in signals])


def _recounted(watch: Watch, totals: Totals, steps: Any, index: Any) -> Totals:
    """Allows for events that are counted on several steps. They add to the sampling error, not to the shocks.

    Forecasts that share an outcome hold at most the information of one, whether or not the shocks have shown it.
    """
    if watch.leads is not None:
        totals = totals * (1 / np.maximum(watch.leads[index] * totals.sampling_share, 1))
    if watch.overlap == 1:
        return totals
    affected = totals.sampling_share if watch.corrections.overlap_spares_shocks else 1
    return totals * (1 / (1 + (inflation(steps, watch.overlap) - 1) * affected))


def years_per_step(watch: Watch) -> Floats:
    """The budget is spent by the calendar, so a monthly batch gets a month's worth."""
    days = watch.counts.days
    recent = np.maximum(np.arange(len(days))[:, None] - np.arange(RECENT_WAITS), 1).clip(max=len(days) - 1)
    waits = np.diff(days, prepend=days[0])[recent]
    return np.asarray(np.median(waits, axis=1).clip(1, watch.corrections.longest_wait) / 365)
