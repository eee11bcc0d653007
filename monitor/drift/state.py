"""The present state: is a slice off its own predictions? It is the same scan, measured from zero.

Nothing is fitted but the noise, so it can judge a model's first day, and a slice that the reference never saw.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from calibrant.monitor.arrays import Flags, Floats, Ints, ratio, running, sum_by
from calibrant.monitor.drift.baseline import upper_band
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.drift.group import End, end_of
from calibrant.monitor.drift.noise import assume_noise, learn_noise, under_one_shock
from calibrant.monitor.drift.overlap import inflation
from calibrant.monitor.drift.scan import Check, Scan, Windows, read, scan, stacked, threshold, years_per_step
from calibrant.monitor.drift.series import Bands, Series, contrast
from calibrant.monitor.drift.signals import STATE_LEVEL, STATE_SLOPE, Measure, Record, Share, level, slope
from calibrant.monitor.drift.watch import Watch
from calibrant.monitor.stats.deviates import largest_jump, log_change, signed_root, soft_threshold
from calibrant.monitor.stats.overdispersion import batch_means

# The places of the state's signals. The last never alarms: it tells when a fault is over.
LEVEL, SLOPE, OWN = range(3)
GROWTH = 1.25  # a whole record is read again when it has grown by this factor
BATCHES = 12
IS_OFF_Z = 2  # beyond the tolerance, where an alarm has been given on other evidence
LONGEST_YEARS = 3  # of the budget that one window may spend


@dataclass(frozen=True)
class State:
    """`bands` are in the record's own units, and `scaled` in those of a change.

    The `early` scan assumes its noise, and serves until the reference is over. The `late` one has learned it.
    """

    watch: Watch
    record: Record
    bands: Bands
    scaled: Bands
    early: Scan
    late: Scan | None

    def scan_at(self, step: int) -> Scan:
        return self.late if self.late and step >= self.watch.reference - 1 else self.early

    @cached_property
    def _sums(self) -> Series:
        return self.scaled.both.map(running)

    def total(self, first: Any, last: Any, index: Any) -> Series:
        """Of windows of a slice, on sampling error alone."""
        total = self._sums[last + 1, index] - self._sums[first, index]
        if self._ties is not None:
            # A right quantile may be exceeded less often than it says, by as many outcomes as equal it exactly.
            ties = self._ties[last + 1, index] - self._ties[first, index]
            residual = np.where(total.residual < 0, soft_threshold(total.residual, ties), total.residual)
            total = replace(total, observed=total.expected + residual)
        return total * (1 / inflation(last + 1 - first, self.watch.overlap))

    def spread(self, first: Any, last: Any, index: Any) -> Floats | float:
        """For amounts: the root mean square of a window's errors, where that is more than the usual unit."""
        if self._squares is None:
            return 1
        rows = self._sums.variance[last + 1, index] - self._sums.variance[first, index]
        squares = self._squares[last + 1, index] - self._squares[first, index]
        return np.asarray(np.sqrt(ratio(squares, rows).clip(1)))

    def is_off(self, total: Series, sign: Any, z: Any, spread: Any = 1) -> Flags:
        """Beyond the tolerance in this direction, by `z` standard errors."""
        change = sign * change_of(total)
        beyond = 1 - ratio(self.watch.tolerance * spread, change)
        return np.asarray((change > 0) & (beyond > 0) & (np.abs(z_of(total)) * beyond > z * spread))

    def apart(self, one: Series, whole: Series) -> Series:
        """A slice's total against that of the rest of its rows."""
        odds = whole.odds_ratio(whole.excess) ** self.record.is_binomial
        return contrast(one.at_odds(odds), (whole - one).at_odds(odds))

    def alarms(self) -> tuple[Windows, Floats, Floats]:
        """The windows that are off, with the sign and threshold of each. A slice must also stand out from the rest."""
        parts = [self._alarms(scan) for scan in (self.early, self.late) if scan]
        windows, signs, limits = zip(*parts, strict=True)
        return windows[0].map(lambda *x: np.concatenate(x), *windows[1:]), np.hstack(signs), np.hstack(limits)

    def end(self, check: Check, started: int, opened: int, sign: float) -> End:
        """When a slice is back at its predictions, whatever the rest do."""
        check, switch = Check(OWN if check.signal == LEVEL else SLOPE, check.slice), self.watch.reference - 1

        def by(scan: Scan, earliest: int) -> End:
            so_far = scan.over(started, np.arange(started, self.watch.steps), check).change
            has_faded = sign * so_far < self.watch.tolerance / 2
            return end_of(scan, check, started, earliest, has_faded, sign, within=self.watch.tolerance)

        end = by(self.scan_at(opened), opened)
        is_handed_over = opened < switch and (end.closed is None or end.closed >= switch)
        return by(self.late, switch) if self.late and is_handed_over else end

    def threshold(self, length: Any, last: Any, signal: Any, index: Any) -> Floats:
        """A window spends the budget of the time that it spans, since the next few are much the same."""
        years = np.minimum(length * self._years[last], LONGEST_YEARS) / self.watch.corrections.state_looks
        share = Share(*np.array([STATE_LEVEL, STATE_SLOPE, (0, 0)]).T[:, signal])
        return threshold(self.watch, share, years, self._watched[last], index)

    def _alarms(self, scan: Scan) -> tuple[Windows, Floats, Floats]:
        windows = self._candidates(scan)
        reading = scan.over(windows.first, windows.last, windows.check)
        z = reading.z * (reading.strength > 0)
        if scan is self.late:
            years, of_years = self._last_years()
            windows, z = windows.map(np.append, years), np.append(z, of_years)
        limit = self.threshold(windows.last + 1 - windows.first, windows.last, *windows.check)
        is_alarm = np.abs(z) > limit
        windows, sign, limit = windows[is_alarm], np.sign(z[is_alarm]), limit[is_alarm]
        is_material = self._is_material(scan, windows, sign, limit)
        return windows[is_material], sign[is_material], limit[is_material]

    def _candidates(self, scan: Scan) -> Windows:
        """A slope is read only once the reference is over, and on windows at least as long."""
        steps, is_late = np.arange(self.watch.steps), scan is self.late
        is_its_turn = (steps >= self.watch.reference - 1) == is_late
        is_slice = (np.arange(len(self.watch.ready)) != ALL).astype(int)

        def least_z(length: int, lasts: slice) -> Floats:
            last, signal, index = np.ix_(steps[lasts], np.arange(OWN + 1), np.arange(2))
            is_read = is_its_turn[last] & ((signal == LEVEL) | (is_late and length >= self.watch.reference))
            return np.where(is_read, self.threshold(length, last, signal, index), np.inf)[..., is_slice]

        windows = scan.candidates(0, least_z)
        return windows.map(np.append, self._whole_records()) if is_late else windows

    def _is_material(self, scan: Scan, windows: Windows, sign: Floats, limit: Floats) -> Flags:
        """On sampling error alone: clearly beyond the tolerance and, for a slice, clearly apart from the rest."""
        first, last = windows.first, windows.last
        own, spread = self.total(first, last, windows.slice), self.spread(first, last, windows.slice)
        # The looks at a whole record are few, and those at the latest days many.
        beyond = np.where(first == 0, IS_OFF_Z, limit)
        stands_out = (sign * z_of(self.apart(own, self.total(first, last, ALL))) > limit) | (
            windows.slice == ALL
        )
        is_level = self.is_off(own, sign, beyond, spread) & (sign * z_of(own) > limit * spread) & stands_out

        tested = scan.totals(first, last, windows.check) * (
            1 / inflation(last + 1 - first, self.watch.overlap)
        )
        slopes = Series.normal(tested.residual, 0 * tested.residual, tested.variance)
        is_slope = self.is_off(slopes, sign, beyond, spread)
        if self._ties is not None:
            is_slope &= self._ties[last + 1, ALL] - self._ties[first, ALL] < np.sqrt(own.variance)
        return np.where(windows.signal == LEVEL, is_level, is_slope)

    def _whole_records(self) -> Windows:
        """From the first step: to the end of the reference, and whenever they have grown since."""
        lengths = np.unique(np.ceil(self.watch.reference * GROWTH ** np.arange(60)).astype(int))
        grid = np.meshgrid(
            0, lengths[lengths <= self.watch.steps] - 1, [LEVEL, SLOPE], range(len(self.watch.ready))
        )
        return Windows(*(each.ravel() for each in grid))

    def _last_years(self) -> tuple[Windows, Floats]:
        """The year to each step, for all rows, and its z. A year is long enough to measure its own noise, by batch
        means, where a reference of a few batches could not."""
        days, last = self.watch.counts.days, np.arange(self.watch.reference - 1, self.watch.steps)
        first = np.minimum(np.searchsorted(days, days[last] - 365, "right"), last + 1 - BATCHES)
        first, last = (each[(first >= 0) & (days[last] - days[0] >= 365)] for each in (first, last))
        edges = first + np.arange(BATCHES + 1)[:, None] * (last + 1 - first) // BATCHES
        batches = self._sums[edges[1:], ALL] - self._sums[edges[:-1], ALL]
        noise = batch_means(batches.residual, batches.variance)
        totals = under_one_shock(self.total(first, last, ALL), noise.variance)
        reading = read(self.watch, totals, np.array(np.inf), noise.degrees_of_freedom, np.array(1))
        return Windows(first, last, 0 * last + LEVEL, 0 * last + ALL), reading.z

    @cached_property
    def _ties(self) -> Floats | None:
        return None if self.record.ties is None else running(self.record.ties)

    @cached_property
    def _squares(self) -> Floats | None:
        squares, scale = self.record.squares, self.record.scale
        return None if squares is None or scale is None else running(squares * scale**2)

    @cached_property
    def _years(self) -> Floats:
        return years_per_step(self.watch)

    @cached_property
    def _watched(self) -> Ints:
        """By step: the slices seen so far."""
        return np.asarray((self.watch.counts.rows.cumsum(axis=0) > 0).sum(axis=1) - 1)


def state_of(watch: Watch, record: Record) -> State:
    bands = scaled = watch.counts.per_band(_high_cells(watch, record), record.cells)
    if (scale := record.scale) is not None:
        scaled = Bands(
            *(replace(band, observed=band.observed * scale) * (scale > 0) for band in (bands.low, bands.high))
        )
    # A newcomer has no baseline to learn here.
    from_start = replace(watch, learns_newcomers=False)
    measure = Measure("", record.quantity, "level", "slope")
    levels = level(from_start, measure, scaled.both, STATE_LEVEL, record.is_binomial)
    own = replace(levels, tested=levels.own, is_exposed=np.ones_like(levels.is_exposed))
    signals = [levels, slope(from_start, measure, scaled, STATE_LEVEL, record.is_binomial), own]
    tested, is_exposed = stacked(signals)
    early = scan(from_start, signals, assume_noise(tested, record.assumed_overdispersion))
    if watch.reference > watch.steps:
        return State(watch, record, bands, scaled, early, None)
    late = scan(from_start, signals, learn_noise(from_start, tested, is_exposed, from_zero=True))
    return State(watch, record, bands, scaled, early, late)


def change_of(total: Series) -> Floats:
    return log_change(total.excess, total.skew)


def z_of(total: Series) -> Floats:
    """On sampling error alone."""
    root = signed_root(total.excess, largest_jump(total.excess, total.skew) * (total.third_cumulant != 0))
    return np.asarray(root * np.sqrt(total.variance.clip(0)))


def _high_cells(watch: Watch, record: Record) -> Flags:
    """By cell: is it among its slice's high predictions, going by that slice's reference?"""
    counts = watch.counts
    shape = len(counts.slices), int(counts.bin.max()) + 1
    place, is_early = counts.slice * shape[1] + counts.bin, counts.step < watch.ready[counts.slice]
    return np.asarray(upper_band(sum_by(place, record.cells.variance * is_early, *shape)).ravel()[place])
