"""Breaks in an input that holds dates.

Dates bunch on month ends, new years and days of migration. A bunch ages by a day each day, so it would leap from
one fine band of ages to the next. Dates are therefore watched in classes that no bunch leaves.
"""

from datetime import date

import numpy as np

from calibrant.monitor.arrays import Flags, Floats, Ints, exact_ratio, sum_by
from calibrant.monitor.inputs.diagnosis import NEARLY_ALL, SENTINEL_SHARE, shifted
from calibrant.monitor.inputs.findings import Change, Fault
from calibrant.monitor.inputs.grid import start_of
from calibrant.monitor.inputs.histogram import Cells

DECADE = 3652.5  # days
LONGEST_TERM = 5 * DECADE
SAME_DAY, RECENT, FAR_AHEAD, UNIX_EPOCH, TEXT, OLD = range(6)


def by_class(cells: Cells, step: Ints) -> Floats:
    """The rows that are not null, by step and class. From `OLD` on, a class is a decade of the calendar."""
    age = _ages(cells)
    decades = np.floor((cells.day.min() - cells.day + age) / DECADE).astype(int)
    classes = {
        TEXT: ~cells.is_number,
        SAME_DAY: _is_same_day(cells),
        UNIX_EPOCH: cells.exact == cells.day,
        FAR_AHEAD: age < -LONGEST_TERM,
        RECENT: decades < 1,
    }
    column = np.select(list(classes.values()), list(classes), OLD + decades - 1)
    width, steps = max(int(column.max()) + 1, OLD), int(step.max()) + 1
    counts = sum_by(step * width + column, cells.n * ~cells.is_null, steps, width)
    # A bunch falls on the prediction's own day only in passing, so the share must hold for two steps.
    rows = counts.sum(axis=1)
    share = exact_ratio(counts[:, SAME_DAY], rows)
    passing = np.diff(share, prepend=share[min(1, steps - 1)]).clip(0) * rows
    counts[:, SAME_DAY] -= passing
    counts[:, RECENT] += passing
    return counts.round(2).clip(0)


def change_in_dates(usual: Cells, now: Cells) -> Change | None:
    """For cells that are not null. None if too few of them are dates to say."""
    if not all(each.n[each.is_number].sum() > NEARLY_ALL * each.n.sum() for each in (usual, now)):
        return None

    def change(fault: Fault, value: float | date, then: Flags, since: Flags) -> Change:
        before, after = (float(each.n[of].sum() / each.n.sum()) for each, of in ((usual, then), (now, since)))
        fault = Fault.STUCK if after >= NEARLY_ALL else fault
        return Change(fault=fault, value=value, observed=after, expected=before)

    was, dated = _dates(usual), _dates(now)
    if (is_far := np.abs(now.day - dated) > DECADE).any():
        days, place = np.unique(dated[is_far], return_inverse=True)
        far = int(days[np.bincount(place, now.n[is_far]).argmax()])
        found = change(Fault.SENTINEL, np.datetime64(far, "D").item(), was == far, dated == far)
        all_far = change(Fault.SHARE, 0, *(np.abs(_ages(each)) > DECADE for each in (usual, now)))
        if found.observed > max(SENTINEL_SHARE, (all_far.observed - all_far.expected) / 2) > found.expected:
            return found
    found = change(Fault.SHARE, 0, _is_same_day(usual), _is_same_day(now))
    return found if abs(found.observed - found.expected) > SENTINEL_SHARE else shifted(usual, now)


def _ages(cells: Cells) -> Floats:
    """In days, at the start of each cell. 0 for what is no date."""
    return start_of(cells.first * cells.is_number).astype(float)


def _dates(cells: Cells) -> Floats:
    """From 1970, or NaN. A small day keeps no date, and there a finest bin is read as the new year that it holds."""
    latest, earliest = (cells.day - start_of(end * cells.is_number) for end in (cells.first, cells.end))
    new_year = latest.astype("datetime64[D]").astype("datetime64[Y]").astype("datetime64[D]").astype(float)
    holds_it = cells.is_number & (cells.end - cells.first == 1) & (new_year > earliest)
    return np.where(np.isnan(cells.exact), np.where(holds_it, new_year, np.nan), cells.day - cells.exact)


def _is_same_day(cells: Cells) -> Flags:
    return np.asarray(cells.is_number & (cells.first == 0))
