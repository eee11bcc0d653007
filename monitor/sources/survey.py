"""Count and fingerprint what the sources hold for each day, reading only files that changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from calibrant.monitor.config import Model, Source
from calibrant.monitor.errors import DataError
from calibrant.monitor.sources.connection import Connection, connect, explaining
from calibrant.monitor.sources.files import is_database, list_files, stamp
from calibrant.monitor.sources.labels import Labels, settle_labels
from calibrant.monitor.sources.screening import MAX_SEGMENT_VALUES, refuse_if_too_fine
from calibrant.monitor.sources.sides import cost_settings, describe_sources, observed_column, open_side
from calibrant.monitor.sources.table import FILE_COLUMN, Table
from calibrant.monitor.summary import segment_column
from calibrant.sql import query

FINGERPRINT_MODULUS = 2**61 - 1

ENTRIES = pl.Schema(
    {
        "side": pl.String(),
        "file": pl.String(),
        "stamp": pl.String(),
        "day": pl.Date(),  # of the prediction, or on the outcomes' side of the outcome
        "label": pl.String(),
        "rows": pl.Int64(),
        "without_id": pl.Int64(),  # on the outcomes' side
        "fingerprint": pl.Int64(),
        "last_outcome": pl.Date(),
    }
)


@dataclass(frozen=True)
class Survey:
    entries: pl.DataFrame

    @property
    def predictions(self) -> pl.DataFrame:
        return self.entries.filter(side="predictions")

    @property
    def outcomes(self) -> pl.DataFrame:
        """Empty when the outcomes are columns of the predictions."""
        return self.entries.filter(side="outcomes")

    @property
    def undated_rows(self) -> int:
        return int(self.predictions.filter(pl.col("day").is_null())["rows"].sum())

    @property
    def label_counts(self) -> dict[str, int]:
        return dict(self.entries.drop_nulls("label").group_by("label").agg(pl.sum("rows")).rows())

    def outcomes_given(self, model: Model, first: date, as_of: date) -> int:
        """How many outcomes, or in a feed of events how many events, are dated within these days."""
        given = self.outcomes.filter(pl.col("day").fill_null(as_of).is_between(first, as_of))
        if (labels := self.labels(model)) and model.outcomes.value:
            wanted = labels.positive + (labels.negative if model.outcomes.missing == "unknown" else ())
            given = given.filter(pl.col("label").is_in(wanted))
        return int(given["rows"].sum())

    def labels(self, model: Model) -> Labels | None:
        if model.kind == "numeric":
            return None
        return settle_labels(self.label_counts, model.outcomes.positive, model.outcomes.negative)


def files_of(entries: pl.DataFrame) -> tuple[str, ...]:
    return tuple(entries["file"].unique().sort())


def survey_sources(model: Model, timezone: str, previous: Survey | None = None) -> Survey:
    """`previous` must have been made under the same settings."""
    sides: dict[str, Source] = {"predictions": model.predictions, "outcomes": model.outcomes}
    sources = {side: source for side, source in sides.items() if source.path}
    # Stamped before they are read, so that a write meanwhile is seen next time.
    stamps = [(side, file, stamp(file)) for side, source in sources.items() for file in list_files(source)]
    files = pl.DataFrame(stamps, ["side", "file", "stamp"], orient="row")
    # A view or a query can change while its file does not.
    databases = [side for side, source in sources.items() if is_database(source)]
    known = previous.entries.filter(~pl.col("side").is_in(databases)) if previous else ENTRIES.to_frame()
    entries = [known.join(files, on=files.columns, how="semi")]
    changed = files.join(known, on=files.columns, how="anti").sort("file")
    if changed.height:
        with connect(describe_sources(model), timezone) as connection:
            entries += (
                _entries(connection, model, source, changed.filter(side=side))
                for side, source in sources.items()
                if side in changed["side"]
            )
    return Survey(pl.concat(entries).with_columns(pl.col("rows").fill_null(0)).sort(pl.all()))


def _entries(connection: Connection, model: Model, source: Source, stamps: pl.DataFrame) -> pl.DataFrame:
    with explaining(source.path):
        found = _read(connection, model, source, stamps["file"].to_list())
    return stamps.join(found, on="file", how="left").select(ENTRIES.names()).cast(ENTRIES)


def _read(connection: Connection, model: Model, source: Source, files: Sequence[str]) -> pl.DataFrame:
    table = open_side(connection, model, source, files)
    columns = _columns(table, model)
    _refuse_ids(connection, table, columns, model)
    lone_file = files[0] if len(files) == 1 else None
    day = next((name for name in ("day", "outcome_day") if name in columns), None)
    hashed = [name for name in columns if name not in ("day", "outcome_day", "whole_id")]
    columns |= {} if lone_file else {"file": f"source.{FILE_COLUMN}"}
    settings = {"lone_file": lone_file, "day": day, "hashed": hashed, "modulus": FINGERPRINT_MODULUS}
    found: pl.DataFrame = connection.sql(
        query("survey", side=table.select(columns), columns=columns, **settings)
    ).pl()
    # A file that lacks a column reads as nulls among the others. Opened alone, it says so.
    whole = found.group_by("file").agg(pl.col("has_empty_column").all()).filter(~pl.col("has_empty_column"))
    for suspect in sorted(set(files) - set(whole["file"])) if len(files) > 1 else ():
        alone = open_side(connection, model, source, [suspect])
        connection.sql(alone.select(_columns(alone, model)))
    return found


def _columns(table: Table, model: Model) -> dict[str, str]:
    """Every column that this side gives to the summary, unparsed unless the survey groups by it."""
    predictions, outcomes = model.predictions, model.outcomes
    named: list[object] = [*table.source.id]
    columns = {}
    if table.source is predictions:
        columns = {"day": table.day(predictions.time)} | observed_column(model)
        columns |= {segment_column(i): table.raw(name) for i, name in enumerate(model.segments)}
        named += [predictions.value, predictions.time, predictions.weight, *cost_settings(model).values()]
    if table.source is outcomes or outcomes.path is None:
        named += [outcomes.value, outcomes.time]
        if table.source is outcomes:
            parts = (table.text(name) if table.is_text(name) else table.raw(name) for name in outcomes.id)
            columns["whole_id"] = f"CASE WHEN {' IS NOT NULL AND '.join(parts)} IS NOT NULL THEN 1 END"
        if outcomes.time:
            columns["outcome_day"] = table.outcome_day(outcomes.time)
        if outcomes.value and model.kind == "probability":
            columns["label"] = table.raw(outcomes.value)
    raw = dict.fromkeys(table.raw(name) for name in named if isinstance(name, str))
    return columns | {f"raw_{i}": column for i, column in enumerate(raw) if column not in columns.values()}


def _refuse_ids(connection: Connection, table: Table, columns: dict[str, str], model: Model) -> None:
    segments = {segment_column(i): name for i, name in enumerate(model.segments)}
    if not (grouped := {name: columns[name] for name in ("label", *segments) if name in columns}):
        return
    (distinct,) = connection.sql(query("glance", side=table.select(grouped), names=grouped)).fetchall()
    for name, values in zip(grouped, distinct, strict=True):
        if name in segments:
            refuse_if_too_fine(segments[name], values)
        elif values > MAX_SEGMENT_VALUES:
            raise DataError(
                f"In {table.name}, the outcome {model.outcomes.value!r} has thousands of values, where a "
                'probability model needs two. Name another column, or set kind = "numeric".'
            )
