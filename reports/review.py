"""The tables that several parts of a nightly report share, each asked of the monitor once."""

import math
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import polars as pl

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.config import Model
from calibrant.monitor.decisions.window import choose_window
from calibrant.monitor.drift import normal_range
from calibrant.monitor.history import History
from calibrant.monitor.metrics import GROUP, MetricSettings, band_edges, metrics
from calibrant.monitor.metrics.pool import band_of
from calibrant.monitor.summary import ALL_ROWS, SLICE, Summary, pooled_moments
from calibrant.reports.charts import Region
from calibrant.reports.page import Record
from calibrant.reports.periods import Periods, Timeline

MOST_HEAT_CELLS = 27
RECENT, REFERENCE = "recent", "reference"

MEANS = ("mean_prediction", "mean_outcome", "bias", "z")
_OVER_TIME = {
    "probability": (*MEANS, "events", "observed_over_expected", "rmse", "brier", "ece", "ece_noise", "auc"),
    "numeric": (*MEANS, "mae", "rmse"),
}


@dataclass(frozen=True)
class Review:
    """Only for a model that has mature days. `overall` is its history for all rows, held in memory."""

    assessment: Assessment
    overall: History

    @property
    def model(self) -> Model:
        return self.assessment.history.model

    @cached_property
    def reference(self) -> tuple[date, date] | None:
        return comparable(self.assessment.drift.reference, self.overall.mature_days)

    @cached_property
    def recent(self) -> tuple[date, date]:
        """The days that a decision would rest on, less any that belong to the reference."""
        days, window = (
            self.overall.mature_days,
            choose_window(self.overall, self.assessment.drift.began, None, None),
        )
        days = days.filter(days >= window.first) if window else days
        days = days.filter(days > self.reference[1]) if self.reference else days
        return days[0], days[-1]

    @property
    def era(self) -> pl.Expr:
        """RECENT or REFERENCE, and null for any other day."""
        recent = pl.when(pl.col("day") >= self.recent[0]).then(pl.lit(RECENT))
        if self.reference is None:
            return recent
        return recent.when(pl.col("day").is_between(*self.reference)).then(pl.lit(REFERENCE))

    @cached_property
    def all_rows(self) -> Summary:
        return self.overall.mature()

    @cached_property
    def slices(self) -> Summary:
        """The store is read once, into cells that span no edge of a band, a period or an era."""
        history = self.assessment.history
        days = history.mature_days.to_frame()
        # Only the two eras are drawn by band; the other days need just their totals.
        eras = [history.mature(*era).bins for era in (self.reference, self.recent) if era]
        between = history.in_outline.mature().filter(self.era.is_null())
        mature = replace(between, bins=pl.concat([between.bins, *eras], how="diagonal")).filter(~ALL_ROWS)
        first = pl.col("day").min().over(self.slice_periods.of_day, self.era)
        day = pl.col("day").replace_strict(days["day"], days.select(first).to_series(), default=None)
        lower = pl.lit(pl.Series([-math.inf, *self.edges])).gather(band_of(self.edges))
        keys = ["day", *SLICE, "bin", "outcome" if mature.kind == "probability" else "known"]
        sums = {name: pl.sum(name) for name in mature.bins.collect_schema() if name not in keys}
        sums |= pooled_moments() if mature.kind == "numeric" else {}
        bins = mature.bins.with_columns(day=day, bin=lower).group_by(keys).agg(**sums)
        return replace(mature, bins=bins.collect().lazy())

    @cached_property
    def edges(self) -> tuple[float, ...]:
        return self.model.bands or band_edges(self.all_rows.filter(self.era == RECENT))

    @cached_property
    def eras(self) -> dict[str, Record]:
        """Every metric, for the recent days and for the reference."""
        reference = self.all_rows.filter(self.era == REFERENCE) if self.reference else None
        table = metrics(self.all_rows, self.era, settings=MetricSettings.of(self.model), reference=reference)
        return {record["period"]: record for record in table.iter_rows(named=True)}

    @cached_property
    def periods(self) -> Periods:
        return Periods.over(self.assessment.history.mature_days)

    @cached_property
    def slice_periods(self) -> Periods:
        return Periods.over(self.assessment.history.mature_days, MOST_HEAT_CELLS)

    @cached_property
    def series(self) -> Timeline:
        """The figures of all rows, for every period."""
        return self.periods.spread(self.by_period(self.all_rows, self.periods, _OVER_TIME[self.model.kind]))

    def by_period(self, summary: Summary, periods: Periods, only: tuple[str, ...] = MEANS) -> pl.DataFrame:
        """Metrics, with the normal range of the drift check's main measure where there is one."""
        drift, predicted = self.assessment.drift, pl.col("mean_prediction")
        table = metrics(summary, periods.of_day, only=only).with_columns(
            mean_outcome_low=predicted - pl.col("bias_high"), mean_outcome_high=predicted - pl.col("bias_low")
        )
        daily = drift.daily.filter(measure=drift.measures[0][0]).join(table, SLICE, "semi", nulls_equal=True)
        ranges = shares(daily, periods).select(*GROUP, "normal_low", "normal_high", normal_z="z")
        return table.join(ranges, GROUP, "left", nulls_equal=True)

    @property
    def has_normal_rate(self) -> bool:
        """The drift check counts rows, so its range fits a rate only where rows have no weights."""
        is_plain = self.model.kind == "probability" and not self.model.predictions.weight
        return is_plain and not self.assessment.drift.daily.is_empty()

    def regions(self, of_slice: tuple[object, ...] | None = None) -> list[Region]:
        """The reference period and the drifts: any at all, or those that bear on a segment and value."""
        reference, last = self.assessment.drift.reference, self.periods.last
        drifts = [found for found in self.assessment.incidents if found.kind == "drift"]
        if of_slice:
            drifts = [i for i in drifts if i.segment is None or (i.segment, i.value) == of_slice]
        name = "Drift in a slice" if not of_slice and all(found.segment for found in drifts) else "Drift"
        spans = [("reference", "Reference period", *reference)] if reference else []
        spans += [("incident", name, found.started or found.opened, found.closed or last) for found in drifts]
        return [
            Region(style, text, first.toordinal(), end.toordinal() + 1) for style, text, first, end in spans
        ]


def comparable(reference: tuple[date, date] | None, days: pl.Series) -> tuple[date, date] | None:
    """The reference period, once there are days both in it and after it."""
    return reference if reference and days.is_between(*reference).any() and days[-1] > reference[1] else None


def shares(daily: pl.DataFrame, periods: Periods) -> pl.DataFrame:
    """The drift check's counts and their normal range, as shares of the rows."""
    counts = {"share": "observed", "due": "expected", "normal_low": "low", "normal_high": "high"}
    ranges = normal_range(daily, periods.of_day)
    return ranges.with_columns(**{name: pl.col(count) / pl.col("n") for name, count in counts.items()})
