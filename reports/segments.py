"""The slices, worst first: a table with a heat map in it, whose rows open to their own charts."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from calibrant.monitor.config import Kind
from calibrant.monitor.drift.result import RANGE_Z
from calibrant.monitor.incident import slice_name
from calibrant.monitor.metrics import metrics, reliability
from calibrant.monitor.summary import ALL_ROWS, SLICE
from calibrant.monitor.text import printable
from calibrant.reports import bands, formats, over_time
from calibrant.reports.charts import Placed, over, x_ticks
from calibrant.reports.page import (
    Cell,
    Column,
    Group,
    HeatTable,
    Record,
    Row,
    Section,
    Table,
    Text,
    Tone,
    cells,
    download,
)
from calibrant.reports.periods import Periods
from calibrant.reports.review import RECENT, Review
from calibrant.reports.terms import TERMS, figure

# These bound the page, however many slices there are.
MOST_LISTED = 250
MOST_DRAWN = 50
MOST_CELLS = 32
LONGEST_NAME = 100

FAR = 1.5  # margins away, for the stronger colour
MEASURED = {
    "probability": ("mean_prediction", "mean_outcome", "bias", "events", "observed_over_expected"),
    "numeric": ("mean_prediction", "mean_outcome", "bias", "rmse"),
}

_READINGS: dict[str | None, tuple[str, Tone | None]] = {
    "drifting": ("Drifted", "bad"),
    "miscalibrated": ("Off from the start", "bad"),
    "steady": ("No alarm", None),
    "too little data": ("Too little data", "wait"),
}
_NOT_JUDGED: tuple[str, Tone] = ("Too early", "wait")

# How many margins of its interval the outcome lies above the prediction.
_BIAS = pl.col("bias")
REACH = (-_BIAS / (_BIAS - pl.when(_BIAS > 0).then("bias_low").otherwise("bias_high")).abs()).fill_nan(0)


def section(review: Review) -> Section:
    slices, kind = _ranked(review), review.model.kind
    periods = Periods.over(review.assessment.history.mature_days, MOST_CELLS)
    columns = [
        *figure_columns(kind),
        Column("Change it could see", _detectable, "minor"),
        Column("Verdict", _reading, "text"),
    ]
    note = f"Figures are for predictions made {formats.span(*review.recent)}. Select a slice for its charts."
    listed = slice_table(slices, columns, note)
    drawn = _drawn(review, slices.head(MOST_DRAWN), periods, listed.rows)
    listed = replace(listed, rows=(*drawn, *listed.rows[len(drawn) :]))
    if review.assessment.drift.daily.is_empty():
        title, words = f"{TERMS[kind].outcome} against predicted", ("Below", "Within chance", "Above")
    else:
        title, words = (
            formats.capital(review.assessment.drift.measures[0][1]),
            ("Fewer", "Normal", "More than normal"),
        )
    legend = tuple(zip(("down-2", "even", "up-2"), words, strict=True))
    heat = HeatTable(listed, f"{title}, by {periods.name}", x_ticks(periods.scale), legend)
    return Section("Segments", "Where is the model off?", [Text(_sum_up(slices)), heat])


def figure_columns(kind: Kind) -> list[Column]:
    terms = TERMS[kind]
    gap = ("Observed ÷ predicted", "observed_over_expected", formats.ratio)
    return [
        Column("Slice", lambda row: _name(row), "text"),
        figure("Rows", "n", formats.whole, "minor"),
        figure("Predicted", "mean_prediction", terms.amount, "minor"),
        figure(terms.outcome, "mean_outcome", terms.amount, "minor"),
        figure(*gap, "wide") if kind == "probability" else figure("Bias", "bias", terms.gap, "wide"),
    ]


def slice_table(slices: pl.DataFrame, columns: Sequence[Column], note: str) -> Table:
    if len(slices) > MOST_LISTED:
        note += f" The first {MOST_LISTED} of {len(slices):,} are listed, and the CSV has them all."
    listed = slices.head(MOST_LISTED).with_row_index("rank").iter_rows(named=True)
    rows = tuple(Row(cells(columns, record)) for record in listed)
    csv = download("slices", slices.select(pl.exclude("period", "^.*_reason$")))
    return Table("Slices, worst first by strength of evidence", tuple(columns), rows, note, csv)


def _name(row: Record) -> str:
    name = printable(slice_name(row["segment"], row["value"]))
    return name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}…"


def _ranked(review: Review) -> pl.DataFrame:
    """In the drift check's order. Until it has one, by how clearly the predictions are off."""
    assessment = review.assessment
    recent = assessment.history.mature(*review.recent).filter(~ALL_ROWS)
    figures = metrics(recent, only=MEASURED[review.model.kind])
    judged = assessment.drift.slices.filter(~ALL_ROWS).select(*SLICE, "status", "evidence", "detectable")
    slices = judged.with_row_index("rank").join(figures, SLICE, "full", nulls_equal=True, coalesce=True)
    # A gross fault is an incident even before the drift check can judge the slices.
    off = pl.DataFrame(
        [(i.segment, i.value, True) for i in assessment.open_incidents if i.kind == "miscalibration"],
        {"segment": pl.String, "value": pl.String, "is_off": pl.Boolean},
        orient="row",
    )
    slices = slices.join(off.unique(), SLICE, "left", nulls_equal=True)
    slices = slices.with_columns(
        status=pl.coalesce("status", pl.when("is_off").then(pl.lit("miscalibrated")))
    )
    return slices.sort("rank", "is_off", -REACH.abs().round(9), *SLICE, nulls_last=True).drop(
        "rank", "is_off"
    )


def _sum_up(slices: pl.DataFrame) -> str:
    readings = [_READINGS.get(status, _NOT_JUDGED)[0].lower() for status in slices["status"]]
    counts = ", ".join(f"{reading}: {readings.count(reading):,}" for reading in dict.fromkeys(readings))
    return f"The rows fall into {formats.counted(len(slices), 'slice')}. {formats.capital(counts)}."


def _reading(row: Record) -> Cell:
    text, tone = _READINGS.get(row["status"], _NOT_JUDGED)
    return Cell(text, order=-row["rank"], tone=tone)


def _detectable(row: Record) -> Cell:
    return (
        Cell("–") if row["detectable"] is None else Cell(f"×{row['detectable']:.2f}", order=row["detectable"])
    )


def _drawn(review: Review, slices: pl.DataFrame, periods: Periods, rows: Sequence[Row]) -> list[Row]:
    keys = slices.select(SLICE)
    summary = review.assessment.history.mature().map(
        lambda table: table.join(keys.lazy(), SLICE, "semi", nulls_equal=True)
    )
    reach = REACH if review.assessment.drift.daily.is_empty() else pl.col("z") / RANGE_Z
    series = review.by_period(summary, periods).with_columns(reach=reach)
    in_time = keys.join(periods.calendar, how="cross").join(
        series, ["period", *SLICE], "left", nulls_equal=True
    )
    in_time_of = in_time.sort("period").partition_by(SLICE, as_dict=True)
    in_bands = reliability(summary, review.edges[1::2] or review.edges, review.era)
    in_bands_of = in_bands.partition_by(SLICE, as_dict=True)
    drawn = []
    for key, row in zip(keys.iter_rows(), rows, strict=False):
        title = f"{TERMS[review.model.kind].outcome} and predicted, by {periods.name}"
        charts = [over_time.outcomes_chart(title, in_time_of[key], periods, review, review.regions(key))]
        if key in in_bands_of and RECENT in in_bands_of[key]["period"]:
            charts.append(bands.now_and_then(in_bands_of[key], review.model.kind, brief=True))
        drawn.append(replace(row, more=(Group(tuple(charts)),), heat=_heat(in_time_of[key], periods, review)))
    return drawn


def _heat(rows: pl.DataFrame, periods: Periods, review: Review) -> tuple[Placed, ...]:
    def style(reach: float) -> str:
        return "even" if abs(reach) <= 1 else f"{'up' if reach > 0 else 'down'}-{1 + (abs(reach) > FAR)}"

    place, terms = periods.scale.place, TERMS[review.model.kind]
    return tuple(
        over(
            place(start),
            place(end),
            f"{label}\n{terms.amount(seen)}, predicted {terms.amount(said)}",
            style(reach),
        )
        for start, end, label, seen, said, reach in rows.drop_nulls("reach")
        .select("start", "end", "label", "mean_outcome", "mean_prediction", "reach")
        .iter_rows()
    )
