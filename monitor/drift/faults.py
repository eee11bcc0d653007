"""Windows that are off their predictions become faults, one for each cause that no drift has told of already."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibrant.monitor.arrays import Flags, Floats
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.drift.group import QUIET_DAYS, Episode
from calibrant.monitor.drift.scan import Check, Windows
from calibrant.monitor.drift.state import GROWTH, IS_OFF_Z, LEVEL, OWN, SLOPE, State, change_of, z_of

NAMED = 3  # levels have incidents at once. A further one must be `CLEARLY_WORSE` than the last of them
CLEARLY_WORSE = 1.5
STANDS_OUT_Z = 3


@dataclass(frozen=True)
class Fault(Episode):
    """It `is_drift` if its slice was right in the reference. `z` and `threshold` are those of its first alarm."""

    is_drift: bool = False
    z: float = 0
    threshold: float = 0


class Rider(NamedTuple):
    """A slice that is off, but adds too little to its `host` to have an incident of its own."""

    host: Episode
    fault: Fault


def find_faults(state: State, drifts: Sequence[Episode]) -> tuple[list[Fault], list[Rider]]:
    """In the level of any slice, or the slope of all rows; and the riders that are off tonight.

    The `drifts` are those that do harm.
    """
    windows, signs, limits = state.alarms()
    own = state.total(windows.first, windows.last, windows.slice)
    # Of one day's alarms: all rows, then the slice that is most clearly off, and last the slope
    order = np.lexsort((-np.abs(z_of(own)), windows.slice != ALL, windows.signal, windows.last))
    windows, signs, limits = windows[order], signs[order], limits[order]
    is_live = np.ones(len(signs), bool)
    for drift in drifts:
        is_live &= ~_is_told(state, drift, windows, signs)

    named: list[Fault] = []
    riders: dict[Check, Rider] = {}
    while is_live.any():
        place = int(is_live.argmax())
        window, sign = windows[place], float(signs[place])
        is_live[place] = False
        current = [each for each in (*drifts, *named) if each.is_open(window.last)]
        # A long window stays off for the days of a fault that is over, and that is no news either.
        past = [each for each in (*drifts, *named) if _lingers(each, window, sign)]
        if past and window.signal == LEVEL and not _is_off_without(state, past, window, sign):
            continue
        known = [*current, *past]
        check = _root(state, window, sign, known)
        if check is None or (check != window.check and check in [each.check for each in known]):
            continue
        earlier = [each for each in (*drifts, *named) if each.check == check]
        fault = _fault(state, check, window, sign, float(limits[place]), earlier)
        if host := _host(state, fault, current):
            riders[check] = Rider(host, fault)
            # It is looked at again once its days have grown.
            later = fault.started + (fault.opened + 1 - fault.started) * GROWTH
            is_live &= (windows.slice != check.slice) | (windows.last >= later)
        else:
            named.append(_ended(state, fault))
            riders.pop(check, None)
            is_live &= ~_is_told(state, named[-1], windows, signs)

    return named, [rider for rider in riders.values() if _ended(state, rider.fault).closed is None]


def _ended(state: State, fault: Fault) -> Fault:
    return fault.ending(state.end(fault.check, fault.started, fault.opened, np.sign(fault.change)))


def _lingers(episode: Episode, window: Windows, sign: float) -> bool:
    is_over = episode.closed is not None and episode.closed <= window.last
    is_alike = episode.change * sign > 0 or window.signal == SLOPE
    return bool(is_over and window.first <= episode.ended and is_alike)


def _is_off_without(state: State, past: Sequence[Episode], window: Windows, sign: float) -> bool:
    """On the window's steps that none of these episodes covers."""
    is_kept = np.zeros(int(window.last) + 1, int)
    is_kept[window.first :] = 1
    for each in past:
        is_kept[each.started : each.ended + 1] = 0
    starts, stops = np.flatnonzero(np.diff(is_kept, prepend=0, append=0)).reshape(-1, 2).T
    runs = starts, stops - 1, int(window.slice)
    return bool(
        state.is_off(state.total(*runs).sum(), sign, IS_OFF_Z, np.max(state.spread(*runs), initial=1))
    )


def _is_told(state: State, episode: Episode, windows: Windows, signs: Floats) -> Flags:
    """Does this episode speak for these windows already? A drift in the size of errors speaks for their bias too."""
    is_same = (windows.signal == episode.check.signal) & (signs * episode.change > 0)
    is_during = episode.is_open(windows.last) | (
        (windows.last >= episode.opened) & (windows.first <= episode.ended)
    )
    is_reversed = (windows.signal == episode.check.signal) & episode.is_open(windows.last)
    is_own = windows.slice == episode.check.slice
    return np.asarray(is_own & (is_reversed | (is_during & (is_same | (episode.check.signal > SLOPE)))))


def _root(state: State, window: Windows, sign: float, current: Sequence[Episode]) -> Check | None:
    """All rows are blamed only if they are still off without any slice that stands out, or those already named."""
    first, last, columns = int(window.first), int(window.last), state.watch.counts.columns
    if window.slice != ALL:
        return Check(LEVEL, int(window.slice))
    if window.signal == SLOPE:
        bend = state.watch.corrections.bends_slope
        is_told = any(each.check.slice == ALL or abs(each.change) > bend for each in current)
        return None if is_told else Check(SLOPE, ALL)
    drifts = (each for each in current if not isinstance(each, Fault))
    if any(each.check.signal == LEVEL and each.change * sign > 0 for each in drifts):
        return None  # the scan for change tells a second cause from the echo of its first
    totals = state.total(first, last, np.arange(len(columns)))
    is_named = np.isin(range(len(columns)), [each.check.slice for each in current if each.change * sign > 0])
    named = (totals * is_named).map(state.watch.counts.per_column)
    if (~state.is_off(totals[ALL] - named, sign, STANDS_OUT_Z) & (named.variance > 0))[1:].any():
        return None
    apart = (
        sign * z_of(state.apart(totals, totals[ALL])) * ~state.is_off(totals[ALL] - totals, sign, IS_OFF_Z)
    )
    apart = apart / np.sqrt(state.watch.rows_to_an_outcome)
    return Check(LEVEL, int(apart.argmax()) if apart.max() > STANDS_OUT_Z else ALL)


def _fault(
    state: State, check: Check, window: Windows, sign: float, limit: float, known: Sequence[Episode]
) -> Fault:
    """It starts where a change fits best, unless the days before were at least half as far off."""
    opened, index, ready = int(window.last), check.slice, int(state.watch.ready[check.slice])
    scan, own = state.scan_at(opened), Check(OWN if check.signal == LEVEL else SLOPE, index)
    change = float(scan.over(int(window.first), opened, own).change)

    def was_right(first: int, last: int, now: float, z: float) -> bool:
        """Whether these steps were not half as far off as now, and `z` standard errors short of it."""
        if first > last:
            return False
        then = scan.over(first, last, own)
        return bool(abs(now) - sign * then.change > np.maximum(abs(now) / 2, z * then.standard_error))

    earliest = int((state.watch.counts.rows[:, index] > 0).argmax())
    is_drift = opened >= ready and was_right(earliest, ready - 1, change, IS_OFF_Z)
    is_drift = is_drift and not state.is_off(state.total(earliest, ready - 1, index), sign, 1)
    ends = [each.ended + 1 for each in known if each.closed is not None and each.closed <= opened]
    earliest = min(max([ready if is_drift else earliest, *ends]), opened)
    starts = np.arange(earliest, opened + 1)
    since = scan.over(starts, opened, own)
    best = int((since.chi_square * (sign * since.change > 0)).argmax())
    best *= was_right(earliest, earliest + best - 1, since.change[best], STANDS_OUT_Z)
    started = int(starts[best])
    started += int((state.watch.counts.rows[started:, index] > 0).argmax())
    z = float(np.abs(scan.over(window.first, opened, window.check).z))
    change = float(since.change[best])
    return Fault(check, started, opened, opened, None, change=change, is_drift=is_drift, z=z, threshold=limit)


def _host(state: State, fault: Fault, current: Sequence[Episode]) -> Episode | None:
    """The open episode that a slice's fault rides on, unless it is clearly worse: one in the same column that
    began with it, one that may hold the same rows, or the first of several."""
    index, columns, days = fault.check.slice, state.watch.counts.columns, state.watch.counts.days
    if index == ALL:
        return None
    totals = state.total(fault.started, fault.opened, np.arange(len(columns)))
    spread = state.spread(fault.started, fault.opened, np.arange(len(columns)))
    sign, change, z = np.sign(fault.change), change_of(totals) / spread, z_of(totals) / spread
    for each in current:
        other = each.check.slice
        if each.check.signal == SLOPE and abs(fault.change) < abs(each.change) / 2:
            return each
        is_sibling = columns[other] == columns[index] and each.change * sign > 0
        began_with_it = days[fault.started] <= days[each.opened] + QUIET_DAYS
        if is_sibling and began_with_it and abs(z[index]) < CLEARLY_WORSE * abs(z[other]):
            return each
        could_hold = columns[other] != columns[index] and (
            sign * totals.residual[other] * CLEARLY_WORSE > abs(totals.residual[index])
        )
        if could_hold and sign * change[other] * CLEARLY_WORSE > abs(change[index]):
            return each
    others = [each for each in current if each.check.slice != ALL or each.check.signal == LEVEL]
    slices = [each for each in others if each.check.slice != ALL]
    if len(others) < NAMED or not slices:
        return None
    if abs(z[index]) > CLEARLY_WORSE * np.sort(np.abs(z[[each.check.slice for each in slices]]))[-NAMED:][0]:
        return None
    return slices[0]
