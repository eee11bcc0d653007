"""What came in, what was left out and why, and every incident so far."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.history import History
from calibrant.monitor.incident import Incident
from calibrant.monitor.metrics import band_edges, psi, score_distribution
from calibrant.monitor.summary import ALL_ROWS
from calibrant.monitor.text import number
from calibrant.reports import formats, scales
from calibrant.reports.bands import band_name
from calibrant.reports.charts import Chart, Mark, chart
from calibrant.reports.formats import percent, whole
from calibrant.reports.over_time import line, time_chart
from calibrant.reports.page import Block, Cell, Column, Group, Record, Section, Table, Text, table
from calibrant.reports.periods import Periods
from calibrant.reports.review import MOST_PERIODS
from calibrant.reports.terms import TERMS, figure

MOST_INCIDENTS = 100
LATEST_DAYS = 28

KINDS = {
    "data": "Data",
    "drift": "Drift",
    "miscalibration": "Miscalibration",
    "early_warning": "Early warning",
    "cutoff": "Cutoff",
}
_STATUS = pl.col("status")
_IS_MATURE = _STATUS == "mature"
_DAYS = {
    "Mature: outcomes are due, and feed the figures": _IS_MATURE,
    "Young: outcomes are not yet due": _STATUS == "young",
    "Withheld: too many unusable rows": _STATUS == "withheld",
    "Outdated: made under other settings, and left out": _STATUS == "outdated",
    "Frozen: kept, though the source has since lost rows": pl.col("frozen"),
    "Incomplete: kept out of the drift alarm": pl.col("incomplete"),
}
_ROWS = {
    "Used: mature, with an outcome": pl.col("with_outcome").filter(_IS_MATURE),
    "Waiting for their outcome to fall due": (pl.col("rows") - pl.col("unobserved")).filter(
        _STATUS == "young"
    ),
    "Cannot have an outcome, such as declined cases": pl.col("unobserved").filter(
        _STATUS.is_in(["mature", "young"])
    ),
    "Outcome is due but missing": (pl.col("rows") - pl.col("unobserved") - pl.col("with_outcome")).filter(
        _IS_MATURE
    ),
    "On withheld or outdated days": pl.col("rows").filter(~_STATUS.is_in(["mature", "young"])),
    "Repeats, counted once": pl.col("repeats"),
}


def section(assessment: Assessment) -> Section:
    history, charts = assessment.history, []
    if len(history.days):
        periods = Periods.over(history.days["day"], MOST_PERIODS)
        charts = [*_volume(history.days, periods), *_scores(history, assessment.drift.reference, periods)]
    notes = [Text(formats.prose(note)) for note in assessment.data.notes]
    tables = _row_accounts(history), _day_accounts(history.days, assessment.data.incomplete_days)
    return Section("Data", "What data is behind this?", [*notes, Group((*charts, *tables))])


def _volume(days: pl.DataFrame, periods: Periods) -> list[Chart]:
    sums = days.group_by(period=periods.of_day).agg(
        n=pl.sum("rows"),
        days=pl.len(),
        daily=pl.mean("rows"),
        mature=pl.col("rows").filter(_IS_MATURE).sum() / pl.len(),
        due=pl.col("rows").filter(_STATUS != "young").sum() / pl.len(),
        coverage=(
            pl.col("with_outcome").filter(_IS_MATURE).sum() / pl.col("rows").filter(_IS_MATURE).sum()
        ).fill_nan(None),
    )
    rows = periods.spread(sums).with_columns(none=0)
    stack = [
        ("observed", "Mature", "none", "mature"),
        ("provisional", "Left out", "mature", "due"),
        ("normal", "Outcomes not yet due", "due", "daily"),
    ]
    bars = [
        Mark("bars", style, rows["x"], rows[low], rows[top], label, periods.length * 0.8)
        for style, label, low, top in stack
        if (rows[top] > rows[low]).any()
    ]

    def counts(row: Record) -> str:
        return f"{formats.counted(row['n'], 'row')} on {formats.counted(row['days'], 'day')}"

    note = f"The average of the days with predictions, by {periods.name}." if periods.length > 1 else ""
    volume = time_chart("Predictions a day", rows, periods, bars, counts, include=[0], note=note)
    if not rows["coverage"].count():
        return [volume]
    marks, note = line(rows, "coverage", ""), "On mature days. The other rows are left out of the figures."
    tip = lambda row: percent(row["coverage"])  # noqa: E731
    return [
        volume,
        time_chart(
            "Share of rows with an outcome",
            rows,
            periods,
            marks,
            tip,
            scales.percentage,
            include=[0, 1],
            note=note,
        ),
    ]


def _scores(history: History, reference: tuple[date, date] | None, periods: Periods) -> list[Chart]:
    """Scores need no outcome, so these charts run to the last day."""
    days = history.days.filter(_STATUS.is_in(["mature", "young"]), pl.col("rows") > 0)["day"]
    if days.is_empty():
        return []
    summary = history.select("mature", "young").filter(ALL_ROWS).map(lambda table: table.collect().lazy())
    is_later = reference and days[-1] > reference[1] and days.is_between(*reference).any()
    latest = (days.filter(days > reference[1]) if reference and is_later else days).tail(LATEST_DAYS)
    now = summary.filter(pl.col("day") >= latest[0])
    edges = history.model.bands or band_edges(summary)
    series = {formats.span(latest[0], latest[-1]): score_distribution(now, edges)}
    if not (reference and is_later):
        return [_distribution(series, history)]
    then = summary.filter(pl.col("day").is_between(*reference))
    series["Reference period"] = score_distribution(then, edges)
    rows = periods.spread(psi(summary, then, periods.of_day))
    marks = [
        Mark("line", "guide", rows["x"], rows["psi_noise"], label="No change, by chance alone"),
        *line(rows, "psi", ""),
    ]
    note = "Against the reference period. By custom, under 0.1 is a small shift and over 0.25 a large one."
    tip = lambda row: number(row["psi"], 2)  # noqa: E731
    shift = time_chart(
        "Shift in the predictions (PSI)", rows, periods, marks, tip, include=[0, 0.1], note=note
    )
    return [_distribution(series, history), shift]


def _distribution(series: dict[str, pl.DataFrame], history: History) -> Chart:
    kind = history.model.kind
    return histogram(
        "How the predictions are spread",
        series,
        lambda row: band_name(row, kind),
        TERMS[kind].tick,
        "Prediction",
    )


def histogram(title, series, name, tick, x_title, note="") -> Chart:
    """Bands stand side by side, all as wide, with their edges as ticks. A second series is an outline."""
    bands = pl.concat(series.values()).unique("band").sort("band").with_row_index("at")
    marks, tips = [], {row["at"]: name(row) for row in bands.to_dicts()}
    for (label, rows), style in zip(series.items(), ("normal", "outline"), strict=False):
        rows = rows.join(bands.select("band", "at"), "band").sort("at")
        marks.append(Mark("bars", style, rows["at"], [0] * len(rows), rows["share"], label, 0.9))
        for at, share in rows.select("at", "share").iter_rows():
            tips[at] += f"\n{label}: {percent(share)}"
    edges = [
        (at - 0.5, tick(float(f"{edge:.11g}")))
        for at, edge in bands.select("at", "lower").drop_nulls().iter_rows()
    ]
    x = scales.Scale(-0.5, len(bands) - 0.5, tuple(edges[:: len(edges) // 11 + 1]))
    y = lambda values: scales.linear(values, scales.percentage)  # noqa: E731
    return chart(
        title, marks, x, y, note=f"Share of rows in each band. {note}", x_title=x_title, tips=tips.items()
    )


def _row_accounts(history: History) -> Table:
    counts = history.days.select(**{name: rows.sum() for name, rows in _ROWS.items()}).row(0, named=True)
    reasons = [reason.values() for day in history.days["set_aside"].to_list() for reason in day]
    for reason, rows in (*sorted(map(tuple, reasons)), *history.undated):
        counts[f"Set aside: {reason}"] = counts.get(f"Set aside: {reason}", 0) + rows
    return accounts("Rows", counts, sum(counts.values()))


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


def accounts(title: str, counts: dict[str, int], total: int) -> Table:
    rows = [(name, count, count / total) for name, count in counts.items() if count]
    records = pl.DataFrame(
        [*rows, ("All that were read", total, 1.0)], ["what", "rows", "share"], orient="row"
    )
    columns = [
        Column("What became of them", lambda row: row["what"], "text"),
        figure("Rows", "rows", whole),
        figure("Share", "share", percent),
    ]
    return table(title, records, columns)


def incidents(assessment: Assessment) -> Section:
    closed = sorted((i for i in assessment.incidents if i.closed), key=lambda i: i.opened, reverse=True)
    found: Sequence[Incident] = [*assessment.open_incidents, *closed]
    blocks: list[Block] = [Text("No incident has been raised.")]
    if found:
        columns = [
            Column("Incident", lambda row: Cell(KINDS[row["kind"]], row["id"]), "text"),
            Column("State", _state, "text"),
            Column("What was found", lambda row: formats.prose(row["message"]), "text"),
        ]
        note = f"The first {MOST_INCIDENTS} of {len(found):,}. `calibrant incidents` lists them all." * (
            len(found) > MOST_INCIDENTS
        )
        blocks = [table("Incidents, open ones first", pl.DataFrame(found[:MOST_INCIDENTS]), columns, note)]
    return Section("Incidents", "What has been raised?", blocks)


def _state(row: Record) -> Cell:
    if row["closed"]:
        return Cell("Closed", formats.span(row["opened"], row["closed"]))
    return Cell("Open", f"since {formats.day(row['opened'])}", tone="bad")
