"""Scales place values between 0 and 1 along an axis, and choose the ticks that label it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

Label = Callable[[float], str]

MOST_TICKS = 8


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    logarithmic: bool = False

    def place(self, value: float) -> float:
        return self.steps([value], 0, 1000)[0] / 1000

    def steps(self, values: Sequence[float], start: int, end: int) -> list[int]:
        """Whole positions from `start` to `end`. Values beyond the axis, such as a logarithm's 0, rest on it."""
        low, high = self.low, self.high
        values = [low if value < low else high if value > high else value for value in values]
        if self.logarithmic:
            values, low, high = [math.log(value) for value in values], math.log(low), math.log(high)
        stretch = (end - start) / (high - low)
        # The nudge keeps a value that lies half-way from flipping with the last digits of its sums.
        return [round(start + (value - low) * stretch + 1e-5) for value in values]


def plain(value: float) -> str:
    """A tick with all its digits and no trailing zeros. Round thousands and millions are shortened."""
    for size, suffix in ((1e12, "tn"), (1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if abs(value) >= max(size, 1e4) and value % (size / 100) == 0:
            return plain(value / size) + suffix
    return f"{value + 0.0:,.13g}".replace("-", "−")


def percentage(value: float) -> str:
    return plain(value * 100) + "%"


def linear(
    values: Sequence[float], label: Label = plain, most: int = 6, include: Sequence[float] = ()
) -> Scale:
    """Covers the values, and any to `include`, in about `most` round steps or fewer, and ends on a tick."""
    low, high = min([*values, *include], default=0.0), max([*values, *include], default=0.0)
    if high - low <= 1e-12 * max(abs(low), abs(high), 1e-3):
        low, high = (min(low, 0.0), max(high, 0.0)) if abs(low) > 1e-12 else (0.0, 1.0)
    power = math.floor(math.log10((high - low) / most))
    unit = next(unit for unit in (1, 2, 5, 10) if unit * 10.0**power * most >= (high - low) * (1 - 1e-9))
    step = unit * 10.0**power
    steps = range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)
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


def calendar(first: date, last: date) -> Scale:
    """Days are placed by their ordinal and are one unit wide. Ticks fall on days, months or years."""
    low, high = first.toordinal(), last.toordinal() + 1
    return Scale(low, high, tuple(_day_ticks(low, high) if high - low < 92 else _month_ticks(first, last)))


def _day_ticks(low: int, high: int) -> list[tuple[float, str]]:
    step = next(step for step in (1, 2, 7, 14) if high - low <= step * MOST_TICKS)
    days = [date.fromordinal(day) for day in range(low, high) if (day - 1) % step == 0]  # 1 is a Monday
    return [(day.toordinal() + 0.5, f"{day.day} {day:%b}") for day in days]


def _month_ticks(first: date, last: date) -> list[tuple[float, str]]:
    months = range(first.year * 12 + first.month - (first.day == 1), last.year * 12 + last.month)
    steps = (1, 2, 3, 6, *(12 * unit * 10**power for power in range(4) for unit in (1, 2, 5)))
    step = next(step for step in steps if len(months) <= step * MOST_TICKS)
    days = [date(month // 12, month % 12 + 1, 1) for month in months if month % step == 0]
    return [(day.toordinal(), _month_label(day, step, day == days[0])) for day in days]


def _month_label(day: date, step: int, is_first: bool) -> str:
    if step >= 12:
        return str(day.year)
    return f"{day:%b} {day.year}" if is_first or day.month == 1 else f"{day:%b}"
