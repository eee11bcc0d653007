"""What every stage of the alarm is given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibrant.monitor.arrays import Flags, Floats, Ints, ratio
from calibrant.monitor.config import Drift
from calibrant.monitor.drift.corrections import CORRECTIONS, Corrections
from calibrant.monitor.drift.counts import ALL, Counts
from calibrant.monitor.history import REFERENCE_DATA_DAYS

LATE_REFERENCE_DAYS = 28  # with rows, for a slice that the reference hardly saw


@dataclass(frozen=True)
class Watch:
    """The first `reference` steps of the `counts` are the reference: more than there are, if it is not over.

    `overlap` is the number of steps on which one event is counted.
    """

    counts: Counts
    reference: int
    settings: Drift
    overlap: float = 1
    corrections: Corrections = CORRECTIONS
    learns_newcomers: bool = True
    leads: Floats | None = None
    """By slice: the forecasts that share each outcome, if there are several."""

    @property
    def steps(self) -> int:
        return len(self.counts.days)

    @property
    def rows_to_an_outcome(self) -> Floats:
        return np.ones(len(self.counts.slices)) if self.leads is None else self.leads

    @property
    def tolerance(self) -> float:
        """In log odds."""
        return float(np.log(self.settings.tolerance))

    @cached_property
    def ready(self) -> Ints:
        """By slice: the first step after its own reference. Past the last step while it is still learning."""
        seen = np.cumsum(self.counts.rows > 0, axis=0)
        late = (seen < min(self.reference, LATE_REFERENCE_DAYS)).sum(axis=0) + 1
        is_late = (seen[min(self.reference, self.steps) - 1] < REFERENCE_DATA_DAYS) & self.learns_newcomers
        return np.where(is_late, late, self.reference)

    @cached_property
    def is_settled(self) -> Flags:
        """By step and slice: false while a slice that came late is still learning its baseline."""
        return np.arange(self.steps)[:, None] >= np.where(self.ready > self.ready[ALL], self.ready, 0)

    @cached_property
    def is_alone(self) -> Flags:
        """By slice: did it have its days of the reference mostly to itself, as a sport has its season?"""
        rows = self.counts.rows[: self.reference]
        total = rows.sum(axis=0)
        # The share of other rows beside each of its own, and what that would be if all days were mixed alike
        beside = ratio((rows * (1 - ratio(rows, rows[:, [ALL]]))).sum(axis=0), total)
        mixed = 1 - total / total[ALL]
        days = (rows > 0).sum(axis=0)
        is_measured = (days >= REFERENCE_DATA_DAYS) & (total >= self.corrections.lone_rows * days)
        is_alone = is_measured & (beside < mixed * self.corrections.lone_share)
        is_alone[ALL] = True
        return np.asarray(is_alone)
