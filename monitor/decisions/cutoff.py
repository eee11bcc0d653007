"""Which cutoff to use, in every slice. A move must be material, beyond noise, and hold on later days."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from calibrant.monitor.arrays import Flags, Floats, Ints
from calibrant.monitor.decisions.capacity import capacity_floor
from calibrant.monitor.decisions.coverage import within_reach
from calibrant.monitor.decisions.optimum import best_cutoff, evidence
from calibrant.monitor.decisions.tally import Book, ends, pick

MATERIAL = 0.01
# A cutoff of its own makes work, and among many slices one will always look a little better than it is.
MATERIAL_FOR_A_SLICE = 0.05
# High, because the question is asked again every night.
CLEAR_Z = 3.7
# Advice already given stands until it falls below these, so that it does not come and go with the noise.
STILL_MATERIAL = 1 / 4
STILL_CLEAR_Z = 1.0
# Advice once withdrawn rests for a while, unless the saving is this large.
REST = timedelta(30)
URGENT = 0.05


class Reason(StrEnum):
    NO_CURRENT = "no current cutoff is set"
    OVER_CAPACITY = "the current cutoff is over capacity"
    NO_COSTS = "no costs are set"
    HOLDS = "the saving held on later days"
    STANDS = "the saving found earlier still stands"
    IMMATERIAL = "no material saving"
    UNCLEAR = "the saving could be noise"
    UNCHECKED = "nothing could be checked on later days"
    RESTING = f"such advice was withdrawn in the last {REST.days} days"
    FADED = "the saving did not hold on later days"


@dataclass(frozen=True)
class Choice:
    """Columns of the book, one for each slice.

    `start` is the cutoff to beat, whose score is `default`: the current one, or else the formula's.
    `base` is the same, raised to the capacity. `candidate` is the `allowed` one nearest the `best`.
    """

    default: float | None
    start: Ints
    base: Ints
    allowed: Flags
    best: Ints
    candidate: Ints
    chosen: Ints
    later_saving: Floats
    reason: pl.Series
    binds: pl.Series


def choose(book: Book, unobserved: Flags, standing: Flags, resting: bool) -> Choice:
    """With no current cutoff there is nothing to leave, so nothing has to hold on later days."""
    is_new = book.costs.current_cutoff is None
    default = book.formula if is_new else book.costs.current_cutoff
    best = best_cutoff(book.whole) if book.prices else book.position(0)
    start = np.full_like(best, best[0]) if default is None else book.position(default)
    floor = capacity_floor(book, standing[0])
    base = start.clip(floor)
    allowed = within_reach(unobserved, base) & (np.arange(len(book.edges)) >= floor)
    candidate = best.clip(*ends(allowed)) if book.prices else base

    saving, cost = book.whole.saving(base, candidate), pick(book.whole.cost, base)
    z = evidence(book, base, candidate)
    least_share, least_z = bars(len(z))
    material, clear = saving > least_share * cost, z >= least_z

    trial = best_cutoff(book.earlier).clip(*ends(allowed))
    later_saving = book.later.saving(base, trial)
    held = (later_saving > 0) & ((trial > base) == (candidate > base))
    proven = material & clear & (is_new | held) & (saving > resting * URGENT * cost)
    stands = standing & (saving > STILL_MATERIAL * least_share * cost) & (z >= STILL_CLEAR_Z)
    chosen = _in_step(book, np.where(proven | stands, candidate, base), base, allowed)

    reasons = {
        Reason.NO_CURRENT: is_new,
        Reason.OVER_CAPACITY: base != start,
        Reason.NO_COSTS: book.prices is None,
        Reason.HOLDS: proven,
        Reason.STANDS: stands,
        Reason.IMMATERIAL: ~material,
        Reason.UNCLEAR: ~clear,
        Reason.UNCHECKED: book.window.checked_from is None,
        Reason.FADED: ~held,
        Reason.RESTING: True,
    }
    is_capped = ((start < floor) & (chosen == floor)) | ((best < floor) & (candidate == floor))
    limits: dict[str | None, Any] = {"capacity": is_capped, "coverage": candidate != best, "costs": True}
    if book.prices is None:
        limits = {"capacity" if book.costs.capacity else None: np.full(len(best), True)}
    why = _first_true(reasons), _first_true(limits)
    return Choice(default, start, base, allowed, best, candidate, chosen, later_saving, *why)


def _in_step(book: Book, chosen: Ints, base: Ints, allowed: Flags) -> Ints:
    """A slice that should move goes where all rows go, unless its own cutoff clearly beats that one too."""
    if chosen[0] == base[0]:
        return chosen
    advised, (least_share, least_z) = np.full_like(chosen, chosen[0]), bars(len(chosen))
    material = book.whole.saving(advised, chosen) > least_share * pick(book.whole.cost, advised)
    is_apart = material & (evidence(book, advised, chosen) >= least_z)
    may_follow = (chosen != base) & pick(allowed, advised) & (book.whole.saving(base, advised) > 0)
    return np.where(may_follow & ~is_apart, advised, chosen)


def bars(slices: int) -> tuple[Floats, Floats]:
    """The share of the cost to save and the z to reach: for all rows, then for each other slice.

    Those share one allowance of false advice.
    """
    is_all_rows = np.arange(slices) == 0
    shared_z = -ndtri(ndtr(-CLEAR_Z) / max(slices - 1, 1))
    return np.where(is_all_rows, MATERIAL, MATERIAL_FOR_A_SLICE), np.where(is_all_rows, CLEAR_Z, shared_z)


def _first_true(conditions: dict[Any, Any]) -> pl.Series:
    """For each slice, the name of the first condition that it meets."""
    met = np.stack(np.broadcast_arrays(*conditions.values())).argmax(axis=0)
    return pl.Series([name and str(name) for name in conditions], dtype=pl.String).gather(met)
