"""The first page's account of how the models were governed: limits, incidents, acknowledgements and settings."""

from collections.abc import Callable, Sequence

import polars as pl

from calibrant.monitor.incidents.log import CHANGED, Act
from calibrant.monitor.pack import ModelPack
from calibrant.monitor.text import significant
from calibrant.reports.formats import Cell, Record, capital, setting
from calibrant.reports.pack.exhibit import AMOUNT, MODEL, SLICE, Exhibit, Field, day, number, state, text
from calibrant.reports.page import TableColumn
from calibrant.reports.wording import limits as words

_INCIDENT = Field(
    TableColumn("Model", lambda row: Cell(row["model"], row["id"]), "words"),
    {**MODEL.cells, "id": ("Incident", "@"), **SLICE.cells},
)


def governance_exhibits(packs: Sequence[ModelPack]) -> list[Exhibit]:
    limits = [MODEL, text("Metric", "label"), text("Amber", "amber"), text("Red", "red")]
    limits += [number("In the period", "value", AMOUNT), state("State", "state")]
    limits += [number("At the last run", "latest_value", AMOUNT), state("State then", "latest_state")]
    incidents = [_INCIDENT, day("Raised", "raised"), day("Cleared", "cleared")]
    incidents += [text("Closed because", "closed_because"), text("As reported", "message")]
    acknowledgements = [_INCIDENT, day("Night", "night"), text("Event", "event", "words"), text("By", "by")]
    changes = [
        MODEL,
        day("Night", "night"),
        text("Setting", "setting"),
        text("Was", "old"),
        text("Became", "new"),
    ]
    acknowledgements.append(text("Detail", "detail"))

    def of_all(records: Callable[[ModelPack], list[Record]]) -> pl.DataFrame:
        rows = [{"model": pack.scope.history.name} | row for pack in packs for row in records(pack)]
        return pl.DataFrame(rows, infer_schema_length=None)

    return [
        Exhibit(
            "Limits", of_all(limit_records), limits, "On all rows. The last run judged only its recent days."
        ),
        Exhibit("Incidents", of_all(incident_records), incidents, "Open in the period, or since."),
        Exhibit("Acknowledgements", of_all(acknowledgement_records), acknowledgements),
        Exhibit("Changes of settings", of_all(change_records), changes, "In the period, or since."),
    ]


def limit_records(pack: ModelPack) -> list[Record]:
    records = []
    for period, latest in zip(pack.limits, pack.assessment.limits, strict=True):
        record: Record = {"metric": period.metric, "label": words.label(period.metric, pack.scope.model)}
        record |= {"amber": words.beyond(period.amber), "red": words.beyond(period.red)}
        for prefix, reading in ("", period), ("latest_", latest):
            tone, word = words.LIGHTS[reading.light]
            value = reading.value and significant(reading.value, 9)
            record |= {f"{prefix}value": value, f"{prefix}state": word, f"{prefix}state_tone": tone}
        records.append(record)
    return records


def incident_records(pack: ModelPack) -> list[Record]:
    return [incident.record for incident in pack.incidents]


def acknowledgement_records(pack: ModelPack) -> list[Record]:
    """From the log, which keeps those that have since lapsed."""
    ids = {incident.id for incident in pack.incidents}
    return [
        {
            "id": each.incident,
            "night": each.night,
            "event": capital(each.event),
            "by": each.by,
            "detail": each.detail,
        }
        for each in pack.log
        if each.event in (Act.ACKNOWLEDGED, Act.CAME_BACK) and each.incident in ids
    ]


def change_records(pack: ModelPack) -> list[Record]:
    """The log's first record of the settings is no change."""
    changes = [each for each in pack.log if each.event == Act.SETTINGS and each.detail == CHANGED]
    return [
        {"night": each.night, "setting": key, "old": setting(old), "new": setting(new)}
        for each in changes
        if each.night >= pack.scope.first
        for key, (old, new) in each.changes.items()
    ]
