"""Cutoffs, money and shares, as the advice writes them."""

import numpy as np

from calibrant.monitor.config import Costs
from calibrant.monitor.decisions.cost_curve import ABOVE_EVERY_SCORE
from calibrant.monitor.decisions.window import MONTH, WEEK, Window
from calibrant.monitor.text import number, significant

PERIODS = {"week": WEEK, "month": MONTH, "quarter": 3 * MONTH, "year": 12 * MONTH}


def cutoff_text(cutoff: float | None) -> str:
    """Every digit, so that the text flags the very rows that the number does."""
    if cutoff is None:
        return "–"
    return (
        "over 1 (no flags)" if cutoff == ABOVE_EVERY_SCORE else np.format_float_positional(cutoff, trim="-")
    )


def rough_cutoff(cutoff: float | None) -> str:
    """For a formula or a fit, which is not priced. Near 1, the digits that matter are those of what is left."""
    if cutoff is None or not 0 <= cutoff <= 1:  # in points
        return cutoff_text(cutoff)
    if cutoff < 0.9:
        return cutoff_text(significant(cutoff, 3))
    return cutoff_text(round(1 - significant(1 - cutoff, 3), 12))


def money(amount: float | None, costs: Costs) -> str:
    """A symbol goes before the figure, and a code or a word after it."""
    if amount is None:
        return "–"
    size, sign = abs(amount), "−" * (amount < 0)
    text = f"{size:.2f}".removesuffix(".00") if 0.1 <= size < 100 else number(size)
    if costs.currency[-1:].isalpha():
        return f"{sign}{text} {costs.currency}"
    return f"{sign}{costs.currency}{text}"


def rough_money(amount: float | None, costs: Costs) -> str:
    """An estimate deserves three figures at most."""
    return money(amount and significant(amount, 3), costs)


def money_rate(per_day: float | None, costs: Costs, window: Window) -> str:
    name, length = period(window)
    return f"{rough_money(per_day and per_day * length, costs)} a {name}"


def period(window: Window) -> tuple[str, float]:
    """The stretch of the calendar that suits the rhythm of the predictions, and its days."""
    fitting = [
        each for each in PERIODS.items() if window.is_batched and round(window.spacing / each[1], 1) >= 1
    ]
    return fitting[-1] if fitting else ("day", 1)


def percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{100 * fraction:.3g}%"


def reviews(a_day: float) -> str:
    return f"{a_day:,.0f}" if a_day >= 1 else number(a_day, 1)
