"""Early warning: the events seen so far on young days against those due by now, replayed for every night.

It takes the same four stages as drift. A window holds the last days of predictions as they stood on one night.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from calibrant.monitor.arrays import Flags, Floats, Ints, ratio
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.drift.group import FAINT, QUIET_DAYS, Episode
from calibrant.monitor.drift.noise import degrees_of_freedom, under_one_shock
from calibrant.monitor.drift.scan import Check, Reading, read, threshold
from calibrant.monitor.drift.series import Series
from calibrant.monitor.drift.signals import YOUNG_EVENTS
from calibrant.monitor.drift.watch import Watch
from calibrant.monitor.findings import SUPERSEDED
from calibrant.monitor.stats.overdispersion import moments

SHORTFALL_Z = -2.5


@dataclass(frozen=True)
class Events:
    """`n` dated events in each `slice`, for the predictions of each `day`, that came at each `age`."""

    slice: Ints
    day: Ints
    age: Ints
    n: Floats


@dataclass(frozen=True)
class Arrivals:
    """Dated events, over calendar days of which the first `reference` are the reference.

    `observed` is by window, night and slice, for the predictions of that night's last `lengths` days.
    `by_day` is by the day of the prediction and slice, and `by_age` counts the reference's by age and slice.
    """

    horizon: int
    reference: int
    lengths: Ints
    observed: Floats
    by_day: Floats
    by_age: Floats


@dataclass(frozen=True)
class Nights:
    """`expected` and the `reading` are by window, night and slice, and `overdispersion` by window and slice.
    `due` is the share of a slice's eventual events that comes by each age, and `threshold` is by slice."""

    due: Floats
    expected: Floats
    overdispersion: Floats
    reading: Reading
    threshold: Floats

    @property
    def strength(self) -> Floats:
        """Only an excess alarms."""
        return self.reading.strength * (self.reading.z > 0)


def count_arrivals(
    batches: Iterable[Events], horizon: int, reference: int, nights: int, slices: int
) -> Arrivals:
    ages = np.arange(min(horizon, nights))
    # A week, doubled until the longest window holds every age
    lengths = np.unique(np.minimum(7 * 2 ** np.arange(len(ages).bit_length()), len(ages)))
    shortest = np.searchsorted(lengths, ages, side="right")  # of the windows that hold each age
    (come, made), by_age = np.zeros((2, len(lengths), nights, slices)), np.zeros((len(ages), slices))
    for events in batches:
        narrowest = shortest[events.age]
        _add(made, (narrowest, events.day, events.slice), events.n)
        _add(come, (narrowest, events.day + events.age, events.slice), events.n)
        _add(by_age, (events.age, events.slice), events.n * (events.day < reference))
    # An event counts from the night it comes until its prediction's day leaves the window.
    observed, leaving = (x.cumsum(axis=0).cumsum(axis=1) for x in (come, made))
    for window, length in enumerate(lengths):
        observed[window, length:] -= leaving[window, : nights - length]
    return Arrivals(horizon, reference, lengths, observed, made.sum(axis=0), by_age)


def replay(watch: Watch, arrivals: Arrivals, eventual: Floats) -> Nights:
    """The chain ladder: `eventual` has the events expected in the end, by calendar day and slice, and the reference
    shows what share of them comes by each age. Those seen are then a Poisson count with overdispersion."""
    reference, lengths, corrections = arrivals.reference, arrivals.lengths, watch.corrections
    seen = arrivals.by_age.cumsum(axis=0)
    known = eventual[:reference].sum(axis=0)
    prior = corrections.prior_events
    due = ratio(seen + prior * ratio(seen[:, [ALL]], known[ALL]), known + prior)
    expected = _due(eventual, due, lengths)
    series = Series.poisson(arrivals.observed + 0.5, expected + 0.5)  # a half keeps empty windows finite

    # Weekly feeds, month ends and shocks all show as scatter on the reference's own nights.
    then = series[:, :reference].map(lambda values: values.swapaxes(0, 1))
    shock = moments(then.residual, then.variance).variance.clip(0)
    # It holds few separate long windows, so those are given a part of the scatter of the next shorter.
    for window in range(1, len(lengths)):
        shock[window] = np.maximum(shock[window], shock[window - 1] * corrections.longer_window)
    learned = known * np.stack([due[:length].mean(axis=0) for length in lengths])[:, None] + corrections.ridge
    degrees = degrees_of_freedom(reference / lengths, corrections)[:, None, None]

    slices = np.arange(len(known))
    limit = threshold(
        watch, YOUNG_EVENTS, 1 / 365 / corrections.looks, int((known[slices != ALL] > 0).sum()), slices
    )
    totals = under_one_shock(series, shock[:, None])
    # `read` can only make the evidence smaller, so it is spared the slices where that is faint already.
    is_read = (totals.score > FAINT * limit * np.sqrt(totals.information)) | (slices == ALL)
    found = read(
        watch,
        totals[is_read],
        *(np.broadcast_to(x, is_read.shape)[is_read] for x in (learned, degrees, limit)),
    )
    return Nights(due, expected, shock, found.map(lambda values: _scattered(values, is_read)), limit)


def find_warnings(watch: Watch, arrivals: Arrivals, nights: Nights, is_confirmed: Flags) -> list[Episode]:
    """Steps are nights. `is_confirmed` marks those on which a slice had a drift open.

    A warning ends when a drift takes over, when its days have matured, or after calm nights.
    A shortfall is not calm: the feed may be late.
    """
    by_window, columns = nights.strength, watch.counts.columns
    strength, window = by_window.max(axis=0), by_window.argmax(axis=0)
    is_flowing = (nights.reading.z[..., ALL].min(axis=0) > SHORTFALL_Z) & (nights.expected[0, :, ALL] > 0)
    is_calm = (strength < FAINT) & is_flowing[:, None]
    is_covered, warnings = is_confirmed.copy(), []
    first = arrivals.reference - 1 + arrivals.horizon
    for night in first + np.flatnonzero(((strength > 1) & ~is_confirmed)[first:].any(axis=1)):
        alarming = np.flatnonzero(strength[night] > 1)
        for index in alarming[np.argsort(-strength[night, alarming])]:
            at = window[night, index], night
            excess = arrivals.observed[at] - nights.expected[at]
            could_explain = (excess > excess[index] * watch.corrections.explains_warning) & (
                columns != columns[index]
            )
            if is_covered[night, [ALL, index]].any() or (is_covered[night] & could_explain).any():
                continue
            streak = np.convolve(is_calm[night:, index], np.ones(QUIET_DAYS))[: len(is_calm) - night]
            is_taken_over = is_confirmed[night:, ALL] | is_confirmed[night:, index]
            is_over = (streak >= QUIET_DAYS) | is_taken_over
            since = np.arange(len(streak))
            is_over |= since - np.maximum.accumulate(since * (strength[night:, index] > 1)) > arrivals.horizon
            closed = int(night + is_over.argmax()) if is_over.any() else None
            is_covered[night:closed, index] = True
            started = max(int(night + 1 - arrivals.lengths[window[night, index]]), arrivals.reference)
            ended = night + np.flatnonzero(strength[night:closed, index] > 1)[-1]
            why = SUPERSEDED if closed is not None and is_taken_over[closed - night] else None
            check = Check(0, int(index))
            warnings.append(Episode(check, started, int(night), int(ended), closed, closed_because=why))
    return warnings


def _add(totals: Floats, places: tuple[Ints, ...], values: Floats) -> None:
    np.add.at(totals.ravel(), np.ravel_multi_index(places, totals.shape), values)  # flat places are faster


def _due(eventual: Floats, share: Floats, lengths: Ints) -> Floats:
    """By window and night: each day's eventual events times the share due at its age. A convolution."""
    size = -(-(len(eventual) + len(share)) // 64) * 64  # a round size is faster
    shares = share * (np.arange(len(share)) < lengths[:, None])[..., None]
    spectrum = np.fft.rfft(eventual, size, axis=0) * np.fft.rfft(shares, size, axis=1)
    return np.fft.irfft(spectrum, size, axis=1)[:, : len(eventual)].round(9).clip(0)


def _scattered(values: Floats, where: Flags) -> Floats:
    whole = np.zeros(where.shape)
    whole[where] = values
    return whole
