"""Inputs that name a period of the calendar, such as the year of a policy or the month of an accident."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from calibrant.monitor.arrays import Floats, Ints
from calibrant.monitor.inputs.diagnosis import NEARLY_ALL
from calibrant.monitor.inputs.grid import start_of
from calibrant.monitor.inputs.histogram import Cells

MONTHS = "january february march april may june july august september october november december"
NAMES = {name[:size]: number for number, name in enumerate(MONTHS.split(), 1) for size in (3, None)}
NAMES |= {f"q{number}": number for number in range(1, 5)}
LAGS = {4: 1, 12: 2}  # by periods in a year: how many of them most rows may be behind
LONGEST_STEP = 1.5  # periods by which the mean value moves on
NEW_YEAR_MONTHS = 3  # in which last year's rows may still be giving way


def is_turn_of_the_calendar(before: Cells, usual: Cells, now: Cells, labels: Sequence[str]) -> bool:
    """Whether the rows have only moved on to the present year, quarter or month. `before` is all the earlier days."""
    today: date = np.datetime64(int(now.day.max()), "D").item()
    named = np.array([*(NAMES.get(label.strip().lower(), np.nan) for label in labels), np.nan])

    def values(cells: Cells) -> Floats:
        numbers = np.where(np.isnan(cells.exact), start_of(cells.first * cells.is_number), cells.exact)
        return np.where(cells.is_number, numbers, named[cells.label])

    def moves_on(then: Floats, since: Floats) -> float:
        """Given each cell's period, counted from today's: the one that gained most, or NaN if that is no step on."""
        sides = ((then, usual.n), (since, now.n))
        if any(n @ ~np.isnan(periods) < NEARLY_ALL * n.sum() for periods, n in sides):
            return np.nan
        periods, shares = np.append(then, since), np.append(-usual.n / usual.n.sum(), now.n / now.n.sum())
        distinct, place = np.unique(periods, return_inverse=True)
        is_step = 0 < np.nansum(periods * shares) < LONGEST_STEP
        return float(distinct[np.bincount(place, shares).argmax()]) if is_step else np.nan

    for cycle, lag in LAGS.items():
        then, since = (_in_cycle(values(each), now.day.max(), cycle) for each in (usual, now))
        # A small number is a month only if it has kept close behind the calendar all along.
        ages = -_in_cycle(values(before), before.day, cycle)
        has_followed = before.n @ (ages <= lag) > before.n.sum() * 3 / 4
        if has_followed and moves_on(then, since) >= -1:
            return True
    then, since = (
        np.where(np.abs(x) < 200, x, np.nan) for x in (values(e) - today.year for e in (usual, now))
    )
    risen = moves_on(then, since)
    return risen in (0, 1) and (today.month <= NEW_YEAR_MONTHS or bool(risen > np.nanmax(then)))


def _in_cycle(values: Floats, days: Ints, cycle: int) -> Floats:
    """As months or quarters from that of the day: 0 for the same, −1 for the one before. NaN if it is none."""
    present = np.asarray(days).astype("datetime64[D]").astype("datetime64[M]").astype(int) * cycle // 12
    return np.where(np.isin(values, np.arange(1, cycle + 1)), -((present + 1 - values) % cycle), np.nan)
