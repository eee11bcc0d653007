"""Early warning: the events seen so far on young days against those due by now, replayed for every night."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from calibrant.monitor.drift.episodes import QUIET_DAYS, Episode
from calibrant.monitor.drift.tally import (
    Flags,
    Floats,
    Ints,
    log_odds,
    material,
    nearer_zero,
    normal_score,
    ratio,
    signed_root,
    sum_by,
)

SHARES = 0.03, 0.02  # of the false alarms: for all rows, and for the slices together
LOOKS = 5.0  # a night's windows alarm about as often as this many separate tests
PRIOR_EVENTS = 10.0  # a slice's events are taken to come as fast as all do, until it has more than this
SHORTFALL_Z = -2.5


@dataclass(frozen=True)
class Arrivals:
    """`eventual` has the events expected in the end, by calendar day and slice; the first `reference` are
    the reference. The other arrays count dated events by their prediction's `day`, `slice` and `age`."""

    horizon: int
    reference: int
    eventual: Floats
    day: Ints
    slice: Ints
    age: Ints
    n: Floats

    def share_due(self) -> Floats:
        """By age and slice: the share of the eventual events that had come by that age in the reference."""
        ages, slices = min(self.horizon, len(self.eventual)), self.eventual.shape[1]
        known = (self.day < self.reference) & (self.age < ages)
        seen = sum_by((self.age * slices + self.slice)[known], self.n[known], ages, slices).cumsum(axis=0)
        eventual = self.eventual[: self.reference].sum(axis=0)
        return np.asarray((seen + PRIOR_EVENTS * ratio(seen[:, :1], eventual[0])) / (eventual + PRIOR_EVENTS))


@dataclass(frozen=True)
class Nights:
    """By window, night and slice, for the predictions of that night's last `lengths` days.
    `strength` is that of an excess, as a share of its limit; `shock` is the variance beyond sampling."""

    lengths: Ints
    observed: Floats
    expected: Floats
    shock: Floats
    z: Floats
    strength: Floats


def replay(arrivals: Arrivals, false_alarms: float, tolerance: float) -> Nights:
    due, reference = arrivals.share_due(), arrivals.reference
    lengths = np.unique(np.minimum(7 * 2 ** np.arange(8), len(due)))
    observed = np.stack([_seen(arrivals, length) for length in lengths])
    expected = np.stack([_due(arrivals.eventual, due[:length]) for length in lengths])
    # A slice answers only for what goes beyond the excess in all rows.
    is_slice, known = np.arange(due.shape[1]) > 0, arrivals.eventual[:reference].sum(axis=0)
    weight = expected * np.maximum(ratio(observed[..., :1], expected[..., :1]), 1) ** is_slice + 0.5
    gap = observed + 0.5 - weight

    # Weekly feeds, month ends and shocks all show as scatter on the reference's own nights.
    # It holds few separate long windows, so those are given at least the scatter of the next shorter.
    then = weight[:, :reference]
    shock = ratio((gap[:, :reference] ** 2 - then).sum(axis=1), (then**2).sum(axis=1)).clip(0)
    for window in range(1, len(lengths)):
        shock[window] = np.maximum(shock[window], shock[window - 1] * 0.7)
    learned = known * np.stack([due[:length].mean(axis=0) for length in lengths]) + 1
    variance = 1 / weight + (1 / learned + shock * (1 + lengths[:, None] / reference))[:, None]
    share = np.maximum(shock[:, None] / variance, 1e-3)
    freedom = np.maximum(2 * reference / lengths, 4)[:, None, None] / share**2

    excess, rare = nearer_zero(gap, 0.5) / weight, np.ones(1)
    change, root = log_odds(excess, rare), signed_root(excess, rare)
    z = normal_score((root + share * (change - root)) / np.sqrt(variance), freedom)
    chance = false_alarms / 365 * np.where(is_slice, SHARES[1] / max((known[1:] > 0).sum(), 1), SHARES[0])
    strength = material(z, change, tolerance) * (z > 0) / -ndtri(chance / LOOKS)
    return Nights(lengths, observed, expected, shock, z, strength)


def find_warnings(arrivals: Arrivals, nights: Nights, confirmed: Flags, columns: Ints) -> list[Episode]:
    """Steps are calendar days, and checks slices. `confirmed` marks the nights when a slice had a drift open.

    A warning ends when a drift takes over, when its days have matured, or after calm nights.
    A shortfall is not calm: the feed may be late.
    """
    strength, window = nights.strength.max(axis=0), nights.strength.argmax(axis=0)
    is_flowing = (nights.z[..., :1].min(axis=0) > SHORTFALL_Z) & (nights.expected[0, :, :1] > 0)
    calm = (strength < 0.4) & is_flowing
    covered, warnings = confirmed.copy(), []
    first = arrivals.reference - 1 + arrivals.horizon
    for night in first + np.flatnonzero(((strength > 1) & ~confirmed)[first:].any(axis=1)):
        alarming = np.flatnonzero(strength[night] > 1)
        for index in alarming[np.argsort(-strength[night, alarming])]:
            excess = (
                nights.observed[window[night, index], night] - nights.expected[window[night, index], night]
            )
            could_explain = (excess > excess[index] / 2) & (columns != columns[index])
            if covered[night, [0, index]].any() or (covered[night] & could_explain).any():
                continue
            streak = np.convolve(calm[night:, index], np.ones(QUIET_DAYS))[: len(calm) - night]
            is_over = (streak >= QUIET_DAYS) | confirmed[night:, [0, index]].any(axis=1)
            since = np.arange(len(streak))
            is_over |= since - np.maximum.accumulate(since * (strength[night:, index] > 1)) > arrivals.horizon
            closed = int(night + is_over.argmax()) if is_over.any() else None
            covered[night:closed, index] = True
            started = max(int(night + 1 - nights.lengths[window[night, index]]), arrivals.reference)
            ended = night + np.flatnonzero(strength[night:closed, index] > 1)[-1]
            warnings.append(Episode(int(index), started, int(night), int(ended), closed))
    return warnings


def _due(eventual: Floats, share: Floats) -> Floats:
    """By night: each of the last days' eventual events times the share due at its age. A convolution."""
    size = len(eventual) + len(share)
    spectrum = np.fft.rfft(eventual, size, axis=0) * np.fft.rfft(share, size, axis=0)
    return np.fft.irfft(spectrum, size, axis=0)[: len(eventual)].round(9).clip(0)


def _seen(arrivals: Arrivals, length: int) -> Floats:
    """An event counts from the night it comes until its prediction's day leaves the window."""
    nights, slices = arrivals.eventual.shape
    kept = arrivals.age < length
    day, index, n = arrivals.day[kept], arrivals.slice[kept], arrivals.n[kept]
    enters, leaves = (
        sum_by(np.minimum(night, nights) * slices + index, n, nights + 1, slices)
        for night in (day + arrivals.age[kept], day + length)
    )
    return np.cumsum(enters - leaves, axis=0)[:nights]
