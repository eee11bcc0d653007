"""All that the alarm needs to know of a kind of model: what to count in its summary, and its signals."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Protocol

import numpy as np
import polars as pl

from calibrant.monitor.arrays import CLIP, TINY, Floats, ratio
from calibrant.monitor.cells import as_cells, batches, numbers_of, roll_up
from calibrant.monitor.config import Model
from calibrant.monitor.drift.baseline import fit_baseline
from calibrant.monitor.drift.counts import ALL, Counts, counts_of
from calibrant.monitor.drift.findings import Errors, Quantity
from calibrant.monitor.drift.series import Series
from calibrant.monitor.drift.signals import Measure, Record, Signal, level_and_slope
from calibrant.monitor.drift.skill import Skill, anomaly_correlation, gini
from calibrant.monitor.drift.small_counts import count_events
from calibrant.monitor.drift.watch import Watch
from calibrant.monitor.edges import outline_group
from calibrant.monitor.history import DayStatus, History
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.slices import ALL_ROWS
from calibrant.monitor.summary import has_outcome
from calibrant.monitor.summary.pooling import DailySums
from calibrant.monitor.summary.sampling import as_sampled

LARGE_SHARE, EXTREME_SHARE = 0.2, 0.02  # of the reference's errors
GROUP_ROWS, MAX_GROUPS = 100, 30  # of predicted amounts that share a threshold for large

N, ERROR = pl.col("n"), pl.col("error")


class KindSignals(Protocol):
    @property
    def measures(self) -> tuple[Measure, ...]:
        """The main one first."""

    def counts(
        self, history: History, days: pl.Expr, reference_end: date
    ) -> tuple[Counts | None, Counts | None]:
        """Of these `days`: the mature rows that have an outcome, and the rows that an early warning may use."""

    def signals(self, watch: Watch) -> list[Signal]:
        """What is scanned for drift: the level and slope of calibration, and then any that count errors."""

    def record(self, watch: Watch) -> Record:
        """What the present state is judged on."""

    def skill(self, watch: Watch) -> Skill:
        """What the ranking is judged on."""

    def errors(self, counts: Counts, steps: slice, index: int) -> Errors | None:
        """A slice's bias and RMSE, if they are what the model is judged by."""


def signals_for(model: Model) -> KindSignals:
    kind = kind_of(model)
    if kind.has_labels:
        return ProbabilitySignals()
    return PointSignals() if kind.quantile is None else QuantileSignals(kind.quantile)


class ProbabilitySignals:
    measures = (Measure("events", Quantity.EVENTS, "level", "slope"),)

    def counts(
        self, history: History, days: pl.Expr, reference_end: date
    ) -> tuple[Counts | None, Counts | None]:
        model = history.model
        summary = history.in_outline.select(DayStatus.MATURE, DayStatus.YOUNG).filter(days)
        is_known, predicted = has_outcome(summary.kind), pl.col("sum_p")
        outcome, squares = pl.col("outcome").fill_null(0), pl.col("sum_p2") * is_known
        terms = N * is_known, N * outcome, predicted * is_known, predicted * outcome, squares, N, predicted
        last_whole = date.max if model.outcomes.is_events_only else max(history.mature_days, default=date.max)
        bins = as_sampled(summary.bins, history.is_sampled, last_whole=last_whole)
        cells = roll_up(bins, outline_group(pl.col("bin")), *terms, pl.col("population") * is_known)
        if cells is None:
            return None, None
        rows, events, of_rows, of_events, of_squares, all_rows, of_all_rows, population = cells.sums
        is_mature = np.isin(cells.day, history.mature_days.to_physical().to_numpy(), kind="table")
        mature = counts_of(
            cells,
            is_mature & (rows > 0),
            rows,
            events=events,
            predicted=of_rows,
            of_events=of_events,
            squares=of_squares,
            population=population,
        )
        # Where a missing outcome is unknown, it may still come. Otherwise the row can never have one.
        if not model.outcomes.is_events_only:
            rows, of_rows = all_rows, of_all_rows
        return mature, counts_of(
            cells, (rows > 0) & (model.horizon_days > 0), rows, events=events, predicted=of_rows
        )

    def signals(self, watch: Watch) -> list[Signal]:
        sums = watch.counts.sums
        return level_and_slope(
            watch, self.measures[0], fit_baseline(watch, sums["events"], sums["predicted"])
        )

    def record(self, watch: Watch) -> Record:
        counts = watch.counts
        rate = np.clip(counts.sums["predicted"] / counts.n, CLIP, 1 - CLIP)
        cells = Series.binomial(counts.sums["events"], counts.n, rate)
        return Record(
            quantity=Quantity.EVENTS,
            cells=cells,
            assumed_overdispersion=watch.corrections.assumed_overdispersion,
        )

    def skill(self, watch: Watch) -> Skill:
        return gini(watch)

    def errors(self, counts: Counts, steps: slice, index: int) -> None:
        return None


class PointSignals:
    measures = (
        Measure("above", Quantity.ABOVE_FORECAST, "level", "slope"),
        Measure("large", Quantity.LARGE_ERRORS, "error size", "error size by amount"),
        Measure("extreme", Quantity.EXTREME_ERRORS, "extreme errors", "extreme errors by amount"),
    )

    def counts(self, history: History, days: pl.Expr, reference_end: date) -> tuple[Counts | None, None]:
        # The means are exact where `error` is rounded, but a cell without weight has none.
        outcome = pl.col("mean_outcome")
        shortfall = pl.when(pl.col("weight") > 0).then(outcome - pl.col("mean_prediction")).otherwise(-ERROR)
        terms = {"shortfall": shortfall, "squares": shortfall * shortfall, "nonzero": outcome != 0}
        return _error_counts(history, days, reference_end, None, terms), None

    def signals(self, watch: Watch) -> list[Signal]:
        return _error_signals(watch, self.measures, 0.5)

    def record(self, watch: Watch) -> Record:
        """The mean error, in standard deviations of all the errors so far."""
        counts, corrections = watch.counts, watch.corrections
        daily = [counts.per_day(counts.sums[name]) for name in ("shortfall", "squares", "nonzero")]
        rows, shortfall, squares, nonzero = (x[:, [ALL]].cumsum(axis=0) for x in (counts.rows, *daily))
        variance = ratio(squares, rows) - ratio(shortfall, rows) ** 2
        return Record(
            quantity=Quantity.SHORTFALL,
            cells=Series.normal(counts.sums["shortfall"], np.zeros_like(counts.n), counts.n),
            assumed_overdispersion=corrections.assumed_error_overdispersion,
            scale=(nonzero >= corrections.least_errors) / np.sqrt(variance.clip(TINY)),
            squares=daily[1],
        )

    def skill(self, watch: Watch) -> Skill:
        return anomaly_correlation(watch)

    def errors(self, counts: Counts, steps: slice, index: int) -> Errors:
        rows, shortfall, squares = (
            counts.per_day(values)[steps, index].sum()
            for values in (counts.n, counts.sums["shortfall"], counts.sums["squares"])
        )
        return Errors(bias=float(-shortfall / rows), rmse=float(np.sqrt(squares / rows)))


@dataclass(frozen=True)
class QuantileSignals:
    quantile: float
    measures = (
        Measure("above", Quantity.ABOVE_QUANTILE, "level", "slope"),
        Measure("large", Quantity.LARGE_LOSSES, "error size", "error size by amount"),
        Measure("extreme", Quantity.EXTREME_LOSSES, "extreme errors", "extreme errors by amount"),
    )

    def counts(self, history: History, days: pl.Expr, reference_end: date) -> tuple[Counts | None, None]:
        return _error_counts(history, days, reference_end, self.quantile, {"ties": ERROR == 0}), None

    def signals(self, watch: Watch) -> list[Signal]:
        """Where ties make up its level, a quantile sits on the floor of a count, and its losses only follow demand."""
        counts = watch.counts
        ties, rows = (
            counts.per_day(each)[: watch.reference, ALL].sum() for each in (counts.sums["ties"], counts.n)
        )
        measures = self.measures if ties < self.quantile * rows else self.measures[:1]
        return _error_signals(watch, measures, self.quantile)

    def record(self, watch: Watch) -> Record:
        counts = watch.counts
        cells = Series.binomial(counts.sums["above"], counts.n, np.full_like(counts.n, 1 - self.quantile))
        return Record(
            quantity=Quantity.ABOVE_QUANTILE,
            cells=cells,
            assumed_overdispersion=watch.corrections.assumed_overdispersion,
            ties=counts.per_day(counts.sums.get("usable_ties", counts.sums["ties"])),
        )

    def skill(self, watch: Watch) -> Skill:
        return anomaly_correlation(watch)

    def errors(self, counts: Counts, steps: slice, index: int) -> None:
        return None


def _error_signals(watch: Watch, measures: tuple[Measure, ...], quantile: float) -> list[Signal]:
    counts, signals = watch.counts, []
    for measure, rate in zip(
        measures, (1 - quantile, LARGE_SHARE, EXTREME_SHARE)[: len(measures)], strict=True
    ):
        expected = counts.sums.get(f"chance_{measure.name}", rate * counts.n)
        baseline = fit_baseline(watch, counts.sums[measure.name], expected)
        signals += level_and_slope(watch, measure, baseline, part=1 / len(measures))
    return signals


def _error_counts(
    history: History, days: pl.Expr, reference_end: date, quantile: float | None, others: dict[str, pl.Expr]
) -> Counts | None:
    """Errors become events, which no outlier can sway: above the forecast, a large miss, an extreme one."""
    aim = quantile or 0.5
    loss = pl.max_horizontal(-aim * ERROR, (1 - aim) * ERROR)  # pinball; at one half, half the size
    reference = history.mature().filter(days).detail.filter(ALL_ROWS, pl.col("day") <= reference_end)
    losses = reference.group_by("bin", loss=loss).agg(N.sum()).sort("bin", "loss").collect()
    if losses.is_empty():
        return None
    lows, *thresholds = _amount_groups(*losses.to_numpy().T)
    large, extreme = (pl.lit(each.tolist()).list.get(pl.col("group")) for each in thresholds)
    events = {"above": ERROR < 0, "large": loss > large, "extreme": loss > extreme, **others}
    events |= count_events(reference, quantile, large=LARGE_SHARE, extreme=EXTREME_SHARE)
    # Once the reference is over, its thresholds stand, and so do the sums of every earlier day.
    asked = DailySums(
        "errors" if history.output is None else f"errors-{aim}",
        pl.col("bin").bin_intervals(lows.tolist(), labels=False),
        {"n": N, **{name: N * term for name, term in events.items()}},
    )
    mature = history.days.filter(days, status=DayStatus.MATURE)["day"]
    cells = as_cells(history.daily_sums(asked, history.summary.detail, mature), *asked.terms)
    rows, *sums = cells.sums
    counts = counts_of(cells, rows > 0, rows, **dict(zip(events, sums, strict=True)))
    return counts and replace(counts, daily=_products(history.in_outline.mature().filter(days).bins, counts))


def _products(bins: pl.LazyFrame, counts: Counts) -> dict[str, Floats]:
    """The weighted sums of the forecasts f, the outcomes y and their products, by step and slice."""
    bins = bins.filter(pl.col("weight") > 0)
    # Amounts are taken about one that is typical, so that a large level cannot drown their spread.
    origin = bins.filter(ALL_ROWS, day=counts.day(0)).select(pl.mean("mean_prediction")).collect().item() or 0
    weight, f, y = pl.col("weight"), pl.col("mean_prediction") - origin, pl.col("mean_outcome") - origin
    terms = {
        "weight": weight,
        "f": weight * f,
        "y": weight * y,
        "ff": weight * f * f + pl.col("m2_prediction"),
        "fy": weight * f * y + pl.col("co_moment"),
        "yy": weight * y * y + pl.col("m2_outcome"),
    }
    sums = np.zeros((len(terms), *counts.rows.shape))
    for index, day, *values in batches(
        bins, numbers_of(counts.slices), pl.col("day").cast(pl.Int64), *terms.values()
    ):
        for total, each in zip(sums, values, strict=True):
            np.add.at(total, (np.searchsorted(counts.days, day), index), each)
    return dict(zip(terms, sums, strict=True))


def _amount_groups(bins: Floats, loss: Floats, n: Floats) -> tuple[Floats, Floats, Floats]:
    """Runs of bins: where each but the first starts, and the losses above which an error is large, and extreme."""
    edges, place = np.unique(bins, return_inverse=True)
    rows, size = np.bincount(place, n), max(GROUP_ROWS, n.sum() // MAX_GROUPS)
    filled = np.minimum((rows.cumsum() - rows // 2) // size, max(n.sum() // size - 1, 0))
    _, first, group = np.unique(filled, return_index=True, return_inverse=True)
    group = group[place]

    def top(values: Floats, weights: Floats, share: float) -> Any:
        order = np.argsort(values)
        return values[order[np.searchsorted(weights[order].cumsum(), (1 - share) * weights.sum())]]

    large = np.array([top(loss[group == each], n[group == each], LARGE_SHARE) for each in range(len(first))])
    # One group has too few extreme errors to place a threshold, so all share a multiple of their mean loss.
    mean = np.bincount(group, n * loss) / np.bincount(group, n)
    extreme = mean * top(loss / np.where(mean > 0, mean, 1)[group], n, EXTREME_SHARE)
    extreme *= 1 + 1e-9  # a loss on the threshold must not pass it on some nights by rounding
    return edges[first[1:]], large, extreme
