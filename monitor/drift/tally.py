"""Observed against expected, in a form that adds over days, and its reading as a change in odds."""

import numpy as np

from calibrant.monitor.arrays import TINY, Floats, ratio

Tally = Floats
"""Four arrays, stacked: the gap (observed − expected), its weight (how far a unit of change moves it), its
variance and its third cumulant. For counts of events the weight and the variance are both Σnq(1 − q)."""


def contrast(one: Tally, other: Tally) -> Tally:
    """How far one side has moved beyond the other on the same day. A shock that they share cancels."""
    own = ratio(one[1], one[1] + other[1])
    rest = ratio(other[1], one[1] + other[1])
    own2, rest2 = own * own, rest * rest
    return np.stack(
        [
            rest * one[0] - own * other[0],
            rest * one[1],
            rest2 * one[2] + own2 * other[2],
            rest2 * rest * one[3] - own2 * own * other[3],
        ]
    )


def odds_of(excess: Floats, skew: Floats) -> Floats:
    """The factor on the odds that gives this gap per unit of weight."""
    rate = (1 - skew) / 2
    return np.asarray(np.maximum(1 + (1 - rate) * excess, 0.02) / np.maximum(1 - rate * excess, 0.02))


def at_odds(tally: Tally, odds: Floats) -> Tally:
    """Counts against a baseline moved by these odds, so that a change which two sides share cancels."""
    gap, weight, _, skew = tally
    rate = (1 - ratio(skew, weight)) / 2
    damping = 1 / (1 + rate * (odds - 1))
    moved = weight * odds * damping**2
    lean = 1 - 2 * rate * odds * damping
    return np.stack([gap - weight * (odds - 1) * damping, moved, moved, moved * lean])


def _stretch(excess: Floats, skew: Floats) -> Floats:
    """Observed ÷ expected − 1, for rare events. It is kept off 0 and −1, where the formulas below divide."""
    stretch = np.maximum(skew * excess, -0.99)
    return np.where(np.abs(stretch) < 1e-4, 1e-4, stretch)


def log_odds(excess: Floats, skew: Floats) -> Floats:
    """The change that gives this gap per unit of weight: log(observed ÷ expected) when events are rare."""
    stretch = _stretch(excess, skew)
    return excess * np.log1p(stretch) / stretch


def signed_root(excess: Floats, skew: Floats) -> Floats:
    """The excess on the scale where its sampling error is normal: the root of the likelihood ratio."""
    stretch = _stretch(excess, skew)
    return excess * np.sqrt(2 * ((1 + stretch) * np.log1p(stretch) - stretch)) / np.abs(stretch)


def jump(excess: Floats, skew: Floats) -> Floats:
    """The most that one row can move a gap in this direction. As a skew, it bounds the tail (Bennett, 1962)."""
    return np.asarray((np.sign(excess) + skew) / 2)


def nearer_zero(values: Floats, by: Floats | float) -> Floats:
    return np.asarray(np.sign(values) * np.maximum(np.abs(values) - by, 0))


def normal_score(t: Floats, freedom: Floats | float) -> Floats:
    """The normal deviate as rare as this value of Student's t (Wallace, 1959)."""
    return np.asarray(np.sign(t) * np.sqrt(freedom * np.log1p(t * t / freedom)))


def material(z: Floats, change: Floats, tolerance: float) -> Floats:
    """What is left of z after allowing for the tolerance: nothing at or below it, nearly all far above."""
    left = np.sqrt(np.maximum(1 - (tolerance**2 / np.maximum(change * change, TINY)) ** 2, 0))
    return np.where(z * change > 0, np.abs(z) * left, 0)
