"""Calibration and errors over time."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from calibrant.monitor.incident import slice_name
from calibrant.monitor.summary import ALL_ROWS
from calibrant.reports import formats, scales
from calibrant.reports.charts import Chart, Mark, Region, chart
from calibrant.reports.formats import TERMS, Format, capital, estimate, whole
from calibrant.reports.page import Block, Group, Record, Section, Text
from calibrant.reports.periods import Periods
from calibrant.reports.review import REFERENCE, Review, shares

FEW_POINTS = 30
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
    small = [_metric_chart(review, name, *words) for name, words in _SMALL[review.model.kind].items()]
    small += () if review.has_normal_rate else _counted_charts(review)
    blocks = [*_main_charts(review), *_provisional(review), Group(tuple(small))]
    return Section("Over time", "Did outcomes match the predictions?", blocks)


def time_chart(
    title: str,
    note: str,
    periods: Periods,
    rows: pl.DataFrame,
    marks: Sequence[Mark],
    tip: Callable[[Record], str],
    tick: scales.Label = scales.plain,
    include: Sequence[float] = (),
    regions: Sequence[Region] = (),
) -> Chart:
    """`rows` are spread over the periods, and hold `n` where there is data. The axis will `include` values."""
    tips = [(row["x"], f"{row['label']}\n{tip(row)}") for row in rows.iter_rows(named=True) if row["n"]]
    y = partial(scales.linear, label=tick, include=include)
    return chart(title, marks, periods.scale, y, note=note, regions=regions, tips=tips)


def line(rows: pl.DataFrame, name: str, label: str = "", style: str = "observed") -> list[Mark]:
    """With a dot at each period, where there are few."""
    x, y = rows["x"].to_list(), rows[name].to_list()
    dots = [Mark("dots", f"{style} small", x, y)] if rows[name].count() <= FEW_POINTS else []
    return [Mark("line", style, x, y, label=label), *dots]


def band(rows: pl.DataFrame, name: str, label: str, periods: Periods) -> Mark:
    return Mark("band", "normal", rows["x"], rows[f"{name}_low"], rows[f"{name}_high"], label, periods.length)


def outcomes_chart(
    review: Review, periods: Periods, rows: pl.DataFrame, *of_slice: str | None, name: str = ""
) -> Chart:
    model, terms = review.model, TERMS[review.model.kind]
    subject = f"rate of {model.event_name}" if model.kind == "probability" else "average amount"
    title = capital(f"{name and f'{name}: '}{subject}, by {periods.name}")
    marks = [
        band(rows, *(("normal", NORMAL) if review.has_normal_rate else ("mean_outcome", INTERVAL)), periods),
        *line(rows, "mean_prediction", "Predicted", "expected")[: 1 + (rows["n"].count() < 4)],
        *line(rows, "mean_outcome", terms.outcome),
    ]
    return time_chart(
        title, "", periods, rows, marks, terms.compare, terms.tick, (), review.regions(*of_slice)
    )


def _main_charts(review: Review) -> list[Block]:
    """A fault in one slice barely shows in all rows, so that slice is drawn as well."""
    lead = "Each outcome is counted on the day of its prediction."
    if review.has_normal_rate:
        lead += " While nothing changes, the observed rate stays in the normal range 99 times in 100."
    charts = [outcomes_chart(review, review.periods, review.series, name="all rows")]
    faults = [i for i in review.assessment.open_incidents if i.kind in ("drift", "miscalibration")]
    if fault := next((fault for fault in faults if fault.segment), None):
        periods, key = review.slice_periods, (fault.segment, fault.value)
        summary = review.slices.filter(
            pl.col("segment").eq(fault.segment) & pl.col("value").eq_missing(fault.value)
        )
        rows = periods.spread(review.by_period(summary, periods))
        charts.insert(
            fault is not faults[0],
            outcomes_chart(review, periods, rows, *key, name=f"for {slice_name(*key)}"),
        )
    return [Text(lead), *charts]


def _metric_chart(review: Review, name: str, title: str, note: str, unit: formats.Unit) -> Chart:
    periods, rows = review.periods, review.series
    if name == "ece":
        marks = line(rows, "ece_noise", "A perfect model, by chance alone", "guide")[:1]
    else:
        ends, level = (periods.scale.low, periods.scale.high), review.eras.get(REFERENCE, {}).get(name)
        marks = [
            band(rows, name, INTERVAL, periods),
            Mark("line", "guide", ends, [level] * 2, label="Reference level"),
        ]
    marks += line(rows, name, f"Each {periods.name}")
    include = [0] if name in ("bias", "ece") else []
    tip = partial(_figure_tip, name=name, show=unit)
    return time_chart(
        title, note, periods, rows, marks, tip, lambda at: scales.plain(at * unit.factor), include
    )


def _figure_tip(row: Record, name: str, show: Format) -> str:
    cell = estimate(row, name, show)
    return f"{cell.text} ({cell.detail})" if cell.detail else cell.text


def _counted_charts(review: Review) -> list[Chart]:
    """What the alarm itself watches, where the main chart shows something else."""
    drift, periods, charts = review.assessment.drift, review.periods, []
    for measure, things in drift.measures if len(drift.daily) else ():
        rows = periods.spread(shares(drift.daily.filter(ALL_ROWS, measure=measure), periods))
        marks = [band(rows, "normal", NORMAL, periods), *line(rows, "share")]
        words = f"{capital(things)}, as a share of rows", "The drift alarm watches this."
        charts.append(
            time_chart(*words, periods, rows, marks, _count_tip, scales.percentage, (), review.regions())
        )
    return charts


def _count_tip(row: Record) -> str:
    return f"{whole(row['observed'])} in {whole(row['n'])} rows\nNormal: {whole(row['low'])} to {whole(row['high'])}"


def _provisional(review: Review) -> list[Block]:
    drift = review.assessment.drift
    young, reading = drift.young.filter(ALL_ROWS).sort("day"), formats.prose(drift.early or "")
    if young.is_empty():
        return [Text(reading)] if reading else []
    periods = Periods.over(young["day"], FEW_POINTS)
    rows = periods.spread(shares(young, periods))
    marks = [
        band(rows, "normal", NORMAL, periods),
        *line(rows, "due", "Due by now", "expected")[:1],
        *line(rows, "share", "Seen so far", "provisional"),
    ]
    title = f"Days that are not yet mature: rate of {review.model.event_name} so far, by {periods.name}"
    note = f"{reading} Later days have had less time, so both lines fall away."
    return [time_chart(title, note, periods, rows, marks, _count_tip, scales.percentage, [0])]
