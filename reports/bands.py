"""Predicted against observed in bands of the prediction, and the back-tests on those bands."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from calibrant.monitor.config import Kind
from calibrant.monitor.metrics import GROUP, backtests, error_distribution, reading, reliability
from calibrant.reports import formats, scales
from calibrant.reports.charts import Chart, Mark, chart, known
from calibrant.reports.formats import TERMS, figure, p_value, whole
from calibrant.reports.page import Block, Column, Group, Record, Section, Table, Text, table
from calibrant.reports.review import RECENT, REFERENCE, Review

TITLE = "Are low and high predictions both right?"
AXIS_CHARACTERS = 70
FEW_ROWS = 20
_TESTS = {
    "jeffreys": "Jeffreys",
    "binomial": "Binomial",
    "hosmer_lemeshow": "Hosmer-Lemeshow",
    "spiegelhalter": "Spiegelhalter",
}


def section(review: Review) -> Section:
    kind, rows = review.model.kind, reliability(review.all_rows, review.edges, review.era)
    lead = f"Predictions made {formats.span(*review.recent)}, in bands from lowest to highest."
    if quantile := review.model.quantile:
        lead += f" The model forecasts the {formats.percent(quantile)} quantile, so it is meant to be off the line."
    blocks: list[Block] = [
        Text(lead),
        Group((diagram(by_era(rows), kind), band_table(rows.filter(period=RECENT), kind))),
    ]
    if kind == "probability":
        blocks.append(backtest_table(backtests(review.all_rows.filter(review.era == RECENT), review.edges)))
    else:
        blocks.append(error_chart(by_era(error_distribution(review.all_rows, by=review.era))))
        blocks += map(Text, reading(review.eras[RECENT], quantile))
    return Section("Reliability", TITLE, blocks)


def diagram(series: Mapping[str, pl.DataFrame], kind: Kind, *, brief: bool = False) -> Chart:
    """The first series has its intervals and tips. A second is drawn behind it."""
    terms, (main, *_) = TERMS[kind], series.values()
    means = known(*(rows[name] for rows in series.values() for name in ("mean_prediction", "mean_outcome")))
    # The interval of a band of a few rows may run off the axes, which it would otherwise stretch.
    means += (
        () if brief else known(*main.filter(pl.col("n") >= FEW_ROWS)["mean_outcome_low", "mean_outcome_high"])
    )
    if kind == "probability" and scales.suits_logarithm(known(main["mean_prediction"])):
        scale = scales.logarithmic(means, terms.tick)
    else:
        scale = scales.linear(means, terms.tick)
    marks = [
        Mark("line", "expected", (scale.low, scale.high), (scale.low, scale.high), label="Exactly right")
    ]
    for (label, rows), style in reversed(list(zip(series.items(), ("observed", "past"), strict=False))):
        x, y = rows["mean_prediction"], rows["mean_outcome"]
        if rows is main:
            marks.append(Mark("whiskers", style, x, rows["mean_outcome_low"], rows["mean_outcome_high"]))
        marks += [Mark("line", f"{style} thin", x, y), Mark("dots", style, x, y, label=label)]
    note = "Above the dashed line, predictions were too low. Bars are 95% intervals."
    if scale.logarithmic:
        note += " Both axes are logarithmic, and 0% rests on the bottom edge."
    tips = [
        (row["mean_prediction"], terms.compare(row)) for row in main.drop_nulls("mean_prediction").to_dicts()
    ]
    title = f"{terms.outcome} against predicted"
    return chart(
        title, marks, scale, scale, note="" if brief else note, x_title="Predicted", tips=tips, tall=not brief
    )


def histogram(title: str, series: Mapping[str, pl.DataFrame], tick: scales.Label, x_title: str) -> Chart:
    """Bands stand side by side, all as wide, with their edges as ticks. A second series is an outline."""
    bands = pl.concat(series.values()).unique("band").sort("band")
    marks, tips = [], {row["band"]: _band_name(row, tick) for row in bands.to_dicts()}
    for (label, rows), style in zip(series.items(), ("normal", "outline"), strict=False):
        marks.append(Mark("bars", style, rows["band"], [0] * len(rows), rows["share"], label, 0.9))
        for band, share in rows.select("band", "share").iter_rows():
            tips[band] += f"\n{label}: {formats.percent(share)}"
    first, last, edges = (
        min(tips, default=0),
        max(tips, default=0),
        bands.select("band", "lower").drop_nulls().rows(),
    )
    widest = max((len(_edge(edge, tick)) + 3 for _, edge in edges), default=0)
    step, zero = (
        (last - first) * widest // AXIS_CHARACTERS + 1,
        next((band for band, at in edges if at == 0), first),
    )
    ticks = tuple((band - 0.5, _edge(edge, tick)) for band, edge in edges if (band - zero) % step == 0)
    x, y = scales.Scale(first - 0.5, last + 0.5, ticks), partial(scales.linear, label=scales.percentage)
    return chart(
        title,
        marks,
        x,
        y,
        note="The share of rows in each band. The outer bands hold all that lie beyond.",
        x_title=x_title,
        tips=tips.items(),
    )


def error_chart(series: Mapping[str, pl.DataFrame]) -> Chart:
    return histogram("How the errors are spread", series, scales.plain, "Predicted minus actual")


def by_era(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {"Recent days": rows.filter(period=RECENT), "Reference period": rows.filter(period=REFERENCE)}


def _edge(edge: float, tick: scales.Label) -> str:
    """An edge that is a rating grade's own score may have any number of digits."""
    return tick(float(f"{edge:.5g}") if abs(edge) < 1000 else round(edge, 1))


def _band_name(row: Record, tick: scales.Label) -> str:
    lower, upper = (None if row[end] is None else _edge(row[end], tick) for end in ("lower", "upper"))
    if lower and upper:
        return f"{lower} to {upper}"
    return f"Under {upper}" if upper else f"{lower} or more" if lower else "All bands"


def band_table(rows: pl.DataFrame, kind: Kind) -> Table:
    terms = TERMS[kind]
    columns = [
        Column("Band", lambda row: _band_name(row, terms.tick), "words"),
        figure("Rows", "n", whole),
        figure("Predicted", "mean_prediction", terms.level),
        figure(terms.outcome, "mean_outcome", terms.level),
    ]
    return table("The bands", rows.drop(GROUP), columns)


def backtest_table(rows: pl.DataFrame) -> Block:
    columns = [
        Column("Band", lambda row: _band_name(row, scales.percentage), "words"),
        figure("Rows", "n", whole),
        figure("Events", "events", whole),
        figure("Expected", "expected"),
        *(figure(title, name, p_value) for name, title in _TESTS.items()),
    ]
    note = (
        "These are p-values. A small Jeffreys or binomial one says that predictions are too low; the other two "
        "test both ways. They raise no alarm, because events that come in clusters make them fire too often."
    )
    return Group((table("Back-tests", rows.drop(GROUP), columns, note),), "Back-tests for supervisors")
