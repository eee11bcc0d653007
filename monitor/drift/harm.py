"""A change is an incident only if it does harm: the slice is further off its predictions, or its errors have grown."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from calibrant.monitor.arrays import Floats, ratio, running
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.drift.group import Episode
from calibrant.monitor.drift.scan import Check, Scan
from calibrant.monitor.drift.series import Series
from calibrant.monitor.drift.state import LEVEL, OWN, SLOPE, State, change_of, z_of


@dataclass(frozen=True)
class Harm:
    """The `scan` has the level and slope of calibration first, as the `state` has. Any others count errors."""

    scan: Scan
    state: State

    def __call__(self, first: Any, last: Any, check: Check) -> Floats:
        """The evidence of harm as a z, or 0."""
        change = self.scan.over(first, last, check).change
        sign, (moved, moved_z) = np.sign(change), self.moved(first, last, check, change)
        is_calibration, is_slope = check.signal <= SLOPE, check.signal == SLOPE
        before, now, now_z = self.off(first, last, check)
        least = self.scan.watch.tolerance / self.state.record.log_odds
        is_worse = sign * now > np.maximum(np.abs(before), least)
        if self.state.record.ties is not None:  # more ties, as in smaller counts, leave a quantile right
            is_off = sign * change_of(self.state.total(first, last, check.slice)) > least
            is_worse &= is_off | (check.signal != LEVEL)
        # A slice that stays as it was while the rest move has not changed.
        sign = np.where(is_calibration, sign, 1)
        has_moved = sign * moved > np.abs(change) / 2
        evidence = np.where(
            is_calibration, np.minimum(np.where(is_slope, np.inf, sign * moved_z), sign * now_z), moved_z
        )
        is_harm = np.where(is_calibration, is_worse & (has_moved | is_slope), has_moved)
        return np.asarray(is_harm * evidence.clip(1e-6))

    def moved(self, first: Any, last: Any, check: Check, change: Floats) -> tuple[Floats, Floats]:
        """How far a slice itself has moved from its baseline, and the z of that. For a slope, its band that rose."""
        band = (np.asarray(change) > 0).astype(int)
        total = self._sums[last + 1, band, *check] - self._sums[first, band, *check]
        everyone = Check(np.where(self.scan.is_level[check.signal], check.signal, check.signal - 1), ALL)
        sampling = ratio(1, self.scan.totals(first, last, everyone).variance)
        shared = (self.scan.over(first, last, everyone).standard_error ** 2 - sampling).clip(0)
        return change_of(total), z_of(total) / np.sqrt(1 + shared * total.variance)

    def off(self, first: Any, last: Any, check: Check) -> tuple[Floats, Floats, Floats]:
        """How far a slice was off its predictions in its reference, how far on these steps, and the z of that."""
        assert self.state.late, "a change needs a reference"
        own = Check(np.where(check.signal == LEVEL, OWN, SLOPE), check.slice)
        before = self.state.late.over(0, self.scan.watch.ready[check.slice] - 1, own)
        now = self.state.late.over(first, last, own)
        return before.change, now.change, now.z

    def is_improvement(self, episode: Episode) -> bool:
        """Whether a harmless change has left its slice better off, over all its days so far."""
        window = episode.started, episode.ended, episode.check
        if episode.check.signal <= SLOPE:
            before, now, _ = self.off(*window)
            return bool(abs(before) - abs(now) > self.scan.watch.tolerance and before * episode.change < 0)
        moved, _ = self.moved(*window, np.array(episode.change))
        return bool(self.scan.is_level[episode.check.signal] and moved < episode.change / 2 < 0)

    def while_it_lasts(self, drift: Episode) -> Episode:
        """A drift in calibration is also over once its slice is at its predictions, wherever the reference was."""
        if drift.check.signal > SLOPE:
            return drift
        end = self.state.end(drift.check, drift.started, drift.opened, np.sign(drift.change))
        is_sooner = end.closed is not None and (drift.closed is None or end.closed < drift.closed)
        return drift.ending(end) if is_sooner else drift

    @cached_property
    def _sums(self) -> Series:
        """By step, band, signal and slice. A level has its whole slice in both bands."""
        pairs = [
            (signal.bands.low, signal.bands.high)
            if signal.bands
            else (replace(signal.own, expected=self.scan.expected(place)),) * 2
            for place, signal in enumerate(self.scan.signals)
        ]
        return Series.stack([Series.stack(band, axis=1) for band in zip(*pairs, strict=True)], axis=1).map(
            running
        )
