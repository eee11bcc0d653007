"""What came in, what was left out and why, and every incident so far."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial

import polars as pl
from markupsafe import Markup

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.figures.data import DataFigures, RowUse, ScoreFigures
from calibrant.monitor.figures.periods import Periods
from calibrant.monitor.incidents.incident import Incident
from calibrant.monitor.incidents.ledger import INCIDENTS
from calibrant.monitor.text import counted, number
from calibrant.reports import formats, scales
from calibrant.reports.bands import by_era, histogram
from calibrant.reports.charts import Mark
from calibrant.reports.formats import Cell, Record, percent, whole
from calibrant.reports.page import Section, TableColumn, figure, pair, table
from calibrant.reports.terms import Terms, terms_of
from calibrant.reports.timeline import Timeline
from calibrant.reports.wording.closing import describe_closed
from calibrant.reports.wording.data import remarks
from calibrant.reports.wording.dating import days_heading
from calibrant.reports.wording.verdict import acknowledgement

MOST_INCIDENTS = 100

_VOLUME = (
    ("observed", "Mature", "none", "mature"),
    ("provisional", "Left out", "mature", "due"),
    ("normal", "Outcomes not yet due", "due", "daily"),
)
_USES = {
    RowUse.USED: "Used: mature, with an outcome",
    RowUse.WAITING: "Waiting for their outcome to fall due",
    RowUse.UNOBSERVED: "Cannot have an outcome, such as declined cases",
    RowUse.MISSING: "Outcome is due but missing",
    RowUse.WITHHELD: "On withheld or outdated days",
    RowUse.REPEATED: "Repeats, counted once",
    RowUse.SET_ASIDE: "Set aside: {reason}",
}


def section(assessment: Assessment) -> Section:
    figures, checked = assessment.figures.data, assessment.data
    charts = [*_volume(figures)]
    if figures.scores:
        charts += _scores(figures.scores, figures.calendar, terms_of(assessment.history.model))
    notes = [*map(formats.prose, remarks(checked.notes, assessment.history.model))]
    if skipped := sorted(checked.incomplete_days):
        which = f"{counted(len(skipped), 'day')} ({formats.span(skipped[0], skipped[-1])})"
        or_excluded = " or the config excludes it" if assessment.history.model.exclude else ""
        notes.append(f"The drift alarm leaves out {which}, where the data is incomplete{or_excluded}.")
    return Section(
        "Data", "What data is behind this?", [*notes, pair(*charts, accounts(figures.rows, _USES))]
    )


def _volume(figures: DataFigures) -> Iterator[Markup]:
    series = Timeline(figures.volume_periods, figures.volume.to_dicts())
    bars = [
        Mark("bars", style, series.x, series[low], series[top], label)
        for style, label, low, top in _VOLUME
        if series[low] != series[top]
    ]
    title, note = "Predictions a day", f"By {series.periods.name}, over the days that had any."
    silent = [series.axis.region("incident", "No predictions", *figures.silence)] if figures.silence else []
    yield series.chart(
        title, note, bars, lambda row: f"{whole(row['daily'])} a day", include=[0], regions=silent
    )
    if figures.volume["share"].count():
        title, marks = "Share of rows with an outcome", [series.line("share")]
        note = "On mature days. Any other rows are left out of the figures."
        yield series.chart(title, note, marks, lambda row: percent(row["share"]), scales.percentage, [0, 1])


def _scores(scores: ScoreFigures, calendar: Periods, terms: Terms) -> Iterator[Markup]:
    bands, tick, x_title = scores.distribution, terms.tick, "Prediction"
    if "unit" in bands:  # a scorecard's points fall as its bands rise
        bands = bands.with_columns(band=pl.max("band") - pl.col("band"))
        tick = scales.plain
        x_title = "Points"
    both = by_era(bands.to_dicts(), formats.span(*scores.eras.recent))
    note = "The bands differ in width."
    yield histogram("How the predictions are spread", both, tick, x_title, note)
    if (shifts := scores.psi) is not None:
        series, title = Timeline(calendar, shifts.to_dicts()), "Shift from the reference period (PSI)"
        marks = [series.line("psi_noise", "No change, by chance alone", "guide"), series.line("psi")]
        note = "By custom, under 0.1 is a small shift and over 0.25 a large one."
        if not shifts["psi"].count():
            note = f"There is no figure: {shifts['psi_reason'].first() or 'the weights add up to 0'!s}."
        yield series.chart(title, note, marks, lambda row: number(row["psi"], 2), include=[0, 0.1])


def accounts(rows: pl.DataFrame, uses: Mapping[RowUse, str]) -> Markup:
    uses = {**uses, RowUse.ALL: "All that were read"}
    names = [uses[use].format(reason=reason) for use, reason in rows["use", "reason"].iter_rows()]
    records = rows.select(pl.Series("what", names, pl.String), "rows", "share")
    what = TableColumn("What became of them", lambda row: row["what"], "text")
    return table("Rows", records, [what, figure("Rows", "rows", whole), figure("Share", "share", percent)])


def incidents(assessment: Assessment) -> Section:
    closed = sorted((i for i in assessment.incidents if i.closed), key=lambda i: i.opened, reverse=True)
    listed = "No incident has been raised."
    if found := [*assessment.open_incidents, *closed]:
        shown = {
            "Incident": _name,
            "State": _state,
            days_heading(assessment.history.model): _days,
            "What was found": _found,
        }
        columns = [
            TableColumn(title, partial(_cell, found, show), "text long" if show is _found else "words")
            for title, show in shown.items()
        ]
        records = pl.DataFrame([each.record for each in found], INCIDENTS).with_row_index("row", 1)
        note = "An incident is raised and cleared on the night of a run, which can be long after the predictions."
        listed = table("Incidents, open ones first", records, columns, note, MOST_INCIDENTS)
    return Section("Incidents", "What has been raised?", [listed])


def _cell(found: Sequence[Incident], show: Callable[[Incident], Cell], row: Record) -> Cell:
    return show(found[row["row"] - 1])


def _name(incident: Incident) -> Cell:
    return Cell(incident.kind.replace("_", " ").capitalize(), incident.id)


def _state(incident: Incident) -> Cell:
    when = "\n".join(_dated(incident.nights))
    if incident.closed:
        return Cell(formats.capital(incident.closed_because or "closed"), when)
    return (
        Cell("Acknowledged", when, tone="warn") if incident.acknowledged else Cell("Open", when, tone="bad")
    )


def _days(incident: Incident) -> Cell:
    first, *last = _dated(incident.prediction_days) or ["–"]
    return Cell(first, "".join(last))


def _dated(days: Mapping[str, date]) -> list[str]:
    return [f"{what} {formats.day(day)}" for what, day in days.items()]


def _found(incident: Incident) -> Cell:
    said, quoted = (
        describe_closed(incident) if incident.closed else (incident.message, acknowledgement(incident))
    )
    return Cell(formats.prose(said), formats.prose(quoted))
