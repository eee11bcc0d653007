"""A model's predictions and outcomes as queries with fixed column names."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from calibrant.monitor.config import Model, Source
from calibrant.monitor.kinds import kind_of
from calibrant.monitor.kinds.outputs import output_column
from calibrant.monitor.sources.conditions import typed
from calibrant.monitor.sources.connection import Connection
from calibrant.monitor.sources.labels import Labels
from calibrant.monitor.sources.leads import forecast_columns, with_derived_columns
from calibrant.monitor.sources.long_form import LongForm, pivoted
from calibrant.monitor.sources.opening import open_table
from calibrant.monitor.sources.table import Table
from calibrant.monitor.sources.versions import NO_VERSION
from calibrant.monitor.summary.shadows import shadow_column
from calibrant.sql import identifier, literal, query


def cost_settings(model: Model) -> dict[str, float | str]:
    """The two costs under their names in the rows, when either of them varies by row."""
    if not model.costs.per_row:
        return {}
    return {f"{name}_cost": getattr(model.costs, name) for name in kind_of(model).costs}


def describe_sources(model: Model) -> str:
    return " and ".join(
        dict.fromkeys(str(side.path) for side in (model.predictions, model.outcomes) if side.path)
    )


def prediction_columns(table: Table, value: str | Mapping[str, str]) -> dict[str, str]:
    if isinstance(value, str):
        return {"prediction": table.score(value)}
    return {identifier(output_column(name)): table.score(column) for name, column in value.items()}


def observed_column(table: Table, model: Model) -> dict[str, str]:
    condition = model.predictions.observed
    return {"observed": f"({typed(table, condition)}\n)::BOOLEAN"} if condition else {}


@dataclass(frozen=True)
class Sides:
    """`outcomes` is None when they are columns of the predictions."""

    model: Model
    labels: Labels | None
    predictions: Table
    outcomes: Table | None
    outcome_extras: Mapping[str, str] = field(default_factory=dict)
    """More columns for the outcomes' query."""

    @property
    def keys(self) -> list[str]:
        return [f"key_{i}" for i in range(len(self.model.predictions.id))]

    def query(self, name: str, segments: Mapping[str, str] | None = None, **values: object) -> str:
        """One of the templates that take both sides."""
        sides = {"predictions": self._predictions_query(segments or {}), "outcomes": self._outcomes_query()}
        return query(
            name, keys=self.keys, has_leads=bool(self.model.predictions.lead_column), **sides, **values
        )

    def version_place(self, versions: Collection[str]) -> dict[str, str]:
        """A column for each row's place among the `versions`, if there are any."""
        if not (versions and (name := self.model.predictions.version)):
            return {}
        text = f"coalesce({self.predictions.segment(name)}, {literal(NO_VERSION)})"
        return {"version": f"(list_position({literal(tuple(versions))}, {text}) - 1)::USMALLINT"}

    def _predictions_query(self, segments: Mapping[str, str]) -> str:
        table, source = self.predictions, self.model.predictions
        value = source.output_columns or source.value
        columns = {"day": table.day(source.time), **prediction_columns(table, value), **segments}
        columns |= {f"id_{i}": table.identity(name) for i, name in enumerate(source.id)}
        if source.lead_column:
            columns |= forecast_columns(table, source)
        elif source.id and table.type(source.time) != "DATE":
            columns["time"] = table.instant(source.time)
        # A challenger's column may be younger than some of the files.
        columns |= {
            identifier(shadow_column(name)): table.score(name)
            for name in source.challengers
            if table.alike(name)
        }
        if source.weight:
            columns["weight"] = table.number(source.weight)
        for name, cost in cost_settings(self.model).items():
            columns[name] = table.number(cost) if isinstance(cost, str) else f"{cost}::DOUBLE"
        columns |= observed_column(table, self.model)
        if self.outcomes is None:
            return table.select(columns | self._outcome_columns(table))
        return table.select(columns | self._join_keys(table, self.outcomes))

    @property
    def ids_like_keys(self) -> dict[str, str]:
        """The ids that are their own join keys, and so need not go through a large join twice."""
        table = self.predictions
        keys = self._join_keys(table, self.outcomes) if self.outcomes else {}
        pairs = enumerate(zip(table.source.id, keys, strict=False))
        return {f"id_{i}": key for i, (name, key) in pairs if table.identity(name) == keys[key]}

    def _outcomes_query(self) -> str | None:
        if self.outcomes is None:
            return None
        keys = self._join_keys(self.outcomes, self.predictions)
        return self.outcomes.select({**keys, **self._outcome_columns(self.outcomes), **self.outcome_extras})

    def _outcome_columns(self, table: Table) -> dict[str, str]:
        value, time = self.model.outcomes.value, self.model.outcomes.time
        columns = (
            {"outcome_day": table.outcome_day(time), "outcome_time": table.instant(time)} if time else {}
        )
        if value:
            return columns | {"outcome": table.outcome(value, self.labels)}
        if time and self.outcomes is None:  # the event's date is the only sign of it
            return columns | {
                "outcome": f"CASE WHEN NOT is_blank({table.raw(time)}::VARCHAR) THEN 1::TINYINT END"
            }
        return columns | {"outcome": "1::TINYINT"}

    def _join_keys(self, table: Table, other: Table) -> dict[str, str]:
        pairs = zip(self.keys, table.source.id, other.source.id, strict=True)
        return {key: self._join_key(table, ours, other, theirs) for key, ours, theirs in pairs}

    def _join_key(self, table: Table, ours: str, other: Table, theirs: str) -> str:
        """An id that is text on one side only is read as the other side's type."""
        key, source = table.identity(ours), self.model.predictions
        if not table.is_text(ours):
            return key
        if other.is_temporal(theirs) or (
            other.is_text(theirs) and source.time == (ours if table.source is source else theirs)
        ):
            written = table.source.date_format or other.source.date_format
            return replace(table, source=table.source.model_copy(update={"date_format": written})).time(ours)
        if other.is_text(theirs):
            is_loose = table.is_loosely_written(ours) or other.is_loosely_written(theirs)
            return f"plain_digits({key})" if is_loose else key
        wanted = other.type(theirs)
        if other.is_number(theirs) and not other.is_fractional(theirs):
            return f"whole_number({key})"
        if decimal := re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", wanted):
            key = f"within_decimals({key}, {decimal[1]})"
        return f"try_cast({key} AS {wanted})"


def open_side(connection: Connection, model: Model, source: Source, files: Sequence[str]) -> Table:
    predictions = model.predictions
    if source is not predictions:
        return open_table(connection, source, source.id[0], files)
    table = open_table(
        connection, source, predictions.output or predictions.columns[0], files, model.segments
    )
    if predictions.output:
        are_classes, naming = kind_of(model).has_labels, (*source.id, predictions.time)
        form = LongForm(str(predictions.value), predictions.output, predictions.outputs, are_classes, naming)
        table = pivoted(table, form, _shared_columns(table, model))
    return with_derived_columns(table, predictions)


def _shared_columns(table: Table, model: Model) -> list[str]:
    """Those that the figures rest on, and in which the rows of one prediction must therefore agree."""
    source, outcomes = model.predictions, model.outcomes
    named = [
        source.issued,
        source.lead_column,
        source.version,
        source.weight,
        *model.segments,
        *cost_settings(model).values(),
    ]
    named += [] if outcomes.path else [outcomes.value, outcomes.time]
    named += [
        name
        for name in table.own_columns
        if re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", source.observed or "")
    ]
    return [name for name in named if isinstance(name, str)]


def open_sides(
    connection: Connection,
    model: Model,
    labels: Labels | None,
    prediction_files: Sequence[str],
    outcome_files: Sequence[str],
) -> Sides:
    outcomes = open_side(connection, model, model.outcomes, outcome_files) if model.outcomes.path else None
    if outcomes and model.outcomes.query and model.predictions.query and prediction_files != outcome_files:
        # Each query finds its tables in its own database, and only one can be the default at a time.
        connection.execute(f"CREATE TEMP TABLE calibrant_outcomes AS FROM {outcomes.relation}")
        outcomes = replace(outcomes, relation="temp.calibrant_outcomes")
    return Sides(model, labels, open_side(connection, model, model.predictions, prediction_files), outcomes)
