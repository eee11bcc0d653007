"""How outcomes compare with the predictions, for all rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import polars as pl

from calibrant.monitor.drift import DriftCheck, normal_range
from calibrant.monitor.figures.periods import FEW_PERIODS, Era, Eras, Periods
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.history import History
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.kinds import Analysis, kind_of
from calibrant.monitor.metrics import (
    GROUP,
    backtests,
    error_distribution,
    metrics,
    model_metrics,
    reliability,
)
from calibrant.monitor.metrics.bands import OUTCOME_BOUNDS, as_written, model_edges
from calibrant.monitor.metrics.outputs import confusion
from calibrant.monitor.slices import ALL_ROWS, SLICE, Slice
from calibrant.monitor.summary import Summary, roll_up

MEANS = ("mean_prediction", "mean_outcome", "bias", "z")


@dataclass(frozen=True)
class YoungFigures:
    """Events so far on the young days: of the slice that an early warning names, or else of all rows."""

    slice: Slice
    periods: Periods
    shares: pl.DataFrame


@dataclass(frozen=True, kw_only=True)
class OutcomeFigures:
    """In `bands` and `errors` the `period` is an `Era`. In `over_time` and `watched` it is one of `periods`."""

    eras: Eras
    periods: Periods
    recent: dict[str, Any]  # a row of every metric
    reference: dict[str, Any] | None
    over_time: pl.DataFrame
    has_normal_rate: bool  # the normal range in `over_time` is that of `mean_outcome`
    watched: pl.DataFrame | None  # what the drift alarm counts, where that is something else
    young: YoungFigures | None
    edges: tuple[float, ...]
    bands: pl.DataFrame
    backtests: pl.DataFrame | None
    errors: pl.DataFrame | None
    confusion: pl.DataFrame | None


def outcome_figures(
    overall: History, drift: DriftCheck, periods: Periods, eras: Eras, open_incidents: Sequence[Incident]
) -> OutcomeFigures:
    model, mature, recent = overall.model, overall.mature(), overall.mature(*eras.recent)
    kind = kind_of(model)
    edges = model_edges(model, recent)
    # Said as ranges, this lets a scan pass over the errors of the days between, which grow with the store.
    is_shown = pl.any_horizontal(pl.col("day").is_between(*span) for span in eras.spans.values())
    shown = replace(overall, summary=replace(overall.summary, detail=overall.summary.detail.filter(is_shown)))
    by_era = {row["period"]: row for row in model_metrics(shown, eras.of_day).to_dicts()}
    daily = drift.daily.filter(ALL_ROWS)
    # The drift check counts rows, so its range fits a rate only where rows have no weights.
    has_normal_rate = kind.outcome_type == "label" and not model.predictions.weight and not daily.is_empty()
    return OutcomeFigures(
        eras=eras,
        periods=periods,
        recent=by_era[Era.RECENT],
        reference=by_era.get(Era.REFERENCE),
        over_time=metrics_over_time(mature, drift, periods, (*MEANS, *kind.over_time), ALL_ROWS),
        has_normal_rate=has_normal_rate,
        watched=None if has_normal_rate or daily.is_empty() else _shares(daily, periods),
        young=_young(drift, open_incidents),
        edges=edges,
        bands=as_written(reliability(mature, edges, eras.of_day), model),
        backtests=as_written(backtests(recent, edges, is_sampled=overall.is_sampled), model)
        if kind.offers(Analysis.BACKTESTS)
        else None,
        errors=_errors(shown.mature(), eras) if kind.offers(Analysis.ERROR_SIZES) else None,
        confusion=confusion(recent) if kind.offers(Analysis.CONFUSION) else None,
    )


def metrics_over_time(
    summary: Summary, drift: DriftCheck, periods: Periods, names: Sequence[str], slices: pl.Expr
) -> pl.DataFrame:
    """By slice and period, with the normal range of the drift check's main measure where there is one."""
    table = metrics(summary.filter(slices), periods.of_day, only=names).with_columns(OUTCOME_BOUNDS)
    ranges = _shares(drift.daily.filter(slices, measure=drift.quantities[0][0]), periods)
    ranges = ranges.select(*GROUP, "normal_low", "normal_high", normal_z="z")
    joined = table.join(ranges, GROUP, "left", nulls_equal=True)
    return joined.drop(pl.selectors.ends_with("_reason")).sort("period")


def baseline_score(record: Mapping[str, Any], metric: str) -> float | None:
    """What always predicting the `baseline` would score, on the metrics for which that is known."""
    rmse: float | None = record.get("baseline_rmse")
    return None if rmse is None else {"rmse": rmse, "brier": rmse**2}.get(metric)


def _errors(mature: Summary, eras: Eras) -> pl.DataFrame:
    """Whole errors lie on the edges of round bands, so they are parted halfway between two of them."""
    detail = roll_up(mature.detail, ["day", *SLICE, "error"], ["weight"]).collect()
    summary = replace(mature, detail=detail.lazy())
    bands = error_distribution(summary, by=eras.of_day)
    edges = sorted({*bands["lower"], *bands["upper"]} - {None})
    if len(edges) < 2 or (detail["error"] % 1 != 0).any():
        return bands
    width = math.ceil(min(high - low for low, high in pairwise(edges)))
    whole = range(math.floor(edges[0] / width) * width, math.ceil(edges[-1]) + width, width)
    bands = error_distribution(summary, [edge - 0.5 for edge in whole], eras.of_day)
    return bands.with_columns(pl.col("lower", "upper") + 0.5)


def _young(drift: DriftCheck, open_incidents: Sequence[Incident]) -> YoungFigures | None:
    warned = (i.slice for i in open_incidents if i.kind == IncidentKind.EARLY_WARNING)
    rows = next(warned, Slice())
    if (days := drift.young.filter(rows.selector)).is_empty():
        return None
    periods = Periods.over(days["day"].sort(), FEW_PERIODS)
    return YoungFigures(rows, periods, _shares(days, periods))


def _shares(daily: pl.DataFrame, periods: Periods) -> pl.DataFrame:
    """The drift check's counts and their normal range, as shares of the rows."""
    counts = {"share": "observed", "due": "expected", "normal_low": "low", "normal_high": "high"}
    ranges = normal_range(daily, periods.of_day)
    return ranges.with_columns(**{name: pl.col(count) / pl.col("n") for name, count in counts.items()})
