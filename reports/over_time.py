"""Calibration and errors over time."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from calibrant.monitor.drift import normal_range
from calibrant.monitor.summary import ALL_ROWS
from calibrant.monitor.text import number
from calibrant.reports import formats, scales
from calibrant.reports.about import every_metric
from calibrant.reports.charts import Chart, Mark, Region, chart
from calibrant.reports.formats import Format, capital, whole
from calibrant.reports.page import Block, Column, Group, Record, Section, Text, table
from calibrant.reports.periods import Periods
from calibrant.reports.review import MOST_PERIODS, RECENT, REFERENCE, Review, shares
from calibrant.reports.terms import TERMS, against_prediction, figure

FEW_POINTS = 40
INTERVAL, NORMAL = "95% interval", "Normal range"


def section(review: Review) -> Section:
    periods, model = review.periods, review.model
    subject = f"Rate of {model.event_name}" if model.kind == "probability" else "Average amount"
    note = "While nothing changes, the observed rate stays in the normal range about 99 times in 100."
    main = outcomes_chart(
        f"{subject}, by {periods.name} of prediction",
        periods.spread(review.series),
        periods,
        review,
        review.regions(),
        note if review.has_normal_rate else "",
    )
    small = (*_metric_charts(review), *(() if review.has_normal_rate else _counted_charts(review)))
    eras = {formats.span(*review.recent): review.eras[RECENT]}
    eras |= {"Reference period": review.eras[REFERENCE]} if review.reference else {}
    details = Group((every_metric(model.kind, eras), _table(review)), "All the figures")
    return Section(
        "Over time",
        "Did outcomes match the predictions?",
        [main, *provisional(review), Group(small), details],
    )


def time_chart(
    title: str,
    rows: pl.DataFrame,
    periods: Periods,
    marks: Sequence[Mark],
    tip: Callable[[Record], str],
    tick: scales.Label = scales.plain,
    *,
    include: Sequence[float] = (),
    note: str = "",
    regions: Sequence[Region] = (),
) -> Chart:
    """`rows` are spread over the periods, and hold `n` where there is data. The axis will `include` values."""
    tips = [(row["x"], f"{row['label']}\n{tip(row)}") for row in rows.drop_nulls("n").iter_rows(named=True)]
    y = lambda values: scales.linear([*values, *include], tick)  # noqa: E731
    return chart(title, marks, periods.scale, y, note=note, regions=regions, tips=tips)


def line(rows: pl.DataFrame, name: str, label: str, style: str = "observed") -> list[Mark]:
    """With a dot at each period, where there are few."""
    dots = [Mark("dots", f"{style} small", rows["x"], rows[name])] * (rows[name].count() <= FEW_POINTS)
    return [Mark("line", style, rows["x"], rows[name], label=label), *dots]


def band(rows: pl.DataFrame, name: str, label: str, periods: Periods) -> Mark:
    return Mark("band", "normal", rows["x"], rows[f"{name}_low"], rows[f"{name}_high"], label, periods.length)


def outcomes_chart(
    title: str, rows: pl.DataFrame, periods: Periods, review: Review, regions: list[Region], note: str = ""
) -> Chart:
    terms = TERMS[review.model.kind]
    around = ("normal", NORMAL) if review.has_normal_rate else ("mean_outcome", INTERVAL)
    marks = [
        band(rows, *around, periods),
        Mark("line", "expected", rows["x"], rows["mean_prediction"], label="Predicted"),
        *line(rows, "mean_outcome", terms.outcome),
    ]
    tip = partial(against_prediction, terms=terms)
    return time_chart(title, rows, periods, marks, tip, terms.tick, note=note, regions=regions)


def _metric_charts(review: Review) -> list[Chart]:
    draw = partial(_metric_chart, review)
    bias = "Predicted minus {}. Below zero, predictions were too low."
    if review.model.kind == "numeric":
        rmse = "The size of a typical error, with large ones counting most."
        return [draw("bias", "Bias", bias.format("actual"), formats.signed), draw("rmse", "RMSE", rmse)]
    in_points = lambda value: scales.plain(value * 100)  # noqa: E731
    ece = "The average gap in a band of scores. Lower is better."
    return [
        draw("bias", "Bias, in percentage points", bias.format("observed"), formats.points, in_points),
        draw("ece", "Calibration error (ECE), in percentage points", ece, formats.points, in_points),
        draw("brier", "Brier score", "The mean squared error. Lower is better."),
        draw("rmse", "RMSE", "The square root of the Brier score. Lower is better."),
    ]


def _metric_chart(
    review: Review, name: str, title: str, note: str, show: Format = number, tick: scales.Label = scales.plain
) -> Chart:
    periods, rows = review.periods, review.periods.spread(review.series)
    if name == "ece":
        marks = [
            Mark("line", "guide", rows["x"], rows["ece_noise"], label="A perfect model, by chance alone")
        ]
    else:
        level = review.eras.get(REFERENCE, {}).get(name)
        ends = periods.scale.low, periods.scale.high
        marks = [
            band(rows, name, INTERVAL, periods),
            Mark("line", "guide", ends, [level] * 2, label="Reference level"),
        ]

    def tip(row: Record) -> str:
        return f"{show(row[name])}\n{formats.interval(row, name, show)}".strip()

    marks += line(rows, name, "")
    include = [0] if name in ("bias", "ece") else []
    return time_chart(title, rows, periods, marks, tip, tick, include=include, note=note)


def _counted_charts(review: Review) -> list[Chart]:
    """What the alarm itself watches, where the main chart shows something else."""
    drift, periods, charts = review.assessment.drift, review.periods, []
    for measure, things in drift.measures if len(drift.daily) else ():
        rows = periods.spread(shares(drift.daily.filter(ALL_ROWS, measure=measure), periods))
        marks = [band(rows, "normal", NORMAL, periods), *line(rows, "share", "")]
        title, note = f"{capital(things)}, as a share of rows", "The drift alarm watches this."
        charts.append(
            time_chart(
                title,
                rows,
                periods,
                marks,
                _count_tip,
                scales.percentage,
                note=note,
                regions=review.regions(),
            )
        )
    return charts


def _count_tip(row: Record) -> str:
    return f"{whole(row['observed'])} in {whole(row['n'])} rows\nNormal: {whole(row['low'])} to {whole(row['high'])}"


def provisional(review: Review) -> list[Block]:
    drift = review.assessment.drift
    young = drift.young.filter(ALL_ROWS).sort("day")
    if young.is_empty():
        return []
    periods = Periods.over(young["day"], MOST_PERIODS // 4)
    rows = periods.spread(normal_range(young, periods.of_day))
    marks = [
        Mark("band", "normal", rows["x"], rows["low"], rows["high"], NORMAL, periods.length),
        Mark("line", "expected", rows["x"], rows["expected"], label="Due by now"),
        *line(rows, "observed", "Seen so far", "provisional"),
    ]
    title = f"Provisional: {review.model.event_name} so far, by {periods.name} of prediction"
    note = "These outcomes are not all due. Later days have had less time, so both lines fall away."
    drawn = time_chart(title, rows, periods, marks, _count_tip, include=[0], note=note)
    return [drawn, *([Text(formats.prose(drift.early))] if drift.early else [])]


def _table(review: Review) -> Block:
    terms = TERMS[review.model.kind]
    own = {"brier": "Brier score", "ece": "ECE", "auc": "AUC", "mae": "MAE", "rmse": "RMSE"}
    columns = [
        Column(capital(review.periods.name), lambda row: row["label"], "text"),
        figure("Rows", "n", whole),
        figure("Predicted", "mean_prediction", terms.amount),
        Column(terms.outcome, lambda row: terms.amount(row["mean_outcome"])),
        Column("Bias", lambda row: terms.gap(row["bias"])),
        *(
            Column(title, lambda row, name=name: number(row[name]))
            for name, title in own.items()
            if name in review.series
        ),
    ]
    rows = review.periods.spread(review.series).drop_nulls("n")
    return table(
        f"Figures by {review.periods.name}", rows.drop("start", "end", "x", "z", "segment", "value"), columns
    )
