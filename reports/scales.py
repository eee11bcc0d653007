"""Scales place values along an axis, and choose the ticks that label it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

Label = Callable[[float], str]

SIDE = 1000
MOST_TICKS = 8


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    logarithmic: bool = False

    def steps(self, values: Iterable[float | None], start: int = 0, end: int = SIDE) -> list[Any]:
        """Whole positions from `start` to `end`, or None. Values beyond the axis rest on its ends."""
        low, high = self.low, self.high
        inside = [at if at is None else low if at < low else high if at > high else at for at in values]
        if self.logarithmic:
            inside, low, high = [at and math.log(at) for at in inside], math.log(low), math.log(high)
        stretch = (end - start) / (high - low)
        # The nudge keeps a value that lies half-way from flipping with the last digits of its sums.
        return [at if at is None else round(start + (at - low) * stretch + 1e-5) for at in inside]


def plain(value: float) -> str:
    """A tick with all its digits and no trailing zeros. Round thousands and millions are shortened."""
    for size, suffix in ((1e12, "tn"), (1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if abs(value) >= max(size, 1e4) and value % (size / 100) == 0:
            return plain(value / size) + suffix
    return f"{value + 0.0:,.13g}".replace("-", "−")


def percentage(value: float) -> str:
    return plain(value * 100) + "%"


def linear(values: Sequence[float], label: Label = plain, most: int = 6) -> Scale:
    """Covers the values in about `most` round steps or fewer, and ends on a tick."""
    low, high = min(values, default=0.0), max(values, default=0.0)
    if high - low <= 1e-12 * max(abs(low), abs(high), 1e-3):
        low, high = (min(low, 0.0), max(high, 0.0)) if abs(low) > 1e-12 else (0.0, 1.0)
    power = math.floor(math.log10((high - low) / most))
    unit = next(unit for unit in (1, 2, 5, 10) if unit * 10.0**power * most >= (high - low) * (1 - 1e-9))
    step = unit * 10.0**power
    return _even(range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1), unit, power, label)


@lru_cache  # most slices' charts have the same few axes
def _even(steps: range, unit: int, power: int, label: Label) -> Scale:
    # Parsing gives 0.3 where multiplying gives 0.30000000000000004.
    ticks = [float(f"{count * unit}e{power}") for count in steps]
    return Scale(ticks[0], ticks[-1], tuple((tick, label(tick)) for tick in ticks))


def tight(values: Sequence[float]) -> Scale:
    """With no ticks and no room to spare, for a chart the size of a word."""
    low, high = min(values), max(values)
    return linear(values) if math.isclose(low, high, abs_tol=1e-12) else Scale(low, high, ())


def logarithmic(values: Sequence[float], label: Label = plain) -> Scale:
    """Covers the positive values, with ticks at 1, 2 and 5 where there is room for them."""
    positive = [value for value in values if value > 0] or [1.0]
    low, high = min(positive), max(positive)
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    ladder = [float(f"{unit}e{power}") for power in powers for unit in (1, 2, 5)]
    high = min(rung for rung in ladder if rung >= high)
    low = max(rung for rung in ladder if rung <= low and rung < high)
    ticks = [rung for rung in ladder if low <= rung <= high]
    if len(ticks) > MOST_TICKS:
        tens = [rung for rung in ladder[::3] if low <= rung <= high]
        ticks = tens[:: math.ceil(len(tens) / MOST_TICKS)]
    return Scale(low, high, tuple((tick, label(tick)) for tick in ticks), logarithmic=True)


def suits_logarithm(values: Sequence[float]) -> bool:
    """Whether a linear axis would crowd half of the values into its first fifth."""
    positive = sorted(value for value in values if value > 0)
    return bool(positive) and positive[(len(positive) - 1) // 2] < positive[-1] / 5
