"""Calibration and errors over time."""

from collections.abc import Iterator

import polars as pl

from calibrant.monitor.incident import slice_name
from calibrant.monitor.summary import ALL_ROWS
from calibrant.reports import formats, scales
from calibrant.reports.charts import Chart, Mark, Region
from calibrant.reports.formats import TERMS
from calibrant.reports.page import Block, Group, Record, Section, Text
from calibrant.reports.periods import FEW_PERIODS, Periods, Timeline
from calibrant.reports.review import REFERENCE, Review, shares

INTERVAL, NORMAL = "95% interval", "Normal range"

_LOWER = "Lower is better."
# Each small chart's title, note and unit.
_SMALL: dict[str, dict[str, tuple[str, str, formats.Unit]]] = {
    "probability": {
        "bias": ("Bias, in percentage points", "Below zero, predictions were too low.", formats.points),
        "ece": ("Calibration error (ECE), in percentage points", _LOWER, formats.Unit(100, " pts")),
        "brier": ("Brier score", f"The average squared error. {_LOWER}", formats.amount),
        "rmse": ("RMSE", f"The square root of the Brier score. {_LOWER}", formats.amount),
    },
    "numeric": {
        "bias": ("Bias", "Predicted minus actual. Below zero, predictions were too low.", formats.signed),
        "mae": ("Average miss (MAE)", _LOWER, formats.amount),
        "rmse": ("RMSE", f"A typical error, with large ones counting most. {_LOWER}", formats.amount),
    },
}


def section(review: Review) -> Section:
    lead = "Each outcome is counted on the day of its prediction."
    if review.has_normal_rate:
        lead += " While nothing changes, the observed rate stays in the normal range 99 times in 100."
    blocks: list[Block] = [Text(lead), *_main_charts(review), *_provisional(review)]
    if len(review.series.rows) > 1:
        small = [_metric_chart(review, name, *words) for name, words in _SMALL[review.model.kind].items()]
        blocks.append(Group((*small, *_counted_charts(review))))
    return Section("Over time", "Did outcomes match the predictions?", blocks)


def outcomes_chart(review: Review, series: Timeline, regions: list[Region], of: str = "") -> Chart:
    model, terms = review.model, TERMS[review.model.kind]
    subject = f"Rate of {model.event_name}" if model.kind == "probability" else "Average amount"
    marks = [
        series.band("normal", NORMAL) if review.has_normal_rate else series.band("mean_outcome", INTERVAL),
        series.line("mean_prediction", "Predicted", "expected"),
        series.line("mean_outcome", terms.outcome),
    ]
    title = f"{subject}{of and f' for {of}'}, by {series.periods.name}"
    return series.chart(title, "", marks, terms.compare, terms.tick, regions=regions)


def _main_charts(review: Review) -> list[Chart]:
    """A fault in one slice barely shows in all rows, so that slice is drawn too: first, if it is the gravest."""
    overall = outcomes_chart(review, review.series, review.regions(), "all rows")
    faults = [i for i in review.assessment.open_incidents if i.kind in ("drift", "miscalibration")]
    fault = next((fault for fault in faults if fault.segment), None)
    if fault is None:
        return [overall]
    periods, key = review.slice_periods, (fault.segment, fault.value)
    rows = review.slices.filter(pl.col("segment").eq(key[0]) & pl.col("value").eq_missing(key[1]))
    series = periods.spread(review.by_period(rows, periods))
    own = outcomes_chart(review, series, review.regions(key), slice_name(*key))
    return [own, overall] if fault is faults[0] else [overall, own]


def _metric_chart(review: Review, name: str, title: str, note: str, unit: formats.Unit) -> Chart:
    def tip(row: Record) -> str:
        cell = formats.estimate(row, name, unit)
        return f"{cell.text} ({cell.detail})" if cell.detail else cell.text

    series, scale = review.series, review.periods.scale
    if name == "ece":
        marks = [series.line("ece_noise", "A perfect model, by chance alone", "guide")]
    else:
        level = review.eras.get(REFERENCE, {}).get(name)
        guide = Mark("line", "guide", (scale.low, scale.high), (level, level), label="Reference level")
        marks = [series.band(name, INTERVAL), guide]
    marks.append(series.line(name, f"Each {review.periods.name}"))
    include = [0] if name in ("bias", "ece") else []
    return series.chart(title, note, marks, tip, lambda at: scales.plain(at * unit.factor), include)


def _counted_charts(review: Review) -> Iterator[Chart]:
    """What the alarm itself watches, where the main chart shows something else."""
    drift, periods = review.assessment.drift, review.periods
    if review.has_normal_rate or drift.daily.is_empty():
        return
    for measure, things in drift.measures:
        series = periods.spread(shares(drift.daily.filter(ALL_ROWS, measure=measure), periods))
        marks = [series.band("normal", NORMAL), series.line("share")]
        title, note = f"{formats.capital(things)}, as a share of rows", "The drift alarm watches this."
        yield series.chart(title, note, marks, _count_tip, scales.percentage, regions=review.regions())


def _count_tip(row: Record) -> str:
    observed, n, low, high = (formats.whole(row[name]) for name in ("observed", "n", "low", "high"))
    return f"{observed} in {n} rows\nNormal: {low} to {high}"


def _provisional(review: Review) -> list[Block]:
    drift = review.assessment.drift
    young, reading = drift.young.filter(ALL_ROWS).sort("day"), formats.prose(drift.early or "")
    if young.is_empty():
        return [Text(reading)] if reading else []
    periods = Periods.over(young["day"], FEW_PERIODS)
    series = periods.spread(shares(young, periods))
    marks = [
        series.band("normal", NORMAL),
        series.line("due", "Due by now", "expected"),
        series.line("share", "Seen so far", "provisional"),
    ]
    title = f"Days that are not yet mature: rate of {review.model.event_name} so far, by {periods.name}"
    note = f"{reading} Later days have had less time, so both lines fall away."
    return [series.chart(title, note, marks, _count_tip, scales.percentage, [0])]
