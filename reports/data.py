"""What came in, what was left out and why, and every incident so far."""

from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl
from markupsafe import Markup

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.history import OBSERVED, set_aside_by_reason
from calibrant.monitor.metrics import band_edges, psi, score_distribution
from calibrant.monitor.text import counted, number
from calibrant.reports import formats, scales
from calibrant.reports.bands import by_era, histogram
from calibrant.reports.charts import Mark
from calibrant.reports.formats import TERMS, Cell, Record, percent, whole
from calibrant.reports.page import Column, Section, figure, pair, table
from calibrant.reports.periods import Periods, Timeline
from calibrant.reports.review import REFERENCE, Eras, Review

MOST_INCIDENTS = 100

_STATUS = pl.col("status")
_IS_MATURE, _IS_YOUNG = _STATUS == "mature", _STATUS == "young"
_IS_POOLED = _IS_MATURE | _IS_YOUNG
_VOLUME = (
    ("observed", "Mature", "none", "mature"),
    ("provisional", "Left out", "mature", "due"),
    ("normal", "Outcomes not yet due", "due", "daily"),
)
_ROWS = {
    "Used: mature, with an outcome": pl.col("with_outcome").filter(_IS_MATURE),
    "Waiting for their outcome to fall due": OBSERVED.filter(_IS_YOUNG),
    "Cannot have an outcome, such as declined cases": pl.col("unobserved").filter(_IS_POOLED),
    "Outcome is due but missing": (OBSERVED - pl.col("with_outcome")).filter(_IS_MATURE),
    "On withheld or outdated days": pl.col("rows").filter(~_IS_POOLED),
    "Repeats, counted once": pl.col("repeats"),
}


def section(review: Review) -> Section:
    days, checked = review.history.days, review.assessment.data
    counts = Counter(days.select(**{name: rows.sum() for name, rows in _ROWS.items()}).row(0, named=True))
    for reason, rows in (*set_aside_by_reason(days).items(), *review.history.undated):
        counts[f"Set aside: {reason}"] += rows
    charts = *_volume(days, review.calendar), *(_scores(review, review.scored) if review.scored else ())
    notes = [*map(formats.prose, checked.notes)]
    if skipped := sorted(checked.incomplete_days):
        which = f"{counted(len(skipped), 'day')} ({formats.span(skipped[0], skipped[-1])})"
        notes.append(f"The drift alarm leaves out {which}, where the data is incomplete.")
    return Section("Data", "What data is behind this?", [*notes, pair(*charts, accounts(counts))])


def _volume(days: pl.DataFrame, periods: Periods) -> Iterator[Markup]:
    mature, due = (pl.col("rows").filter(applies).sum() for applies in (_IS_MATURE, ~_IS_YOUNG))
    sums = days.group_by(period=periods.of_day).agg(
        none=0,
        mature=mature / pl.len(),
        due=due / pl.len(),
        daily=pl.sum("rows") / pl.len(),
        share=(pl.col("with_outcome").filter(_IS_MATURE).sum() / mature).fill_nan(None),
    )
    series = Timeline(periods, sums.to_dicts())
    bars = [
        Mark("bars", style, series.x, series[low], series[top], label)
        for style, label, low, top in _VOLUME
        if series[low] != series[top]
    ]
    title, note = "Predictions a day", f"By {periods.name}, over the days that had any."
    yield series.chart(title, note, bars, lambda row: f"{whole(row['daily'])} a day", include=[0])
    if sums["share"].count():
        title, marks = "Share of rows with an outcome", [series.line("share")]
        note = "On mature days. Rows with no outcome are left out of the figures."
        yield series.chart(title, note, marks, lambda row: percent(row["share"]), scales.percentage, [0, 1])


def _scores(review: Review, eras: Eras) -> Iterator[Markup]:
    """Scores need no outcome, so these charts run to the last day."""
    summary, periods = review.overall.select("mature", "young"), review.calendar
    spread = score_distribution(summary, review.model.bands or band_edges(summary), eras.of_day)
    both, tick = by_era(spread.to_dicts(), formats.span(*eras.recent)), TERMS[review.model.kind].tick
    yield histogram("How the predictions are spread", both, tick, "Prediction", "The bands differ in width.")
    if eras.reference:
        shifts = psi(summary, summary.filter(eras.of_day == REFERENCE), periods.of_day)
        series, title = Timeline(periods, shifts.to_dicts()), "Shift from the reference period (PSI)"
        marks = [series.line("psi_noise", "No change, by chance alone", "guide"), series.line("psi")]
        note = "By custom, under 0.1 is a small shift and over 0.25 a large one."
        if not shifts["psi"].count():
            note = f"There is no figure: {shifts['psi_reason'].first() or 'the weights add up to 0'!s}."
        yield series.chart(title, note, marks, lambda row: number(row["psi"], 2), include=[0, 0.1])


def accounts(counts: Mapping[str, int]) -> Markup:
    total = sum(counts.values())
    rows = [(name, n, n / total) for name, n in (*counts.items(), ("All that were read", total)) if n]
    records = pl.DataFrame(rows, ["what", "rows", "share"], orient="row")
    what = Column("What became of them", lambda row: row["what"], "text")
    return table("Rows", records, [what, figure("Rows", "rows", whole), figure("Share", "share", percent)])


def incidents(assessment: Assessment) -> Section:
    closed = sorted((i for i in assessment.incidents if i.closed), key=lambda i: i.opened, reverse=True)
    columns = [
        Column("Incident", lambda row: Cell(row["kind"].replace("_", " ").capitalize(), row["id"]), "words"),
        Column("State", _state, "words"),
        Column("What was found", lambda row: formats.prose(row["message"]), "text long"),
    ]
    listed = "No incident has been raised."
    if found := [*assessment.open_incidents, *closed]:
        records = pl.DataFrame(found, infer_schema_length=None)
        listed = table("Incidents, open ones first", records, columns, most=MOST_INCIDENTS)
    return Section("Incidents", "What has been raised?", [listed])


def _state(row: Record) -> Cell:
    if row["closed"]:
        return Cell("Closed", formats.span(row["opened"], row["closed"]))
    return Cell("Open", f"since {formats.day(row['opened'])}", tone="bad")
