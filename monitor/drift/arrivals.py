"""Early warning: the events seen so far on young days against those due by now, replayed for every night."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.monitor.arrays import Flags, Floats, Ints, normal_limit, ratio, sum_by
from calibrant.monitor.config import Drift
from calibrant.monitor.drift.episodes import QUIET_DAYS, Episode
from calibrant.monitor.drift.tally import log_odds, material, nearer_zero, normal_score, signed_root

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

    @cached_property
    def share_due(self) -> Floats:
        """By age and slice: the share of the eventual events that had come by that age in the reference."""
        ages, slices = min(self.horizon, len(self.eventual)), self.eventual.shape[1]
        known = np.flatnonzero(self.day < self.reference)
        seen = sum_by(self.age[known] * slices + self.slice[known], self.n[known], ages, slices).cumsum(
            axis=0
        )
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


def replay(arrivals: Arrivals, settings: Drift) -> Nights:
    due, reference = arrivals.share_due, arrivals.reference
    lengths = np.unique(np.minimum(7 * 2 ** np.arange(8), len(due)))
    observed = _seen(arrivals, lengths)
    expected = _due(arrivals.eventual, due, lengths)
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
    shares = np.where(is_slice, SHARES[1] / max((known[1:] > 0).sum(), 1), SHARES[0])
    limit = normal_limit(settings.false_alarms_per_year / 365 * shares / LOOKS)
    strength = material(z, change, np.log(settings.tolerance)) * (z > 0) / limit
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
            at = window[night, index], night
            excess = nights.observed[at] - nights.expected[at]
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


def _due(eventual: Floats, share: Floats, lengths: Ints) -> Floats:
    """By window and night: each day's eventual events times the share due at its age. A convolution."""
    size = -(-(len(eventual) + len(share)) // 64) * 64  # a round size is faster
    shares = share * (np.arange(len(share)) < lengths[:, None])[..., None]
    spectrum = np.fft.rfft(eventual, size, axis=0) * np.fft.rfft(shares, size, axis=1)
    return np.fft.irfft(spectrum, size, axis=1)[:, : len(eventual)].round(9).clip(0)


def _seen(arrivals: Arrivals, lengths: Ints) -> Floats:
    """By window and night. An event counts from the night it comes until its prediction's day leaves."""
    nights, slices = arrivals.eventual.shape
    shape = len(lengths), nights, slices
    shortest = np.searchsorted(lengths, np.arange(lengths[-1]), side="right")  # that holds each age
    place = ((shortest * nights)[arrivals.age] + arrivals.day) * slices + arrivals.slice
    come, made = (
        sum_by(keys, arrivals.n, *shape).cumsum(axis=0).cumsum(axis=1)
        for keys in (place + arrivals.age * slices, place)
    )
    for window, length in enumerate(lengths):
        come[window, length:] -= made[window, : nights - length]
    return come
