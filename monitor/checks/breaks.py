"""Sudden breaks in any rate, by day and slice. docs/data-checks.md has the method.

The drift alarm sets days against a frozen reference, and discounts a wild one. A feed is set against its own last
weeks, so that slow movement is no news, and one wild day is the very thing to find.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri, xlogy

from calibrant.monitor.arrays import Flags, Floats, Ints, exact_ratio, ratio, running
from calibrant.monitor.config import Drift
from calibrant.monitor.drift.counts import ALL
from calibrant.monitor.drift.group import BATCH_DAYS, RECOVERY
from calibrant.monitor.drift.scan import WINDOWS
from calibrant.monitor.stats.deviates import largest_jump, normal_score, signed_root
from calibrant.monitor.stats.overdispersion import satterthwaite

BUDGET_SHARE = 0.005  # for all rows of one gauge, and as much for its slices: a tenth holds ten gauges
LONGEST_WINDOW = 21  # steps
NOISE_STEPS = 90
LEAST_NOISE_STEPS = 5
LEAST_RATIO = 1e-6  # keeps a logarithm finite


@dataclass(frozen=True, kw_only=True)
class Gauge:
    """A rate to watch: `observed` ÷ `exposure`, by step and slice. A step without exposure is passed over.

    `days` counts each step from 1970, and `columns` numbers each slice's segment column. All rows come first.
    """

    days: Ints
    columns: Ints
    observed: Floats
    exposure: Floats
    sampling: Literal["poisson", "binomial", "mean"]
    """Of a mean, the exposure is its rows, and its sampling error is learned."""
    bar: float
    """A break takes the rate under this part of the usual; or a mean over its inverse."""
    is_large: Flags
    """By step and slice: may a break be found here?"""
    memory: int = 8
    """The usual rate is that of so many sound steps: of the same weekday, unless they are batches."""
    calm: int = 3
    """The sound days that close a break. One batch does."""
    learns_noise: bool = True
    ceiling: Floats | None = None
    """No more than this is ever expected."""
    squares: Floats | None = None
    """Of the values that a mean is made of."""

    @cached_property
    def wait(self) -> float:
        """The usual days from one step to the next."""
        return float(np.median(np.diff(self.days))) if len(self.days) > 1 else 1

    @property
    def is_batched(self) -> bool:
        return self.wait >= BATCH_DAYS

    def only(self, index: int) -> "Gauge":
        one = np.s_[:, [index]]
        return replace(
            self,
            columns=self.columns[[index]],
            observed=self.observed[one],
            exposure=self.exposure[one],
            is_large=self.is_large[one],
            ceiling=None if self.ceiling is None else self.ceiling[one],
            squares=None if self.squares is None else self.squares[one],
        )

    def rescaled(self, by: Floats) -> "Gauge":
        squares = None if self.squares is None else self.squares * by**2
        return replace(self, observed=self.observed * by, squares=squares)

    def expected(self, is_sound: Flags) -> Floats:
        """By step and slice, from the sound steps before each. Zero where there are none."""
        rate = exact_ratio(*self._usual(is_sound))
        return (
            rate * self.exposure if self.ceiling is None else np.minimum(rate * self.exposure, self.ceiling)
        )

    def _usual(self, is_sound: Flags) -> Floats:
        """What was observed, and the exposure, on the steps that give each step its usual rate."""
        sums, is_sound = np.zeros((2, *self.observed.shape)), is_sound & (self.exposure > 0)
        for steps in [np.s_[:]] if self.is_batched else [self.days % 7 == weekday for weekday in range(7)]:
            sums[:, steps] = trailing(
                is_sound[steps], self.memory, self.observed[steps], self.exposure[steps]
            )
        return sums

    @cached_property
    def effective_exposure(self) -> Floats:
        """A mean is set against a usual one that has its own sampling error: 1 ÷ (1 ÷ rows + 1 ÷ usual rows)."""
        if self.sampling != "mean":
            return self.exposure
        _, usual = self._usual(np.ones(1, bool))
        return exact_ratio(self.exposure * usual, self.exposure + usual)

    def expected_before(self, step: int) -> Floats:
        """As `expected`, with nothing learned from this step on."""
        return self.expected(np.arange(len(self.days))[:, None] < step)


@dataclass(frozen=True, kw_only=True)
class Break:
    """In steps. `ended` is the last one affected so far. The arrays are by step, and `expected` as before the break.

    If it `is_accepted`, it closed because the new rate became the usual one.
    """

    slice: int
    started: int
    opened: int
    ended: int
    closed: int | None
    observed: Floats
    expected: Floats
    is_accepted: bool = False

    @cached_property
    def steps(self) -> Ints:
        """Those that it affects."""
        return self.started + np.flatnonzero(self.expected[self.started : self.ended + 1] > 0)

    @property
    def ratio(self) -> float:
        return float(self.observed[self.steps].sum() / self.expected[self.steps].sum())

    def steps_under(self, bar: float) -> int:
        return int((self.observed[self.steps] < bar * self.expected[self.steps]).sum())


Acceptance = Callable[[Break], int | None]
"""The step on which a break's rate is to become the usual one, if any."""


def find_breaks(gauge: Gauge, settings: Drift, accept: Acceptance = lambda _: None) -> list[Break]:
    """One for each cause, in order of opening. Each is decided on the step that it opens, from what was known then."""
    if len(gauge.days) < 2:
        return []
    expected = gauge.expected(gauge.exposure > 0)
    # Bonferroni's rule, as in the scan. The budget is spent by the calendar.
    chance = settings.false_alarms_per_year * BUDGET_SHARE * min(gauge.wait, 31) / 365
    thresholds = -ndtri(chance / np.where(gauge.columns == ALL, 1, max(len(gauge.columns) - 1, 1)))
    breaks: list[Break] = []
    for index in np.flatnonzero(_alarms(gauge, expected, expected > 0, thresholds).any(axis=0)).tolist():
        found, expected[:, [index]] = _breaks_of_slice(gauge.only(index), index, thresholds[[index]], accept)
        breaks += found
    roots = (each for each in breaks if not _is_explained(gauge, expected, each, breaks))
    return sorted(roots, key=lambda each: each.opened)


def is_judged(gauge: Gauge) -> Flags:
    """By step: could a break in all rows have been found on it?"""
    has_usual = gauge.only(ALL).expected(np.ones(1, bool))[:, 0] > 0
    return np.asarray(has_usual & (has_usual.cumsum() > LEAST_NOISE_STEPS))


def trailing(counts: Flags, length: int, *values: Floats) -> list[Floats]:
    """For each step: the sums of these values over the last `length` steps before it that count."""
    order, rank = np.argsort(~counts, axis=0, kind="stable"), counts.cumsum(axis=0) - counts
    column, oldest = np.arange(counts.shape[1]), np.maximum(rank - length, 0)
    packed = (running(each[order, column]) for each in values)
    return [sums[rank, column] - sums[oldest, column] for sums in packed]


def _alarms(gauge: Gauge, expected: Floats, is_sound: Flags, thresholds: Floats) -> Ints:
    """By last step and slice: the length of the shortest sound window that is past the bar beyond doubt, or 0."""
    is_sound = is_sound & (expected > 0)
    sums = running(np.stack([gauge.observed, expected, gauge.effective_exposure]) * is_sound, axis=1)
    lengths = np.zeros(expected.shape, int)
    for length in (each for each in reversed(WINDOWS) if each <= LONGEST_WINDOW):
        window = sums[:, 1:] - sums[:, np.maximum(np.arange(len(expected)) + 1 - length, 0)]
        seen, due, _ = window
        is_past = (seen < gauge.bar * due) | ((gauge.sampling == "mean") & (seen * gauge.bar > due))
        is_past &= is_sound & gauge.is_large
        if gauge.sampling == "poisson":  # noise can only weaken the evidence of the counts themselves
            is_past &= 2 * _deviance(seen, gauge.bar**0.5 * due) > thresholds**2
        if gauge.squares is not None and is_past.any():
            halfway = np.where(seen < due, gauge.bar**0.5, gauge.bar**-0.5) * due
            is_past &= 2 * _deviance(seen, halfway) > thresholds**2 * _dispersion(gauge, is_sound, length)
        # Most slices never come this far, and are spared the test.
        if (some := is_past.any(axis=0)).any():
            z = _z(gauge, window[..., some], is_sound[:, some], length)
            lengths[:, some] = np.where(is_past[:, some] & (z > thresholds[some]), length, lengths[:, some])
    return lengths


def _dispersion(gauge: Gauge, is_sound: Flags, length: int) -> Floats:
    """Variance ÷ mean of the values in each window, or in the steps before it if that is more.

    A sum that rests on a few large values is as unsure as a count of so few, and this is the size of one.
    """
    assert gauge.squares is not None
    values = np.stack([gauge.exposure, gauge.observed, gauge.squares]) * is_sound
    first = np.maximum(np.arange(len(is_sound)) + 1 - length, 0)
    sums, before = running(values, axis=1), np.stack(trailing(is_sound, NOISE_STEPS, *values))
    both = sums[:, 1:] - sums[:, first], before[:, first]
    return np.maximum(
        *(exact_ratio(squares, total) - exact_ratio(total, rows) for rows, total, squares in both)
    )


def _z(gauge: Gauge, window: Floats, is_sound: Flags, length: int) -> Floats:
    """How surely each window lies beyond halfway to the bar: t = (|log ratio| − half) ÷ √(sampling variance + τ).

    τ is what the log ratios of earlier windows of this length varied by, beyond their sampling variance.
    """
    seen, due, exposure = window
    half = gauge.bar**0.5
    if gauge.sampling == "mean":
        # In logarithms, a day of zeros would be infinitely sure in however wild a feed. So a fall is in square roots.
        size = exact_ratio(seen, due)
        change = np.where(size < 1, 2 * (np.sqrt(size) - 1), np.log(size.clip(1)))
        beyond, sampling, chance = np.abs(change) + np.log(half), np.zeros_like(due), np.zeros_like(due)
    else:
        change, beyond = np.log((seen + 0.5) / (due + 0.5)), np.log((half * due + 0.5) / (seen + 0.5))
        rate = ratio(due, exposure) * (gauge.sampling == "binomial")
        variance = half * due * (1 - half * rate)
        excess = ratio(seen - half * due, variance)
        root = signed_root(excess, largest_jump(excess, 1 - 2 * half * rate) if rate.any() else 1 + rate)
        # The variance that gives the log ratio the tail of the likelihood root
        sampling, chance = ratio(beyond**2, root**2 * variance), (1 - rate) / (due + 0.5)
    if not gauge.learns_noise:
        return ratio(beyond, np.sqrt(sampling))

    earlier = trailing(is_sound, NOISE_STEPS, np.ones_like(due), change**2 - chance, change**2 * exposure)
    count, scatter, per_row = np.stack(earlier)[:, np.maximum(np.arange(len(due)) + 1 - length, 0)]
    if gauge.sampling == "mean":
        # On a day with few rows, all the scatter so far may have been sampling error.
        scatter = np.maximum(scatter, ratio(per_row, exposure))
    noise = ratio(scatter.clip(0), count) + LEAST_RATIO
    degrees = satterthwaite(np.maximum(count / length, 1), noise / (sampling + noise))
    return np.where(count >= LEAST_NOISE_STEPS, normal_score(beyond / np.sqrt(sampling + noise), degrees), 0)


def _breaks_of_slice(
    gauge: Gauge, index: int, threshold: Floats, accept: Acceptance
) -> tuple[list[Break], Floats]:
    """Follow the first alarm to its end, keep its steps out of what is usual, and look again after it."""
    steps = np.arange(len(gauge.days))[:, None]
    breaks: list[Break] = []
    is_sound, resumed = steps >= 0, 0
    expected = gauge.expected(is_sound)
    while (alarms := _alarms(gauge, expected, is_sound, threshold)[:, 0] * (steps[:, 0] >= resumed)).any():
        opened = int(np.flatnonzero(alarms)[0])
        started = _onset(gauge, expected[:, 0], resumed, opened, alarms[opened])
        frozen = gauge.expected(is_sound & (steps < started))
        frozen = np.where((steps >= started) & (frozen > 0), frozen, expected * (steps <= opened))
        ended, closed = _end(gauge, frozen[:, 0], started, opened)
        found = Break(
            slice=index,
            started=started,
            opened=opened,
            ended=ended,
            closed=closed,
            observed=gauge.observed[:, 0],
            expected=frozen[:, 0],
        )
        if (accepted := accept(found)) is not None and accepted <= ended:
            accepted = max(accepted, opened)
            found = replace(found, ended=accepted, closed=accepted, is_accepted=True)
            gauge = gauge.rescaled(np.where(steps < started, found.ratio, 1))
        breaks.append(found)
        resumed = len(steps) if found.closed is None else found.ended + 1
        is_sound = is_sound & ((steps < started) | (steps >= resumed))
        expected = np.where(steps < resumed, frozen, gauge.expected(is_sound))
    return breaks, expected


def _halfway(gauge: Gauge, size: float) -> float:
    """The ratio that parts broken steps from sound ones: halfway to the break's `size`, and at most the bar."""
    bar = -np.log(gauge.bar)
    return float(np.exp(np.sign(np.log(size)) * np.clip(abs(np.log(size)) / 2, bar / 2, bar)))


def _onset(gauge: Gauge, expected: Floats, earliest: int, opened: int, length: int) -> int:
    """The start of the run that lies furthest past halfway. It may be before the window that raised the alarm."""
    steps = np.arange(opened, max(opened - max(3 * length, LONGEST_WINDOW), earliest - 1), -1)
    steps = steps[expected[steps] > 0]
    seen, due, in_window = gauge.observed[steps, 0], expected[steps], steps > opened - length
    size = max(seen[in_window].sum() / due[in_window].sum(), LEAST_RATIO)
    return int(steps[np.cumsum(np.sign(size - 1) * (seen - due * _halfway(gauge, size))).argmax()])


def _end(gauge: Gauge, expected: Floats, started: int, opened: int) -> tuple[int, int | None]:
    """The last step affected, and the step on which the break closes: Page's CUSUM about the halfway rate."""
    steps = started + np.flatnonzero(expected[started:] > 0)
    seen, due, so_far = gauge.observed[steps, 0], expected[steps], steps <= opened
    if gauge.sampling == "mean":  # each row then weighs as one count
        seen, due = gauge.exposure[steps, 0] * seen / due, gauge.exposure[steps, 0]
    size = max(seen[so_far].sum() / due[so_far].sum(), LEAST_RATIO)
    harm = np.sign(size - 1) * (seen - due * _halfway(gauge, size))
    total, places = np.cumsum(harm * ~so_far), np.arange(len(steps))
    ended = np.maximum.accumulate(places * (total == np.maximum.accumulate(total)))
    # The log likelihood ratio of the usual rate against the broken one, since then
    evidence = np.cumsum(due * (size - 1) - seen * np.log(size))
    is_sure = (evidence - evidence[ended] > RECOVERY) | (places - ended >= LONGEST_WINDOW)
    is_over = is_sure & (harm < 0) & (places - ended >= (1 if gauge.is_batched else gauge.calm))
    if not is_over.any():
        return int(steps[ended[-1]]), None
    return int(steps[ended[is_over.argmax()]]), int(steps[is_over.argmax()])


def _is_explained(gauge: Gauge, expected: Floats, one: Break, breaks: list[Break]) -> bool:
    """All rows, or a broken slice of another column, fit its days better: those that opened it, and all of them."""
    rivals, expected = {ALL}, expected.copy()
    for other in breaks:
        # One that was accepted has not ended: it still explains what began with it, though that took longer to see.
        is_lasting = other.is_accepted and abs(one.started - other.started) <= LONGEST_WINDOW
        if other.opened <= one.opened and (one.opened <= other.ended or is_lasting):
            rivals.add(other.slice)
            if is_lasting:
                expected[:, other.slice] = other.expected
    is_rival = np.isin(np.arange(len(gauge.columns)), list(rivals)) & (
        gauge.columns != gauge.columns[one.slice]
    )
    for steps in (one.steps[one.steps <= one.opened], one.steps):
        seen, due = (gauge.observed[steps] * (expected[steps] > 0)).sum(axis=0), expected[steps].sum(axis=0)
        # Of two that hold the same rows, the first is named.
        fit = _deviance(seen, due) * (1 - 1e-9 * np.arange(len(due)))
        is_rival &= (fit > fit[one.slice]) & ((seen > due) == (seen > due)[one.slice])
    return bool(is_rival.any())


def _deviance(seen: Floats, due: Floats) -> Floats:
    """Half of Poisson's."""
    return np.asarray(xlogy(seen, exact_ratio(seen, due)) - seen + due)
