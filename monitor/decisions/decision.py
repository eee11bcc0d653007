"""The result of the decision analysis. docs/cutoffs.md describes every column."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from calibrant.monitor.decisions.recalibration import Recalibration
from calibrant.monitor.decisions.window import Window
from calibrant.monitor.incident import Incident


@dataclass(frozen=True)
class Question:
    """Days to analyse in place of the recent ones, and cutoffs to price beside the usual ones."""

    first: date | None = None
    last: date | None = None
    at: tuple[float, ...] = ()
    recalibrate: bool = True


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What to do with a model's scores. A part is None when the model or its settings have no use for it.

    Costs and savings are totals over `window`. Tables keyed by slice start with the row for all rows.

    `cutoffs`, by slice: `n`, `events`, `formula`, `corrected`, `empirical`, `current`, `recommended`,
        `change`, `reason`, `binds`, `saving`, `saving_low`, `saving_high`, `saving_per_day`, `candidate`,
        `candidate_saving`, `later_saving`, `near_low`, `near_high`.
    `points`, by slice and `label` (current, recommended, half, at): `cutoff`, `cutoff_used`,
        `true_positives`, `false_positives`, `false_negatives`, `true_negatives`, `precision`, `recall`,
        `flag_rate`, `cost`, and whether the scores on the way there were `observed`.
    `curve`, by slice and `cutoff`: `cost`, `flag_rate`, `observed`.
    `sensitivity`, by `factor` on the cost of a miss: `formula`, `cutoff`, and whether that is `limited`.
    `coverage`, by score band from `low` to `high`: `rows`, `with_outcome`, `coverage`, `observed`.
    `capacity`, by `band` of reviews, the first being today's: `cutoff`, `reviews_per_day`,
        `total_per_day`, `precision`, `recall`, `break_even`, `return_per_review`, `worthwhile`.
    `service`, by slice of a numeric model: `n`, `critical_ratio`, `service_level`, `adjustment`, `change`,
        `cost`, `saving`, `saving_per_day`, `later_saving`.
    """

    advice: str
    window: Window | None = None
    incidents: tuple[Incident, ...] = ()
    cutoffs: pl.DataFrame | None = None
    points: pl.DataFrame | None = None
    curve: pl.DataFrame | None = None
    sensitivity: pl.DataFrame | None = None
    coverage: pl.DataFrame | None = None
    coverage_advice: str | None = None
    capacity: pl.DataFrame | None = None
    capacity_advice: str | None = None
    service: pl.DataFrame | None = None
    recalibration: Recalibration | None = None
