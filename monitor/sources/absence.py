"""Whether the amounts that are absent from a table are its zeros."""

import math
from dataclasses import dataclass
from typing import Self

import polars as pl

STRAY_ZEROS = 0.1  # to an absent row. A sale and its refund add up to a zero that is listed.
LEAST_ROWS = 12
CLEAR = 4  # standard errors
LOWER = 0.8  # the mean forecast of the absent rows, over that of the others
MANY_ABSENT, FEW_ABSENT = 0.1, 0.01  # of the rows


@dataclass(frozen=True)
class Absence:
    """The rows with no outcome and those with one, and their sums. A square is a sum of squares."""

    absent: float
    known: float
    absent_forecast: float
    known_forecast: float
    forecast_square: float
    outcome: float
    outcome_square: float
    zeros: float = 0

    @classmethod
    def of(cls, forecasts: pl.Series, outcomes: pl.Series) -> Self:
        f, y = forecasts.cast(pl.Float64), outcomes
        sums = f.filter(y.is_null()), f.filter(y.is_not_null()), f**2, y, y**2, y == 0
        return cls(y.null_count(), y.count(), *(float(each.sum()) for each in sums))

    @property
    def means(self) -> tuple[float, float]:
        """Of the forecasts of the absent rows, and of the known."""
        return self.absent_forecast / self.absent, self.known_forecast / self.known

    def is_of_zeros(self, is_biased_by_design: bool) -> bool:
        """Zeros fall where the forecast is low, and without them the other outcomes exceed their forecasts by as
        much as the absent rows were forecast at. Either sign will do if it is strong, and both if they are weak."""
        rows = self.absent + self.known
        if self.known < LEAST_ROWS or self.absent < max(LEAST_ROWS, FEW_ABSENT * rows):
            return False
        if self.zeros > STRAY_ZEROS * self.absent:
            return False
        (theirs, others), mean = self.means, (self.absent_forecast + self.known_forecast) / rows
        variance = max(self.forecast_square / rows - mean**2, 1e-12 * mean**2)
        unexplained = abs(self.outcome - self.known_forecast - self.absent_forecast)
        if others - theirs > CLEAR * math.sqrt(variance * (1 / self.absent + 1 / self.known)):
            is_clear = (
                theirs < LOWER * others or is_biased_by_design or unexplained < self.absent_forecast / 2
            )
            return is_clear and theirs > -1e-9 * others
        is_near_zero = theirs**2 < 4 * (self.outcome_square / self.known - (self.outcome / self.known) ** 2)
        return self.absent > MANY_ABSENT * rows and is_near_zero and unexplained < self.absent_forecast / 3
