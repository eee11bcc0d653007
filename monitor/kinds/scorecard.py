"""A scorecard's scaling, between its points and the probabilities that the rest of the monitor works in.

High scores are good. A cutoff flags the scores under it, and a score on the edge of two bands is in the higher.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from calibrant.monitor.text import significant

# Edges lie this many points under their score, so that no rounding can put that score on the wrong side.
MARGIN = 1e-7
POSSIBLE_ODDS = 1e-6, 1e9  # a score beyond these is a code, such as 0 or 9999 for "no file"
CUTOFF_ODDS = 1e-2, 1e5  # where a cutoff can be advised


class Scaling:
    """At `score` the odds are `odds` good to 1 bad, and `double` points more doubles them."""

    score: float
    odds: float
    double: float

    def at_odds(self, odds: float) -> float:
        return self.score + self.double * math.log2(odds / self.odds)

    @property
    def possible(self) -> tuple[float, float]:
        return math.floor(self.at_odds(POSSIBLE_ODDS[0])), math.ceil(self.at_odds(POSSIBLE_ODDS[1]))

    def probability(self, points: Any) -> Any:
        """Of a number or a series."""
        return 1 / (1 + self.odds * 2 ** ((points - self.score) / self.double))

    def probability_sql(self, points: str) -> str:
        """In standard SQL. Null for a score that is not `possible`."""
        low, high = self.possible
        probability = f"1 / (1 + {self.odds!r} * POWER(2, ({points} - ({self.score!r})) / {self.double!r}))"
        return f"(CASE WHEN {points} BETWEEN {low} AND {high} THEN {probability} END)"

    def edge(self, points: float) -> float:
        """The probability that the scores under `points` reach, and no others. Rounded, to be one on any machine."""
        low, high = self.possible
        if not low <= points <= high:
            raise ValueError(
                f"has {points:g} where points are due, and this scale runs from {low:.0f} to {high:.0f}. "
                "Write bands and cutoffs in points"
            )
        return significant(self.probability(points - MARGIN), 14)

    def of(self, edge: float) -> float | None:
        """The inverse of `edge`. None at 0 and 1, which no score reaches."""
        return round(self.at_odds((1 - edge) / edge), 4) + 0.0 if 0 < edge < 1 else None

    @cached_property
    def round_edges(self) -> tuple[float, ...]:
        """Rising, one for each whole point; or for each tenth or ten, where a point is very large or small."""
        step = 10.0 ** math.floor(math.log10(self.double / 10))
        low, high = (round(self.at_odds(odds) / step) for odds in CUTOFF_ODDS)
        return tuple(self.edge(round(count * step, 4)) for count in range(high, low - 1, -1))

    def rounded(self, edges: Sequence[float]) -> tuple[float, ...]:
        """The nearest of the `round_edges` to each."""
        return tuple(sorted({min(self.round_edges, key=lambda near: abs(near - edge)) for edge in edges}))
