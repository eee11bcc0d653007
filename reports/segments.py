"""The slices, worst first: a table with a heat map in it, whose rows open to their own charts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from calibrant.monitor.config import Kind
from calibrant.monitor.drift.result import RANGE_Z
from calibrant.monitor.incident import slice_name
from calibrant.monitor.metrics import GROUP, metrics, reliability
from calibrant.monitor.summary import ALL_ROWS, SLICE
from calibrant.monitor.text import printable
from calibrant.reports import bands, formats
from calibrant.reports.charts import Placed, over, x_ticks
from calibrant.reports.formats import TERMS, figure
from calibrant.reports.over_time import outcomes_chart
from calibrant.reports.page import (
    Cell,
    Column,
    Group,
    Record,
    Row,
    Section,
    Slices,
    Text,
    Tone,
    table,
)
from calibrant.reports.periods import Periods, Timeline
from calibrant.reports.review import MEANS, RECENT, Review

TITLE = "Where is the model off?"

# These bound the page, however many slices there are.
MOST_DRAWN = 50
LONGEST_NAME = 100

FAR_Z = 4  # the heat map's stronger colour

_MEASURED = {"probability": (*MEANS, "events", "observed_over_expected"), "numeric": (*MEANS, "rmse")}
# A status's verdict in the table, its tone, and its words in the summing up.
_STATUSES: dict[str, tuple[str, Tone | None, str]] = {
    "drifting": ("Drifted", "bad", "drifted"),
    "miscalibrated": ("Always off", "bad", "started off wrong"),
    "steady": ("No alarm", None, "showed no clear change"),
    "too little data": ("Too little data", "wait", "had too little data to judge"),
    "learning": ("Too early", "wait", "must wait for a reference period"),
}


def section(review: Review) -> Section:
    slices, kind = _ranked(review), review.model.kind
    periods = review.slice_periods
    columns = [Column("Change it could see", _detectable, "minor"), Column("Verdict", _verdict, "words")]
    days = formats.span(*review.recent)
    note = f"Worst first by strength of evidence, with figures for {days}. Select a slice for its charts."
    listed = slice_table(slices, kind, columns, note)
    drawn = _drawn(review, slices.head(MOST_DRAWN), periods, listed.rows)
    listed = replace(
        listed,
        rows=(*drawn, *listed.rows[len(drawn) :]),
        heat_title=f"Outcomes, by {periods.name}",
        ticks=x_ticks(periods.scale),
    )
    counts = [
        f"{'all' if 1 < count == len(slices) else f'{count:,}'} {_STATUSES[status][2]}"
        for status, count in Counter(slices["status"]).items()
    ]
    lead = f"Of {formats.counted(len(slices), 'slice')}, {formats.listed(counts)}."
    if any(found.kind == "drift" and not found.segment for found in review.assessment.open_incidents):
        lead += " A drift that all rows share is not counted against each slice."
    if len(slices) > MOST_DRAWN:
        lead += f" The worst {MOST_DRAWN} have charts."
    return Section("Segments", TITLE, [Text(lead), listed])


def slice_table(slices: pl.DataFrame, kind: Kind, more: Sequence[Column], note: str) -> Slices:
    terms, ratio = TERMS[kind], figure("Observed ÷ predicted", "observed_over_expected", formats.ratio)
    columns = (
        Column("Slice", name_of, "text"),
        figure("Rows", "n", formats.whole, "minor"),
        figure("Predicted", "mean_prediction", terms.level, "minor"),
        figure(terms.outcome, "mean_outcome", terms.level, "minor"),
        ratio if kind == "probability" else figure("Bias", "bias", terms.gap),
        *more,
    )
    records = slices.drop("period").with_row_index("rank", 1)
    return Slices(**vars(table("Slices", records, columns, note)))


def name_of(row: Record) -> str:
    name = printable(slice_name(row["segment"], row["value"]))
    return name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}…"


def off_by(quantile: float | None) -> pl.Expr:
    """In standard errors. A forecast of a quantile is meant to be off, so its bias is no evidence."""
    return pl.when(quantile is None).then(pl.col("z").round(6))


def _ranked(review: Review) -> pl.DataFrame:
    """In the drift check's order. Until it has one, by how clearly the predictions are off."""
    assessment = review.assessment
    figures = metrics(review.slices.filter(review.era == RECENT), only=_MEASURED[review.model.kind])
    judged = assessment.drift.slices.filter(~ALL_ROWS).select(*SLICE, "status", "evidence", "detectable")
    slices = judged.with_row_index("rank").join(figures, SLICE, "full", nulls_equal=True, coalesce=True)
    # A gross fault is an incident even before the drift check can judge the slices.
    off = {(i.segment, i.value) for i in assessment.open_incidents if i.kind == "miscalibration"}
    unjudged = ["miscalibrated" if key in off else "learning" for key in slices.select(SLICE).iter_rows()]
    slices = slices.with_columns(pl.col("status").fill_null(pl.Series(unjudged, dtype=pl.String)))
    order = "rank", pl.col("status") != "miscalibrated", -off_by(review.model.quantile).abs(), *SLICE
    return slices.sort(order, nulls_last=True).drop("rank")


def _verdict(row: Record) -> Cell:
    text, tone, _ = _STATUSES[row["status"]]
    return Cell(text, order=-row["rank"], tone=tone)


def _detectable(row: Record) -> Cell:
    return formats.estimate(row, "detectable", lambda size: "–" if size is None else f"×{size:.2f}")


def _drawn(review: Review, slices: pl.DataFrame, periods: Periods, rows: Sequence[Row]) -> list[Row]:
    keys = slices.select(*SLICE, "status")
    summary = review.slices.map(lambda table: table.join(keys.lazy(), SLICE, "semi", nulls_equal=True))
    # A slice that has no sound baseline is held against its predictions.
    has_baseline = pl.col("status").is_in(["steady", "drifting"])
    heat = (
        pl.when(has_baseline)
        .then("normal_z")
        .otherwise(pl.coalesce(off_by(review.model.quantile), "normal_z"))
    )
    series = keys.join(periods.calendar, how="cross").join(
        review.by_period(summary, periods), GROUP, "left", nulls_equal=True
    )
    in_time = series.with_columns(heat=heat).sort("period").partition_by(SLICE, as_dict=True)
    in_bands = reliability(summary, review.edges[1::2] or review.edges, review.era).partition_by(
        SLICE, as_dict=True
    )
    drawn = []
    for key, row in zip(keys.select(SLICE).iter_rows(), rows, strict=False):
        charts = [outcomes_chart(review, Timeline(periods, in_time[key]), review.regions(key))]
        if key in in_bands and RECENT in in_bands[key]["period"]:
            charts.append(bands.diagram(bands.by_era(in_bands[key]), review.model.kind, brief=True))
        drawn.append(
            replace(row, more=(Group(tuple(charts)),), heat=_heat(in_time[key], periods, review.model.kind))
        )
    return drawn


def _heat(rows: pl.DataFrame, periods: Periods, kind: Kind) -> tuple[Placed, ...]:
    def style(z: float | None) -> str:
        if z is None or abs(z) <= RANGE_Z:
            return "unknown" if z is None else "even"
        return f"{'up' if z > 0 else 'down'}-{1 + (abs(z) > FAR_Z)}"

    place, tip = periods.scale.place, TERMS[kind].compare
    known = (row for row in rows.iter_rows(named=True) if row["n"])
    return tuple(
        over(place(r["start"]), place(r["end"]), f"{r['label']}\n{tip(r)}", style(r["heat"])) for r in known
    )
