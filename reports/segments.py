"""The slices, worst first: a table with a heat map in it, whose rows open to their own charts."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl
from markupsafe import Markup

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.drift.result import RANGE_Z
from calibrant.monitor.figures.outcomes import OutcomeFigures
from calibrant.monitor.figures.periods import Era
from calibrant.monitor.figures.slices import MOST_DRAWN, SliceFigures, SliceStatus, shortlist
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.slices import SLICE, Slice, slices_of
from calibrant.monitor.text import counted
from calibrant.reports import bands, formats
from calibrant.reports.charts import axis, strips
from calibrant.reports.formats import Cell, Record, Tone
from calibrant.reports.over_time import outcomes_chart
from calibrant.reports.page import (
    MOST_ROWS,
    ROWS,
    SLICE_NAME,
    Section,
    TableColumn,
    block,
    figure,
    means,
    pair,
    table,
)
from calibrant.reports.terms import Terms, terms_of
from calibrant.reports.timeline import Timeline, time_axis

TITLE = "Where is the model off?"
FAR_Z = 4  # the heat map's stronger colour

# A status's verdict in the table, its tone, and its words in the summing up.
_STATUSES: dict[SliceStatus, tuple[str, Tone | None, str]] = {
    SliceStatus.DRIFTING: ("Drifted", "bad", "drifted"),
    SliceStatus.MISCALIBRATED: ("Miscalibrated", "bad", "a miscalibration"),
    SliceStatus.EARLY_WARNING: ("Early warning", "warn", "an early warning"),
    SliceStatus.RANKS_POORLY: ("Ranks poorly", "bad", "a poor ranking"),
    SliceStatus.SUSPECT_SCORES: ("Suspect scores", "bad", "suspect scores"),
    SliceStatus.DATA_FAULT: ("Data fault", "bad", "a fault in the data"),
    SliceStatus.STEADY: ("No alarm", None, "no alarm"),
    SliceStatus.TOO_LITTLE_DATA: ("Too little data", "wait", "too little data to judge"),
    SliceStatus.LEARNING: ("Too early", "wait", "no reference period yet"),
    SliceStatus.GONE: ("No recent rows", "wait", "no recent rows"),
}


def section(assessment: Assessment, outcomes: OutcomeFigures, slices: SliceFigures) -> Section:
    days = formats.span(*outcomes.eras.recent)
    note = f"Worst first, allowing for noise, with figures for {days}. Select a slice for its charts."
    more = [
        figure("Change it could see", "detectable", _times, "minor"),
        TableColumn("Verdict", _verdict, "words"),
    ]
    heat = {
        "period": slices.periods.name,
        "axis": axis("x", time_axis(slices.periods).scale),
    }
    listed = slice_table(
        slices.ranked,
        terms_of(assessment.history.model),
        more,
        note,
        _drawn(assessment, outcomes, slices),
        **heat,
    )
    return Section("Segments", TITLE, [" ".join(_lead(assessment, slices.ranked)), listed])


def _lead(assessment: Assessment, ranked: pl.DataFrame) -> Iterator[str]:
    counts = Counter(ranked["status"])
    told = [f"{n:,} {'has' if n == 1 else 'have'} {_STATUSES[status][2]}" for status, n in counts.items()]
    yield f"Of {counted(len(ranked), 'slice')}, {formats.listed(told)}."
    if Slice() in assessment.slices_with(IncidentKind.DRIFT):
        yield "A drift that all rows share is not counted against each slice."
    elif counts[SliceStatus.DRIFTING] and len(assessment.history.model.segments) > 1:
        yield "A slice that shares rows with a drifted one can look off, and yet have no fault of its own."
    is_off = pl.col("status").is_in([SliceStatus.DRIFTING.value, SliceStatus.MISCALIBRATED.value])
    if ranked.filter(is_off, pl.col("bias_low") < 0, pl.col("bias_high") > 0).height:
        yield (
            "An interval allows for the good and bad spells that all rows share. The alarm sets a slice against the "
            "other rows of the same days, where those cancel, so it can be sure where the interval is not."
        )
    if len(ranked) > MOST_DRAWN:
        yield f"The worst {MOST_DRAWN} have charts."


def _drawn(
    assessment: Assessment, outcomes: OutcomeFigures, slices: SliceFigures
) -> dict[Slice, tuple[str, str]]:
    """Each of the worst slices' strip of the heat map, and its charts."""
    terms = terms_of(assessment.history.model)
    over_time, in_bands = _by_slice(slices.over_time), _by_slice(slices.bands)
    drawn: dict[Slice, tuple[str, str]] = {}
    for rows in slices.drawn & over_time.keys():
        series = Timeline(slices.periods, over_time[rows])
        charts = [outcomes_chart(assessment, outcomes, series, rows)]
        if any(band["period"] == Era.RECENT for band in in_bands.get(rows, ())):
            charts.append(bands.diagram(bands.by_era(in_bands[rows]), terms, brief=True))
        drawn[rows] = _heat(series, terms), pair(*charts)
    return drawn


def _by_slice(table: pl.DataFrame) -> dict[Slice, list[Record]]:
    return {Slice.of(*key): rows for key, rows in table.rows_by_key(SLICE, named=True).items()}


def slice_table(
    slices: pl.DataFrame,
    terms: Terms,
    more: Sequence[TableColumn],
    note: str,
    drawn: Mapping[Slice, tuple[str, str]] | None = None,
    **more_values: Any,
) -> Markup:
    name, miscalibration = next(iter(terms.headline.items()))
    off = figure(miscalibration.title, name, miscalibration.unit)
    columns = SLICE_NAME, ROWS._replace(style="minor"), *means(terms, "minor"), off, *more
    ranked = slices.drop("period").with_row_index("rank", 1)
    chosen = shortlist(ranked, [column.figure for column in columns if column.figure], MOST_ROWS)
    if len(chosen) < len(ranked):
        note += f" Of {len(ranked):,}, {len(chosen)} are shown: the worst, and each column’s ends. The CSV has all."
    pictures = [drawn.get(rows, ("", "")) for rows in slices_of(chosen)] if drawn else ()
    return table(
        "Slices", ranked, columns, note, macro="slices", chosen=chosen, drawn=pictures, **more_values
    )


def _verdict(row: Record) -> Cell:
    text, tone, _ = _STATUSES[row["status"]]
    return Cell(text, order=-row["rank"], tone=tone)


def _times(size: float | None) -> str:
    return "–" if size is None else f"×{size:.2f}"


def _heat(series: Timeline, terms: Terms) -> Markup:
    edges, cells, signs = series.axis.scale.steps(range(len(series.x) + 1)), [], []
    for (at, row), (_, tip) in zip(series.rows.items(), series.tips(terms.compare), strict=True):
        z, start, end = row["heat_z"], edges[at], edges[at + 1]
        style = "unknown" if z is None else "even"
        if z is not None and abs(z) > RANGE_Z:
            style = f"{'up' if z > 0 else 'down'}-{1 + (abs(z) > FAR_Z)}"
            signs.append(((start + end) / 20, "+" if z > 0 else "−"))
        cells.append((style, start, end, tip))
    return block("heat", series.periods.name, strips(cells), signs)
