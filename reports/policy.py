"""The model against the team's own limits, and the log that auditors ask for."""

from collections.abc import Iterator

import polars as pl

from calibrant.monitor.assessment import Assessment
from calibrant.monitor.incidents.log import CHANGED, Act, Event
from calibrant.monitor.limits import Light
from calibrant.monitor.text import printable
from calibrant.reports import formats
from calibrant.reports.formats import Cell
from calibrant.reports.page import Section, TableColumn, block, table
from calibrant.reports.wording import limits as words

MOST_EVENTS = 100


def limits(assessment: Assessment) -> Iterator[Section]:
    model, readings = assessment.history.model, {each.metric: each for each in assessment.limits}
    if not readings:
        return

    def state(light: Light) -> Cell:
        tone, word = words.LIGHTS[light]
        return Cell(word, tone=tone)

    columns = [
        TableColumn("Metric", lambda row: words.label(row["metric"], model), "words"),
        TableColumn("State", lambda row: state(Light(row["light"])), "words"),
        TableColumn("Amber", lambda row: words.beyond(readings[row["metric"]].amber), "text"),
        TableColumn("Red", lambda row: words.beyond(readings[row["metric"]].red), "text"),
        TableColumn(
            "Now", lambda row: formats.prose(words.sentence(readings[row["metric"]], model)), "text long"
        ),
    ]
    records = pl.DataFrame([each.record for each in readings.values()])
    note = "These are your own rules. They make no allowance for chance, and stand outside the false-alarm budget."
    yield Section(
        "Limits", "Is it within its limits?", [table("Limits, for all rows", records, columns, note)]
    )


def log(assessment: Assessment) -> Iterator[Section]:
    # Tonight's messages go out after the report is written, and a second run must give the same page.
    as_of = assessment.history.as_of
    events = [each for each in assessment.log if each.event != Act.SENT or each.night < as_of][::-1]
    if not events:
        return
    rows = [(each.night, str(each.event), each.incident, each.by, _detail(each)) for each in events]
    records = pl.DataFrame(rows, ["night", "event", "incident", "by", "detail"], orient="row")
    columns = [
        TableColumn("Night", lambda row: formats.day(row["night"]), "words"),
        TableColumn("Event", lambda row: Cell(formats.capital(row["event"]), row["incident"]), "words"),
        TableColumn("Detail", lambda row: Cell(row["detail"], row["by"] and f"By {row['by']}"), "text long"),
    ]
    note = "Tonight’s messages will show in the next report. The store’s log.jsonl also has the time of each event."
    listed = table("Log, newest first", records, columns, note, MOST_EVENTS)
    yield Section("Log", "Who did what, and when?", [block("fold", "Every event", listed)])


def _detail(event: Event) -> str:
    if event.detail != CHANGED or event.event != Act.SETTINGS:
        return printable(formats.capital(event.detail))
    changes = (
        f"{key}: {formats.setting(old)} → {formats.setting(new)}" for key, (old, new) in event.changes.items()
    )
    return printable("; ".join(changes))
