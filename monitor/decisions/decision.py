"""The result of the decision analysis."""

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

    Tables keyed by slice start with all rows. docs/cutoffs.md describes their columns: `cutoffs` and `service`
    hold the fields of a slice, and `points` those of `at`, by `label` (current, recommended, half or at).
    """

    advice: str
    cost_of_keeping: str | None = None  # the sentence of `advice` that prices the current cutoff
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
