"""Count and fingerprint what the sources hold for each day, reading only files that changed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from calibrant.monitor.config import Model, Source
from calibrant.monitor.errors import DataError
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.sources.connection import Connection, connect, explaining
from calibrant.monitor.sources.files import listing
from calibrant.monitor.sources.labels import Labels, settle_labels
from calibrant.monitor.sources.leads import issue_day
from calibrant.monitor.sources.screening import MAX_SEGMENT_VALUES, refuse_if_too_fine
from calibrant.monitor.sources.sides import cost_settings, describe_sources, observed_column, open_side
from calibrant.monitor.sources.table import FILE_COLUMN, Table
from calibrant.monitor.sources.versions import NO_VERSION
from calibrant.monitor.summary import segment_column
from calibrant.sql import query

FINGERPRINT_MODULUS = 2**61 - 1

ENTRIES = pl.Schema(
    {
        "side": pl.String(),
        "file": pl.String(),
        "stamp": pl.String(),
        "is_settled": pl.Boolean(),  # the rows cannot change while the stamp stays the same
        "day": pl.Date(),  # of the prediction, or on the outcomes' side of the outcome
        "label": pl.String(),
        "version": pl.String(),
        "issued": pl.Date(),  # of a forecast that has a lead
        "rows": pl.Int64(),
        "without_id": pl.Int64(),  # on the outcomes' side
        "fingerprint": pl.Int64(),  # of every value that is read, and its type
        "cases": pl.Int64(),  # a fingerprint of the ids and predictions alone, which a row keeps if its date is mended
        "last_outcome": pl.Date(),
    }
)


@dataclass(frozen=True)
class Survey:
    entries: pl.DataFrame
    passed_over: tuple[str, ...] = ()

    @property
    def predictions(self) -> pl.DataFrame:
        return self.entries.filter(side="predictions")

    @property
    def outcomes(self) -> pl.DataFrame:
        """Empty when the outcomes are columns of the predictions."""
        return self.entries.filter(side="outcomes")

    @property
    def versions(self) -> pl.DataFrame:
        """Each `day` and `version` that it has."""
        return (
            self.predictions.drop_nulls("day").select("day", pl.col("version").fill_null(NO_VERSION)).unique()
        )

    def made_by(self, as_of: date) -> pl.DataFrame:
        """The predictions' entries, but for forecasts that were issued later."""
        return self.predictions.filter(pl.col("issued").fill_null(as_of) <= as_of)

    def last_issues(self, as_of: date) -> dict[str, date]:
        """By version, for forecasts with leads."""
        issued = self.made_by(as_of).drop_nulls("issued").group_by(pl.col("version").fill_null(NO_VERSION))
        return dict(issued.agg(pl.max("issued")).sort("version").rows())

    @property
    def undated_rows(self) -> int:
        return int(self.predictions.filter(pl.col("day").is_null())["rows"].sum())

    @property
    def label_counts(self) -> dict[str, int]:
        return dict(self.entries.drop_nulls("label").group_by("label").agg(pl.sum("rows")).rows())

    def outcomes_given(self, model: Model, first: date, as_of: date) -> pl.DataFrame:
        """The `rows` of outcomes, or in a feed of events of the events, that are `dated` within these days."""
        given = self.outcomes.filter(pl.col("day").fill_null(as_of).is_between(first, as_of))
        if (labels := self.labels(model)) and model.outcomes.value:
            wanted = labels.positive + (() if model.outcomes.is_events_only else labels.negative)
            given = given.filter(pl.col("label").is_in(wanted))
        return given.select("rows", dated="day")

    def labels(self, model: Model) -> Labels | None:
        if not kind_of(model).has_labels:
            return None
        if model.outputs:
            return Labels.of_classes(model.outputs)
        return settle_labels(self.label_counts, model.outcomes.positive, model.outcomes.negative)


def files_of(entries: pl.DataFrame) -> tuple[str, ...]:
    return tuple(entries["file"].unique().sort())


def added_up(fingerprint: str) -> pl.Expr:
    """The same for the same rows, however they are spread over files."""
    return pl.col(fingerprint).cast(pl.Int128).sum() % FINGERPRINT_MODULUS


def list_sources(model: Model) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Each `side`, `file` and `stamp`, and the files that were passed over."""
    stamps, passed_over = [], set[str]()
    for side, source in _sources(model).items():
        found = listing(source)
        passed_over.update(found.passed_over)
        stamps += [(side, file, stamp) for file, stamp in zip(found.files, found.stamps, strict=True)]
    files = pl.DataFrame(stamps, ["side", "file", "stamp"], orient="row")
    return files, tuple(sorted(passed_over - set(files["file"])))


def survey_sources(model: Model, timezone: str, previous: Survey | None = None) -> Survey:
    """`previous` must have been made under the same settings."""
    # Files are stamped before they are read, so that a write meanwhile is seen.
    files, passed_over = list_sources(model)
    known = previous.entries.filter("is_settled") if previous else ENTRIES.to_frame()
    entries = [known.join(files, on=files.columns, how="semi")]
    changed = files.join(known, on=files.columns, how="anti").sort("file")
    if changed.height:
        with connect(describe_sources(model), timezone) as connection:
            entries += (
                _entries(connection, model, source, changed.filter(side=side), previous is None)
                for side, source in _sources(model).items()
                if side in changed["side"]
            )
    return Survey(pl.concat(entries).with_columns(pl.col("rows").fill_null(0)).sort(pl.all()), passed_over)


def _sources(model: Model) -> dict[str, Source]:
    sides: dict[str, Source] = {"predictions": model.predictions, "outcomes": model.outcomes}
    return {side: source for side, source in sides.items() if source.path}


def _entries(
    connection: Connection, model: Model, source: Source, stamps: pl.DataFrame, is_all: bool
) -> pl.DataFrame:
    with explaining(source.path):
        found = _read(connection, model, source, stamps["file"].to_list(), is_all)
        stamps = stamps.with_columns(is_settled=_is_settled(connection, model, source))
    return stamps.join(found, on="file", how="left").select(ENTRIES.names()).cast(ENTRIES)


def _is_settled(connection: Connection, model: Model, source: Source) -> bool:
    """False if the rows may depend on today's date or on other files. A doubt costs only a second look."""
    if source.query:
        return False
    if source.table:
        views = {name for (name,) in connection.sql("SELECT lower(view_name) FROM duckdb_views").fetchall()}
        if source.table.lower().rpartition(".")[2] in views:
            return False
    conditions = [source.where, model.predictions.observed if source is model.predictions else None]
    if not (words := set(re.findall(r"\w+", " ".join(filter(None, conditions)).lower()))):
        return True
    return not words & {name for (name,) in connection.sql(query("unsettled")).fetchall()}


def _read(
    connection: Connection, model: Model, source: Source, files: Sequence[str], is_all: bool
) -> pl.DataFrame:
    table = open_side(connection, model, source, files)
    for challenger in model.predictions.challengers if is_all and source is model.predictions else ():
        table.find(challenger)  # refuses one that no file has
    columns, raw = _columns(table, model), _raw_columns(table, model)
    _refuse_ids(connection, table, columns, model)
    lone_file = files[0] if len(files) == 1 else None
    columns |= {} if lone_file else {"file": f"source.{FILE_COLUMN}"}
    identifying, version = _identifying(table, model), model.predictions.version
    case = [name for name, column in raw.items() if name.startswith("raw_") and column in identifying]
    settings = {
        "lone_file": lone_file,
        "day": next((name for name in ("day", "outcome_day") if name in columns), None),
        "version": table.segment(version, "side.version") if version and "version" in columns else None,
        "case": case,
        "others": [name for name in (*raw, "observed") if name in columns and name not in case],
        "texts": [name for name, column in raw.items() if table.is_text(column)],
        "types": " ".join(map(table.type, raw.values())),
        "modulus": FINGERPRINT_MODULUS,
    }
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
    """Every column that this side gives to the summary, unparsed, and those that the survey groups by."""
    predictions, outcomes = model.predictions, model.outcomes
    columns = {}
    if table.source is predictions:
        columns = (
            {"day": table.day(predictions.time)}
            | observed_column(table, model)
            | issue_day(table, predictions)
        )
        columns |= {"version": table.raw(predictions.version)} if predictions.version else {}
    if table.source is outcomes:
        parts = (table.text(name) if table.is_text(name) else table.raw(name) for name in outcomes.id)
        columns["whole_id"] = f"CASE WHEN {' IS NOT NULL AND '.join(parts)} IS NOT NULL THEN 1 END"
    if outcomes.time and (table.source is outcomes or outcomes.path is None):
        columns["outcome_day"] = table.outcome_day(outcomes.time)
    return columns | {name: table.raw(column) for name, column in _raw_columns(table, model).items()}


def _raw_columns(table: Table, model: Model) -> dict[str, str]:
    """The user's name for each column that is fingerprinted, by its name in the query."""
    predictions, outcomes = model.predictions, model.outcomes
    named: list[object] = [*table.source.id]
    grouped = {}
    if table.source is predictions:
        grouped = {segment_column(i): name for i, name in enumerate(model.segments)}
        named += [*predictions.columns, predictions.time, predictions.weight, *cost_settings(model).values()]
        named += [predictions.issued]
        named += [name for name in predictions.challengers if table.alike(name)]
    if table.source is outcomes or outcomes.path is None:
        named += [outcomes.time]
        if outcomes.value:
            grouped["label" if kind_of(model).has_labels else "amount"] = outcomes.value
    others = dict.fromkeys(table.find(name) for name in named if isinstance(name, str))
    return {f"raw_{i}": name for i, name in enumerate(others)} | grouped


def _identifying(table: Table, model: Model) -> set[str]:
    """The columns by which a row is known again on another day."""
    is_predictions = table.source is model.predictions
    names = {*table.source.id, *(model.predictions.columns if is_predictions else [])}
    time = model.predictions.time if is_predictions else model.outcomes.time
    return set(map(table.find, names)) - ({table.find(time)} if time else set())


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
