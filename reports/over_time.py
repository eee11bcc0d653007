"""Calibration and errors over time."""

from collections.abc import Iterator
from datetime import date, timedelta

import polars as pl
from markupsafe import Markup

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.config import Model
from calibrant.monitor.figures.outcomes import OutcomeFigures, YoungFigures
from calibrant.monitor.findings import IncidentKind
from calibrant.monitor.slices import SLICE, Slice
from calibrant.reports import formats, scales
from calibrant.reports.charts import Mark, Region
from calibrant.reports.formats import Record
from calibrant.reports.page import ROWS, Section, TableColumn, block, figure, means, pair, table
from calibrant.reports.terms import Shown, terms_of
from calibrant.reports.timeline import Timeline
from calibrant.reports.wording import describe
from calibrant.reports.wording.dating import days_heading
from calibrant.reports.wording.drift import describe_young_days, name_of

TITLE = "Did outcomes match the predictions?"
INTERVAL, NORMAL = "95% interval", "Normal range"
MOST_IMPROVEMENTS = 3
MOST_LISTED = 26  # periods in the table


def section(assessment: Assessment, outcomes: OutcomeFigures) -> Section:
    lead = "Each outcome is counted on the day of its prediction."
    if outcomes.has_normal_rate:
        lead += " While nothing changes, the observed rate stays in the normal range 99 times in 100."
    series = Timeline(outcomes.periods, outcomes.over_time.to_dicts(), assessment.history.releases)
    charts, trends = _main_charts(assessment, outcomes, series), None
    if len(series.rows) > 1:
        shown = terms_of(assessment.history.model).trends.items()
        small = [_metric_chart(series, name, words, outcomes.reference or {}) for name, words in shown]
        trends = pair(*small, *_watched_charts(assessment, outcomes))
    listed = _table(outcomes, series, assessment.history.model)
    return Section(
        "Over time",
        TITLE,
        [lead, *_improvements(assessment), *charts, _young(assessment, outcomes.young), trends, listed],
    )


def _improvements(assessment: Assessment) -> Iterator[str]:
    """The latest changes for the better, which raise no incident."""
    latest = sorted(assessment.drift.improvements, key=lambda finding: finding.opened, reverse=True)
    for finding in latest[:MOST_IMPROVEMENTS]:
        yield formats.prose(describe(finding, assessment.history.model))


def _table(outcomes: OutcomeFigures, series: Timeline, model: Model) -> Markup:
    terms = terms_of(model)
    edges = [date.fromordinal(edge) for edge in series.periods.edges]
    first, end = (pl.lit(pl.Series(edges)).gather(pl.col("period") + step) for step in (0, 1))
    records = outcomes.over_time.select(
        first.alias("first"), (end - timedelta(1)).alias("last"), pl.exclude("period", *SLICE)
    )
    made = TableColumn(days_heading(model), lambda row: formats.span(row["first"], row["last"]), "words")
    columns = [
        made,
        ROWS,
        *means(terms),
        *(figure(terms.labels[name], name, shown.unit) for name, shown in terms.trends.items()),
    ]
    listed = table("Over time", records.reverse(), columns, "All rows, the newest first.", MOST_LISTED)
    return block("fold", "The figures behind these charts", listed)


def _main_charts(assessment: Assessment, outcomes: OutcomeFigures, series: Timeline) -> list[Markup]:
    """A fault in one slice barely shows in all rows, so that slice is drawn too: first, if it is the gravest."""
    overall, slices = outcomes_chart(assessment, outcomes, series, Slice()), assessment.figures.slices
    faults = assessment.slices_with(IncidentKind.DRIFT, IncidentKind.MISCALIBRATION)
    for fault in faults:
        if slices and (rows := slices.over_time.filter(fault.selector).to_dicts()):
            own = outcomes_chart(assessment, outcomes, Timeline(slices.periods, rows, series.releases), fault)
            return [own, overall] if fault == faults[0] else [overall, own]
    return [overall]


def outcomes_chart(assessment: Assessment, outcomes: OutcomeFigures, series: Timeline, rows: Slice) -> Markup:
    model = assessment.history.model
    terms = terms_of(model)
    marks = [
        series.band("normal", NORMAL) if outcomes.has_normal_rate else series.band("mean_outcome", INTERVAL),
        series.line("mean_prediction", "Predicted", "expected"),
        series.line("mean_outcome", terms.outcome),
    ]
    subject = terms.kind.words.mean_outcome.format(events=model.event_name)
    title = f"{subject} for {formats.name_of(rows)}, by {series.periods.name}"
    return series.chart(
        title, "", marks, terms.compare, terms.tick, regions=_regions(assessment, series, rows)
    )


def _regions(assessment: Assessment, series: Timeline, rows: Slice) -> list[Region]:
    """The reference period, and the drifts that bear on these rows."""
    reference = assessment.drift.reference
    spans = [("reference", "Reference period", *reference)] if reference else []
    drifts = (incident for incident in assessment.incidents if incident.kind == IncidentKind.DRIFT)
    # One that an edit closed is no longer found, and has no last day.
    for drift in (each for each in drifts if each.finding or not each.closed):
        days = drift.started or drift.opened, drift.closed or date.max
        if drift.slice in (rows, Slice()):
            spans.append(("incident", "Drift", *days))
        elif rows.is_all_rows:
            spans.append(("part", "Drift in a slice", *days))
    return [series.axis.region(*span) for span in spans]


def _metric_chart(series: Timeline, name: str, shown: Shown, reference: Record) -> Markup:
    def tip(row: Record) -> str:
        cell = formats.estimate(row, name, shown.unit)
        return f"{cell.text} ({cell.detail})" if cell.detail else cell.text

    def tick(at: float) -> str:
        return scales.plain(at * shown.unit.factor)

    if name == "ece":
        marks = [series.line("ece_noise", "A perfect model, by chance alone", "guide")]
    else:
        level = reference.get(name)
        guide = Mark("line", "guide", (0, len(series.x)), (level, level), label="Reference level")
        marks = [series.band(name, INTERVAL), guide]
    marks.append(series.line(name, f"Each {series.periods.name}"))
    return series.chart(shown.title, shown.note, marks, tip, tick, [0] if name in ("bias", "ece") else [])


def _watched_charts(assessment: Assessment, outcomes: OutcomeFigures) -> Iterator[Markup]:
    if outcomes.watched is None:
        return
    for measure, quantity in assessment.drift.quantities:
        things = name_of(quantity, assessment.history.model)
        series = Timeline(outcomes.periods, outcomes.watched.filter(measure=measure).to_dicts())
        marks = [series.band("normal", NORMAL), series.line("share")]
        title, note = f"{formats.capital(things)}, as a share of rows", "The drift alarm watches this."
        regions = _regions(assessment, series, Slice())
        yield series.chart(title, note, marks, _count_tip, scales.percentage, regions=regions)


def _count_tip(row: Record) -> str:
    observed, n, low, high = (formats.whole(row[name]) for name in ("observed", "n", "low", "high"))
    return f"{observed} in {n} rows\nNormal: {low} to {high}"


def _young(assessment: Assessment, young: YoungFigures | None) -> str:
    warnings = (each.message for each in assessment.open_incidents if each.kind == IncidentKind.EARLY_WARNING)
    provisional, model = assessment.drift.provisional, assessment.history.model
    reading = formats.prose(next(warnings, describe_young_days(provisional, model) if provisional else ""))
    if young is None:
        return reading
    series = Timeline(young.periods, young.shares.to_dicts())
    marks = [
        series.band("normal", NORMAL),
        series.line("due", "Due by now", "expected"),
        series.line("share", "Seen so far", "provisional"),
    ]
    subject = f"{assessment.history.model.event_name} so far for {formats.name_of(young.slice)}"
    title = f"Days that are not yet mature: rate of {subject}, by {young.periods.name}"
    note = f"{reading} Later days have had less time, so both lines fall away."
    return series.chart(title, note, marks, _count_tip, scales.percentage, [0])
