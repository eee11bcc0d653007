"""How well each day's predictions rank its outcomes, from 0 for not at all to 1, whatever their calibration."""

from dataclasses import dataclass

import numpy as np

from calibrant.monitor.arrays import Floats, ratio
from calibrant.monitor.drift.findings import Quantity
from calibrant.monitor.drift.watch import Watch

ROUNDING = 1e-10  # a variance that is a smaller part of the mean square is none


@dataclass(frozen=True)
class Skill:
    """By step and slice. The skill of some days is their `total` ÷ their `weight`.

    `variance` is that of the total if the predictions say nothing. It is at most `weight` × `unit`².
    """

    quantity: Quantity
    total: Floats
    weight: Floats
    variance: Floats
    unit: float


def gini(watch: Watch) -> Skill:
    """2 AUC − 1, from the Mann–Whitney sum of the events' ranks. Within a bin, scores are taken to be evenly spread.

    Ranks are those in the population, which is the rows themselves unless they were sampled by outcome.
    """
    counts = watch.counts
    n, events, predicted = counts.n, counts.sums["events"], counts.sums["predicted"]
    day = counts.step * len(counts.slices) + counts.slice
    # A slice's cells of one day lie together, in order of bin.
    mass = counts.sums.get("population", n)
    before, is_first = mass.cumsum() - mass, np.diff(day, prepend=-1) != 0
    before -= np.maximum.accumulate(before * is_first)
    population = counts.per_day(mass)
    whole = population.ravel()[day]
    middle, width = (before + mass / 2) / whole - 0.5, mass / whole

    mean, squares = predicted / n, counts.sums["squares"] / n
    varies = squares - mean * mean > ROUNDING * squares
    deviation = np.sqrt(np.where(varies, squares - mean * mean, np.inf))
    even = width * np.sqrt((1 - 1 / (n * n)) / 12) * varies  # the sd of the ranks in a bin
    within = (counts.sums["of_events"] - events * mean) / deviation * even

    seen = counts.per_day(events)
    weight = ratio(seen * (counts.rows - seen), counts.rows)
    spread = ratio(counts.per_day(width * (middle * middle + even * even)) * counts.rows, counts.rows - 1)
    # The sum grows with the share of the population that has no event, and its weight with that of the rows.
    scale = ratio((counts.rows - seen) * population, (population - seen) * counts.rows)
    total = 2 * counts.per_day(events * middle + within) * scale
    return Skill(Quantity.GINI, total, weight, 4 * weight * spread, 3**-0.5)


def anomaly_correlation(watch: Watch) -> Skill:
    """The correlation of forecasts and outcomes, each taken about the baseline: its slice's mean in the reference."""
    sums, rows = watch.counts.daily, watch.counts.rows
    is_reference = np.arange(watch.steps)[:, None] < watch.ready
    weight = sums["weight"]
    mean = {
        name: ratio((sums[name] * is_reference).sum(axis=0), (weight * is_reference).sum(axis=0))
        for name in "fy"
    }

    def product(one: str, other: str) -> Floats:
        centring = mean[one] * sums[other] + mean[other] * sums[one] - weight * mean[one] * mean[other]
        return np.asarray(sums[one + other] - centring)

    forecasts, outcomes = (
        np.where(product(x, x) > ROUNDING * sums[x + x], product(x, x), np.inf) for x in "fy"
    )
    # A day whose outcomes are all at the baseline says nothing, but one whose forecasts are has no skill.
    counted = rows * np.isfinite(outcomes)
    correlation = product("f", "y") / np.sqrt(forecasts) / np.sqrt(outcomes)
    return Skill(Quantity.CORRELATION, counted * correlation, counted, counted * np.isfinite(forecasts), 1)
