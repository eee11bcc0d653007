"""Where the cases that were scored at the start of the period stood at its end."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from polars import col
from scipy.special import ndtr

from calibrant.monitor.arrays import Floats, sum_by
from calibrant.monitor.edges import bin_index
from calibrant.monitor.pack.scope import Missing, Scope
from calibrant.monitor.sources.repeats import IDS
from calibrant.monitor.stats.ordinal import monotonicity_z, weighted_bandwidths


@dataclass(frozen=True)
class Migration:
    """A row of `counts` for each band on the `first` day, and a column for each on the `last`, from the lowest risk.

    Those that had an event in between are `defaults`, and any others with no score on the last day `exits`.
    """

    first: date
    last: date
    counts: Floats
    defaults: Floats
    exits: Floats

    @property
    def totals(self) -> Floats:
        return np.asarray(self.counts.sum(axis=1) + self.defaults + self.exits)

    @property
    def bandwidths(self) -> tuple[float, float]:
        """The lower is of moves to less risk, and the upper of moves to more."""
        return weighted_bandwidths(self.counts)

    @property
    def z(self) -> Floats:
        return monotonicity_z(self.counts, self.totals)

    @property
    def p_values(self) -> Floats:
        return np.asarray(ndtr(self.z))


def migration(scope: Scope) -> Migration:
    """The store has no ids, so the rows of two days are read."""
    days, bands = scope.scored_days, len(scope.edges) + 1
    dated = scope.model.predictions.dated_ids
    if len(dated) == len(scope.model.predictions.id):
        raise Missing("the predictions have no `id` by which to follow a case")
    if scope.model.predictions.lead_column:
        raise Missing("a case has a forecast for each lead, and so no one grade")
    if scope.history.is_sampled:
        raise Missing("the rows are a sample drawn by outcome, which overstates the moves to default")
    if len(days) < 2:
        raise Missing("the period has predictions on one day only")
    first, last = days[0], days[-1]
    chunks = scope.rows([first, last], through=last)
    rows = pl.concat(_banded(rows.drop(dated), scope.edges) for rows in chunks).drop_nulls(IDS)
    start, end = rows.filter(day=first), rows.filter(day=last).select(IDS, end="band")
    cases = start.join(end, start.select(IDS).columns, "left")
    if not cases["end"].count():
        raise Missing(
            f"no id was scored on both {first} and {last}, the period's first and last days with scores"
        )
    # An undated event may lie after the last day, and surely does if the case was still being scored then.
    has_defaulted = col("event") if scope.model.outcomes.time else col("event") & col("end").is_null()
    place = col("band") * (bands + 2) + pl.when(has_defaulted).then(bands).otherwise(
        col("end").fill_null(bands + 1)
    )
    table = sum_by(cases.select(place).to_series().to_numpy(), np.ones(len(cases)), bands, bands + 2)
    return Migration(first, last, table[:, :bands], table[:, bands], table[:, bands + 1])


def _banded(rows: pl.DataFrame, edges: tuple[float, ...]) -> pl.DataFrame:
    band = bin_index(rows["prediction"], pl.Series([0.0, *edges])).cast(pl.Int64)
    return rows.select("day", IDS, band=band, event=col("outcome").eq_missing(1))
