"""The tables that several parts of a nightly report share, each asked of the monitor once."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import polars as pl

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.config import Model
from calibrant.monitor.decisions.window import choose_window
from calibrant.monitor.drift import normal_range
from calibrant.monitor.metrics import MetricSettings, band_edges, metrics
from calibrant.monitor.summary import ALL_ROWS, SLICE, Summary
from calibrant.reports.charts import Region
from calibrant.reports.page import Record
from calibrant.reports.periods import Periods

MOST_PERIODS = 100
RECENT, REFERENCE = "recent", "reference"

_MEANS = ("mean_prediction", "mean_outcome", "bias")
_OVER_TIME = {
    "probability": (*_MEANS, "events", "observed_over_expected", "rmse", "brier", "ece", "ece_noise", "auc"),
    "numeric": (*_MEANS, "mae", "rmse"),
}


@dataclass(frozen=True)
class Review:
    """Only for a model that has mature days."""

    assessment: Assessment

    @property
    def model(self) -> Model:
        return self.assessment.history.model

    @cached_property
    def reference(self) -> tuple[date, date] | None:
        """The reference period, once there are mature days both in it and after it to compare."""
        period, days = self.assessment.drift.reference, self.assessment.history.mature_days
        return period if period and days.is_between(*period).any() and days[-1] > period[1] else None

    @cached_property
    def recent(self) -> tuple[date, date]:
        """The days that a decision would rest on, less any that belong to the reference."""
        history = self.assessment.history
        window = choose_window(history, self.assessment.drift.began, None, None)
        earliest = self.reference[1] + timedelta(1) if self.reference else date.min
        days = history.mature_days.filter(
            history.mature_days >= max(earliest, window.first if window else earliest)
        )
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
        return self.assessment.history.mature().filter(ALL_ROWS).map(lambda table: table.collect().lazy())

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
        return Periods.over(self.assessment.history.mature_days, MOST_PERIODS)

    @cached_property
    def series(self) -> pl.DataFrame:
        return self.by_period(self.all_rows, self.periods, _OVER_TIME[self.model.kind])

    def by_period(self, summary: Summary, periods: Periods, only: tuple[str, ...] = _MEANS) -> pl.DataFrame:
        """Metrics, with the normal range of the drift check's main measure where there is one."""
        table = metrics(summary, periods.of_day, only=only, settings=MetricSettings.of(self.model))
        daily = self.assessment.drift.daily.join(
            table.select(SLICE).unique(), SLICE, "semi", nulls_equal=True
        )
        main = daily.filter(pl.col("measure") == self.assessment.drift.measures[0][0])
        ranges = shares(main, periods).select("period", *SLICE, "normal_low", "normal_high", "z")
        return with_outcome_interval(table).join(
            ranges, ["period", *SLICE], "left", nulls_equal=True, maintain_order="left"
        )

    @property
    def has_normal_rate(self) -> bool:
        """The drift check counts rows, so its range fits a rate only where rows have no weights."""
        is_plain = self.model.kind == "probability" and not self.model.predictions.weight
        return is_plain and not self.assessment.drift.daily.is_empty()

    def regions(self, only: tuple[str | None, str | None] | None = None) -> list[Region]:
        """The reference period, and the drifts of any slice or `only` those that bear on one."""
        drift, last = self.assessment.drift, self.assessment.history.mature_days[-1]
        spans = [("reference", "Reference period", *drift.reference)] if drift.reference else []
        spans += [
            ("incident", "Drift incident", found.started or found.opened, found.closed or last)
            for found in drift.incidents
            if found.kind == "drift"
            and (only is None or (found.segment, found.value) in (only, (None, None)))
        ]
        return [
            Region(style, name, first.toordinal(), end.toordinal() + 1) for style, name, first, end in spans
        ]


def shares(daily: pl.DataFrame, periods: Periods) -> pl.DataFrame:
    """The drift check's counts and their normal range, as shares of the rows."""
    counts = {"share": "observed", "normal_low": "low", "normal_high": "high"}
    ranges = normal_range(daily, periods.of_day)
    return ranges.with_columns(**{name: pl.col(count) / pl.col("n") for name, count in counts.items()})


def with_outcome_interval(table: pl.DataFrame) -> pl.DataFrame:
    """The bias's interval, moved to stand around the mean outcome."""
    predicted = pl.col("mean_prediction")
    return table.with_columns(
        mean_outcome_low=predicted - pl.col("bias_high"), mean_outcome_high=predicted - pl.col("bias_low")
    )
