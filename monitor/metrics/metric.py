"""What a metric is, and the kinds of interval it can carry."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import numpy as np

from calibrant.monitor.metrics.groups import Floats, Mask, ratio

Z = 1.959963984540054  # every interval is at 95%

T_contra = TypeVar("T_contra", contravariant=True)
Interval = tuple[Floats, Floats]


@dataclass(frozen=True)
class Gap(Generic[T_contra]):
    """Why a figure can be undefined, and in which groups it is."""

    reason: str
    applies: Callable[[T_contra], Mask | bool]


@dataclass(frozen=True)
class Metric(Generic[T_contra]):
    """Formulas over a model's `Totals`, which hold a figure for each slice and period."""

    label: str
    value: Callable[[T_contra], Floats]
    better: Literal["lower", "higher"] | None = None
    gaps: tuple[Gap[T_contra], ...] = ()
    interval: Callable[[T_contra], Interval] | None = None
    estimate: bool = False
    """From the store it rests on bins, not on exact sums."""
    counts_rows: bool = False
    always_bounded: bool = False
    """Its interval holds however few the events."""


def margin(variance: Floats, rows: Floats) -> Floats:
    """Half an interval. The series is Student's t for the effective `rows`, less their degree of freedom."""
    freedom = rows - 1
    t = Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
    return np.asarray(t * np.sqrt(variance.clip(0) * rows / freedom))


def symmetric(value: Floats, variance: Floats, rows: Floats) -> Interval:
    half = margin(variance, rows)
    return value - half, value + half


def positive(value: Floats, variance: Floats, rows: Floats) -> Interval:
    """Symmetric in the logarithm, as suits a mean of skewed losses."""
    factor = np.exp(ratio(margin(variance, rows), value))
    return value / factor, value * factor


def wilson(share: Floats, variance: Floats, rows: Floats) -> Interval:
    """Wilson's interval for the number of trials that would give this variance, or `rows` at 0 and 1."""
    spread = (share * (1 - share)).clip(0)
    pull = Z**2 / np.where((spread > 1e-14) & (variance > 0), spread / variance, rows)
    centre, half = (share + pull / 2) / (1 + pull), np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
    return np.minimum(centre - half, share).clip(0), np.maximum(centre + half, share).clip(0, 1)
