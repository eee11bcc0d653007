"""The few array helpers that metrics, drift and decisions share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

TINY = 1e-12
CLIP = 1e-9  # how near a probability may come to 0 or 1


def ratio(top: Any, bottom: Any) -> Floats:
    """Zero where there is nothing to divide by but rounding error. For counts, whose scale is known."""
    return np.asarray(top / np.where(np.abs(bottom) > TINY, bottom, np.inf))


def exact_ratio(top: Floats, bottom: Floats) -> Floats:
    """Zero only where the divisor is. For weights and amounts, which may be on any scale."""
    return np.divide(top, bottom, out=np.zeros(np.shape(bottom)), where=bottom != 0)


def share(part: Floats | float, whole: Floats | float) -> Floats:
    """NaN where there is no whole."""
    return part / np.where(np.greater(whole, 0), whole, np.nan)


def running(values: Floats, axis: int = 0) -> Floats:
    """Sums before each position, so that steps a to b add up to `sums[b + 1] − sums[a]`."""
    return np.cumulative_sum(values, axis=axis, include_initial=True)


def sum_by(keys: Ints, values: Floats, *shape: int) -> Floats:
    return np.bincount(keys, values, int(np.prod(shape))).astype(float, copy=False).reshape(shape)


def logit(p: Floats, clip: float = CLIP) -> Floats:
    """Finite at 0 and 1."""
    p = np.clip(p, clip, 1 - clip)
    return np.log(p / (1 - p))
