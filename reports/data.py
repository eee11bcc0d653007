"""What came in, what was left out and why, and every incident so far."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.history import History
from calibrant.monitor.metrics import band_edges, psi, score_distribution
from calibrant.monitor.text import number
from calibrant.reports import formats, scales
from calibrant.reports.bands import histogram
from calibrant.reports.charts import Chart, Mark
from calibrant.reports.formats import TERMS, figure, percent, whole
from calibrant.reports.page import Block, Cell, Column, Group, Record, Section, Table, Text, table
from calibrant.reports.periods import Periods
from calibrant.reports.review import comparable

MOST_INCIDENTS = 100
LATEST_DAYS = 28

_KINDS = {
    "data": "Data",
    "drift": "Drift",
    "miscalibration": "Miscalibration",
    "early_warning": "Early warning",
    "cutoff": "Cutoff",
}
_STATUS = pl.col("status")
_IS_MATURE, _IS_POOLED = _STATUS == "mature", _STATUS.is_in(["mature", "young"])
_VOLUME = (
    ("observed", "Mature", "none", "mature"),
    ("provisional", "Left out", "mature", "due"),
    ("normal", "Outcomes not yet due", "due", "daily"),
)
_DAYS = {
    "Mature: outcomes are due, and feed the figures": _IS_MATURE,
    "Young: outcomes are not yet due": _STATUS == "young",
    "Withheld: too many unusable rows": _STATUS == "withheld",
    "Withheld: the outcome feed lacks their events": _STATUS == "incomplete",
    "Outdated: made under other settings, and left out": _STATUS == "outdated",
    "Frozen: kept, though the source has since lost rows": pl.col("frozen"),
    "Incomplete: kept out of the drift alarm": pl.col("incomplete"),
}
_ROWS = {
    "Used: mature, with an outcome": pl.col("with_outcome").filter(_IS_MATURE),
    "Waiting for their outcome to fall due": (pl.col("rows") - pl.col("unobserved")).filter(
        _STATUS == "young"
    ),
    "Cannot have an outcome, such as declined cases": pl.col("unobserved").filter(_IS_POOLED),
    "Outcome is due but missing": (pl.col("rows") - pl.col("unobserved") - pl.col("with_outcome")).filter(
        _IS_MATURE
    ),
    "On withheld or outdated days": pl.col("rows").filter(~_IS_POOLED),
    "Repeats, counted once": pl.col("repeats"),
}


def section(assessment: Assessment, history: History) -> Section:
    """`history` is that of all rows."""
    charts = []
    if len(history.days):
        periods = Periods.over(history.days["day"])
        charts = [*_volume(history.days, periods), *_scores(history, assessment.drift.reference, periods)]
    notes = [Text(formats.prose(note)) for note in assessment.data.notes]
    tables = _row_accounts(history), _day_accounts(history.days, assessment.data.incomplete_days)
    return Section("Data", "What data is behind this?", [*notes, Group((*charts, *tables))])


def _volume(days: pl.DataFrame, periods: Periods) -> Iterator[Chart]:
    mature, due = (pl.col("rows").filter(applies).sum() for applies in (_IS_MATURE, _STATUS != "young"))
    sums = days.group_by(period=periods.of_day).agg(
        n=pl.sum("rows"),
        none=0,
        mature=mature / pl.len(),
        due=due / pl.len(),
        daily=pl.mean("rows"),
        coverage=(pl.col("with_outcome").filter(_IS_MATURE).sum() / mature).fill_nan(None),
    )
    series = periods.spread(sums)
    bars = [
        Mark("bars", style, series.rows["x"], series.rows[low], series.rows[top], label, periods.length * 0.8)
        for style, label, low, top in _VOLUME
        if (sums[top] > sums[low]).any()
    ]
    note = f"By {periods.name}, over the days that had any."
    yield series.chart(
        "Predictions a day", note, bars, lambda row: f"{whole(row['daily'])} a day", include=[0]
    )
    if sums["coverage"].count():
        title, note = (
            "Share of rows with an outcome",
            "On mature days. The others are left out of the figures.",
        )
        marks = [series.line("coverage")]
        yield series.chart(
            title, note, marks, lambda row: percent(row["coverage"]), scales.percentage, [0, 1]
        )


def _scores(history: History, reference: tuple[date, date] | None, periods: Periods) -> Iterator[Chart]:
    """Scores need no outcome, so these charts run to the last day."""
    days = history.days.filter(_IS_POOLED, pl.col("rows") > 0)["day"]
    if days.is_empty():
        return
    reference = comparable(reference, days)
    latest = (days.filter(days > reference[1]) if reference else days).tail(LATEST_DAYS)
    summary, between = history.select("mature", "young"), pl.col("day").is_between
    parts = {formats.span(latest[0], latest[-1]): summary.filter(between(latest[0], latest[-1]))}
    if reference:
        parts["Reference period"] = summary.filter(between(*reference))
    edges = history.model.bands or band_edges(summary)
    spread = {name: score_distribution(part, edges) for name, part in parts.items()}
    yield histogram("How the predictions are spread", spread, TERMS[history.model.kind].tick, "Prediction")
    if reference:
        series = periods.spread(psi(summary, parts["Reference period"], periods.of_day))
        marks = [series.line("psi_noise", "No change, by chance alone", "guide"), series.line("psi")]
        title = "Shift from the reference period (PSI)"
        note = "By custom, under 0.1 is a small shift and over 0.25 a large one."
        if not series.rows["psi"].count():
            note = f"There is no figure: {series.rows['psi_reason'].drop_nulls().first()!s}."
        yield series.chart(title, note, marks, lambda row: number(row["psi"], 2), include=[0, 0.1])


def _row_accounts(history: History) -> Table:
    counts = history.days.select(**{name: rows.sum() for name, rows in _ROWS.items()}).row(0, named=True)
    reasons = [reason.values() for day in history.days["set_aside"].to_list() for reason in day]
    for reason, rows in (*sorted(map(tuple, reasons)), *history.undated):
        counts[f"Set aside: {reason}"] = counts.get(f"Set aside: {reason}", 0) + rows
    return accounts(counts)


def _day_accounts(days: pl.DataFrame, incomplete: frozenset[date]) -> Table:
    days = days.with_columns(incomplete=pl.col("day").is_in(list(incomplete)))
    found = [(name, days.filter(applies)["day"]) for name, applies in _DAYS.items()]
    rows = pl.DataFrame(
        [(name, len(days), days[0], days[-1]) for name, days in found if len(days)],
        ["status", "days", "first", "last"],
        orient="row",
    )
    columns = [
        Column("Status", lambda row: Cell(row["status"], formats.span(row["first"], row["last"])), "text"),
        figure("Days", "days", whole),
    ]
    return table("Days", rows, columns)


def accounts(counts: dict[str, int]) -> Table:
    total = sum(counts.values())
    rows = [(name, count, count / total) for name, count in counts.items() if count]
    records = pl.DataFrame(
        [*rows, ("All that were read", total, 1.0)], ["what", "rows", "share"], orient="row"
    )
    columns = [
        Column("What became of them", lambda row: row["what"], "text"),
        figure("Rows", "rows", whole),
        figure("Share", "share", percent),
    ]
    return table("Rows", records, columns)


def incidents(assessment: Assessment) -> Section:
    closed = sorted((i for i in assessment.incidents if i.closed), key=lambda i: i.opened, reverse=True)
    found = [*assessment.open_incidents, *closed]
    blocks: list[Block] = [Text("No incident has been raised.")]
    if found:
        columns = [
            Column("Incident", lambda row: Cell(_KINDS[row["kind"]], row["id"]), "words"),
            Column("State", _state, "words"),
            Column("What was found", lambda row: formats.prose(row["message"]), "text long"),
        ]
        blocks = [table("Incidents, open ones first", pl.DataFrame(found), columns, most=MOST_INCIDENTS)]
    return Section("Incidents", "What has been raised?", blocks)


def _state(row: Record) -> Cell:
    if row["closed"]:
        return Cell("Closed", formats.span(row["opened"], row["closed"]))
    return Cell("Open", f"since {formats.day(row['opened'])}", tone="bad")
