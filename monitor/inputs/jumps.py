"""Find sudden jumps in the shares of a table of counts, by step and column. A step is a day that has rows.

The drift alarm's scan measures from a fixed reference, which any living population leaves. Here a share is
measured from the weeks just before, so that only a sudden move counts. Shares are compared as angles,
2 asin √share, whose sampling error is 1 ÷ √rows whatever the share.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, rel_entr

from calibrant.monitor.arrays import Flags, Floats, Ints, ratio, running

USUAL_DAYS = 28  # before a window, or else the last batch
LEARNING_DAYS, LEARNING_STEPS = 14, 3
MEMORY_STEPS = 90
WILDNESS = 3  # a jump must be so many times the largest that is remembered
CHANCE_ERRORS = 3  # standard errors of a remembered jump are put down to sampling
WINDOWS = (1, 2, 4, 8, 16)  # steps, pooled until they hold `ENOUGH_ROWS`
ENOUGH_ROWS = 1000
UNSEEN_SHARE = 0.001
LEAST_NULLS = 0.25  # as an angle: from none to 1.6% of rows, or from 4% to 10%
LEAST_UNSEEN = 0.4  # in values that appear or vanish: from none to 4%
LEAST_JUMP = 0.8  # in any other share: from 6% to 36%, or from 50% to 86%
MENDED_EVIDENCE = np.log(1000)


class Jump(NamedTuple):
    """The steps `usual` came before it, it was seen in `seen`, and the step `mended` showed that it was over."""

    usual: Ints
    seen: Ints
    mended: int | None


@dataclass(frozen=True)
class Counts:
    """With `is_presence` the columns are the nulls and the rest, and only a rise in nulls is a jump.

    With `has_values` they are fine enough to show an input that has one value a day.
    `chance` is that of a false jump in a year.
    """

    days: Ints
    counts: Floats
    chance: float
    is_presence: bool = False
    has_values: bool = False


class _Alarm(NamedTuple):
    last: int
    evidence: float
    first: int
    usual_first: int
    columns: Flags
    usual_share: float
    least_broken_share: float


def jumps(table: Counts) -> Iterator[Jump]:
    """Broken steps never count as usual. Among themselves they are watched for a further jump,
    which is over at the latest when they are."""
    if table.has_values and _rolls_with_the_calendar(table.counts):
        return
    waiting: list[tuple[Ints, int, int | None]] = [(np.flatnonzero(table.counts.sum(axis=1) > 0), 0, None)]
    while waiting:
        steps, judged_from, latest_end = waiting.pop()
        days, counts = table.days[steps], table.counts[steps]
        if len(steps) <= LEARNING_STEPS or not (alarm := _first_alarm(table, days, counts, judged_from)):
            continue
        sound_from, mended = _mending(counts, alarm)
        usual, seen = steps[alarm.usual_first : alarm.first], steps[alarm.first : alarm.last + 1]
        end = latest_end if mended is None else int(steps[mended])
        yield Jump(usual, seen, end)
        waiting.append((steps[alarm.first : sound_from], 0, end))
        if mended is not None:
            waiting.append((np.delete(steps, slice(alarm.first, sound_from)), alarm.first, latest_end))


def angle(share: Any) -> Floats:
    return np.asarray(2 * np.arcsin(np.sqrt(np.clip(share, 0, 1))))


def _first_alarm(table: Counts, days: Ints, counts: Floats, judged_from: int) -> _Alarm | None:
    sums, rows = running(counts), np.median(counts.sum(axis=1))
    lengths = [length for length in WINDOWS if length == 1 or length * rows < 2 * ENOUGH_ROWS]
    tests_a_year = 365 / np.median(np.diff(days)) * len(lengths) * (counts.shape[1] + 1) * 2
    z = -ndtri(table.chance / tests_a_year)
    found = (_first_of_length(table, days, sums, length, z, judged_from) for length in lengths)
    return min(filter(None, found), key=lambda alarm: (alarm.last, -alarm.evidence), default=None)


def _first_of_length(
    table: Counts, days: Ints, sums: Floats, length: int, z: float, judged_from: int
) -> _Alarm | None:
    """The signals are each column's share, and last the share of all the columns that the usual steps lack."""
    first = np.arange(1, len(days) + 1 - length)
    usual_first = np.searchsorted(days, days[first - 1] - USUAL_DAYS, side="right")
    now, usual = sums[first + length] - sums[first], sums[first] - sums[usual_first]
    rows, usual_rows = now.sum(axis=1, keepdims=True), usual.sum(axis=1, keepdims=True)
    is_unseen = usual < UNSEEN_SHARE * usual_rows
    if table.is_presence:
        is_unseen[:] = True, False
    now, usual = (np.column_stack([each, (each * is_unseen).sum(axis=1)]) for each in (now, usual))
    gap, error = angle(now / rows) - angle(usual / usual_rows), np.sqrt(1 / rows + 1 / usual_rows)
    least = np.where(now > 0, LEAST_JUMP, LEAST_UNSEEN)
    least[:, -1] = LEAST_NULLS if table.is_presence else LEAST_UNSEEN

    is_large = np.abs(gap) > np.maximum(least, z * error)
    is_large[:, :-1] &= ~is_unseen & (not table.is_presence)
    is_large[:, -1] &= gap[:, -1] > 0
    is_learnt = (days[first] - days[0] >= LEARNING_DAYS) & (first >= max(LEARNING_STEPS, judged_from))
    beyond_chance = (np.abs(gap) - CHANCE_ERRORS * error).clip(0)
    for at in np.flatnonzero(is_large.any(axis=1) & is_learnt).tolist():
        remembered = beyond_chance[max(at - length - MEMORY_STEPS, 0) : max(at + 1 - length, 0)]
        # The weather moves some band or other every day, and may reach this one for the first time.
        everyday = np.median(remembered.max(axis=1)) if len(remembered) else 0
        wild = WILDNESS * remembered.max(axis=0, initial=everyday)
        evidence = _likelihood_ratio(now[at], rows[at], usual[at], usual_rows[at])
        evidence *= is_large[at] & (np.abs(gap[at]) > z * error[at] + wild)
        if evidence.max() > z**2 and not (table.has_values and _follows_the_day(sums, at + length)):
            signal = int(evidence.argmax())
            columns = is_unseen[at] if signal == sums.shape[1] else np.arange(sums.shape[1]) == signal
            share, size = usual[at, signal] / usual_rows[at, 0], 2 * max(least[at, signal], wild[signal])
            broken = np.sin((angle(share) + np.clip(gap[at, signal], -size, size)) / 2) ** 2
            return _Alarm(at + length, evidence.max(), first[at], usual_first[at], columns, share, broken)
    return None


def _follows_the_day(sums: Floats, last: int) -> bool:
    """An input with one value a day, such as the month or a holiday, jumps whenever it changes."""
    counts = np.diff(sums[max(last - MEMORY_STEPS, 0) : last + 2], axis=0)
    return bool(((counts > 0).sum(axis=1) == 1).all())


def _rolls_with_the_calendar(counts: Floats) -> bool:
    """As does the month of an accident: two rows of a day mostly agree, though no value is common over the whole."""
    rows = counts.sum(axis=1)
    if not (has_pair := rows >= 2).any():
        return False
    agreement = (counts * (counts - 1)).sum(axis=1)[has_pair] / (rows * (rows - 1))[has_pair]
    return bool(np.median(agreement) > 1 / 2 and counts.sum(axis=0).max() < rows.sum() / 3)


def _likelihood_ratio(count: Floats, rows: Floats, other_count: Floats, other_rows: Floats) -> Floats:
    """The G-test that two shares are equal. For few rows it is far truer than the angle's error."""
    count, other_count = np.minimum(count, rows), np.minimum(other_count, other_rows)  # against rounding
    both = (count + other_count) / (rows + other_rows)
    sides = ((count, rows), (other_count, other_rows))
    return np.asarray(2 * sum(rel_entr(k, n * both) + rel_entr(n - k, n * (1 - both)) for k, n in sides))


def _mending(counts: Floats, alarm: _Alarm) -> tuple[int, int | None]:
    """The first sound step, and the step by which that was sure: a CUSUM of the usual share against a broken one."""
    later = counts[alarm.last + 1 :]
    inside, rows = later[:, alarm.columns].sum(axis=1), later.sum(axis=1)
    usual, broken = np.clip([alarm.usual_share, alarm.least_broken_share], UNSEEN_SHARE, 1 - UNSEEN_SHARE)
    evidence = running(
        inside * np.log(usual / broken) + (rows - inside) * np.log(ratio(1 - usual, 1 - broken))
    )
    sure = np.flatnonzero(evidence - np.minimum.accumulate(evidence) > MENDED_EVIDENCE)
    if not sure.size:
        return len(counts), None
    return alarm.last + 1 + int(evidence[: sure[0]].argmin()), alarm.last + int(sure[0])
